"""The bytes of a path or an upload, loaded but not yet read."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.jobs.inputs.folders import cover_of, files_of
from speechqueue.jobs.inputs.source import Source, load, refuse_size, stem_of
from speechqueue.jobs.request import Request


class Upload(NamedTuple):
    """A file's bytes. `name` gives the format and the ids, and is never opened."""

    name: str
    data: bytes

    @property
    def source(self) -> Source:
        path = PurePosixPath(self.name.replace("\\", "/"))
        name, stem = path.name or "upload", stem_of(path) or "upload"
        return Source(name, stem, self.data, is_named=path.name not in ("", "-"))


@dataclass(frozen=True)
class Files:
    """One file, or those of a folder."""

    sources: Sequence[Source]
    warnings: Sequence[str] = ()
    cover: Source | None = None
    """The folder's `cover.jpg`."""


Input = str | os.PathLike[str] | Request | Mapping[str, Any] | Upload | Files
"""A string is a text to speak, a path is a file or folder to read, and a mapping is a row."""


def load_inputs(inputs: Input | Iterable[Input]) -> Iterator[Input]:
    """Yield each input, with paths and uploads as `Files`, which any machine can go on with."""
    if isinstance(inputs, str | os.PathLike | Request | Mapping | Upload | Files):
        inputs = [inputs]
    bytes_left = MAX_SUBMISSION_BYTES
    for item in inputs:
        if isinstance(item, os.PathLike | Upload | Files):
            item = _load_files(item, bytes_left)
            bytes_left -= sum(len(source.data) for source in item.sources)
        yield item


def _load_files(item: os.PathLike[str] | Upload | Files, bytes_left: int) -> Files:
    """Load what `item` stands for, and refuse it as soon as that passes `bytes_left`."""
    if isinstance(item, Upload | Files):
        files = Files([item.source]) if isinstance(item, Upload) else item
        for source in files.sources:
            if (bytes_left := bytes_left - len(source.data)) < 0:
                refuse_size(source.name)
        return files
    sources, warnings = [], list[str]()
    for name, stem in files_of(os.fspath(item), warnings):
        sources.append(load(name, stem, bytes_left))
        bytes_left -= len(sources[-1].data)
    cover = cover_of(os.fspath(item))
    return Files(sources, warnings, load(str(cover), cover.stem, bytes_left) if cover else None)
