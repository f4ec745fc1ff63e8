"""A batch as a zip, made while it is sent, so that neither memory nor disk has to hold it."""

import codecs
import io
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from zipfile import ZipFile, ZipInfo

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.audio.encoding import Pipe, encode
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.names import RESULTS_FILE, safe_name
from speechqueue.jobs.output.results import write_csv
from speechqueue.jobs.output.stored_book import StoredBook, read_book
from speechqueue.jobs.output.subtitles import subtitles
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports import results, tracks

_READ_BYTES = 1 << 16
_Entry = tuple[str, Iterable[bytes]]


def zip_batch(db: Database, batch: str, options: ExportOptions) -> Iterator[bytes]:
    """Stream the done jobs and `results.csv`, named as in an export. Errors come at the call."""
    done = tracks.read_tracks(db, batch)
    if options.format == "m4b" and done:
        audio = _book_entries(read_book(db, batch, partial=True), options)
    else:
        audio = _job_entries(done, options)
    return _zip(chain(audio, _results_entry(db, batch)))


def _job_entries(done: Sequence[Track], options: ExportOptions) -> Iterator[_Entry]:
    for track in done:
        yield f"{track.id}.{options.format}", encode(track, options)
        if options.subtitles:
            lines = subtitles([(0, track)], options.subtitles)
            yield f"{track.id}.{options.subtitles}", map(str.encode, lines)


def _book_entries(book: StoredBook, options: ExportOptions) -> Iterator[_Entry]:
    stem = safe_name(book.batch)
    with tempfile.TemporaryFile() as file:
        book.write(options, file)
        file.seek(0)
        yield f"{stem}.{options.format}", iter(lambda: file.read(_READ_BYTES), b"")
    if options.subtitles:
        lines = subtitles(book.timeline(options), options.subtitles)
        yield f"{stem}.{options.subtitles}", map(str.encode, lines)


def _results_entry(db: Database, batch: str) -> Iterator[_Entry]:
    table = io.StringIO()
    write_csv(map(vars, results.read(db, batch, {})), table)
    yield RESULTS_FILE, [codecs.BOM_UTF8, table.getvalue().encode()]


def _zip(entries: Iterable[_Entry]) -> Iterator[bytes]:
    sink = Pipe()
    with ZipFile(sink, "w") as archive:
        for name, chunks in entries:
            entry = ZipInfo(name, time.localtime()[:6])
            entry.external_attr = 0o644 << 16
            with archive.open(entry, "w", force_zip64=True) as file:  # Its size is not yet known.
                for chunk in chunks:
                    file.write(chunk)
                    yield sink.drain()
    yield sink.drain()
