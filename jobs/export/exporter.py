"""Writes a batch's audio, subtitles and results into a folder."""

import codecs
import hashlib
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from speechqueue.jobs.export.audio import write_audio, write_growing
from speechqueue.jobs.export.audiobook import chapter_bounds, write_audiobook
from speechqueue.jobs.export.folder import Folder, Warnings
from speechqueue.jobs.export.formats import ExportOptions
from speechqueue.jobs.export.growing import GrowingTrack
from speechqueue.jobs.export.names import RESULTS_FILE, safe_name
from speechqueue.jobs.export.results import warnings_of, write_csv
from speechqueue.jobs.export.subtitles import subtitles
from speechqueue.storage.submissions import Book
from speechqueue.storage.tracks import Track


@dataclass(frozen=True)
class Exported:
    """What an export did."""

    written: int
    """Audio and subtitle files. `results.csv` is always written, and not counted."""
    skipped: int
    """Files that were already current."""
    warnings: Sequence[str]


class Exporter:
    """One export of one batch. A folder that cannot be written is an `InputError` at once."""

    def __init__(self, out: Path, options: ExportOptions, batch: str, book: Book) -> None:
        self._folder = Folder(out)
        self._options = options
        self._sound = options.model_dump_json(exclude={"subtitles"})
        self._batch = batch
        self._book = replace(book, title=book.title or batch)
        self._digests: dict[str, str] = {}
        self._warnings: Warnings = {}
        self._written = self._skipped = 0

    def add(self, track: Track) -> None:
        """Write one job now, rather than in `finish`. An audiobook has to wait for all of them."""
        if self._options.format == "m4b" or self._digests.get(track.id) == track.digest:
            return
        self._write(
            f"{track.id}.{self._options.format}",
            (track.digest, self._sound),
            lambda file: {track.id: write_audio(track, self._options, file)},
        )
        self._write_subtitles(track.id, [(0, track)])
        self._digests[track.id] = track.digest

    def add_growing(self, growing: GrowingTrack) -> Generator[None, None, None]:
        """Write a job as it renders, pausing each time it has caught up. Closing leaves no file."""
        name = f"{growing.id}.{self._options.format}"
        with self._folder.write(name) as file:
            for _ in write_growing(growing.pcm(), growing.sample_rate, self._options, file):
                if growing.caught_up:
                    yield
            track = growing.finished()
        self._record(name, (track.digest, self._sound), {})
        self._write_subtitles(track.id, [(0, track)])
        self._digests[track.id] = track.digest

    def finish(self, tracks: Iterable[Track], rows: Iterable[Mapping[str, object]]) -> Exported:
        """Write the finished `tracks` that `add` has not had, and every job's row."""
        rows = list(rows)
        if self._options.format == "m4b":
            self._write_book(list(tracks), jobs=len(rows))
        else:
            for track in tracks:
                self.add(track)
        with self._folder.write(RESULTS_FILE) as file:
            # Without the byte order mark, Excel reads UTF-8 as the local code page.
            write_csv(map(self._with_warnings, rows), codecs.getwriter("utf-8-sig")(file))  # type: ignore[arg-type]
        warnings = [
            f"{id or self._batch}: {warning}"
            for id, its_warnings in self._warnings.items()
            for warning in its_warnings
        ]
        return Exported(self._written, self._skipped, warnings)

    def _write_book(self, tracks: Sequence[Track], jobs: int) -> None:
        if not tracks:
            return
        book, name = self._book, safe_name(self._batch)
        chapters = [(track.id, track.title, track.digest) for track in tracks]
        self._write(
            f"{name}.m4b",
            (chapters, self._sound, book, book.cover),
            lambda file: write_audiobook(tracks, self._options, book, file),
        )
        rate, bounds = chapter_bounds(tracks, self._options)
        self._write_subtitles(name, [(bounds[i] / rate, track) for i, track in enumerate(tracks)])
        if jobs > len(tracks):
            missing = f"the book lacks {jobs - len(tracks)} of {jobs} chapters, which are not done"
            self._warnings[""] = [*self._warnings.get("", ()), missing]

    def _write_subtitles(self, stem: str, timeline: Sequence[tuple[float, Track]]) -> None:
        if not (format := self._options.subtitles):
            return

        def write(file: IO[bytes]) -> Warnings:
            file.writelines(text.encode(errors="replace") for text in subtitles(timeline, format))
            return {}

        self._write(f"{stem}.{format}", [(start, t.digest) for start, t in timeline], write)

    def _write(self, name: str, made_from: object, write: Callable[[IO[bytes]], Warnings]) -> None:
        """Call `write`, unless the file there was made from the same things and is untouched."""
        warnings = self._folder.current(name, _fingerprint(made_from))
        if warnings is None:
            with self._folder.write(name) as file:
                warnings = {id: found for id, found in write(file).items() if found}
            self._record(name, made_from, warnings)
        else:
            self._skipped += 1
        self._warnings.update(warnings)

    def _record(self, name: str, made_from: object, warnings: Warnings) -> None:
        self._folder.record(name, _fingerprint(made_from), warnings)
        self._written += 1

    def _with_warnings(self, row: Mapping[str, object]) -> Mapping[str, object]:
        own = self._warnings.get(str(row["id"]))
        return {**row, "warnings": warnings_of(row) + own} if own else row


def _fingerprint(made_from: object) -> str:
    return hashlib.blake2b(ascii(made_from).encode(), digest_size=16).hexdigest()
