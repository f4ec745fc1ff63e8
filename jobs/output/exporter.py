"""Brings a folder up to date with a batch's audio, subtitles, manifest and results."""

import codecs
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Book
from speechqueue.domain.reports.exports import Exported, RuleCheck
from speechqueue.domain.wording import count, some_of
from speechqueue.jobs.output.audio.encoding import write_growing
from speechqueue.jobs.output.audio.formats import FORMATS
from speechqueue.jobs.output.audio.tags import cover_problem
from speechqueue.jobs.output.folder.files import ExportFolder, ForeignFileError
from speechqueue.jobs.output.folder.ledger import LedgerEntry, Notes, Origin, fingerprint
from speechqueue.jobs.output.folder.stale import BatchAudio, find_false_manifests
from speechqueue.jobs.output.growing import GrowingTrack
from speechqueue.jobs.output.layouts import Utterance
from speechqueue.jobs.output.names import RESULTS_FILE
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.outputs import OutputFile, Outputs, Row, warnings_in
from speechqueue.jobs.output.results import write_csv


class Exporter:
    """Runs one export of one batch. A folder that cannot be written is an `InputError` at once.

    `read_rows` lists the batch's jobs in order, for files that are written before `finish`.
    `chosen` has the ids to export, if that is not all. The other jobs' files are left alone.
    """

    def __init__(
        self,
        out: Path,
        options: FolderOptions,
        batch: str,
        book: Book,
        overwrite: bool = False,
        read_rows: Callable[[], Iterable[Row]] = list,
        chosen: Collection[str] | None = None,
    ) -> None:
        self._folder = ExportFolder(out, overwrite)
        self._options, self._batch, self._chosen = options, batch, chosen
        self._outputs = Outputs(options, batch, book, read_rows, chosen is not None)
        self._digests: dict[str, str] = {}
        self._current: dict[str, LedgerEntry] = {}
        """This export's files, whether it wrote or skipped them."""
        self._written: dict[str, None] = {}
        self._warnings: list[str] = []
        self._removed = 0
        self._earlier_files = defaultdict(list)
        for entry in self._folder.ledger.entries.values():
            if entry.origin:
                self._earlier_files[entry.origin.job].append(entry.name)

    def check(self, ids: Collection[str], stored: Callable[[set[str]], Iterable[Track]]) -> None:
        """Refuse, naming them, if files that are not ours lie where these jobs' files go.

        `stored` gives the audio that there is for some ids. A file that has the very bytes that
        this would become is ours from here on.
        """
        names = {RESULTS_FILE: None, **self._outputs.all_names(ids)}
        if foreign := {name: id for name, id in names.items() if self._folder.is_foreign(name)}:
            owners = set(ids) if self._options.joined else set(filter(None, foreign.values()))
            tracks = list(stored(owners))
            joined = self._outputs.of_joined(tracks)
            for file in chain(*map(self._outputs.of_job, tracks), joined):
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
        """Write a job's own files now, rather than in `finish`."""
        if self._digests.get(track.id) == track.digest:
            return
        for file in self._outputs.of_job(track):
            self._write(file)
        self._digests[track.id] = track.digest
        entries = self._folder.ledger.entries
        for name in self._earlier_files.pop(track.id, ()):
            origin = entries[name].origin if name in entries else None
            if origin and origin.audio_digest != track.digest:
                self._removed += self._folder.remove(name)

    def add_growing(self, growing: GrowingTrack, rate: int) -> Generator[None, None, None]:
        """Write a job as it renders, pausing each time it has caught up. Closing leaves no file."""
        options = self._options.per_job[0]
        tags = self._outputs.tags(growing.id, growing.title, options)
        with self._folder.draft(self._outputs.job_names(growing.id)[0]) as draft:
            for _ in write_growing(growing.pcm(), rate, options, tags, draft):
                if growing.caught_up:
                    yield
            track = growing.finished()
            if track.title == growing.title:
                self._publish(draft, next(self._outputs.of_job(track)), Notes({}))
        self.add(track)

    def finish(
        self, tracks: Iterable[Track], rows: Iterable[Row], dropped: Collection[str] = ()
    ) -> Exported:
        """Write the chosen jobs that `add` has not had, and every job's row. Then remove the files
        that are left from other audio, and those of the `dropped` jobs.

        `tracks` are those of all the done jobs, chosen or not.
        """
        done, rows = {track.id: track for track in tracks}, list(rows)
        self._outputs.rows = rows
        suspects = {row["id"] for row in rows if self._outputs.layout and row.get("suspect")}
        chosen = [track for id, track in done.items() if self._is_chosen(id)]
        not_done = sum(self._is_chosen(row["id"]) and row["id"] not in done for row in rows)
        for track in chosen:
            if track.id in suspects:
                self._leave_out(track.id)
            else:
                self.add(track)
        self._write_joined(chosen, not_done)
        held = {id: self._files_of(track) for id, track in done.items() if id not in suspects}
        if self._outputs.layout:
            self._write_manifest(rows, held)
        described = (self._with_files(row, held.get(row["id"], ())) for row in rows)
        with self._folder.draft(RESULTS_FILE) as draft:
            # Without the byte order mark, Excel reads UTF-8 as the local code page.
            write_csv(described, codecs.getwriter("utf-8-sig")(draft))  # type: ignore[arg-type]
            self._folder.publish(draft, RESULTS_FILE)
        finished_at = {row["id"]: row.get("finished_at") for row in rows}
        digests = {id: track.digest for id, track in done.items()}
        self._remove_stale(BatchAudio(self._batch, finished_at, digests, dropped, self._chosen))
        return self._report(not_done, sum(track.id in suspects for track in chosen))

    def _is_chosen(self, id: str) -> bool:
        return self._chosen is None or id in self._chosen

    def _write_joined(self, tracks: Sequence[Track], not_done: int) -> None:
        for file in self._outputs.of_joined(tracks):
            self._write(file)
        if self._options.joined and tracks and not_done:
            whole, parts = ("programme", "jobs") if self._options.join else ("book", "chapters")
            lacked = f"{not_done} of {len(tracks) + not_done} {parts}"
            self._warnings.append(f"the {whole} lacks {lacked}, which are not done")

    def _leave_out(self, id: str) -> None:
        """Remove a suspect job's files from the training set, in whatever format they are."""
        stem = self._outputs.job_names(id)[0].rpartition(".")[0]
        self._remove([name for name in self._earlier_files[id] if name.rpartition(".")[0] == stem])

    def _files_of(self, track: Track) -> list[LedgerEntry]:
        """Find the job's files in this export's formats. One that is not chosen may have some."""
        names = self._outputs.job_names(track.id)
        if self._is_chosen(track.id):
            return [self._current[name] for name in names + self._outputs.joined_names()]
        origin = Origin(self._batch, track.id, track.digest)
        entries = filter(None, map(self._folder.ledger.unmodified, names))
        return [entry for entry in entries if entry.origin == origin]

    def _write_manifest(self, rows: Iterable[Row], held: Mapping[str, list[LedgerEntry]]) -> None:
        clips = [(row, e) for row in rows for e in held.get(row["id"], ()) if e.utterance]
        self._write(self._outputs.of_manifest(clips))
        if len(rates := {Utterance(*clip.utterance or ()).sample_rate for _, clip in clips}) > 1:
            listed = " and ".join(map(str, sorted(rates)))
            self._warnings.append(f"the set mixes {listed} Hz; --sample-rate gives it one rate")

    def _with_files(self, row: Row, entries: Sequence[LedgerEntry]) -> Row:
        found = (warnings_in(entry, entry.origin).get(row["id"], ()) for entry in entries)
        return self._outputs.describe(row, [entry.name for entry in entries], chain(*found))

    def _remove_stale(self, audio: BatchAudio) -> None:
        entries = self._folder.ledger.entries
        self._remove(list(audio.find_stale(entries.values())))
        self._remove(list(find_false_manifests(entries)))

    def _remove(self, names: Sequence[str]) -> None:
        edited = [name for name in names if not self._folder.remove(name)]
        self._removed += len(names) - len(edited)
        if edited:
            kept = f"from earlier audio, but kept as they were changed: {some_of(edited)}"
            self._warnings.append(kept)

    def _write(self, file: OutputFile) -> None:
        """Write it, unless the file there was made from the same things and is untouched."""
        if entry := self._folder.current(file.name, fingerprint(file.made_from), file.origin):
            self._current[file.name] = entry
            return
        with self._folder.draft(file.name) as draft:
            self._publish(draft, file, file.write(draft))

    def _publish(self, draft: IO[bytes], file: OutputFile, notes: Notes) -> None:
        self._folder.publish(draft, file.name, fingerprint(file.made_from), file.origin, notes)
        self._current[file.name] = self._folder.ledger.entries[file.name]
        self._written[file.name] = None

    def _report(self, not_done: int, suspects: int) -> Exported:
        entries = [e for name, e in self._current.items() if name in self._folder.ledger.entries]
        warnings = [
            (id, w)
            for e in entries
            for id, found in warnings_in(e, e.origin).items()
            for w in found
        ]
        cover = self._outputs.book.cover
        is_tagged = any(FORMATS[each.format].has_tags for each in self._options.formats)
        if entries and cover and is_tagged and (problem := cover_problem(cover)):
            warnings.append(("", f"the cover is left out, because {problem}"))
        if self._chosen is not None and not self._chosen:
            warnings.append(("", "no job is among those chosen"))
        warnings += [("", warning) for warning in self._warnings]
        files = [entry.name for entry in entries if entry.name in self._written]
        return Exported(
            written=len(files),
            skipped=len(entries) - len(files),
            warnings=[f"{id or self._batch}: {text}" for id, text in dict.fromkeys(warnings)],
            removed=self._removed,
            files=files,
            checks=[replace(RuleCheck(*c), file=e.name) for e in entries for c in e.checks],
            not_done=not_done,
            suspects_left_out=suspects,
        )
