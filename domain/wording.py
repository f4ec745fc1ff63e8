"""Counting, listing and ordering names as people expect to read them."""

import re
from collections.abc import Callable, Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(items: Sequence[str], most: int, show: Callable[[str], str] = str) -> str:
    """Join the first `most` items with commas, and say how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, items[:most])) + more


def some_of(names: Sequence[str], most: int = 10) -> str:
    """Quote and join the first `most` names, and say how many more there are."""
    return first_few(names, most, repr)


def natural_key(text: str) -> str:
    """Make a sort key by which `2` comes before `10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
