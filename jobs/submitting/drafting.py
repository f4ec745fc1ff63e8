"""Turning a submission's inputs into a draft of checked jobs. One bad input refuses them all."""

import hashlib
import heapq
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any, cast

from speechqueue.domain.errors import InputError, Problem
from speechqueue.domain.job_ids import fits_file_name
from speechqueue.domain.jobs import Book, Draft, Job, LaneKey, StoredLexicon
from speechqueue.domain.limits import MAX_PROBLEMS, MAX_SUBMISSION_JOBS
from speechqueue.domain.options import DEFAULTS, RequestOptions, SubmitValues
from speechqueue.domain.segments import SpeechOptions, sound_of
from speechqueue.domain.voices import PIPER_FAMILY, Voice
from speechqueue.domain.wording import natural_key
from speechqueue.jobs.cleaning import clean
from speechqueue.jobs.inputs.choosing import choose
from speechqueue.jobs.inputs.files import Input
from speechqueue.jobs.inputs.lexicons import read_lexicon
from speechqueue.jobs.inputs.manifest import Manifest
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.inputs.reader import read_inputs
from speechqueue.jobs.inputs.source import Source
from speechqueue.jobs.output.audio.formats import FORMATS
from speechqueue.jobs.output.names import find_collisions
from speechqueue.jobs.request import Options, ReadRequest, Request
from speechqueue.jobs.submitting.options import check_options
from speechqueue.jobs.submitting.variants import Variants
from speechqueue.jobs.text.language import parse_language
from speechqueue.jobs.text.lexicon import Lexicon
from speechqueue.jobs.text.script import prepare
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.languages import choose_language, find_language, require_listener
from speechqueue.jobs.voices.speakers import choose_speaker
from speechqueue.jobs.voices.styles import make_style_prompt
from speechqueue.storage.db.database import Database

_PROBLEMS_SHOWN = 100
_FOR_TEXT = ("no_normalize", "sentence_pause", "paragraph_pause", "language")
_NOT_READ = ReadRequest(id="-", text="")


def draft(db: Database, inputs: Input | Iterable[Input], values: SubmitValues) -> Draft:
    """Read and split every input, or raise one `InputError` that lists all that is wrong."""
    defaults, reading, ending = check_options(values)
    known = KnownVoices(db)
    variants = Variants(reading.each or {}, defaults, known)
    language_of = partial(find_language, known, defaults | variants.first_values())
    entries, warnings = values.get("lexicon") or {}, list[str]()
    if isinstance(entries, str | os.PathLike | Source):
        entries = read_lexicon(entries, language_of(None), warnings.append)
    manifest = read_inputs(inputs, reading, language_of)
    checked = _split(manifest, reading, variants, defaults, known, entries)
    return replace(checked, ending=ending.ending, warnings=[*warnings, *checked.warnings])


def _split(
    manifest: Manifest,
    reading: ReadOptions,
    variants: Variants,
    defaults: RequestOptions,
    known: KnownVoices,
    entries: Mapping[str, str],
) -> Draft:
    lexicon, stored = (Lexicon(entries), StoredLexicon(dict(entries))) if entries else (None, None)
    if manifest.problems and reading.chooses:  # A bad row may be the one that was asked for.
        raise _refusal(manifest.problems)
    wanted, warnings = choose(manifest.requests, reading)
    chosen = [request for index, request in enumerate(manifest.requests) if index in wanted]
    variants.check_size(chosen)
    requests = [variant for request in chosen for variant in variants.of(request)]

    @cache  # Rows mostly share their options, so each distinct set is checked once.
    def maker_or_problem(
        own: tuple[tuple[str, Any], ...], declared: tuple[str, ...] = ()
    ) -> _JobMaker | str:
        try:
            return _JobMaker(
                Options.parse({**defaults, **dict(own)}).given, declared, known, stored
            )
        except InputError as error:
            return str(error)

    problems = [*manifest.problems, *_naming_problems(requests)]
    shared_problems, language_warnings, jobs = set(), set(), []
    for request in requests:
        where = request.origin or f"job {request.id!r}"
        book, declared = _as_read(request).document, _as_read(request).declared_languages
        if isinstance(maker := maker_or_problem(tuple(request.given.items()), declared), _JobMaker):
            try:
                jobs.append(maker.make_job(request, lexicon))
            except InputError as error:
                problems.append(Problem(where, str(error)))
            if maker.language_warning:
                language_warnings.add(f"{book}: {maker.language_warning}")
        elif maker == maker_or_problem(_varied(request)):  # It is not in the row's own options.
            shared_problems.add(Problem(None, maker))
        elif declared:
            shared_problems.add(Problem(book, maker))
        else:
            problems.append(Problem(where, maker))
    if problems or shared_problems or not jobs:
        raise _refusal([*dict.fromkeys(problems), *sorted(shared_problems, key=str)])
    warnings += variants.warnings(requests)
    title, author = (text and clean(text) for text in (manifest.title, manifest.author))
    return Draft(
        jobs,
        Book(title, author, manifest.cover),
        [*sorted(language_warnings), *warnings, *manifest.warnings, *_extension_warnings(jobs)],
        stored,
        is_partial=reading.chooses,
        passed_over=_passed_over(manifest.requests, wanted, variants) if reading.chooses else {},
    )


def _passed_over(
    requests: Sequence[Request], wanted: set[int], variants: Variants
) -> dict[str, int]:
    places, chosen = dict[str, int](), 0
    for index, request in enumerate(requests):
        if index in wanted:
            chosen += sum(1 for _ in variants.of(request))
        else:  # Their variants were never counted, and may be past any limit.
            listed = islice(variants.of(request), max(0, MAX_SUBMISSION_JOBS - len(places)))
            places |= {variant.id: chosen for variant in listed}
    return places


class _JobMaker:
    """Makes the jobs that share a set of options, which it checks against their voice once."""

    def __init__(
        self,
        given: RequestOptions,
        declared_languages: Sequence[str],
        known: KnownVoices,
        lexicon: StoredLexicon | None,
    ) -> None:
        self._options = options = DEFAULTS | given
        if (voice := known.get(options["voice"])) is None:
            raise InputError(known.explain_unknown(options["voice"]))
        _check_plan(voice, options["plan"])
        _check_voice(voice, options["speed"])
        wanted = cast(str | None, options["speaker"]), options["language"]
        voice, options["speaker"] = choose_speaker(voice, *wanted)
        language, self.language_warning = choose_language(voice, given, declared_languages, known)
        options["language"] = language
        if options["listen"]:
            require_listener(language or voice.language, known.listened_languages)
        if options["min_snr_db"] is not None and "verify" not in given:
            options["verify"] = "all"
        # A worker is told only the language's code, but the text's rules also go by its region.
        code = language and parse_language(language).code
        resolved = {
            "language": code,
            "style_prompt": make_style_prompt(voice, options["instructions"]),
        }
        self._voice, self._speech = voice, SpeechOptions.pick({**options, **resolved})
        _check_noise(voice, self._speech)
        self._lane = LaneKey(
            voice.name,
            voice.clone_digest,
            options["plan"],
            options["mode"],
            options["stream_frames_per_event"],
            options["priority"],
        )
        for_text = {name: options.get(name) for name in _FOR_TEXT}
        for_text["lexicon"] = lexicon and lexicon.digest
        self._text_options = {name: value for name, value in for_text.items() if value is not None}
        sound = self._lane._replace(priority=0), self._speech.seed, self._speech.settings
        self._identity = repr(sound)

    def make_job(self, request: Request, lexicon: Lexicon | None) -> Job:
        text, titled = request.text, bool(request.title)
        segments, warnings = prepare(text, self._options, self._voice, lexicon, titled)
        # Format 0001's jobs lack this mark. Their speed was not the factor, so they are changed.
        mark = "" if all(segment.speed == 1 for segment in segments) else "exact speed"
        identity = f"{self._identity}{mark}{list(map(sound_of, segments))}{text}"
        return Job(
            name=request.id,
            text=text,
            title=request.title,
            extra={**request.extra, **self._speech.noise},  # The results have no such columns.
            lane=self._lane,
            options=self._speech,
            segments=segments,
            warnings=warnings,
            request_digest=hashlib.sha256(identity.encode()).hexdigest()[:32],
            numbering=_as_read(request).numbering,
            is_chapter=_as_read(request).is_chapter,
            speed=self._options["speed"],
            language=self._speech.language or self._voice.language,
            instructions=self._options["instructions"],
            text_options=self._text_options,
        )


def draft_one(db: Database, request: Request) -> Draft:
    """Draft a lone request. Its error is raised as it is, so that the caller can tell its kind."""
    return Draft([_JobMaker(request.given, (), KnownVoices(db), None).make_job(request, None)])


def _as_read(request: Request) -> ReadRequest:
    return request if isinstance(request, ReadRequest) else _NOT_READ


def _varied(request: Request) -> tuple[tuple[str, Any], ...]:
    return tuple(item for item in request.given.items() if item[0] in _as_read(request).varied)


def _check_plan(voice: Voice, plan: str | None) -> None:
    if plan is None or plan in voice.plans:
        return
    known = f"its plans are {', '.join(voice.plans)}" if voice.plans else "it has none"
    raise InputError(
        f"voice {voice.name!r} has no plan {plan!r} ({known}); "
        "a plan is known once it is published, or a worker that is configured with it has started"
    )


def _check_voice(voice: Voice, speed: float) -> None:
    if voice.clones and not voice.clone_digest:
        raise InputError(
            f"voice {voice.name!r} needs a recording to clone; make a voice from it with "
            f"`speechqueue voices add NAME --model {voice.name} --reference RECORDING.wav`"
        )
    if speed != 1 and not voice.has_speed:
        raise InputError(f"voice {voice.name!r} keeps its own pace; leave out speed")


def _check_noise(voice: Voice, speech: SpeechOptions) -> None:
    if speech.noise and voice.family != PIPER_FAMILY:
        given = " and ".join(speech.noise)
        raise InputError(f"voice {voice.name!r} is not one of Piper's; leave out {given}")


def _naming_problems(requests: Sequence[Request]) -> list[Problem]:
    first: dict[str, Request] = {}
    problems = []
    for request in requests:
        if _as_read(request).varied and not fits_file_name(request.id):
            message = "its id is too long for a file name with the values added; shorten it"
            problems.append(Problem(request.origin or f"job {request.id!r:.80}", message))
        if (numbering := _as_read(request).numbering) and numbering.by_text:
            continue  # It gets an id that is free.
        if request.id in first:
            other = first[request.id].origin or "an earlier request"
            message = f"duplicate id {request.id!r}, as in {other}; rename one of them"
            problems.append(Problem(request.origin or None, message))
        first.setdefault(request.id, request)
    return problems + [Problem(None, message) for message in find_collisions(first)]


def _extension_warnings(jobs: Sequence[Job]) -> list[str]:
    """Warn of an id that ends in an audio extension. Warn once, as a column repeats it."""
    extensions = tuple(f".{format}" for format in FORMATS)
    named_as_files = (job.name for job in jobs if job.name.lower().endswith(extensions))
    return [
        f"export adds an extension to each id, so {name!r} will have two; remove it from the ids"
        for name in islice(named_as_files, 1)
    ]


def _refusal(problems: Sequence[Problem]) -> InputError:
    if not problems:
        return InputError("there is no text to speak; give a file or --text")
    first = heapq.nsmallest(
        MAX_PROBLEMS, problems, key=lambda each: natural_key(each.origin or each.message)
    )
    lines = list(map(str, first[:_PROBLEMS_SHOWN]))
    if len(problems) > 1:
        lines.insert(0, f"{len(problems):,} problems, so nothing was queued:")
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"and {len(problems) - _PROBLEMS_SHOWN:,} more")
    error = InputError("\n  ".join(lines))
    error.problems = first
    return error
