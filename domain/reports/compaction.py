"""What compacting the database did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Compaction:
    bytes_before: int
    """SQLite's file and its log, or PostgreSQL's database without the server's log."""
    bytes_after: int
    """The same afterwards, with all that workers have stored meanwhile."""
    clips_compressed: int
    """How many clips were still plain PCM."""
