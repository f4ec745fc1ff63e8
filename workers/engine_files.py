"""The files of engines that failed a check, by which a worker tells that one has been replaced.

A failed engine is known by its contents, and those stay out of service. Slots open a file that
replaces it as a new engine, so `status` has nothing more to say of the old one.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from speechqueue.speech.files.file import File
from speechqueue.speech.route import OpenRoute


@dataclass(frozen=True)
class EngineFiles:
    engine: str
    files: tuple[File, ...]
    """As they were when a slot found the engine out of service."""
    stamps: tuple[tuple[int, ...], ...]
    """These tell a file from the same one written again, to which it is equal."""
    is_published: bool = False
    """Then `status` tells of its plan, for as long as that is the newest version."""

    @classmethod
    def of(cls, route: OpenRoute) -> Self:
        used = (engine.file for engine in route.engines_used)
        files = (*route.weights.files, *used)
        return cls(route.engine_key, files, tuple(file.stamp for file in files))


def replaced_engines(failed: Iterable[EngineFiles]) -> list[str]:
    """The engines of which no copy that a slot has met is still in place."""
    in_place = defaultdict[str, bool](bool)
    for each in failed:
        in_place[each.engine] |= not each.is_published and all(
            file.is_current() for file in each.files
        )
    return sorted(engine for engine, found in in_place.items() if not found)
