"""SSML's `say-as`: reading a text as the kind of thing that its author says it is."""

import re
from collections.abc import Callable

from speechqueue.jobs.text import say_as_english as english
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.marks import without_brackets
from speechqueue.storage.errors import InputError

CENSORED_KINDS = ("expletive", "bleep")

_SYNONYMS = {
    **dict.fromkeys(("character", "spell-out", "verbatim", "alphanumeric"), "characters"),
    **dict.fromkeys(("digits", "number_digit"), "characters"),
    "number": "cardinal",
}
_IN_ENGLISH: dict[str, Callable[[str, Language], str | None]] = {
    "characters": english.characters,
    "telephone": english.telephone,
    "cardinal": english.cardinal,
    "ordinal": english.ordinal,
    "fraction": english.fraction,
    "time": english.time,
    "currency": english.by_rules,
    "unit": english.measure,
    "address": english.address,
}
_KINDS = (*_IN_ENGLISH, "date", "duration", "name", "interjection", *CENSORED_KINDS, *_SYNONYMS)


def read(text: str, kind: str, format: str, language: Language) -> str | None:
    """The words for `text`, or None where its kind makes no difference that we know of.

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
    if not language.english:
        return _in_other_language(text, _SYNONYMS.get(kind, kind), format, language)
    if (words := _in_english(text, _SYNONYMS.get(kind, kind), format, language)) is None:
        raise InputError(f"say-as cannot read {text!r:.60} as {kind}")
    return words


def _in_english(text: str, kind: str, format: str, language: Language) -> str | None:
    if kind == "date":
        fields = _date_fields(text, format, day_first=language.british)
        if fields is None:
            return english.by_rules(text, language)
        return english.date(fields, language)
    if kind == "duration":
        counts = _duration_counts(text, format)
        return english.duration(counts, language) if counts else english.time(text, language)
    return _IN_ENGLISH[kind](text, language)


def _in_other_language(text: str, kind: str, format: str, language: Language) -> str | None:
    if kind in ("characters", "telephone"):  # The phonemiser names each in its own language.
        groups = without_brackets(text).replace("-", " ").split()
        return ", ".join(" ".join(group) for group in groups)
    return None


def _date_fields(text: str, format: str, *, day_first: bool) -> dict[str, str] | None:
    """The digits of a date under `y`, `m` and `d`, but for those that are given as `??`.

    They are empty if the text does not fit its format, and None if the rules can read it.
    """
    if not re.fullmatch(r"[\d?]+(?:[-/., ]+[\d?]+){0,2}\.?", text):
        return None
    parts = re.findall(r"[\d?]+", text)
    runs = re.findall("y+|m+|d+", format.lower() or _likely_order(parts, day_first))
    if not runs:
        return None
    if len(parts) == 1 < len(runs):
        widths = [len(run) if len(run) > 1 else 4 if run == "y" else 2 for run in runs]
        fixed = re.fullmatch("".join(f"(.{{{width}}})" for width in widths), parts[0])
        parts = list(fixed.groups()) if fixed else []
    if len(parts) != len(runs) or not all(re.fullmatch(r"\d{1,4}|\?+", part) for part in parts):
        return {}
    return {run[0]: part for run, part in zip(runs, parts, strict=True) if part.isdecimal()}


def _likely_order(parts: list[str], day_first: bool) -> str:
    match [len(part) for part in parts]:
        case [8] | [4, 1 | 2, 1 | 2]:
            return "ymd"
        case [4, 1 | 2]:
            return "ym"
        case [1 | 2, 4]:
            return "my"
        case [1 | 2, 1 | 2]:
            return "dm" if day_first else "md"
    return ""


def _duration_counts(text: str, format: str) -> dict[str, str]:
    """`5:30` by unit. Google writes a format as `h:m` and Azure as `hm`, so `ms` may be either."""
    if not re.fullmatch(r"\d{1,9}(?::\d{1,9}){0,3}(?:\.\d{1,9})?", text):
        return {}
    counts, format = text.split(":"), format.lower()
    signs = (
        format.split(":") if ":" in format or len(counts) == 1 else re.findall(r"h+|m+|s+", format)
    )
    names = {"h": "hour", "m": "minute", "s": "second", "ms": "millisecond"}
    signs = [re.sub(r"(.)\1", r"\1", sign) for sign in signs] if format else [*names][: len(counts)]
    if len(signs) != len(counts) or not names.keys() >= set(signs) or not (format or ":" in text):
        raise InputError(
            f"say-as cannot read {text!r:.60} as a duration; give a format such as h:m"
        )
    return {names[sign]: count for sign, count in zip(signs, counts, strict=True)}
