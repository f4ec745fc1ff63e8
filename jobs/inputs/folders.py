"""The files that a path stands for."""

import os
from collections.abc import Iterator
from pathlib import Path

from speechqueue.domain.errors import InputError
from speechqueue.domain.wording import first_few, natural_key
from speechqueue.jobs.inputs.formats import FORMATS, FORMATS_HINT
from speechqueue.jobs.inputs.source import refuse_file, stem_of

_COVER_NAMES = ("cover.jpg", "cover.jpeg", "cover.png")


def cover_of(name: str) -> Path | None:
    """The picture that is the cover of the book in a folder, if `name` is one and has one."""
    if name == "-" or not os.path.isdir(name):  # noqa: PTH112
        return None
    found = {path.name.lower(): path for path in Path(name).iterdir() if path.is_file()}
    return next((found[each] for each in _COVER_NAMES if each in found), None)


def files_of(name: str, warnings: list[str]) -> list[tuple[str, str]]:
    """The path and stem of each file that `name` stands for. Those passed over get a warning."""
    if name == "-":
        return [(name, "stdin")]
    if not os.path.isdir(name):  # noqa: PTH112  Path's own raises on a name that is too long.
        return [(name, stem_of(Path(name)))]
    paths = sorted(_walk(name), key=_natural_order)
    # A folder that was exported into holds results and subtitles, which are not inputs.
    suffixes = FORMATS.keys() - {".json", ".xml"}
    wanted = {p: p.suffix.lower() in suffixes and p.name != "results.csv" for p in paths}
    if not any(wanted.values()):
        raise InputError(f"{name}: holds no file to read; {FORMATS_HINT}")
    cover = cover_of(name)
    if skipped := [str(p.relative_to(name)) for p in paths if not wanted[p] and p != cover]:
        warnings.append(f"{name}: skipped {first_few(skipped, 5)}")
    return [(str(p), p.relative_to(name).with_suffix("").as_posix()) for p in paths if wanted[p]]


def _walk(folder: str) -> Iterator[Path]:
    """Every file but hidden ones, and those that office programs and archivers leave behind."""
    litter = (".", "~$", "__MACOSX")
    for parent, folders, files in os.walk(folder, onerror=lambda e: refuse_file(e.filename, e)):
        folders[:] = [name for name in folders if not name.startswith(litter)]
        yield from (Path(parent, name) for name in files if not name.startswith(litter))


def _natural_order(path: Path) -> list[str]:
    """Make a sort key that puts `chapter 2` before `chapter 10`."""
    parts = (*path.parent.parts, path.stem, path.suffix)
    return [natural_key(part.casefold()) for part in parts]
