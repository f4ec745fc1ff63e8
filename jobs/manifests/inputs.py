"""Finds the files that the user named, and hands each to the reader for its format."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from speechqueue.jobs.limits import MAX_JOB_CHARACTERS, MAX_SUBMISSION_BYTES
from speechqueue.jobs.manifests import delimited, ljspeech
from speechqueue.jobs.manifests.columns import Columns
from speechqueue.jobs.manifests.epub import read_epub
from speechqueue.jobs.manifests.manifest import Manifest
from speechqueue.jobs.manifests.markup import join, markdown_paragraphs
from speechqueue.jobs.manifests.source import Source, load, refuse_file, refuse_size, stem_of
from speechqueue.jobs.manifests.tables import TableReader, find_header
from speechqueue.jobs.text.ssml import is_ssml
from speechqueue.storage.errors import InputError

_FORMATS = {
    **dict.fromkeys((".txt", ".text"), "unknown"),  # Excel and LJSpeech save tables as .txt too.
    **dict.fromkeys((".ssml", ".xml"), "ssml"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    ".epub": "epub",
}
_WHAT_IS_READ = "use .txt, .md, .epub, .csv, .tsv, .xlsx, .ods or .jsonl"


def read_inputs(
    inputs: Sequence[str | Path], *, text_column: str | None = None, id_column: str | None = None
) -> Manifest:
    """Read files, folders and `-` for standard input. A whole file's fault is an `InputError`."""
    manifest = Manifest()
    bytes_left = MAX_SUBMISSION_BYTES
    for name, stem in [file for input in inputs for file in _files(str(input), manifest)]:
        source = load(name, stem, bytes_left)
        bytes_left -= len(source.data)
        _read(source, Columns(text_column, id_column), manifest)
    return manifest


def read_upload(
    name: str, data: bytes, *, text_column: str | None = None, id_column: str | None = None
) -> Manifest:
    """Read one file's bytes. `name` gives the format and the ids, and is never opened."""
    path = PurePosixPath(name.replace("\\", "/"))
    if len(data) > MAX_SUBMISSION_BYTES:
        refuse_size(path.name)
    manifest = Manifest()
    source = Source(
        path.name or "upload", stem_of(path) or "upload", data, path.name not in ("", "-")
    )
    _read(source, Columns(text_column, id_column), manifest)
    return manifest


def _files(name: str, manifest: Manifest) -> list[tuple[str, str]]:
    """The path and stem of each file that `name` stands for."""
    if name == "-":
        return [(name, "stdin")]
    if not os.path.isdir(name):  # noqa: PTH112  Path's own raises on a name that is too long.
        return [(name, stem_of(Path(name)))]
    paths = sorted(_walk(name), key=_natural_order)
    # A folder that was exported into holds results and subtitles, which are not inputs.
    wanted = {
        path: path.suffix.lower() in _FORMATS.keys() - {".json", ".xml"}
        and path.name != "results.csv"
        for path in paths
    }
    if not any(wanted.values()):
        raise InputError(f"{name}: holds no file to read; {_WHAT_IS_READ}")
    if skipped := [str(path.relative_to(name)) for path in paths if not wanted[path]]:
        more = f" and {len(skipped) - 5:,} more" if len(skipped) > 5 else ""
        manifest.warnings.append(f"{name}: skipped {', '.join(skipped[:5])}{more}")
    return [(str(p), p.relative_to(name).with_suffix("").as_posix()) for p in paths if wanted[p]]


def _walk(folder: str) -> Iterator[Path]:
    """Every file but hidden ones, and those that office programs and archivers leave behind."""
    litter = (".", "~$", "__MACOSX")
    for parent, folders, files in os.walk(folder, onerror=lambda e: refuse_file(e.filename, e)):
        folders[:] = [name for name in folders if not name.startswith(litter)]
        yield from (Path(parent, name) for name in files if not name.startswith(litter))


def _natural_order(path: Path) -> list[str]:
    """Puts `chapter 2` before `chapter 10`."""
    parts = (*path.parent.parts, path.stem, path.suffix)
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part.casefold()) for part in parts]


def _read(source: Source, columns: Columns, manifest: Manifest) -> None:
    before = len(manifest.requests) + len(manifest.problems)
    table = TableReader(source, columns, manifest)
    match _format(source, columns):
        case "delimited":
            table.read_delimited()
        case "ljspeech":
            table.read_ljspeech()
        case "workbook":
            table.read_workbook()
        case "json":
            table.read_json()
        case "epub":
            read_epub(source, manifest)
        case "markdown":
            _read_markdown(source, manifest)
        case "ssml" if source.text.strip() and not is_ssml(source.text):
            manifest.refuse(
                source.name, "is not SSML; put it all inside <speak>, or save it as .txt"
            )
        case "text" | "ssml" if source.text.strip():
            if not is_ssml(source.text) and delimited.looks_tabular(source.text):
                manifest.warnings.append(
                    f"{source.name}: spoken as one text; if it is a table, "
                    "add a 'text' header or name its column with --text-column"
                )
            _add_whole(source, manifest, text=source.text)
    if len(manifest.requests) + len(manifest.problems) == before:
        manifest.refuse(source.name, "holds no text to speak; fill it in, or leave it out")


def _read_markdown(source: Source, manifest: Manifest) -> None:
    if len(source.text) > 2 * MAX_JOB_CHARACTERS:  # Parsing it only to refuse it would take long.
        manifest.refuse(
            source.name, f"past the limit of {MAX_JOB_CHARACTERS:,} characters a job; split it"
        )
        return
    paragraphs, code_blocks = markdown_paragraphs(source.text)
    if code_blocks:
        manifest.warnings.append(f"{source.name}: {code_blocks} code block(s) will not be spoken")
    if paragraphs:
        title = paragraphs[0].text if paragraphs[0].is_heading else None
        _add_whole(source, manifest, text=join(paragraphs), title=title)


def _add_whole(source: Source, manifest: Manifest, **fields: str | None) -> None:
    """One job for all of the source."""
    id = source.stem if source.is_named else None
    manifest.add(source.name, {"id": id, **fields}, source.numbering("-#", 1))


def _format(source: Source, columns: Columns) -> str:
    """The format that the extension names, or where it names none, that the content shows."""
    format = _FORMATS.get(source.suffix) if source.suffix else "unknown"
    if format is None:
        raise InputError(f"{source.name}: {source.suffix} files are not read; {_WHAT_IS_READ}")
    if source.is_zip:
        with source.archive() as archive:
            return "epub" if "META-INF/container.xml" in archive.namelist() else "workbook"
    if format != "unknown":
        return format
    if re.match(r'\s*(\[\s*)?\{\s*"', source.text):
        return "json"
    if found := find_header(source.text, columns):
        delimiter, header = found
        opens_input = header.number == 1 and (
            delimiter == "\t" or not source.suffix or delimited.looks_tabular(source.text)
        )
        if columns.text or opens_input or columns.count_known(header) > 1:
            return "delimited"
    return "ljspeech" if ljspeech.is_certain(source.text) else "text"
