"""Times and ages as users type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MIN_EXPIRY_SECONDS

_UNITS = {
    unit[0]: timedelta(**{unit: 1}) for unit in ("seconds", "minutes", "hours", "days", "weeks")
}
_AGE = re.compile(r"(\d{1,10}(?:\.\d+)?) ?([smhdw])|0", re.IGNORECASE | re.ASCII)
_MAX_AGE = timedelta(weeks=10_000)


def parse_age(text: str) -> timedelta:
    if not (match := _AGE.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not an age such as 90s, 45m, 12h, 30d or 2w.")
    if not match[1]:
        return timedelta()
    number, unit = float(match[1]), _UNITS[match[2].lower()]
    if number >= _MAX_AGE / unit:
        raise ValueError(f"{text!r} is too long an age; it must be under 10000w.")
    return number * unit


def check_expiry(text: str) -> str:
    """Check how long a batch is to be kept: an age, or `never`, which comes back as just that."""
    if text.strip().lower() == "never":
        return "never"
    if parse_age(text).total_seconds() < MIN_EXPIRY_SECONDS:
        raise ValueError(f"{text!r} leaves no time to fetch the audio; give 1m or more.")
    return text


def spell_age(age: timedelta) -> str:
    """Write an age as `parse_age` reads it, in the largest unit that divides it."""
    for letter in "dhm":
        if age and not age % _UNITS[letter]:
            return f"{age // _UNITS[letter]}{letter}"
    return f"{age.total_seconds():f}".rstrip("0").removesuffix(".") + "s"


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


def parse_seconds(variable: str, value: str | float, least: float, most: float) -> float:
    """Parse the seconds that an environment variable holds, or raise an error that names it."""
    with suppress(ValueError):
        if least <= float(value) <= most:
            return float(value)
    raise InputError(f"{variable} must be from {least} to {most}, not {value!r:.60}")
