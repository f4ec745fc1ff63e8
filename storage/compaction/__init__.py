"""Giving a database's free space back to the disk, while workers go on using it."""

from speechqueue.domain.reports.compaction import Compaction
from speechqueue.storage.compaction.old_clips import compress_old_clips
from speechqueue.storage.compaction.postgresql import PostgresqlFiles
from speechqueue.storage.compaction.sqlite import SqliteFiles
from speechqueue.storage.db.database import Database


def compact(db: Database) -> Compaction:
    """Compress the clips that are plain PCM, and shrink the files. It may be cut off anywhere."""
    files = SqliteFiles(db) if db.is_local else PostgresqlFiles(db)
    bytes_before = files.size_bytes()
    compressed = 0
    for count in compress_old_clips(db):
        compressed += count
        files.recycle_old_audio()
    files.shrink()
    return Compaction(bytes_before, files.size_bytes(), compressed)
