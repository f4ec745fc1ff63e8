"""An attempt to deliver an event, and when the next one follows."""

from datetime import timedelta
from typing import NamedTuple

MAX_ATTEMPTS = 34
"""Their delays add up to a little over a day."""
_FIRST_DELAY = timedelta(seconds=5)
_LONGEST_DELAY = timedelta(hours=1)


class Attempt(NamedTuple):
    event_id: str
    webhook: str
    number: int
    """Counts from 1."""
    body: str


def retry_delay(attempt: int) -> timedelta | None:
    """Return the wait after that attempt has failed, or None if it was the last."""
    if attempt >= MAX_ATTEMPTS:
        return None
    return min(_FIRST_DELAY * (1 << (attempt - 1)), _LONGEST_DELAY)
