"""Exporting tracks with no database, and reading the folder back."""

import csv

from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.exporter import Exporter
from speechqueue.jobs.output.options import FolderOptions


def export(out, *tracks, rows=None, batch="batch", book=None, overwrite=False, **values):
    """As `render` does, this writes some jobs before the end, and not in order."""
    rows = rows or [{"id": track.id, "warnings": []} for track in tracks]
    options = FolderOptions.from_values(values)
    exporter = Exporter(out, options, batch, book or Book(), overwrite, lambda: rows)
    for finished in reversed(tracks[1:] if not options.layout else ()):
        exporter.add(finished)
    return exporter.finish(tracks, rows)


def listing(out):
    paths = (path for path in out.rglob("*") if path.is_file())
    return sorted(str(path.relative_to(out)) for path in paths if "ledger" not in path.name)


def results(out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
