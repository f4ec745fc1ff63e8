"""Digits that name something and count nothing: phone numbers, rooms, versions, serials."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.abbreviations import STREET
from speechqueue.jobs.text.english.quantities.units import is_measured
from speechqueue.jobs.text.english.words import END, START
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import (
    DIGITS,
    Match,
    after,
    before,
    rule,
    word_after,
    word_before,
    word_set,
)

_OPENERS = "[\"'“‘«(\\[*_`]{0,3} ?"
_GAP = r"(?: ?[-–] ?|[ ./])"
_PHONE_CUE = re.compile(r"(?i)\b(?:call|dial|phone|tel|fax|text|ring|mobile|number)\b\D{0,16}$")
_DIGIT_CUE = re.compile(
    r"(?i)\b(?:(?:pin|code|passcode|password|zip|extension|ext\.?|id|ref\.?|reference|serial|isbn)"
    r"|(?:account|order|ticket|card|case|invoice|tracking|confirmation|booking|policy|phone)"
    r"(?: number| no\.| ?#)|(?:account|order|ticket|invoice)|ending(?: in| with)?"
    rf"|text \w+ to|dial|call|press|enter|type)(?: number)?(?: is)?:? ?#?{_OPENERS}$"
    r"|\b(?:pin|otp|passcode|password|combination|(?<!dress )code)s?\b"
    rf"(?:[^\d.]{{0,28}}(?:\b(?:is|was|be|to|as|are|reads)|[:=])|,)? ?{_OPENERS}$"
)
_SECRET_FOLLOWS = re.compile(
    r"(?i)\W{0,2} (?:is|as) (?:your|the|my) [\w -]{0,24}(?:pin|code|password)"
)
_PAIR_CUE = re.compile(
    r"(?i)\b(?:room|rm\.?|suite|ste\.?|apartment|apt\.?|flight|gate|route|rte\.?|highway|hwy\.?"
    r"|interstate|boeing|box|(?-i:Form|Unit|Train|Model)) #?$"
)
_SUBJECT = re.compile(r"\b[A-Z][a-z]+(?:ogy|try|ics|ory|phy|ish|ing|ence) $")
_NUMBERED_THINGS = word_set("version python section figure fig. table clause")
_STREET_FOLLOWS = re.compile(rf"[A-Z]? (?:[A-Z][\w.]{{0,20}} |\d+\w\w ){{1,3}}{STREET}")
_STATE_PRECEDES = re.compile(r"[a-z],? [A-Z]{2} $")


def digit_groups(written: str) -> str:
    """Say each digit, with a pause between groups. Toll-free `800` is said as callers know it."""
    if re.fullmatch(r"\d{10}", written):
        written = f"{written[:3]} {written[3:6]} {written[6:]}"
    groups = re.findall(r"\d+", written)
    said = ("eight hundred" if group == "800" else words.digits(group) for group in groups)
    return "plus " * written.startswith("+") + ", ".join(said)


@rule(
    r"(?<![\w+.,-])(?:"
    rf"\+(?!\d+\.\d+{END})\d{{1,3}}(?:{_GAP}?\(\d{{1,4}}\))?(?:[ .–-]?\d){{6,13}}"
    rf"|(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?\d{{3}}{_GAP}?|\d{{3}}{_GAP}\d{{3}}{_GAP})\d{{4}}"
    rf"|(?:\(0\d{{1,4}}\){_GAP}?|0[1-9]\d{{1,3}}[ –-])\d{{3,6}}(?:[ –-]\d{{3,4}})?"
    rf"|\(\d{{2,4}}\){_GAP}?\d{{3,4}}[-–]\d{{4}}(?<!\d{{4}}\) .{{9}})"
    r"|\d{4}(?: \d{4}){3}"
    r"|\d{1,6}(?:[-–]\d{1,7}){2,7}(?! ?=)"
    r"|\d{5}-\d{4}|\d{2,4}-\d{6,9}(?<!000)"
    rf"){END}(?: ?x\d{{1,5}}\b)?",
    needs=DIGITS,
)
def phone_number(match: Match, language: Language) -> str | None:
    """Read a phone number, a card number, an ISBN or other digits in groups."""
    if re.fullmatch(r"\+\d{1,3}(?: \d{3})* 000", match[0]):
        return None
    if re.fullmatch(r"(?:[1-9]\d?[-–]){2,3}[1-9]\d?", match[0]):  # a lock's, a team's or a plan's
        return ", ".join(words.number(part, language) for part in re.split("[-–]", match[0]))
    number, _, extension = match[0].partition("x")
    return digit_groups(number) + f", extension {words.digits(extension)}" * bool(extension)


@rule(rf"(?<![\w$£€.,-])(?:\d{{3}}[-–]\d{{4}}|\d{{10}}|1-8\d\d(?=-[A-Z])){END}", needs=DIGITS)
def short_phone_number(match: Match, language: Language) -> str | None:
    """Read `555-0199` by digit, but not the ranges `500-1000`, `125-1500 mg` or a round billion."""
    is_amount = re.fullmatch(r"\d\d0-[1-9]\d\d0|\d+–1\d+|\d+000", match[0]) or (
        is_measured(match) and "-0" not in match[0]
    )
    return None if is_amount and not _PHONE_CUE.search(before(match)) else digit_groups(match[0])


@rule(rf"{START}\d{{1,9}}-\d{{3,9}}{END}", needs="-")
def labelled_pair(match: Match, language: Language) -> str | None:
    """Read `case ID 77-1042` digit by digit, so that it is not taken for a range."""
    is_code = _DIGIT_CUE.search(before(match)) and not words.is_plural(word_after(match))
    return digit_groups(match[0]) if is_code else None


@rule(
    rf"{START}(?:(?<![A-Za-z])[vV](?=\d+\.\d)|(?=\d+\.\d+\.\d))\d{{1,4}}(?:\.\d{{1,4}}){{1,5}}{END}",
    needs=".",
)
def dotted_number(match: Match, language: Language) -> str:
    """Read a version such as `v2.10.1`, or an IP address."""
    parts = match[0].lstrip("vV").split(".")
    if len(parts) == 4:
        return " dot ".join(map(words.digits, parts))
    said = (words.digits(p) if p[0] == "0" else words.number(p, language) for p in parts)
    is_unnamed = match[0][0] in "vV" and word_before(match).lower() != "version"
    return "version " * is_unnamed + " point ".join(said)


@rule(rf"(?<![\w$£€]){START}\d{{3,15}}(?: \d{{3,4}}){{0,4}}{END}", needs=DIGITS)
def labelled_number(match: Match, language: Language) -> str | None:
    """Read `PIN 4821` digit by digit, and `room 204` or `221 Baker Street` in pairs."""
    written, lead = match[0], before(match)
    is_quoted = re.search("[\"'“‘`]$", lead) and re.match("[.,]?[\"'”’`]", after(match))
    if is_quoted and re.fullmatch(r"(?!1[89]|20)\d{4,}(?<!00)", written):
        return words.digits(written)
    if _DIGIT_CUE.search(lead) or _SECRET_FOLLOWS.match(after(match)):
        counts = written.endswith("0") or lead.lower().endswith("order ")
        if counts and words.is_plural(word_after(match)):
            return None
        return ", ".join(map(words.digits, written.split()))
    if " " in written:
        return None
    if len(written) == 5 and _STATE_PRECEDES.search(lead):
        return words.digits(written)
    is_a_course = re.fullmatch("[1-4]0[1-9]", written) and _SUBJECT.search(lead)
    if is_a_course or _PAIR_CUE.search(lead) or _STREET_FOLLOWS.match(after(match)):
        return _identifier_words(written, language)
    return None


@rule(
    rf"(?<=[A-Za-z])\d{{3,15}}{END}|(?<=[A-Z]-)\d{{3,15}}{END}|{START}\d{{3,4}}(?=[A-Zp]\b)",
    needs=DIGITS,
)
def part_number(match: Match, language: Language) -> str | None:
    """Read the digits of a model or part number: `A380`, `XK-4471`, `1080p`."""
    if after(match)[:1] in ("K", "M"):
        return None  # thousands or millions
    is_a_year = re.fullmatch(r"(?:19|20)\d\d", match[0]) and re.search("[FC]Y$", before(match))
    if re.search(r"[A-Za-z]{2}-?$", before(match)) and not (is_a_year or match[0].endswith("00")):
        return words.digits(match[0])
    return _identifier_words(match[0], language)


@rule(rf"{START}(\d{{1,2}})\.([1-9]\d){END}", needs=".")
def numbered_part(match: Match, language: Language) -> str | None:
    """Read `Figure 3.11` as two whole numbers, and not as a decimal."""
    if word_before(match).lower() not in _NUMBERED_THINGS:
        return None
    return " point ".join(words.number(part, language) for part in match.groups())


@rule(rf"{START}(\d{{3}})(?:(\.\d)?(?= ?FM\b)|\(([a-z])\))", needs=["FM", "("])
def station_or_statute(match: Match, language: Language) -> str:
    """Read the number of a radio station or a statute in pairs: `101.5 FM`, `401(k)`."""
    ending = f"point {words.digits(match[2])}" if match[2] else words.letters(match[3] or "")
    return f"{_identifier_words(match[1], language)} {ending}"


def _identifier_words(written: str, language: Language) -> str:
    if len(written) > 4 or written[0] == "0":
        return words.digits(written)
    return words.in_pairs(int(written), language)


RULES = (phone_number, short_phone_number, labelled_pair, dotted_number)
LABEL_RULES = (labelled_number, part_number, numbered_part, station_or_statute)
"""These go after money and units, which claim `order 500 kg`."""
