"""Writes a batch's audio, subtitles and results into a folder."""

import codecs
import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Book
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.output.audio.audiobook import chapter_bounds, write_audiobook
from speechqueue.jobs.output.audio.encoding import write_audio, write_growing
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.folder.files import ExportFolder, ForeignFileError
from speechqueue.jobs.output.folder.ledger import Origin, Warnings
from speechqueue.jobs.output.folder.stale import BatchAudio
from speechqueue.jobs.output.growing import GrowingTrack
from speechqueue.jobs.output.names import RESULTS_FILE, safe_name
from speechqueue.jobs.output.results import warnings_of, write_csv
from speechqueue.jobs.output.subtitles import subtitles, subtitles_made_from


@dataclass(frozen=True)
class Exported:
    """What an export did."""

    written: int
    """Audio and subtitle files. `results.csv` is always written, and not counted."""
    skipped: int
    """Files that were already current."""
    warnings: Sequence[str]
    removed: int
    """Files of jobs that were dropped, or whose audio has changed or gone."""


class _OutputFile(NamedTuple):
    name: str
    made_from: object
    origin: Origin
    write: Callable[[IO[bytes]], Warnings]


class Exporter:
    """Runs one export of one batch. A folder that cannot be written is an `InputError` at once."""

    def __init__(
        self, out: Path, options: ExportOptions, batch: str, book: Book, overwrite: bool = False
    ) -> None:
        self._folder = ExportFolder(out, overwrite)
        self._options = options
        self._audio_options = options.model_dump_json(exclude={"subtitles"})
        self._batch = batch
        self._book = replace(book, title=book.title or batch)
        self._digests: dict[str, str] = {}
        self._warnings: Warnings = {}
        self._written: set[str] = set()
        self._skipped: set[str] = set()
        self._removed = 0
        self._earlier_files = defaultdict(list)
        for entry in self._folder.ledger.entries.values():
            if entry.origin:
                self._earlier_files[entry.origin.job].append(entry.name)

    def check(self, ids: Collection[str], stored: Callable[[set[str]], Iterable[Track]]) -> None:
        """Refuse, naming them, if files that are not ours lie where these jobs' files go.

        `stored` gives the audio that there is for some ids, or for a book all of it. A file that
        has the very bytes that this would become is ours from here on.
        """
        is_book = self._options.format == "m4b"
        stems = [safe_name(self._batch)][: len(ids)] if is_book else ids
        extensions = [self._options.format, *filter(None, [self._options.subtitles])]
        names = [RESULTS_FILE, *(f"{stem}.{e}" for stem in stems for e in extensions)]
        if foreign := dict.fromkeys(filter(self._folder.is_foreign, names)):
            tracks = list(stored(set(ids) if is_book else {n.rpartition(".")[0] for n in foreign}))
            for file in self._files(tracks):
                if file.name in foreign:
                    with suppress(ForeignFileError):
                        self._write(file)
                        del foreign[file.name]
        if foreign:
            raise InputError(
                f"{self._folder.path} holds {count(len(foreign), 'file')} that no export wrote, or "
                f"that changed since ({some_of(list(foreign))}); move them, choose another folder, "
                "or give --overwrite"
            )

    def add(self, track: Track) -> None:
        """Write one job now, rather than in `finish`. An audiobook has to wait for all of them."""
        if self._options.format == "m4b" or self._digests.get(track.id) == track.digest:
            return
        for file in self._job_files(track):
            self._write(file)
        self._digests[track.id] = track.digest
        entries = self._folder.ledger.entries
        for name in self._earlier_files.pop(track.id, ()):
            origin = entries[name].origin if name in entries else None
            if origin and origin.audio_digest != track.digest:
                self._removed += self._folder.remove(name)

    def add_growing(self, growing: GrowingTrack, rate: int) -> Generator[None, None, None]:
        """Write a job as it renders, pausing each time it has caught up. Closing leaves no file."""
        with self._folder.draft(f"{growing.id}.{self._options.format}") as draft:
            for _ in write_growing(growing.pcm(), rate, self._options, draft):
                if growing.caught_up:
                    yield
            track = growing.finished()
            self._publish(draft, next(self._job_files(track)), {})
        self.add(track)

    def finish(
        self,
        tracks: Iterable[Track],
        rows: Iterable[Mapping[str, Any]],
        dropped: Collection[str] = (),
    ) -> Exported:
        """Write the finished `tracks` that `add` has not had, and every job's row. Then remove the
        files that are left from other audio, and those of the `dropped` jobs."""
        tracks, rows = list(tracks), list(rows)
        if self._options.format == "m4b":
            for file in self._files(tracks):
                self._write(file)
            if tracks and (missing := len(rows) - len(tracks)) > 0:
                self._warn(f"the book lacks {missing} of {len(rows)} chapters, which are not done")
        else:
            for track in tracks:
                self.add(track)
        with self._folder.draft(RESULTS_FILE) as draft:
            # Without the byte order mark, Excel reads UTF-8 as the local code page.
            write_csv(map(self._with_warnings, rows), codecs.getwriter("utf-8-sig")(draft))  # type: ignore[arg-type]
            self._folder.publish(draft, RESULTS_FILE)
        finished_at = {row["id"]: row.get("finished_at") for row in rows}
        digests = {track.id: track.digest for track in tracks}
        self._remove_stale(
            BatchAudio(self._batch, finished_at, digests, _book_digest(tracks), dropped)
        )
        warnings = [
            f"{id or self._batch}: {warning}"
            for id, its_warnings in self._warnings.items()
            for warning in its_warnings
        ]
        skipped = len(self._skipped - self._written)
        return Exported(len(self._written), skipped, warnings, self._removed)

    def _remove_stale(self, audio: BatchAudio) -> None:
        stale = list(audio.find_stale(self._folder.ledger.entries.values()))
        edited = [name for name in stale if not self._folder.remove(name)]
        self._removed += len(stale) - len(edited)
        if edited:
            self._warn(f"from earlier audio, but kept as they were changed: {some_of(edited)}")

    def _files(self, tracks: Sequence[Track]) -> Iterator[_OutputFile]:
        if self._options.format != "m4b":
            for track in tracks:
                yield from self._job_files(track)
        elif tracks:
            yield from self._book_files(tracks)

    def _job_files(self, track: Track) -> Iterator[_OutputFile]:
        origin = Origin(self._batch, track.id, track.digest)
        yield _OutputFile(
            f"{track.id}.{self._options.format}",
            (track.digest, self._audio_options),
            origin,
            lambda file: {track.id: write_audio(track, self._options, file)},
        )
        yield from self._subtitle_files(track.id, origin, [(0, track)])

    def _book_files(self, tracks: Sequence[Track]) -> Iterator[_OutputFile]:
        book, stem = self._book, safe_name(self._batch)
        origin = Origin(self._batch, None, _book_digest(tracks))
        chapters = [(track.id, track.title, track.digest) for track in tracks]
        yield _OutputFile(
            f"{stem}.m4b",
            (chapters, self._audio_options, book, book.cover),
            origin,
            lambda file: write_audiobook(tracks, self._options, book, file),
        )
        rate, bounds = chapter_bounds(tracks, self._options)
        timeline = [(bounds[index] / rate, track) for index, track in enumerate(tracks)]
        yield from self._subtitle_files(stem, origin, timeline)

    def _subtitle_files(
        self, stem: str, origin: Origin, timeline: Sequence[tuple[float, Track]]
    ) -> Iterator[_OutputFile]:
        if not (format := self._options.subtitles):
            return

        def write(file: IO[bytes]) -> Warnings:
            file.writelines(text.encode() for text in subtitles(timeline, format))
            return {}

        yield _OutputFile(f"{stem}.{format}", subtitles_made_from(timeline, format), origin, write)

    def _write(self, file: _OutputFile) -> None:
        """Write it, unless the file there was made from the same things and is untouched."""
        warnings = self._folder.current(file.name, _fingerprint(file.made_from), file.origin)
        if warnings is None:
            with self._folder.draft(file.name) as draft:
                warnings = {id: found for id, found in file.write(draft).items() if found}
                self._publish(draft, file, warnings)
        else:
            self._skipped.add(file.name)
        self._warnings.update(warnings)

    def _publish(self, draft: IO[bytes], file: _OutputFile, warnings: Warnings) -> None:
        self._folder.publish(draft, file.name, _fingerprint(file.made_from), file.origin, warnings)
        self._written.add(file.name)

    def _warn(self, warning: str) -> None:
        self._warnings[""] = [*self._warnings.get("", ()), warning]

    def _with_warnings(self, row: Mapping[str, object]) -> Mapping[str, object]:
        own = self._warnings.get(str(row["id"]))
        return {**row, "warnings": warnings_of(row) + own} if own else row


def _book_digest(tracks: Sequence[Track]) -> str:
    return _fingerprint([track.digest for track in tracks])


def _fingerprint(made_from: object) -> str:
    return hashlib.blake2b(ascii(made_from).encode(), digest_size=16).hexdigest()
