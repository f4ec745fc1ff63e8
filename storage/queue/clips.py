"""Clips: storing them, and finding them again."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, exists, select

from speechqueue.domain.clips import Clip
from speechqueue.domain.errors import DamagedClipError
from speechqueue.domain.routes import Route
from speechqueue.domain.segments import SpeechOptions
from speechqueue.domain.takes import Hearing, Take
from speechqueue.storage.db import flac
from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.clip_rows import from_row
from speechqueue.storage.db.database import AnyRow, Clock, Database
from speechqueue.storage.db.schema import clip_audio, clips, frames, lanes, publications
from speechqueue.storage.queue.claims import Claim
from speechqueue.storage.queue.states import lock_lane

log = logging.getLogger(__name__)

_OF_ROUTE = ("impl", "decode_function", "precision", "model_digest", "engine_digests")
_OF_CLIP = ("sample_rate", "samples", "word_spans", "seed", "warnings", "runtime_versions")
_OF_HEARING = ("listener", "word_scores")
_OF_FIDELITY = ("snr_db", "signal_energy", "noise_energy", "max_sample_delta")
# Whoever rolls a plan back may have heard something wrong that no check did.
_OF_WITHDRAWN_PLAN = exists().where(
    publications.c.withdrawn_at.is_not(None),
    publications.c.model_digest == clips.c.model_digest,
    publications.c.plan == clips.c.plan,
    publications.c.version == clips.c.plan_version,
)
_FIND = (
    select(*clips.c["key", "id", "snr_db", "snr_reference", "take", "fault", *_OF_HEARING])
    .where(clips.c.key.in_(bindparam("keys", expanding=True)), ~_OF_WITHDRAWN_PLAN)
    .order_by(clips.c.id)
)
AUDIO_COLUMNS = (
    *clip_audio.c["data", "codec"],
    *clips.c["samples", "sample_rate", "word_spans", "id"],
)
"""The fields of a `ClipRow`."""
WITH_AUDIO = select(*AUDIO_COLUMNS).join_from(clips, clip_audio)
_READ = WITH_AUDIO.where(clips.c.id == bindparam("id"))
_INSERT = (
    clips.insert().values(created_at=Clock()).returning(clips.c.id, sort_by_parameter_order=True)
)
_INSERT_AUDIO = clip_audio.insert()


@dataclass(frozen=True, kw_only=True)
class _CompressedClip(Clip):
    data: bytes


class StoredClip(NamedTuple):
    take: Take
    is_checked: bool
    """False for one that was stored before there were free checks."""


def find_takes(db: Database, claim: Claim) -> dict[int, list[StoredClip]]:
    """Find the newest clip of each take that each claimed segment may use, by segment id."""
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
        if newest := {row.take or 1: row for row in good}:
            found[segment.id] = list(map(_stored_clip, newest.values()))
    return found


def _stored_clip(row: AnyRow) -> StoredClip:
    hearing = row.listener and Hearing(row.listener, row.word_scores)
    return StoredClip(Take(row.take or 1, None, row.id, row.fault, hearing), row.take is not None)


def read(db: Database, id: int | None) -> Clip | None:
    """Read a clip's audio and word timings, unless it has been freed or is damaged."""
    with db.read() as connection:
        row = connection.execute(_READ, {"id": id}).first()
    try:
        return from_row(row) if row else None
    except DamagedClipError:
        log.warning("clip %d is damaged in the database, and is passed over", id)
        return None


def _is_good_enough(clip: AnyRow, options: SpeechOptions, route: Route) -> bool:
    if clip.fault:
        return True
    if clip.snr_db is None or clip.snr_reference != (options.reference or route.decode_function):
        return options.verify != "all"
    return not options.explain_low_snr(clip.snr_db)


def compress(take: Take) -> Take:
    """Compress a rendered take ahead of `insert`, which would do it inside its transaction."""
    return (
        replace(take, clip=_compressed(take.clip, None)) if take.clip and not take.fault else take
    )


def _compressed(clip: Clip, fault: str | None) -> _CompressedClip:
    """Return the clip as it is stored, which is with no audio if it has a fault."""
    if isinstance(clip, _CompressedClip):
        return clip
    kept = replace(clip, pcm=b"") if fault else clip
    return _CompressedClip(**vars(kept), data=flac.encode(kept.pcm, kept.sample_rate))


def insert(
    connection: Connection, claim: Claim, new: Mapping[int, Sequence[Take]]
) -> dict[tuple[int, int], int]:
    """Store these segments' rendered takes, and return the clips' ids by segment id and take."""
    keys = {segment.id: claim.clip_key(segment) for segment in claim.segments if segment.id in new}
    kept = {
        (id, take.number): (take, _compressed(take.clip, take.fault))
        for id, takes in new.items()
        for take in takes
        if take.clip
    }
    rows = [
        _row(claim, keys[id], clip) | {"take": number, **_hearing_columns(take.hearing)}
        for (id, number), (take, clip) in kept.items()
    ]
    ids = dict(zip(kept, connection.scalars(_INSERT, rows), strict=True))
    audio = [
        {"clip_id": ids[which], "data": clip.data, "codec": flac.CODEC}
        for which, (_, clip) in kept.items()
    ]
    connection.execute(_INSERT_AUDIO, audio)
    return ids


def store_hearings(connection: Connection, hearings: Mapping[int, Hearing]) -> None:
    """Add what was heard to stored clips. They go in order, so that slots cannot deadlock."""
    for id, hearing in sorted(hearings.items()):
        connection.execute(clips.update().where(clips.c.id == id), _hearing_columns(hearing))


def _hearing_columns(hearing: Hearing | None) -> dict[str, Any]:
    timed = {"word_spans": hearing.word_spans} if hearing and hearing.word_spans else {}
    return {name: hearing and getattr(hearing, name) for name in _OF_HEARING} | timed


def _row(claim: Claim, key: str, clip: Clip) -> dict[str, Any]:
    fidelity = clip.fidelity
    return {
        "key": key,
        "fault": clip.fault,
        "worker_id": claim.holder.worker_id,
        "plan": claim.plan.name,
        "plan_version": claim.plan.version,
        "plan_check_rtf": claim.plan.check_rtf,
        "plan_check_snr_db": claim.plan.check_snr_db,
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
