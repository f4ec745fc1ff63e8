"""SSML's `say-as`: reading a text as the kind of thing that its author says it is."""

import re
from collections.abc import Callable

from speechqueue.domain.errors import InputError
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.marks import without_brackets
from speechqueue.jobs.text.ssml import say_as_english as english
from speechqueue.jobs.text.ssml import say_as_locales as elsewhere

CENSORED_KINDS = ("expletive", "bleep")

_SYNONYMS = {
    **dict.fromkeys(("character", "spell-out", "verbatim", "alphanumeric"), "characters"),
    **dict.fromkeys(("digits", "number_digit"), "characters"),
    "number": "cardinal",
}
_SayAsFunction = Callable[[str, Language], str | None]
_READERS: dict[str, tuple[_SayAsFunction, _SayAsFunction]] = {
    "characters": (english.characters, elsewhere.characters),
    "telephone": (english.telephone, elsewhere.characters),
    "cardinal": (english.cardinal, elsewhere.cardinal),
    "ordinal": (english.ordinal, elsewhere.ordinal),
    "fraction": (english.fraction, elsewhere.fraction),
    "date": (english.by_rules, elsewhere.by_rules),
    "time": (english.time, elsewhere.time),
    "duration": (english.by_rules, elsewhere.by_rules),
    "currency": (english.by_rules, elsewhere.by_rules),
    "unit": (english.measure, elsewhere.by_rules),
    "address": (english.address, elsewhere.by_rules),
}
"""For English, and for other languages. A date or a duration in bare digits is parsed first."""
_KINDS = (*_READERS, "name", "interjection", *CENSORED_KINDS, *_SYNONYMS)
_TIME_UNITS = {"h": "hour", "m": "minute", "s": "second", "ms": "millisecond"}
_MINUTES_AND_SECONDS = re.compile(r"""(?=\d)(?:(\d{1,9})['’′] ?)?(?:(\d{1,9})(?:["”″]|''))?""")


def read(text: str, kind: str, format: str, language: Language) -> str | None:
    """Return the words for `text`, or None where its kind makes no difference that we know of.

    Raises `InputError` for an unknown kind, and for a text that is not of its kind.
    """
    if kind not in _KINDS:
        raise InputError(f"say-as {kind!r:.40} is not supported; use {', '.join(_KINDS)}")
    if kind == "number" and format in _KINDS:
        kind = format
    if kind in CENSORED_KINDS:
        return "beep" if language.english else ","
    if kind == "name" and text.isupper():  # A phonemiser would spell it.
        return without_brackets(text.title())
    if kind in ("name", "interjection"):
        return None
    try:
        return _read(text, _SYNONYMS.get(kind, kind), format.lower(), language)
    except ValueError:
        with_format = f" with the format {format!r:.20}" if format else ""
        raise InputError(f"say-as cannot read {text!r:.60} as {kind}{with_format}") from None


def _read(text: str, kind: str, format: str, language: Language) -> str | None:
    if kind == "date" and (fields := _date_fields(text, format, language)):
        return (english.date if language.english else elsewhere.date)(fields, language)
    if kind == "time" and (lap := _MINUTES_AND_SECONDS.fullmatch(text)):  # Amazon's `1'21"`
        text, kind, format = f"{lap[1] or 0}:{lap[2] or 0}", "duration", "m:s"
    if kind == "duration" and (counts := _duration_counts(text, format)):
        return (english.duration if language.english else elsewhere.duration)(counts, language)
    in_english, in_others = _READERS[kind]
    return (in_english if language.english else in_others)(text, language)


def _date_fields(text: str, format: str, language: Language) -> dict[str, str]:
    """Split a date's digits into `y`, `m` and `d`, leaving out those that are given as `??`."""
    if not re.fullmatch(r"[\d?]+(?:[-/., ]+[\d?]+){0,2}\.?", text):
        return {}
    parts = re.findall(r"[\d?]+", text)
    runs = re.findall("y+|m+|d+", format or _likely_order(parts, language))
    if not runs:
        return {}
    if len(parts) == 1 < len(runs):
        widths = [len(run) if len(run) > 1 else 4 if run == "y" else 2 for run in runs]
        fixed = re.fullmatch("".join(f"(.{{{width}}})" for width in widths), parts[0])
        parts = list(fixed.groups()) if fixed else []
    if not all(re.fullmatch(r"\d{1,4}|\?+", part) for part in parts):
        raise ValueError(text)
    return {run[0]: part for run, part in zip(runs, parts, strict=True) if part.isdecimal()}


def _likely_order(parts: list[str], language: Language) -> str:
    """Guess the order of a date's fields from their widths; empty where the rules can tell."""
    match [len(part) for part in parts]:
        case [8] | [4, 1 | 2, 1 | 2]:
            return "ymd"
        case [4, 1 | 2]:
            return "ym"
        case [1 | 2, 4]:
            return "my"
        case [1 | 2, 1 | 2] if language.english:
            return "dm" if language.british else "md"
    return ""


def _duration_counts(text: str, format: str) -> dict[str, str]:
    """Split `5:30` by unit. Google's format is `h:m` and Azure's `hm`, so `ms` may be either."""
    if not re.fullmatch(r"\d{1,9}(?::\d{1,9}){0,3}(?:\.\d{1,9})?", text):
        return {}
    counts, format = text.split(":"), re.sub(r"(.)\1", r"\1", format)
    signs = (
        format.split(":") if ":" in format or len(counts) == 1 else format or "hms"[: len(counts)]
    )
    if not _TIME_UNITS.keys() >= set(signs):
        raise ValueError(format)
    named = [(_TIME_UNITS[sign], count) for sign, count in zip(signs, counts, strict=True)]
    return dict([(unit, count) for unit, count in named if float(count)] or named[-1:])
