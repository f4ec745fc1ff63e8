"""Times and ages as users type them."""

import re
from datetime import UTC, datetime, timedelta

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGE = re.compile(r"(\d{1,4}(?:\.\d+)?) ?([smhdw])|0", re.IGNORECASE | re.ASCII)


def parse_age(text: str) -> timedelta:
    if not (match := _AGE.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not an age such as 90s, 45m, 12h, 30d or 2w.")
    return timedelta(**{_UNITS[match[2].lower()]: float(match[1])}) if match[1] else timedelta()


def parse_moment(text: str) -> datetime:
    """Parse an age, or an ISO time, which is local unless it names a zone."""
    if _AGE.fullmatch(text.strip()):
        return datetime.now(UTC) - parse_age(text)
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is neither a time such as 2026-03-04T09:00 nor an age such as 2h."
        ) from None
