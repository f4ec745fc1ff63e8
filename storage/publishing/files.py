"""Published files, stored by digest and in chunks, so that no size of file needs more memory."""

from collections.abc import Callable, Collection
from datetime import timedelta

from sqlalchemy import Connection, select

from speechqueue.domain.publications import PublishedFile
from speechqueue.storage.db.bulk import raw_driver, upsert
from speechqueue.storage.db.database import Database, now
from speechqueue.storage.db.schema import file_chunks, files

CHUNK_BYTES = 2**20
_ABANDONED_AFTER = timedelta(days=1)
_READ_CHUNK = "SELECT data FROM file_chunks WHERE digest = %s AND start = %s"


def upload(db: Database, file: PublishedFile, read: Callable[[int, int], bytes]) -> None:
    """Store the chunks that the database lacks. `read` gets each one's start and most bytes.

    Each has a transaction of its own, so workers are not held up, and a repeat goes on after a cut.
    """
    this = files.c.digest == file.digest
    with db.write() as connection:
        row = {"digest": file.digest, "size_bytes": file.size_bytes, "is_whole": False}
        upsert(connection, files, [row | {"touched_at": now(connection)}], update=["touched_at"])
        if connection.scalar(select(files.c.is_whole).where(this)):
            return
        starts = select(file_chunks.c.start).where(file_chunks.c.digest == file.digest)
        stored = set(connection.scalars(starts))
    for start in range(0, file.size_bytes, CHUNK_BYTES):
        if start not in stored:
            chunk = {"digest": file.digest, "start": start, "data": read(start, CHUNK_BYTES)}
            with db.write() as connection:
                upsert(connection, file_chunks, [chunk], update=())
    with db.write() as connection:
        connection.execute(files.update().where(this).values(is_whole=True))


def read_chunk(db: Database, digest: str, start: int) -> bytes | None:
    """Read the chunk at a multiple of `CHUNK_BYTES`, unless its file has been freed."""
    with db.read() as connection:
        if db.is_local:
            this = file_chunks.c.digest == digest, file_chunks.c.start == start
            data: bytes | None = connection.scalar(select(file_chunks.c.data).where(*this))
            return data
        # Through SQLAlchemy it would come in hex, at twice the size.
        with raw_driver(connection, _READ_CHUNK) as driver:
            row = driver.execute(_READ_CHUNK, (digest, start), binary=True).fetchone()
        return row[0] if row else None


def are_whole(connection: Connection, digests: set[str]) -> bool:
    whole = select(files.c.digest).where(files.c.digest.in_(digests), files.c.is_whole)
    return set(connection.scalars(whole)) == digests


def free(connection: Connection, withdrawn: Collection[str], in_use: Collection[str]) -> None:
    """Delete the files that were withdrawn, and abandoned uploads, unless they are in use."""
    abandoned = files.c.touched_at < now(connection) - _ABANDONED_AFTER
    unwanted = files.c.digest.in_(withdrawn) | abandoned
    connection.execute(files.delete().where(unwanted, files.c.digest.not_in(in_use)))
