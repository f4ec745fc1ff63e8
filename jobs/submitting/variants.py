"""A request's variants: one for every combination of the values of `--each`."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cache
from itertools import product
from typing import Any, NamedTuple, cast

from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import fold
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES, MAX_SUBMISSION_JOBS
from speechqueue.domain.options import DEFAULTS, REQUEST_OPTIONS, RequestOptions
from speechqueue.domain.reports.results import Result
from speechqueue.domain.voices import kokoro
from speechqueue.jobs.inputs.each import Value, Written, count_values, list_values
from speechqueue.jobs.request import ReadRequest, Request
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.speakers import choose_speaker, list_speakers

_ALL_SPEAKERS = "all"
_SPEAKERS_DEPEND_ON = ("voice", "language")
_IN_RESULTS = {field.name for field in fields(Result)}
_PLAIN = re.compile(r"[\w.+()-]*[\w)]")
_MAX_LABEL_BYTES = 48
_SLUG_BYTES = 24


class _Setting(NamedTuple):
    """One value of one option."""

    value: Value | None
    """None for the speaker of a voice that has no others."""
    label: str
    """What it adds to an id, such as `_seed-3`."""


class Variants:
    """Expands one submission's requests. An option that a row sets itself is not varied for it."""

    def __init__(
        self, each: Mapping[str, Written], defaults: RequestOptions, known: KnownVoices
    ) -> None:
        # In the order of their declaration, so that ids do not depend on that of the flags.
        self._each = {option: each[option] for option in REQUEST_OPTIONS if option in each}
        self._sizes = {option: count_values(option, each[option]) for option in self._each}
        self._defaults, self._known = DEFAULTS | defaults, known
        self._settings = cache(self._list_settings)
        self._speakers = cache(self._list_speakers)
        self._count_speakers = cache(self._sum_speakers)

    def first_values(self) -> RequestOptions:
        """The first voice and language, by which a file's code page is guessed."""
        options = (option for option in _SPEAKERS_DEPEND_ON if option in self._each)
        return cast(RequestOptions, {name: self._settings(name)[0].value for name in options})

    def check_size(self, requests: Sequence[Request]) -> None:
        """Refuse requests whose variants would pass a submission's limits, without making any."""
        if not self._each:
            return
        # Speakers have to be looked up for each voice, so all else is counted first.
        _check_jobs(sum(self._count(r, without=["speaker"]) for r in requests), "at least ")
        counts = list(map(self._count_all, requests))
        _check_jobs(sum(counts))
        size_bytes = sum(n * _size_bytes(r) for n, r in zip(counts, requests, strict=True))
        if size_bytes > MAX_SUBMISSION_BYTES:
            limit = f"{MAX_SUBMISSION_BYTES >> 20} MB a submission"
            raise _too_much(f"{math.ceil(size_bytes / 2**20):,} MB of text", limit)

    def of(self, request: Request) -> Iterator[Request]:
        """Yield a request's variants, or itself if nothing varies. Their voices are not checked."""
        if not (options := self._varied(request)):
            yield request
            return
        if not isinstance(request, ReadRequest):
            request = ReadRequest.model_construct(request.model_fields_set, **vars(request))
        others = [option for option in options if option != "speaker"]
        for settings in product(*map(self._settings, others)):
            chosen = dict(zip(others, settings, strict=True))
            if "speaker" not in options:
                yield _vary(request, chosen)
                continue
            voice, language = (
                chosen[name].value if name in chosen else self._fixed(request, name)
                for name in _SPEAKERS_DEPEND_ON
            )
            for speaker in self._speakers(voice, language):
                chosen["speaker"] = speaker
                yield _vary(request, {option: chosen[option] for option in options})

    def warnings(self, variants: Iterable[Request]) -> Iterator[str]:
        """Warn of each voice for which an option that is varied makes no difference."""
        names = {self._fixed(variant, "voice") for variant in variants} if self._each else ()
        for name, option in product(sorted(names), self._each):
            voice = self._known.get(name)
            if voice and option == "seed" and voice.family == kokoro.FAMILY:
                yield f"voice {name!r} draws no noise, so it sounds the same with every seed"
            elif voice and option == "speaker" and len(voice.speakers) < 2:
                yield f"voice {name!r} has only one speaker, so there are no others to vary"

    def _varied(self, request: Request) -> list[str]:
        own = request.given if self._each else {}
        return [option for option in self._each if own.get(option) is None]

    def _fixed(self, request: Request, option: str) -> Any:
        return getattr(request, option) if option in request.given else self._defaults.get(option)

    def _count(self, request: Request, without: Iterable[str]) -> int:
        return math.prod(self._sizes[option] for option in {*self._varied(request)} - {*without})

    def _count_all(self, request: Request) -> int:
        if "speaker" not in (options := self._varied(request)):
            return self._count(request, without=[])
        voices, languages = (
            None if name in options else (self._fixed(request, name),)
            for name in _SPEAKERS_DEPEND_ON
        )
        others = self._count(request, without=["speaker", *_SPEAKERS_DEPEND_ON])
        return others * self._count_speakers(voices, languages)

    def _sum_speakers(self, voices: Sequence[Any] | None, languages: Sequence[Any] | None) -> int:
        """Count the speakers of those voices in those languages. None stands for `--each`'s."""
        total = 0
        for pair in product(
            voices or [setting.value for setting in self._settings("voice")],
            languages or [setting.value for setting in self._settings("language")],
        ):
            _check_jobs(total, "at least ")
            total += len(self._speakers(*pair))
        return total

    def _list_settings(self, option: str) -> list[_Setting]:
        values = list_values(option, self._each[option])
        return list(map(_Setting, values, _label(option, values)))

    def _list_speakers(self, voice_name: Any, language: Any) -> list[_Setting]:
        """Find the speakers by name, so that `all`, `3` and `p239` give one speaker one id."""
        values: dict[str, str] = {}
        voice = self._known.get(voice_name)
        for typed in (str(setting.value) for setting in self._settings("speaker")):
            if voice and typed.lower() == _ALL_SPEAKERS:
                values |= {name: f"name:{name}" for name in list_speakers(voice, language)}
                continue
            name = None
            with suppress(InputError):  # Making its job will report it.
                name = choose_speaker(voice, typed, language)[1] if voice else None
            values[name or typed] = typed
        settings = list(map(_Setting, values.values(), _label("speaker", list(values))))
        return settings or [_Setting(None, "")]


def _vary(request: ReadRequest, settings: Mapping[str, _Setting]) -> ReadRequest:
    values = {option: value for option, (value, _) in settings.items() if value is not None}
    variant = "".join(setting.label for setting in settings.values())
    unlisted = {option: values[option] for option in values if option not in _IN_RESULTS}
    changes = {
        "id": request.id + variant,
        "numbering": request.numbering and request.numbering._replace(variant=variant),
        "extra": request.extra | unlisted,
        "varied": tuple(values),
    }
    return request.model_copy(update=values | changes)


def _label(option: str, values: Sequence[Value]) -> list[str]:
    """Spell each value for an id. One that no file name can hold gets its first words and a hash.

    So do those that differ only in letter case, which would be one file on macOS or Windows.
    """
    texts = [
        value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
        for value in values
    ]
    uses = Counter(map(fold, texts))

    def spell(text: str) -> str:
        is_plain = len(text.encode()) <= _MAX_LABEL_BYTES and _PLAIN.fullmatch(text)
        if is_plain and uses[fold(text)] == 1 and not REQUEST_OPTIONS[option].is_prose:
            return text
        slug = re.sub(r"\W+", "-", text.lower()).encode()[:_SLUG_BYTES].decode(errors="ignore")
        return f"{slug.strip('-')}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")

    return [f"_{option.replace('_', '-')}-{spell(text)}" for text in texts]


def _size_bytes(request: Request) -> int:
    """Measure what each variant stores again."""
    extra = json.dumps(request.extra, ensure_ascii=False) if request.extra else ""
    return sum(len(text.encode()) for text in (request.text, request.title or "", extra))


def _check_jobs(count: int, qualifier: str = "") -> None:
    if count > MAX_SUBMISSION_JOBS:
        raise _too_much(f"{qualifier}{count:,} jobs", f"{MAX_SUBMISSION_JOBS:,} jobs a submission")


def _too_much(amount: str, limit: str) -> InputError:
    return InputError(
        f"the combinations make {amount}, past the limit of {limit}; submit them in parts"
    )
