"""The files that an export makes of a batch: each one's name, what it is made from, and how."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import IO, Any, NamedTuple

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Book
from speechqueue.domain.reports.exports import RuleCheck
from speechqueue.jobs.output.audio.formats import FORMATS, ExportOptions
from speechqueue.jobs.output.audio.mastering import write_programme
from speechqueue.jobs.output.audio.programme import Programme
from speechqueue.jobs.output.audio.tags import Tags
from speechqueue.jobs.output.folder.ledger import LedgerEntry, Notes, Origin, Warnings, fingerprint
from speechqueue.jobs.output.layouts import LAYOUTS, Example, Utterance, read_texts
from speechqueue.jobs.output.names import safe_name
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.results import path_columns, warnings_of
from speechqueue.jobs.output.subtitles import subtitles, subtitles_made_from

Row = Mapping[str, Any]
"""A job's result."""

_MATCHED_LUFS = -20
_FIRST_OPTIONS = ("format", "sample_rate", "loudness", "chapter_pause")


class OutputFile(NamedTuple):
    name: str
    made_from: object
    """All that its bytes depend on. While that stays the same, the file is current."""
    origin: Origin
    write: Callable[[IO[bytes]], Notes]


class Outputs:
    """Plans one batch's files. `read_rows` lists all its jobs, and is called only if need be.

    `is_part` says that only some of the jobs are exported.
    """

    def __init__(
        self,
        options: FolderOptions,
        batch: str,
        book: Book,
        read_rows: Callable[[], Iterable[Row]],
        is_part: bool = False,
    ) -> None:
        self.layout = LAYOUTS[options.layout] if options.layout else None
        self._options, self._batch, self._read_rows = options, batch, read_rows
        self._is_part = is_part
        book = options.complete(book)
        self._is_book = book != Book()
        self.book = replace(book, title=book.title or batch)

    def job_names(self, id: str) -> list[str]:
        """The names of a job's own files, audio first."""
        return _names(self.layout.stem(id) if self.layout else id, self._options.per_job)

    def joined_names(self) -> list[str]:
        """The names of the files that hold several jobs. A choice never replaces the whole."""
        return _names(safe_name(self._batch) + "-selection" * self._is_part, self._options.joined)

    def all_names(self, ids: Collection[str]) -> dict[str, str | None]:
        """Name every file of these jobs, with the id of the one job that it holds, if it does."""
        names: dict[str, str | None] = {name: id for id in ids for name in self.job_names(id)}
        for name in self.joined_names() if ids else ():
            if name in names and len(ids) > 1:
                raise InputError(
                    f"{name} would be both the job {names[name]!r} and the whole book; "
                    "export the m4b to a folder of its own"
                )
            names[name] = None
        if self.layout:
            self.layout.check_ids(ids)
            names[self.layout.manifest] = None
        return names

    def tags(self, id: str, title: str | None, options: ExportOptions) -> Tags | None:
        """A job's tags. Only a chapter has them: a job with a title, or one of a book."""
        if self.layout or not FORMATS[options.format].has_tags or not (title or self._is_book):
            return None
        return Tags(title or id, self.book, self._numbers.get(id))

    def of_job(self, track: Track) -> Iterator[OutputFile]:
        origin, names = Origin(self._batch, track.id, track.digest), self.job_names(track.id)
        for name, options in zip(names, self._options.per_job, strict=False):
            made_from: tuple[object, ...] = (track.digest, _describe(options))
            if tags := self.tags(track.id, track.title, options):
                made_from += (tags.title, tags.number, self._book_digest)
            if self.layout:
                made_from += (Utterance._fields,)
            programme = Programme([track], options)
            yield OutputFile(name, made_from, origin, self._audio_writer(programme, tags))
        if names and programme.options.subtitles:
            timeline = [(start or 0, track) for start, _ in programme.timeline]
            yield _subtitle_file(names[-1], origin, timeline)

    def of_joined(self, tracks: Sequence[Track]) -> Iterator[OutputFile]:
        if not (tracks and (names := self.joined_names())):
            return
        ids, book = [track.id for track in tracks], self.book
        digest = fingerprint([track.digest for track in tracks])
        origin = Origin(self._batch, None, digest, jobs=ids if self._is_part else None)
        chapters = [(track.id, track.title, track.digest) for track in tracks]
        for name, options in zip(names, self._options.joined, strict=False):
            if self._options.join and options.loudness is None and self._has_several_voices(ids):
                options = options.model_copy(update={"loudness": _MATCHED_LUFS})
            programme = Programme(tracks, options)
            tags = Tags.of_book(book) if FORMATS[options.format].has_tags else None
            made_from = chapters, _describe(options), book, book.cover
            yield OutputFile(name, made_from, origin, self._audio_writer(programme, tags))
        if programme.options.subtitles:
            yield _subtitle_file(names[-1], origin, programme.timeline)

    def of_manifest(self, clips: Sequence[tuple[Row, LedgerEntry]]) -> OutputFile:
        """Plan the manifest that lists these jobs' audio files."""
        layout = self.layout
        assert layout
        speakers = {key: n for n, key in enumerate(dict.fromkeys(map(_speaker, self.rows)))}
        examples = (
            Example(row, clip.name, Utterance(*clip.utterance or ()), speakers[_speaker(row)])
            for row, clip in clips
        )
        text = "".join(f"{layout.line(example)}\n" for example in examples)

        def write(file: IO[bytes]) -> Notes:
            file.write(text.encode())
            return Notes({})

        digest = fingerprint([clip.fingerprint for _, clip in clips])
        origin = Origin(self._batch, None, digest, files=[clip.name for _, clip in clips])
        return OutputFile(layout.manifest, text, origin, write)

    def describe(self, row: Row, present: Collection[str], warnings: Iterable[str]) -> Row:
        """Add to a job's row the paths of its files that are present, and their warnings."""
        paths = path_columns(self.job_names(row["id"]) + self.joined_names(), present)
        found = list(dict.fromkeys(warnings))
        return {**row, **paths, **({"warnings": warnings_of(row) + found} if found else {})}

    @cached_property
    def rows(self) -> list[Row]:
        return list(self._read_rows())

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {row["id"]: number for number, row in enumerate(self.rows, 1)}

    @cached_property
    def _book_digest(self) -> str:
        return fingerprint(astuple(self.book))

    def _has_several_voices(self, ids: Iterable[str]) -> bool:
        joined = set(ids)
        return len({_speaker(row) for row in self.rows if row["id"] in joined}) > 1

    def _audio_writer(
        self, programme: Programme, tags: Tags | None
    ) -> Callable[[IO[bytes]], Notes]:
        def write(file: IO[bytes]) -> Notes:
            findings, utterance = write_programme(programme, tags, file), None
            if self.layout:
                texts = read_texts(programme.tracks[0])
                utterance = Utterance(*texts, round(programme.seconds, 3), programme.rate)
            return Notes(findings.warnings, list(map(astuple, findings.checks)), utterance)

        return write


def warnings_in(notes: Notes | LedgerEntry, origin: Origin | None) -> Warnings:
    """A file's warnings by job id, with one for each check that it failed."""
    checks = (RuleCheck(*check) for check in notes.checks)
    if not (failed := [check.describe() for check in checks if not check.passed]):
        return notes.warnings
    id = (origin and origin.job) or ""
    return {**notes.warnings, id: [*notes.warnings.get(id, ()), *failed]}


def _names(stem: str, formats: Sequence[ExportOptions]) -> list[str]:
    extensions = [*(each.format for each in formats), *(each.subtitles for each in formats[:1])]
    return [f"{stem}.{extension}" for extension in extensions if extension]


def _subtitle_file(
    name: str, origin: Origin, timeline: Sequence[tuple[float, Track]]
) -> OutputFile:
    format = name.rpartition(".")[2]

    def write(file: IO[bytes]) -> Notes:
        file.writelines(text.encode() for text in subtitles(timeline, format))
        return Notes({})

    return OutputFile(name, subtitles_made_from(timeline, format), origin, write)


def _describe(options: ExportOptions) -> str:
    """State the options. A newer one counts only where it is used, and so outdates no file."""
    used = options.model_dump(exclude_defaults=True).keys() - {"subtitles"}
    return options.model_dump_json(include={*_FIRST_OPTIONS, *used})


def _speaker(row: Row) -> tuple[object, object]:
    return row.get("voice"), row.get("speaker")
