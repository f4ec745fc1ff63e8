"""The voices that producers may name. The table outlives the workers that fill it."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection, select, true

from speechqueue.domain.voices import Recording, Voice
from speechqueue.storage.db.bulk import chunks, upsert
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import lanes, reference_clips, voices

_COLUMNS = tuple(field.name for field in fields(Voice))
_CHOSEN = ("name", "plans", "model", "added", "clone_digest", "description")
_TRAITS = [name for name in _COLUMNS if name not in _CHOSEN]
"""What a voice's model decides."""


def _read(db: Database, which: ColumnElement[bool]) -> dict[str, Voice]:
    query = select(*voices.c[_COLUMNS]).where(which).order_by(voices.c.name)
    with db.read() as connection:
        return {row.name: Voice(*row) for row in connection.execute(query)}


def read_all(db: Database) -> dict[str, Voice]:
    return _read(db, true())


def read_some(db: Database, names: Collection[str]) -> dict[str, Voice]:
    return {k: v for chunk in chunks(names) for k, v in _read(db, voices.c.name.in_(chunk)).items()}


def read_added(db: Database) -> dict[str, Voice]:
    return _read(db, voices.c.added)


def add_from_catalogue(db: Database, listed: Sequence[Voice]) -> None:
    """Add the voices whose names are still free."""
    with db.write() as connection:
        upsert(connection, voices, [vars(voice) for voice in listed], update=())


def offer(db: Database, offered: Sequence[Voice]) -> None:
    """Record what a worker serves. Plans that other workers offered stay on the list."""
    with db.write() as connection:
        for voice in sorted(offered, key=lambda voice: voice.name):
            store_offer(connection, voice)


def store_offer(connection: Connection, voice: Voice) -> None:
    upsert(connection, voices, [vars(voice)], update=_TRAITS)  # This also locks the row.
    this = voices.c.name == voice.name
    plans = {*voice.plans, *connection.execute(select(voices.c.plans).where(this)).scalar_one()}
    connection.execute(voices.update().where(this).values(plans=sorted(plans)))


def add(db: Database, voice: Voice, recording: Recording | None) -> None:
    """Add or replace a voice. Jobs that are already queued keep the recording that they had."""
    with db.write() as connection:
        if recording:
            upsert(connection, reference_clips, [vars(recording)], update=())
        upsert(connection, voices, [vars(voice)], update=_COLUMNS[1:])


@lru_cache(maxsize=16)
def read_recording(db: Database, digest: str) -> Recording:
    query = select(*reference_clips.c["digest", "pcm", "sample_rate", "transcript"])
    with db.read() as connection:
        return Recording(*connection.execute(query.where(reference_clips.c.digest == digest)).one())


def free_unused_recordings(db: Database) -> None:
    with db.write() as connection:
        free_recordings(connection, true())


def free_recordings(connection: Connection, which: ColumnElement[bool]) -> None:
    """Delete those of the recordings that no voice or batch uses."""
    digest = reference_clips.c.digest
    # Of two deletions that each took one of a recording's last users, the later must see both.
    connection.execute(select(digest).where(which).order_by(digest).with_for_update(key_share=True))
    used = [select(t.c.clone_digest).where(t.c.clone_digest.is_not(None)) for t in (voices, lanes)]
    connection.execute(reference_clips.delete().where(which, *map(digest.not_in, used)))
