"""All that a submission is given, as one manifest."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import TEXTS
from speechqueue.jobs.inputs.encodings import UNICODE, code_page_of
from speechqueue.jobs.inputs.files import Files, Input, load_inputs
from speechqueue.jobs.inputs.formats import read_source
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.source import Source, prefix_errors
from speechqueue.jobs.inputs.tables.reader import TableReader
from speechqueue.jobs.request import Request

LanguageOf = Callable[[Request | None], str | None]
"""Gives the language that a request will be spoken in, or for None that of the submission."""

_MASK_NON_ASCII = bytes(range(0x80)) + b"\x7f" * 0x80


def read_inputs(
    inputs: Input | Iterable[Input],
    options: ReadOptions | None = None,
    language_of: LanguageOf = lambda _: None,
) -> Manifest:
    """Read the inputs in order; the path `-` is stdin. A whole file's fault is an `InputError`."""
    options, manifest = options or ReadOptions(), Manifest()
    no_file = Source("the requests", TEXTS.removesuffix("-#"), b"", is_named=False)
    loose = TableReader(no_file, options, manifest, digits="-#")
    for number, item in enumerate(load_inputs(inputs), 1):
        if isinstance(item, Files):
            manifest.warnings += item.warnings
            manifest.cover = manifest.cover or (item.cover.data if item.cover else None)
            code_page = code_page_of(language_of(None))
            for source in (replace(each, code_page=code_page) for each in item.sources):
                with prefix_errors(source.name):
                    read_source(_with_code_page(source, options, language_of), options, manifest)
        elif isinstance(item, Request):
            manifest.keep(item)
        elif isinstance(item, str):
            loose.read_text(item)
        elif isinstance(item, Mapping):
            loose.read_row(f"request {number}", item)
        else:
            loose.refuse(f"request {number}", "it has no text")
    loose.finish()
    return manifest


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
