"""All that a submission is given, as one manifest."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import TEXTS
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.jobs.inputs.encodings import UNICODE, code_page_of
from speechqueue.jobs.inputs.folders import files_of
from speechqueue.jobs.inputs.formats import read_source
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.source import Source, load, prefix_errors, refuse_size, stem_of
from speechqueue.jobs.inputs.tables.reader import TableReader
from speechqueue.jobs.request import Request


class Upload(NamedTuple):
    """A file's bytes. `name` gives the format and the ids, and is never opened."""

    name: str
    data: bytes


Input = str | os.PathLike[str] | Request | Mapping[str, Any] | Upload
"""A string is a text to speak, a path is a file or folder to read, and a mapping is a row."""

LanguageOf = Callable[[Request | None], str | None]
"""Gives the language that a request will be spoken in, or for None that of the submission."""

_MASK_NON_ASCII = bytes(range(0x80)) + b"\x7f" * 0x80


def read_inputs(
    inputs: Input | Iterable[Input],
    options: ReadOptions | None = None,
    language_of: LanguageOf = lambda _: None,
) -> Manifest:
    """Read the inputs in order; the path `-` is stdin. A whole file's fault is an `InputError`."""
    if isinstance(inputs, str | os.PathLike | Request | Mapping | Upload):
        inputs = [inputs]
    options, manifest = options or ReadOptions(), Manifest()
    no_file = Source("the requests", TEXTS.removesuffix("-#"), b"", is_named=False)
    loose = TableReader(no_file, options, manifest, digits="-#")
    bytes_left = MAX_SUBMISSION_BYTES
    for number, item in enumerate(inputs, 1):
        if isinstance(item, os.PathLike | Upload):
            for source in _sources(item, code_page_of(language_of(None)), bytes_left, manifest):
                bytes_left -= len(source.data)
                with prefix_errors(source.name):
                    read_source(_with_code_page(source, options, language_of), options, manifest)
        elif isinstance(item, Request):
            manifest.keep(item)
        elif isinstance(item, str):
            loose.read_text(item)
        elif isinstance(item, Mapping):
            loose.read_row(f"request {number}", item)
        else:
            manifest.refuse(f"request {number}", "it has no text")
    loose.finish()
    return manifest


def _sources(
    item: os.PathLike[str] | Upload, code_page: str, bytes_left: int, manifest: Manifest
) -> Iterator[Source]:
    if isinstance(item, Upload):
        path = PurePosixPath(item.name.replace("\\", "/"))
        if len(item.data) > bytes_left:
            refuse_size(path.name)
        name, stem = path.name or "upload", stem_of(path) or "upload"
        yield Source(name, stem, item.data, path.name not in ("", "-"), code_page)
        return
    for name, stem in files_of(os.fspath(item), manifest):
        source = load(name, stem, code_page, bytes_left)
        bytes_left -= len(source.data)
        yield source


def _with_code_page(source: Source, options: ReadOptions, language_of: LanguageOf) -> Source:
    """Choose a table's code page by its rows' own voices, which its ASCII is enough to learn."""
    if source.is_zip or source.data.isascii() or source.encoding in UNICODE:
        return source
    rows = Manifest()
    with suppress(InputError):  # The real reading will report it.
        read_source(replace(source, data=source.data.translate(_MASK_NON_ASCII)), options, rows)
    pages = {code_page_of(language_of(row)) for row in rows.requests if "\x7f" in row.text}
    if len(pages) > 1:
        raise InputError(
            f"{source.name}: is not Unicode, and its rows' languages have different code pages; "
            "save it as UTF-8"
        )
    return source if pages <= {source.code_page} else replace(source, code_page=pages.pop())
