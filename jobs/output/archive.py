"""A batch as a zip, made while it is sent, so that neither memory nor disk has to hold it."""

import codecs
import io
import time
from collections.abc import Iterable, Iterator, Sequence
from zipfile import ZipFile, ZipInfo

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.jobs.output.audio.encoding import Pipe, encode
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.names import RESULTS_FILE
from speechqueue.jobs.output.results import write_csv
from speechqueue.jobs.output.subtitles import subtitles
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports import results, tracks


def zip_batch(db: Database, batch: str, options: ExportOptions) -> Iterator[bytes]:
    """Stream the done jobs and `results.csv`, named as in an export. Errors come at the call."""
    if options.format == "m4b":
        raise InputError("a zip holds a file a job; make an audiobook with `speechqueue export`")
    return _zip(_entries(db, batch, tracks.read_tracks(db, batch), options))


def _entries(
    db: Database, batch: str, done: Sequence[Track], options: ExportOptions
) -> Iterator[tuple[str, Iterable[bytes]]]:
    for track in done:
        yield f"{track.id}.{options.format}", encode(track, options)
        if options.subtitles:
            lines = subtitles([(0, track)], options.subtitles)
            yield f"{track.id}.{options.subtitles}", (s.encode() for s in lines)
    table = io.StringIO()
    write_csv(map(vars, results.read(db, batch, {})), table)
    yield RESULTS_FILE, [codecs.BOM_UTF8, table.getvalue().encode()]


def _zip(entries: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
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
