"""Clips: storing them, and finding them again."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, select

from speechqueue.domain.clips import Clip
from speechqueue.domain.routes import Route
from speechqueue.domain.segments import SpeechOptions
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import AnyRow, Clock, Database
from speechqueue.storage.db.schema import clip_audio, clips, frames, lanes
from speechqueue.storage.queue.claims import Claim
from speechqueue.storage.queue.states import lock_lane

_OF_ROUTE = ("impl", "decode_function", "precision", "model_digest", "engine_digests")
_OF_CLIP = ("sample_rate", "samples", "word_spans", "seed", "warnings", "runtime_versions")
_OF_FIDELITY = ("snr_db", "signal_energy", "noise_energy", "max_sample_delta")
_FIND = (
    select(*clips.c["key", "id", "snr_db", "snr_reference"])
    .where(clips.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(clips.c.id.desc())
)
_INSERT = (
    clips.insert().values(created_at=Clock()).returning(clips.c.id, sort_by_parameter_order=True)
)
_INSERT_AUDIO = clip_audio.insert()


def find_reusable(db: Database, claim: Claim) -> dict[int, int]:
    """Find the newest stored clip that each claimed segment may take. Both are given by id."""
    keyed = [(claim.clip_key(s), s) for s in claim.segments if not s.options.no_reuse]
    if not keyed:
        return {}
    stored = defaultdict(list)
    with db.read() as connection:
        for row in connection.execute(_FIND, {"keys": list({key for key, _ in keyed})}):
            stored[row.key].append(row)
    found = {}
    for key, segment in keyed:
        good = (row for row in stored[key] if _is_good_enough(row, segment.options, claim.route))
        if newest := next(good, None):
            found[segment.id] = newest.id
    return found


def _is_good_enough(clip: AnyRow, options: SpeechOptions, route: Route) -> bool:
    if clip.snr_db is None or clip.snr_reference != (options.reference or route.decode_function):
        return options.verify != "all"
    return not options.explain_low_snr(clip.snr_db)


def insert(connection: Connection, claim: Claim, new: Mapping[int, Clip]) -> dict[int, int]:
    """Store the clips of these segments, and return each segment's new clip id."""
    keys = {segment.id: claim.clip_key(segment) for segment in claim.segments if segment.id in new}
    rows = [_row(claim, keys[id], clip) for id, clip in new.items()]
    ids = dict(zip(new, connection.scalars(_INSERT, rows), strict=True))
    connection.execute(_INSERT_AUDIO, [{"clip_id": ids[id], "pcm": new[id].pcm} for id in new])
    return ids


def _row(claim: Claim, key: str, clip: Clip) -> dict[str, Any]:
    fidelity = clip.fidelity
    return {
        "key": key,
        "worker_id": claim.holder.worker_id,
        "plan": claim.plan,
        "engine": claim.route.engine_key,
        "engine_checked": fidelity is not None,
        "snr_reference": fidelity and fidelity.reference,
        **{name: getattr(claim.route, name) for name in _OF_ROUTE},
        **{name: getattr(clip, name) for name in _OF_CLIP},
        **{name: fidelity and getattr(fidelity, name) for name in _OF_FIDELITY},
    }


def hold(connection: Connection, ids: Collection[int]) -> dict[int, str | None]:
    """Lock clips against freeing until the transaction ends. Return the plan of each one locked."""
    if not ids:
        return {}
    query = select(clips.c.id, clips.c.plan).where(clips.c.id.in_(ids))
    held = query.with_for_update(read=True, key_share=True, skip_locked=True)
    return dict(connection.execute(held).all())


def read_frames(db: Database, batch_id: int, key: str) -> bytes | None:
    query = select(frames.c.data).where(frames.c.batch_id == batch_id, frames.c.key == key)
    with db.read() as connection:
        data: bytes | None = connection.scalar(query)
    return data


def store_frames(db: Database, lane_id: int, key: str, data: bytes) -> None:
    """Store a comparison's frames for the lane's batch, unless another slot was first."""
    with db.write() as connection:
        if lock_lane(connection, lane_id):
            batch_id = connection.scalar(select(lanes.c.batch_id).where(lanes.c.id == lane_id))
            upsert(connection, frames, [{"batch_id": batch_id, "key": key, "data": data}], ())
