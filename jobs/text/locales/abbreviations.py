"""Titles and other short forms, and whether the dot of one, or of an ordinal, ends a sentence."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from speechqueue.jobs.text.locales.locale import (
    LETTER,
    Locale,
    NumberContext,
    compiled,
    rule,
    spellings,
)
from speechqueue.jobs.text.locales.quantities import nouns_of
from speechqueue.jobs.text.locales.tables.table import NEVER
from speechqueue.jobs.text.rules import NOT_ASCII, Match, any_of, before, with_capitals

_WORD_START = rf"(?<!{LETTER})(?<!{LETTER}\.)(?<!{LETTER}\.-)"
_NUMBER_AHEAD = r":?\s?[+(]?\d|\s?[IVX]+\b"
_SPACED_DATE = r"\b\d\d?\. \d\d?\. \d{4}"
_INITIAL_OR_NUMBER = re.compile(r"(?:\b[A-Z]\.|\d) $")
_LAST_NUMBER = re.compile(r"(?<![\w.,:])(\d+|[IVX]+)\. $")
_OPENING_MARKS = "\"'„“‚‘«»‹›(¿¡ "


class _ShortForms(NamedTuple):
    """Short forms as listed, without their inner spaces, and as the first word of a sentence."""

    words: dict[str, str]
    pattern: str

    @classmethod
    def of(cls, listed: Mapping[str, str]) -> "_ShortForms":
        words = spellings(listed)
        words |= {form.replace(". ", "."): said for form, said in words.items()}
        words = with_capitals(words)
        pattern = rf"{_WORD_START}{any_of(words)}(?!(?<={LETTER}){LETTER})"
        return cls(words, pattern if words else NEVER)

    def needs(self) -> list[str]:
        return [re.split("[^A-Za-z]", form)[0] or NOT_ASCII for form in self.words]


@cache
def _titles(locale: Locale) -> _ShortForms:
    return _ShortForms.of(locale.table.titles)


@cache
def _labels(locale: Locale) -> _ShortForms:
    return _ShortForms.of(locale.table.labels)


@cache
def _short_forms(locale: Locale) -> _ShortForms:
    return _ShortForms.of(locale.table.short_forms)


@rule(
    lambda locale: _short_forms(locale).pattern, needs=lambda locale: _short_forms(locale).needs()
)
def short_form(match: Match, locale: Locale) -> str:
    return _short_forms(locale).words[match[0]]


@rule(
    lambda locale: rf"{_titles(locale).pattern}(?=\s?[^\s.])",
    needs=lambda locale: _titles(locale).needs(),
)
def title(match: Match, locale: Locale) -> str | None:
    """Expand `M. Dupont`, but not the initial of `J. M. Dupont` or the pieces of `5 St. Kuchen`."""
    if match[0] in ("M.", "St.") and _INITIAL_OR_NUMBER.search(before(match)):
        return None
    return _titles(locale).words[match[0]]


@rule(
    lambda locale: f"{_labels(locale).pattern}(?={_NUMBER_AHEAD})",
    needs=lambda locale: _labels(locale).needs(),
)
def label(match: Match, locale: Locale) -> str:
    """Expand a short form that labels a number: `Nr. 5`, `p. 12`."""
    return _labels(locale).words[match[0]]


@rule(
    lambda locale: "|".join(f"({phrase})" for phrase in locale.table.phrases) or NEVER,
    needs=lambda locale: [*".-*#'", NOT_ASCII],
)
def phrase(match: Match, locale: Locale) -> str:
    """Expand a short form by its context: `2024 г.` is a year, and `г. Тверь` a town."""
    return [*locale.table.phrases.values()][match.groups().index(match[0])]


def stop_ends_sentence(lead: str, rest: str, locale: Locale) -> bool | None:
    """Judge the full stop and space that end `lead`; None where there is no telling."""

    def ending(pattern: str) -> Match | None:
        return compiled(f"(?:{pattern}) $").search(lead)

    table, following = locale.table, rest.lstrip(_OPENING_MARKS)
    number = _LAST_NUMBER.search(lead)
    is_opener = bool(compiled(rf"(?:{table.opener})\b").match(following))
    if _is_inside_a_form(lead, rest, locale) or (number and following[:1].islower()):
        return False
    if not locale.has_table:
        return None
    if title := ending(_titles(locale).pattern):
        return is_opener and len(title[0].strip(". ")) == 1  # `taille M. Elle`
    if ending(table.inner_stop) and not is_opener:
        return False
    if ending(_labels(locale).pattern) and re.match(_NUMBER_AHEAD, rest):
        return False
    if number and compiled(table.ordinal_mark).fullmatch("."):
        forms = table.ordinals if number[1].isdecimal() else table.numerals
        form = NumberContext(lead[: number.start()], f". {rest}").choose(forms, number[1])
        return is_opener or "ordinal" not in form
    if ending(_dotted_form_pattern(locale)):
        return is_opener if table.capital_nouns else following[:1].isupper()
    return True if ending(_unit_and_dot(locale)) and following[:1].isupper() else None


def _is_inside_a_form(lead: str, rest: str, locale: Locale) -> bool:
    """Whether the stop is the first of `z. B.`, or one within `3. 10. 1990`."""
    pattern = f"{_short_forms(locale).pattern}|{_titles(locale).pattern}|{_SPACED_DATE}"
    return any(
        form.start() < len(lead) < form.end() for form in compiled(pattern).finditer(lead + rest)
    )


@cache
def _dotted_form_pattern(locale: Locale) -> str:
    """A pattern for what ends in a dot of its own, which may be the sentence's too."""
    counted = any_of(sign for nouns in nouns_of(locale) for sign in nouns if sign.endswith("."))
    month = rf"(?:\d\.? |\der |\d de |\b(?=[A-Z]))(?i:{any_of(locale.cldr.short_months)})\."
    forms = (_short_forms(locale).pattern, rf"(?<!{LETTER}){counted}", month)
    return "|".join((*forms, *locale.table.phrases))


@cache
def _unit_and_dot(locale: Locale) -> str:
    """Return a pattern for a unit and a dot, since sentencex takes some units for short forms."""
    return rf"\d ?{any_of(nouns_of(locale).units)}\."
