"""A batch as a zip, made while it is sent, so that no more than one of its files waits on disk."""

import codecs
import io
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from zipfile import ZipFile, ZipInfo

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.audio.encoding import Pipe, encode
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.mastering import has_target
from speechqueue.jobs.output.names import RESULTS_FILE
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.outputs import Outputs, Row, warnings_in
from speechqueue.jobs.output.results import write_csv
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import batches
from speechqueue.storage.reports import results, tracks

_READ_BYTES = 1 << 16
_Entry = tuple[str, Iterable[bytes]]


def zip_batch(db: Database, batch: str, options: ExportOptions) -> Iterator[bytes]:
    """Stream the done jobs and `results.csv`, as an export writes them. Errors come at the call."""
    outputs = Outputs(
        FolderOptions(formats=[options]),
        batches.stored_name(db, batch),
        batches.read_book(db, batch),
        lambda: map(vars, results.read(db, batch, {})),
    )
    return _zip(_entries(outputs, tracks.read_tracks(db, batch), options))


def _entries(outputs: Outputs, done: Sequence[Track], options: ExportOptions) -> Iterator[_Entry]:
    by_id, warnings = {track.id: track for track in done}, defaultdict[str, list[str]](list)
    for file in chain(chain.from_iterable(map(outputs.of_job, done)), outputs.of_joined(done)):
        if file.origin.job and file.name.endswith(".wav") and not has_target(options):
            yield file.name, encode(by_id[file.origin.job], options)  # It need not wait on disk.
            continue
        with tempfile.TemporaryFile() as written:
            for id, found in warnings_in(file.write(written), file.origin).items():
                warnings[id] += found
            written.seek(0)
            yield file.name, iter(lambda: written.read(_READ_BYTES), b"")

    def with_files(row: Row) -> Row:
        if (id := row["id"]) not in by_id:
            return outputs.describe(row, (), ())
        names = outputs.job_names(id) + outputs.joined_names()
        return outputs.describe(row, names, [*warnings.get(id, ()), *warnings.get("", ())])

    write_csv(map(with_files, outputs.rows), table := io.StringIO())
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
