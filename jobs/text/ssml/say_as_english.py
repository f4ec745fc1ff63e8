"""The English words for each kind of `say-as`. A text of another kind is a `ValueError`."""

import re
import unicodedata
from collections.abc import Mapping

from speechqueue.jobs.text import english
from speechqueue.jobs.text.english import abbreviations, codes, roman, symbols, web, words
from speechqueue.jobs.text.english.calendar import dates
from speechqueue.jobs.text.english.quantities import fractions
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.marks import without_brackets
from speechqueue.jobs.text.passages import Passage, Reading
from speechqueue.jobs.text.rules import Rulebook

_RULES = Rulebook(*english.RULES)
_FRACTION = r"([-−]?)(?:(\d{1,9}) ?[-+ ] ?)?(\d{1,9}) ?[/⁄] ?(\d{1,9})"
_COUNTABLE_UNIT = re.compile(
    r"(?:[a-z]+)?(?:met(?:er|re)|lit(?:er|re)|gram|byte|watt|volt|second|spoon)"
    r"|foot|inch|yard|mile|acre|ounce|pound|ton|cup|pint|quart|gallon|degree|minute|hour|day"
)


def by_rules(text: str, language: Language) -> str:
    return without_brackets(_RULES.apply(Passage(text), language).spoken())


def characters(text: str, language: Language) -> str:
    return ", ".join(_spelled(group, language) for group in text.split())


def _spelled(text: str, language: Language) -> str:
    names = (
        words.digits(c) or words.letters(c) or symbols.sign_name(c, language) or web.SIGNS.get(c, c)
        for c in without_brackets(text)
    )
    spelled = re.sub(r"(?<=\b[A-Z]) (?=[A-Z])|(?<=\bA) ", "-", " ".join(names))
    return f"{spelled}-" if spelled.endswith("A") else spelled


def telephone(text: str, language: Language) -> str:
    number = re.fullmatch(r"(?i)([\d ()+./-]*)(?:,? ?(?:x|ext\.?|extension) ?(\d+))?", text)
    if not number:
        return characters(re.sub(r"[-()]", " ", text), language)
    extension = number[2] and f"extension {words.digits(number[2])}"
    return ", ".join(filter(None, [codes.digit_groups(number[1].strip()), extension]))


def cardinal(text: str, language: Language) -> str:
    number = re.fullmatch(rf"([-−+]?)({words.NUMBER})", str(roman.roman_value(text) or text))
    if not number:
        raise ValueError(text)
    return {"": "", "+": "plus "}.get(number[1], "minus ") + words.number(number[2], language)


def ordinal(text: str, language: Language) -> str:
    text = str(roman.roman_value(text) or text)
    whole = re.fullmatch(rf"({words.INTEGER})(?:st|nd|rd|th|\.)?", text)
    if not whole:
        raise ValueError(text)
    return words.ordinal(int(whole[1].replace(",", "")), language)


def fraction(text: str, language: Language) -> str:
    """Say `3/20`, `1+1/2` or `2½`, even where the rules would take it for a date or a score."""
    found = re.fullmatch(_FRACTION, _with_plain_fractions(text))
    if not found:
        return by_rules(text, language)
    terms = [int(term) for term in found.groups()[1:] if term]
    is_ordinal = terms[-1] <= 100 or terms[-1] in (1000, 1_000_000)
    return "minus " * len(found[1]) + fractions.in_words(terms, language, is_ordinal)


def _with_plain_fractions(text: str) -> str:
    return re.sub(" ?([¼-¾⅐-⅞])", lambda c: f" {unicodedata.normalize('NFKC', c[1])}", text).strip()


def measure(text: str, language: Language) -> str:
    """Say a measure such as `1/2inch` or `10 foot`, making the unit agree with its number."""
    found = re.fullmatch(rf"({_FRACTION}|[-−]?{words.NUMBER}) ?(?P<unit>[a-z]+)", text)
    if not found or not _COUNTABLE_UNIT.fullmatch(unit := found["unit"]):
        return by_rules(text, language)
    amount = (fraction if found[4] else cardinal)(found[1], language)
    is_part = found[4] and not found[3] and int(found[4]) < int(found[5])
    if amount != "one" and not is_part:
        unit = {"foot": "feet", "inch": "inches"}.get(unit, f"{unit}s")
    return f"{amount} {unit}"


def date(fields: Mapping[str, str], language: Language) -> str:
    year, month, day = fields.get("y", ""), int(fields.get("m", 0)), int(fields.get("d", 0))
    match "".join(sorted(fields)):
        case "dmy" | "dm" if said := dates.date_words(year, month, day, language):
            return said
        case "my" | "m" if 1 <= month <= 12:
            name = dates.MONTHS[month - 1]
            return f"{name} {words.in_pairs(int(year), language)}" if year else name
        case "y":
            return words.in_pairs(int(year), language)
        case "d":
            return words.ordinal(day, language)
    raise ValueError(fields)


def time(text: str, language: Language) -> str:
    """Say a time of day, even one with seconds, which the rules may take for a duration."""
    if clock := re.fullmatch(r"(\d\d?:\d\d):(\d\d)(\D*)", text):
        seconds = f" and {duration({'second': clock[2]}, language)}" if int(clock[2]) else ""
        return by_rules(clock[1] + clock[3], language) + seconds
    return by_rules(text, language)


def duration(counts: Mapping[str, str], language: Language) -> str:
    """Say a duration. `counts` has a number for each unit, such as `hour`, largest first."""
    *larger, last = (
        f"{words.number(count, language)} {unit}{'s' * (float(count) != 1)}"
        for unit, count in counts.items()
    )
    return f"{' '.join(larger)} and {last}" if larger else last


def address(text: str, language: Language) -> str:
    """Say an address. In `150th CT NE, Kent, WA`, capitals before any comma are the street's."""
    street, comma, rest = text.partition(",")
    street = re.sub(rf"(?i)\b{abbreviations.STREET}", lambda name: name[0].title(), street)
    text = street + comma + rest
    readings = []
    for pair in re.finditer(r"\b[A-Z]{2}\b", text):
        quadrant = abbreviations.COMPASS.get(pair[0]) if pair.start() < len(street) else None
        readings.append(Reading(*pair.span(), quadrant or words.letters(pair[0])))
    return without_brackets(_RULES.apply(Passage(text, readings), language).spoken())
