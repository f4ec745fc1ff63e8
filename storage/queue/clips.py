"""Clips: storing them, and finding them again."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from speechqueue.storage.db.bulk import upsert
from speechqueue.storage.db.database import Clock, Database
from speechqueue.storage.db.schema import clip_audio, clips, frames, lanes
from speechqueue.storage.queue.states import lock_lane


@dataclass(frozen=True)
class NewClip:
    key: str
    """A digest of all that determines the sound."""
    pcm: bytes
    sample_rate: int
    seed: int
    engine: str
    """Names what decoded it, for the day that engine fails a check."""
    engine_checked: bool
    impl: str
    decode_function: str
    precision: str
    model_digest: str
    engine_digests: Sequence[str]
    runtime_versions: Mapping[str, str]
    warnings: Sequence[str] = ()
    word_spans: Sequence[Sequence[int]] | None = None
    snr_db: float | None = None
    snr_reference: str | None = None
    signal_energy: float | None = None
    noise_energy: float | None = None
    max_sample_delta: int | None = None


@dataclass(frozen=True)
class StoredClip:
    id: int
    snr_db: float | None
    snr_reference: str | None


_FIND = (
    select(*clips.c["key", "id", "snr_db", "snr_reference"])
    .where(clips.c.key.in_(bindparam("keys", expanding=True)))
    .order_by(clips.c.id.desc())
)
_INSERT = (
    clips.insert().values(created_at=Clock()).returning(clips.c.id, sort_by_parameter_order=True)
)
_INSERT_AUDIO = clip_audio.insert()


def find(db: Database, keys: Collection[str]) -> Mapping[str, list[StoredClip]]:
    """The clips under each key, newest first."""
    found = defaultdict(list)
    with db.read() as connection:
        for key, *clip in connection.execute(_FIND, {"keys": list(keys)}):
            found[key].append(StoredClip(*clip))
    return found


def insert(
    connection: Connection, new: Sequence[NewClip], worker_id: str, plan: str | None
) -> list[int]:
    if not new:
        return []
    maker = {"worker_id": worker_id, "plan": plan}
    rows = [vars(clip) | maker | {"samples": len(clip.pcm) // 2} for clip in new]
    pcms = [row.pop("pcm") for row in rows]
    ids: list[int] = list(connection.scalars(_INSERT, rows))
    audio = [{"clip_id": id, "pcm": pcm} for id, pcm in zip(ids, pcms, strict=True)]
    connection.execute(_INSERT_AUDIO, audio)
    return ids


def hold(connection: Connection, ids: Collection[int]) -> dict[int, str | None]:
    """Keep clips from being freed until the transaction ends. Returns the plan of each that is."""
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
