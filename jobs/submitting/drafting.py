"""From what a producer hands in to jobs that are ready to queue: all checked, or none."""

import hashlib
import heapq
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Book, Draft, LaneKey, NewJob, StoredLexicon, sound_of
from speechqueue.jobs.cleaning import clean
from speechqueue.jobs.inputs import Input, Manifest, ReadOptions, read_inputs, read_lexicon
from speechqueue.jobs.inputs.choosing import choose
from speechqueue.jobs.keywords import SubmitValues
from speechqueue.jobs.output import find_collisions
from speechqueue.jobs.output.audio.formats import FORMATS
from speechqueue.jobs.request import Options, ReadRequest, Request
from speechqueue.jobs.text import Lexicon, prepare
from speechqueue.jobs.text.language import parse_language
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.languages import choose_language, find_language
from speechqueue.jobs.voices.speakers import find_speaker
from speechqueue.storage.db.database import Database
from speechqueue.storage.voices import Voice

_PROBLEMS_SHOWN = 100
_FOR_TEXT = ("no_normalize", "sentence_pause", "paragraph_pause")
FOR_WORKERS = ("language", "speaker", "greedy", "verify", "reference", "min_snr_db", "no_reuse")
_NOT_READ = ReadRequest(id="-", text="")


def split_values(values: SubmitValues) -> tuple[Options, ReadOptions]:
    """The request options, and those of reading. The lexicon is neither."""
    options: dict[str, Any] = {name: value for name, value in values.items() if name != "lexicon"}
    reading = {name: options.pop(name, None) for name in ReadOptions.model_fields}
    return Options.parse(options), ReadOptions.parse(reading)


def draft(db: Database, inputs: Input | Iterable[Input], values: SubmitValues) -> Draft:
    """Read and split every input, or raise one `InputError` that lists all that is wrong."""
    defaults, reading = split_values(values)
    known = KnownVoices(db)
    language_of = partial(find_language, known, defaults)
    entries = values.get("lexicon") or {}
    if isinstance(entries, str | os.PathLike):
        entries = read_lexicon(Path(entries), language_of(None))
    return _split(read_inputs(inputs, reading, language_of), reading, defaults, known, entries)


def _split(
    manifest: Manifest,
    reading: ReadOptions,
    defaults: Options,
    known: KnownVoices,
    entries: Mapping[str, str],
) -> Draft:
    lexicon, stored = (Lexicon(entries), StoredLexicon(dict(entries))) if entries else (None, None)
    if manifest.problems and reading.chooses:  # A bad row may be the one that was asked for.
        raise InputError(_report(manifest.problems))
    wanted, warnings = choose(manifest.requests, reading)
    requests = [request for index, request in enumerate(manifest.requests) if index in wanted]

    @cache  # Rows mostly share their options, so each distinct set is checked once.
    def maker_or_problem(own: _Own, declared: tuple[str, ...] = ()) -> _JobMaker | str:
        try:
            return _JobMaker(defaults, own, declared, known, stored)
        except InputError as error:
            return str(error)

    problems = [*manifest.problems, *_naming_problems(requests)]
    shared_problems, doubts, jobs = set(), set(), []
    for request in requests:
        where = request.origin or f"job {request.id!r}"
        book, declared = _as_read(request).document, _as_read(request).declared_languages
        if isinstance(maker := maker_or_problem(_own_options(request), declared), _JobMaker):
            try:
                jobs.append(maker.make_job(request, lexicon))
            except InputError as error:
                problems.append(f"{where}: {error}")
            if maker.doubt:
                doubts.add(f"{book}: {maker.doubt}")
        elif maker == maker_or_problem(()):  # It is in the submission's options, not in the row.
            shared_problems.add(maker)
        elif declared:
            shared_problems.add(f"{book}: {maker}")
        else:
            problems.append(f"{where}: {maker}")
    if problems or shared_problems or not jobs:
        raise InputError(_report([*problems, *sorted(shared_problems)]))
    title, author = (text and clean(text) for text in (manifest.title, manifest.author))
    return Draft(
        jobs,
        Book(title, author, manifest.cover),
        [*sorted(doubts), *warnings, *manifest.warnings, *_extension_warnings(jobs)],
        stored,
        is_partial=reading.chooses,
        passed_over=_passed_over(manifest.requests, wanted) if reading.chooses else {},
    )


def _passed_over(requests: Sequence[Request], wanted: set[int]) -> dict[str, int]:
    places, chosen = {}, 0
    for index, request in enumerate(requests):
        if index in wanted:
            chosen += 1
        else:
            places[request.id] = chosen
    return places


_Own = tuple[tuple[str, Any], ...]


def _own_options(request: Request) -> _Own:
    names = request.model_fields_set.intersection(Options.model_fields)
    return tuple((name, getattr(request, name)) for name in sorted(names))


class _JobMaker:
    """Makes the jobs that share a set of options, which it checks against their voice once."""

    def __init__(
        self,
        defaults: Options,
        own: _Own,
        declared_languages: Sequence[str],
        known: KnownVoices,
        lexicon: StoredLexicon | None,
    ) -> None:
        options = Options.parse(defaults.model_dump(exclude_unset=True) | dict(own))
        if (voice := known.get(options.voice)) is None:
            raise InputError(known.explain_unknown(options.voice))
        _check_plan(voice, options.plan)
        _check_cloning(voice, options)
        language, self.doubt = choose_language(voice, options, declared_languages, known)
        settings = {name: getattr(options, name) for name in FOR_WORKERS} | {
            "language": language and parse_language(language).code,
            "speaker": find_speaker(voice, options.speaker),
        }
        if options.min_snr_db is not None and "verify" not in options.model_fields_set:
            settings["verify"] = "all"
        self._options, self._voice = options.model_copy(update={"language": language}), voice
        self._settings = {k: v for k, v in settings.items() if v is not None and v is not False}
        self._lane = LaneKey(
            voice.name,
            voice.clone_digest,
            options.plan,
            options.mode,
            options.stream_frames_per_event,
            options.priority,
        )
        self._text_options = {name: getattr(options, name) for name in _FOR_TEXT}
        if language:  # A worker is told only its code, but the rules also go by its region.
            self._text_options["language"] = language
        if lexicon:
            self._text_options["lexicon"] = lexicon.digest
        self._identity = repr((self._lane._replace(priority=0), options.seed, self._settings))

    def make_job(self, request: Request, lexicon: Lexicon | None) -> NewJob:
        script = prepare(request.text, self._options, self._voice, lexicon, bool(request.title))
        sound = list(map(sound_of, script.segments))
        # Format 0001's jobs lack this mark. Their speed was not the factor, so they are changed.
        mark = "" if all(s.speed == 1 for s in script.segments) else "exact speed"
        return NewJob(
            name=request.id,
            text=request.text,
            title=request.title,
            extra=request.extra,
            lane=self._lane,
            seed=self._options.seed,
            settings=self._settings,
            segments=script.segments,
            warnings=script.warnings,
            request_digest=hashlib.sha256(
                f"{self._identity}{mark}{sound}{request.text}".encode()
            ).hexdigest()[:32],
            numbering=_as_read(request).numbering,
            is_chapter=_as_read(request).is_chapter,
            speed=self._options.speed,
            language=self._settings.get("language") or self._voice.language,
            text_options=self._text_options,
        )


def _as_read(request: Request) -> ReadRequest:
    return request if isinstance(request, ReadRequest) else _NOT_READ


def _check_plan(voice: Voice, plan: str | None) -> None:
    if plan is None or plan in voice.plans:
        return
    known = f"its plans are {', '.join(voice.plans)}" if voice.plans else "it has none"
    raise InputError(
        f"voice {voice.name!r} has no plan {plan!r} ({known}); "
        "a plan is named in a worker's configuration, and known once that worker has started"
    )


def _check_cloning(voice: Voice, options: Options) -> None:
    if voice.clones and not voice.clone_digest:
        raise InputError(
            f"voice {voice.name!r} needs a recording to clone; make a voice from it with "
            f"`speechqueue voices add NAME --model {voice.name} --reference CLIP.wav`"
        )
    if voice.clones and options.speed != 1:
        raise InputError(f"voice {voice.name!r} keeps its recording's pace; leave out speed")


def _naming_problems(requests: Sequence[Request]) -> list[str]:
    first: dict[str, Request] = {}
    problems = []
    for request in requests:
        if (numbering := _as_read(request).numbering) and numbering.by_text:
            continue  # It gets an id that is free.
        if request.id in first:
            where = f"{request.origin}: " if request.origin else ""
            other = first[request.id].origin or "an earlier request"
            problems.append(
                f"{where}duplicate id {request.id!r}, as in {other}; rename one of them"
            )
        first.setdefault(request.id, request)
    return problems + find_collisions(first)


def _extension_warnings(jobs: Sequence[NewJob]) -> list[str]:
    """One at most, since a column of file names has the same extension in every row."""
    extensions = tuple(f".{format}" for format in FORMATS)
    named_as_files = (job.name for job in jobs if job.name.lower().endswith(extensions))
    return [
        f"export adds an extension to each id, so {name!r} will have two; remove it from the ids"
        for name in islice(named_as_files, 1)
    ]


def _report(problems: Sequence[str]) -> str:
    if len(problems) <= 1:
        return problems[0] if problems else "there is no text to speak; give a file or --text"
    first = heapq.nsmallest(_PROBLEMS_SHOWN, problems, key=_file_and_row)
    lines = [f"{len(problems):,} problems, so nothing was queued:", *first]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"and {len(problems) - _PROBLEMS_SHOWN:,} more")
    return "\n  ".join(lines)


def _file_and_row(problem: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(9), problem.partition(": ")[0])
