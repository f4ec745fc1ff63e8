"""From what a producer hands in to jobs that are ready to queue: all checked, or none."""

import hashlib
import heapq
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from speechqueue.jobs.catalogue import KnownVoices
from speechqueue.jobs.export import find_collisions
from speechqueue.jobs.export.formats import FORMATS
from speechqueue.jobs.keywords import SubmitValues
from speechqueue.jobs.limits import MAX_SUBMISSION_BYTES, MAX_SUBMISSION_JOBS
from speechqueue.jobs.manifests import Manifest, read_inputs, read_lexicon
from speechqueue.jobs.request import NumberedRequest, Options, Request
from speechqueue.jobs.speakers import find_speaker
from speechqueue.jobs.text import Lexicon, prepare
from speechqueue.jobs.text.language import parse_language
from speechqueue.storage.database import Database
from speechqueue.storage.drafts import Book, Draft, LaneKey, NewJob, StoredLexicon, sound_of
from speechqueue.storage.errors import InputError
from speechqueue.storage.job_ids import TEXTS, Numbering
from speechqueue.storage.voices import Voice

Input = str | os.PathLike[str] | Request | Mapping[str, Any] | Manifest
"""A string is a text to speak, a path is a file or folder to read, and a mapping is a row."""

_PROBLEMS_SHOWN = 100
_FOR_TEXT = ("no_normalize", "sentence_pause", "paragraph_pause")
FOR_WORKERS = ("language", "speaker", "greedy", "verify", "reference", "min_snr_db", "no_reuse")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def gather(
    inputs: Input | Iterable[Input], text_column: str | None = None, id_column: str | None = None
) -> Manifest:
    """All inputs as one manifest, in their order. Those with no id get `text-1`, `text-2`..."""
    if isinstance(inputs, str | os.PathLike | Request | Mapping | Manifest):
        inputs = [inputs]
    whole, texts = Manifest(), 0
    for number, item in enumerate(inputs, 1):
        if isinstance(item, os.PathLike):
            _merge(whole, read_inputs([Path(item)], text_column=text_column, id_column=id_column))
        elif isinstance(item, Manifest):
            _merge(whole, item)
        elif isinstance(item, Request):
            whole.requests.append(item)
        elif isinstance(item, str):
            texts += 1
            whole.add(f"text {texts}", {"text": item}, Numbering(TEXTS, texts, by_text=True))
        elif isinstance(item, Mapping) and isinstance(item.get("text"), str):
            texts += item.get("id") is None
            whole.add(f"request {number}", item, Numbering(TEXTS, texts, by_text=True))
        else:
            whole.refuse(f"request {number}", "it has no text")
        if len(whole.requests) > MAX_SUBMISSION_JOBS:
            raise InputError(f"a submission holds at most {MAX_SUBMISSION_JOBS:,} jobs; split it")
    if sum(len(r.text.encode(errors="replace")) for r in whole.requests) > MAX_SUBMISSION_BYTES:
        raise InputError(f"a submission holds at most {MAX_SUBMISSION_BYTES >> 20} MB; split it")
    return whole


def _merge(whole: Manifest, part: Manifest) -> None:
    whole.requests += part.requests
    whole.problems += part.problems
    whole.warnings += part.warnings
    whole.title = whole.title or part.title
    whole.author = whole.author or part.author
    whole.cover = whole.cover or part.cover


def draft(db: Database, inputs: Input | Iterable[Input], values: SubmitValues) -> Draft:
    """Read and split every input, or raise one `InputError` that lists all that is wrong."""
    options: dict[str, Any] = dict(values)
    columns = options.pop("text_column", None), options.pop("id_column", None)
    entries = options.pop("lexicon", None)
    defaults = Options.parse(options)
    if isinstance(entries, str | os.PathLike):
        entries = read_lexicon(Path(entries))
    return _split(db, gather(inputs, *columns), defaults, entries or {})


def _split(
    db: Database, manifest: Manifest, defaults: Options, entries: Mapping[str, str]
) -> Draft:
    lexicon, stored = (Lexicon(entries), StoredLexicon(dict(entries))) if entries else (None, None)
    rows = [(request, _own_options(request)) for request in manifest.requests]
    known = KnownVoices(db, {dict(own).get("voice", defaults.voice) for _, own in rows})

    @cache  # Rows mostly share their options, so each distinct set is checked once.
    def maker_or_problem(own: _Own) -> _JobMaker | str:
        try:
            return _JobMaker(defaults, own, known, stored)
        except InputError as error:
            return str(error)

    problems = [*manifest.problems, *_naming_problems(manifest.requests)]
    shared_problems, jobs = set(), []
    for request, own in rows:
        where = request.origin or f"job {request.id!r}"
        if isinstance(maker := maker_or_problem(own), _JobMaker):
            try:
                jobs.append(maker.make_job(request, lexicon))
            except InputError as error:
                problems.append(f"{where}: {error}")
        elif maker == maker_or_problem(()):  # It is in the submission's options, not in the row.
            shared_problems.add(maker)
        else:
            problems.append(f"{where}: {maker}")
    if problems or shared_problems or not jobs:
        raise InputError(_report([*problems, *shared_problems]))
    book = Book(_storable(manifest.title), _storable(manifest.author), manifest.cover)
    return Draft(jobs, book, [*manifest.warnings, *_extension_warnings(jobs)], stored)


_Own = tuple[tuple[str, Any], ...]


def _own_options(request: Request) -> _Own:
    names = request.model_fields_set.intersection(Options.model_fields)
    return tuple((name, getattr(request, name)) for name in sorted(names))


class _JobMaker:
    """Makes the jobs that share a set of options, which it checks against their voice once."""

    def __init__(
        self, defaults: Options, own: _Own, known: KnownVoices, lexicon: StoredLexicon | None
    ) -> None:
        options = Options.parse(defaults.model_dump(exclude_unset=True) | dict(own))
        if (voice := known.get(options.voice)) is None:
            raise InputError(known.explain_unknown(options.voice))
        _check_plan(voice, options.plan)
        _check_cloning(voice, options)
        settings = {name: getattr(options, name) for name in FOR_WORKERS} | {
            "language": _language(voice, options.language),
            "speaker": find_speaker(voice, options.speaker),
        }
        if options.min_snr_db is not None and "verify" not in options.model_fields_set:
            settings["verify"] = "all"
        self._options, self._voice = options, voice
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
            text=script.text,
            title=_storable(request.title),
            extra=request.extra,
            lane=self._lane,
            seed=self._options.seed,
            settings=self._settings,
            segments=script.segments,
            warnings=script.warnings,
            request_digest=hashlib.sha256(
                f"{self._identity}{mark}{sound}{script.text}".encode()
            ).hexdigest()[:32],
            numbering=_numbering(request),
            speed=self._options.speed,
            language=self._settings.get("language") or self._voice.language,
            text_options=self._text_options,
        )


def _numbering(request: Request) -> Numbering | None:
    return request.numbering if isinstance(request, NumberedRequest) else None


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


def _language(voice: Voice, language: str | None) -> str | None:
    """The code to tell a voice of many languages; a voice of one needs no telling."""
    if language is None or language.lower() == "auto":
        return None
    code = parse_language(language).code
    spoken = [parse_language(voice.language).code] if voice.language else voice.languages
    if code not in spoken:
        raise InputError(f"voice {voice.name!r} speaks {', '.join(spoken)}, not {language!r}")
    return None if voice.language else code


def _naming_problems(requests: Sequence[Request]) -> list[str]:
    first: dict[str, Request] = {}
    problems = []
    for request in requests:
        if (numbering := _numbering(request)) and numbering.by_text:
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


def _storable(text: str | None) -> str | None:
    return text and _UNSTORABLE.sub("", text)
