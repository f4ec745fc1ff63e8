"""File names that survive being copied to macOS or Windows."""

import re
from collections.abc import Iterable

from speechqueue.domain.job_ids import MAX_PART_BYTES, fold
from speechqueue.jobs.output.audio.formats import FORMATS

RESULTS_FILE = "results.csv"

_EXTENSIONS = {*FORMATS, "srt", "vtt", "json"}


def find_collisions(ids: Iterable[str]) -> list[str]:
    """A message for each id whose file would take another's place. Equal ids are not reported."""
    first_by_path: dict[str, str] = {}
    messages = []
    for id in ids:
        if (first := first_by_path.setdefault(fold(id), id)) != id:
            messages.append(
                f"the ids {first!r} and {id!r} are one file on a disk that ignores letter case "
                "or how accents are encoded; rename one"
            )
    for path, id in first_by_path.items():
        if path.startswith(f"{RESULTS_FILE}/"):
            messages.append(f"the id {id!r} needs a folder where {RESULTS_FILE} goes; rename it")
        for folder in re.finditer(r"\.(\w+)/", path):
            other = first_by_path.get(path[: folder.start()])
            if other and folder[1] in _EXTENSIONS:
                messages.append(
                    f"the id {id!r} needs a folder where the file of {other!r} goes; rename one"
                )
    return messages


def safe_name(text: str) -> str:
    """Any text as a plain file name, with room left for an extension."""
    name = re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|]+', "_", text)
    return name.encode()[:MAX_PART_BYTES].decode(errors="ignore").strip(". ") or "batch"
