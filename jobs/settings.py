"""The environment: where the database and the broker are.

Every command reads it, `status` too, so it does without pydantic, which is slow to import.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from speechqueue.domain.times import parse_seconds
from speechqueue.storage.db.database import default_file

_MAX_LEASE_SECONDS = 86_400


@dataclass(frozen=True)
class Settings:
    """The `SPEECHQUEUE_<FIELD>` environment variables. An empty one counts as unset."""

    database_url: str = field(repr=False)
    broker_url: str | None = field(repr=False)
    """Without one, Celery's messages stay in the worker's memory."""
    config: Path | None
    lease_seconds: float
    token: str | None = field(repr=False)

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """Read the environment. An override that is not None wins over it."""

        def read(name: str) -> Any:
            given = overrides.get(name)
            return (os.getenv(f"SPEECHQUEUE_{name.upper()}") if given is None else given) or None

        return cls(
            read("database_url") or f"sqlite:///{default_file()}",
            read("broker_url"),
            read("config") and Path(read("config")),
            parse_seconds(
                "SPEECHQUEUE_LEASE_SECONDS", read("lease_seconds") or 60, 1, _MAX_LEASE_SECONDS
            ),
            read("token"),
        )
