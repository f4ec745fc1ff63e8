"""Binding a voice to one model and one recording, in all of its lanes in a batch.

`render` binds the voice as it submits, and otherwise the first claim does. Once the name stands for
another model, the next submission or retry renders all of the voice's jobs again.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select

from speechqueue.domain.states import OPEN
from speechqueue.storage.db.schema import jobs, lanes, obstacles
from speechqueue.storage.queue import states


@dataclass(frozen=True)
class Models:
    """What a voice's name stands for just now."""

    digests: Collection[str] = ()
    """Each model that may speak it. With none, nothing is known, and any may."""
    required: bool = False
    """The one model in `digests` is bound at once."""


@dataclass(frozen=True)
class Binding:
    model_digest: str | None
    clone_digest: str | None
    is_change: bool
    """The voice's jobs were begun with another model or recording."""


def choose(
    connection: Connection,
    batch_id: int | None,
    models: Mapping[str, Models],
    clones: Mapping[str, str | None],
) -> dict[str, Binding]:
    """Choose the binding that each voice in `clones` is to have."""
    columns = lanes.c["voice", "model_digest", "clone_digest"]
    in_use = select(*columns).where(lanes.c.batch_id == batch_id, lanes.c.segments > 0).distinct()
    held = connection.execute(in_use).all()
    chosen = {}
    for voice, clone_digest in clones.items():
        now = models.get(voice, Models())
        own = [row for row in held if row.voice == voice]
        bound = next((row.model_digest for row in own if row.model_digest), None)
        other_model = bool(bound and now.digests and bound not in now.digests)
        other_clone = any(row.clone_digest != clone_digest for row in own)
        if now.required:
            [bound] = now.digests
        elif other_model:
            bound = None
        chosen[voice] = Binding(bound, clone_digest, other_model or other_clone)
    return chosen


def apply(connection: Connection, batch_id: int, bindings: Mapping[str, Binding]) -> int:
    """Bind the voices, and queue again the jobs of those that changed. Returns how many."""
    reopened = 0
    for voice, binding in bindings.items():
        own = lanes_of(batch_id, voice)
        bound = {"model_digest": binding.model_digest, "clone_digest": binding.clone_digest}
        connection.execute(lanes.update().where(own).values(bound))
        if binding.is_change:
            ids = select(lanes.c.id).where(own)
            connection.execute(obstacles.delete().where(obstacles.c.lane_id.in_(ids)))
            theirs = (jobs.c.batch_id == batch_id) & jobs.c.lane_id.in_(ids)
            wanted = select(jobs.c.id).where(theirs, jobs.c.state.in_((*OPEN, "done")))
            states.reopen(connection, job_ids := connection.scalars(wanted).all())
            reopened += len(job_ids)
    return reopened


def lanes_of(batch_id: int, voice: str) -> ColumnElement[bool]:
    return (lanes.c.batch_id == batch_id) & (lanes.c.voice == voice)
