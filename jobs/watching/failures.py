"""Grouping failures whose messages differ only in their quoted text and numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

_SEGMENT_PREFIX = re.compile(r"^segment \d+ of \d+: ")
_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)(?:'.*?(?:'(?!\w)|$)|".*?(?:"|$)|-?\d+(?:[.,]\d+)*)""")


@dataclass(frozen=True)
class FailureGroup:
    message: str
    """Where the jobs' messages differ, this has an ellipsis."""
    jobs: int
    phrase: str
    """The longest part that all of them hold, to search by."""


def group_failures(errors: Iterable[str]) -> list[FailureGroup]:
    """Group the errors that differ only in quoted text and numbers, commonest first."""
    groups: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for error, jobs in Counter(_SEGMENT_PREFIX.sub("", error) for error in errors).items():
        groups[tuple(_QUOTED_OR_NUMBER.split(error))][error] = jobs
    found = []
    for parts, messages in groups.items():
        shared = list(messages) if len(messages) == 1 else parts
        found.append(FailureGroup("…".join(shared), messages.total(), max(shared, key=len).strip()))
    return sorted(found, key=lambda group: -group.jobs)
