"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal

CheckStatus = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    name: str
    status: CheckStatus
    detail: str
    """What was found."""
    fix: str | None = None
    """What to do about it. Every failure and warning has one."""
    snr_db: float | None = None
    """Of an engine that ran, against the reference decoder."""
