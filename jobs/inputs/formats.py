"""Which format a file is in, and handing it to the reader for that."""

import re

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_JOB_CHARACTERS
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.source import Source
from speechqueue.jobs.inputs.tables import delimited, ljspeech
from speechqueue.jobs.inputs.tables.columns import Columns
from speechqueue.jobs.inputs.tables.reader import TableReader, find_header
from speechqueue.jobs.text.ssml import is_ssml

FORMATS = {
    **dict.fromkeys((".txt", ".text"), "unknown"),  # Excel and LJSpeech save tables as .txt too.
    **dict.fromkeys((".ssml", ".xml"), "ssml"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "delimited"),
    **dict.fromkeys((".xlsx", ".xlsm", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".docx": "docx",
    ".epub": "epub",
}
FORMATS_HINT = "use .txt, .md, .html, .docx, .epub, .csv, .tsv, .xlsx, .ods or .jsonl"

_TABLES = ("delimited", "ljspeech", "json")
_SAMPLE_CHARACTERS = 4096
_HTML = re.compile(r"(?i)\s*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)*<(?:!doctype html|html)\b")
_SUBTITLES = re.compile(r"\A\s*WEBVTT\b|(?m:^\s*[\d:]{4,9}[,.]\d{1,3} *--> *[\d:]{4,9}[,.]\d)")
_FENCE = re.compile(r"(?m)^ {0,3}(?:```|~~~)+ *([\w-]*)[ ,;|\t]*$")


def read_source(source: Source, options: ReadOptions, manifest: Manifest) -> None:
    """Add a source's jobs and bad rows to `manifest`. A whole file's fault is an `InputError`."""
    before = len(manifest.requests) + len(manifest.problems)
    table = TableReader(source, options, manifest)
    format = _detect_format(source, table.columns)
    if options.sheet is not None and format in _TABLES:
        raise InputError(f"{source.name}: is no workbook, so it has no sheet {options.sheet!r:.60}")
    match format:
        case "delimited":
            table.read_delimited()
        case "ljspeech":
            table.read_ljspeech()
        case "workbook":
            table.read_workbook()
        case "json":
            table.read_json()
        case "markdown" if len(source.text) > 2 * MAX_JOB_CHARACTERS:  # It is slow to parse.
            limit = f"{MAX_JOB_CHARACTERS:,} characters a job"
            manifest.refuse(source.name, f"past the limit of {limit}; split it")
        case "epub" | "docx" | "html" | "markdown":
            _read_document(source, format, manifest, options.all_pages)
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
            manifest.add_whole(source, {"text": source.text})
    table.finish()
    if len(manifest.requests) + len(manifest.problems) == before:
        manifest.refuse(source.name, "holds no text to speak; fill it in, or leave it out")


def _read_document(source: Source, format: str, manifest: Manifest, all_pages: bool) -> None:
    """Add a document's jobs to `manifest`, importing only the libraries that its format needs."""
    from speechqueue.jobs.inputs.documents.chapters import add_document

    if format == "epub":
        from speechqueue.jobs.inputs.documents.epub import read_epub as read
    elif format == "docx":
        from speechqueue.jobs.inputs.documents.docx import read_docx as read
    elif format == "html":
        from speechqueue.jobs.inputs.documents.html import read_html as read
    else:
        from speechqueue.jobs.inputs.documents.markdown import read_markdown as read
    add_document(read(source), source, manifest, all_pages)


def _detect_format(source: Source, columns: Columns) -> str:
    """The format that the extension names, or where it names none, that the content shows."""
    format = FORMATS.get(source.suffix) if source.suffix else "unknown"
    if format is None:
        raise InputError(f"{source.name}: {source.suffix} files are not read; {FORMATS_HINT}")
    if source.is_zip:
        with source.archive() as archive:
            names = archive.namelist()
        if "META-INF/container.xml" in names:
            return "epub"
        return "docx" if any(name.startswith("word/") for name in names) else "workbook"
    if format == "unknown":
        _refuse_subtitles(source)
        format = _detect_text_format(source, columns)
    if format in (*_TABLES, "text"):
        _refuse_fence(source, format, columns)
    return format


def _detect_text_format(source: Source, columns: Columns) -> str:
    if _HTML.match(source.text[:_SAMPLE_CHARACTERS]):
        return "html"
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


def _refuse_subtitles(source: Source) -> None:
    if found := _SUBTITLES.search(source.text[:_SAMPLE_CHARACTERS]):
        kind = "WebVTT" if "WEBVTT" in found[0] else "SRT"
        raise InputError(
            f"{source.name}: is {kind} subtitles, whose times would be spoken; give the text alone"
        )


def _refuse_fence(source: Source, format: str, columns: Columns) -> None:
    """Refuse a fenced table, as copied from a chat. A fence below the header is in a cell."""
    sample = source.text[:_SAMPLE_CHARACTERS]
    if not (fence := _FENCE.search(sample)):
        return
    above, below = sample[: fence.start()], sample[fence.end() :].lstrip()
    if format == "text":
        header = find_header(below, columns)
        is_table = below.startswith(("{", "[")) or (header and header[1].number == 1)
        is_fenced = fence[1].lower() in ("csv", "tsv") or (is_table and not above.strip())
    else:
        is_fenced = not find_header(above, columns)
    if is_fenced:
        raise InputError(
            f"{source.name}, line {above.count(chr(10)) + 1}: its table is inside a Markdown fence "
            f"({fence[0].strip()}); delete the fence's lines, and any text outside them"
        )
