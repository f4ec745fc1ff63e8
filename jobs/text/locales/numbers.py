"""Numbers by themselves: codes, ordinals, fractions, powers, Roman numerals and all the others."""

import re

from speechqueue.jobs.text.locales.locale import (
    END,
    LETTER,
    START,
    Locale,
    NumberContext,
    compiled,
    in_ascii,
    rule,
)
from speechqueue.jobs.text.numerals import (
    ROMAN_NUMERALS,
    SUBSCRIPT_DIGITS,
    SUPERSCRIPT_DIGITS,
    TYPESET_FRACTION,
    VULGAR_FRACTIONS,
)
from speechqueue.jobs.text.rules import DIGITS, NOT_ASCII, Match, after, before

FRACTION = (
    rf"(?:{START}(?<![/⁄])(?:\d{{1,3}} )?\d{{1,4}}[/⁄]\d{{1,6}}(?![/⁄]| 000){END}"
    rf"|(?:{START}\d{{1,4}} ?)?(?:{TYPESET_FRACTION}))"
)
_FRACTION_PARTS = re.compile(rf"(?:(\d+)(?: |(?=[{VULGAR_FRACTIONS}{SUPERSCRIPT_DIGITS}])))?(.+)")
_TELEPHONE_START = re.compile(
    r"\+\d{1,3}[ (-]|\((?!19|20\d\d)|0\d|\d{1,2} ?\(|8 \d{3} \d{3}[ -]\d\d[ -]"
)
_ACCOUNT = re.compile(r"(?:\d+-){2,}\d+|\d{3}-\d{3}[1-9]|(?:\d\d )?(?:\d{4} ){3,}\d{1,4}")
_USUAL_DENOMINATORS = frozenset((*range(2, 11), 16, 100, 1000))
_CYRILLIC_LOOKALIKES = str.maketrans("ХІ", "XI")


def fraction_words(written: str, locale: Locale) -> str | None:
    """Say a match of `FRACTION`. Return None if it may be something else: `24/7`, `15/20`."""
    whole, part = _FRACTION_PARTS.findall(written)[0]
    numerator, denominator = re.split("[/⁄]", in_ascii(part))
    is_usual = int(numerator) < int(denominator) and int(denominator) in _USUAL_DENOMINATORS
    if "0" in (numerator[0], denominator[0]) or ("/" in part and not is_usual):
        return None
    words = locale.fraction(int(numerator), int(denominator))
    if not whole:
        return words
    units = locale.spell(in_ascii(whole), locale.table.numerator)
    return locale.table.mixed_number.format(units, words)


@rule(
    lambda locale: (
        rf"{START}(?:(?<!\d)(?<!\d )[+＋])?(?:[(（](?=\+?\d{{1,5}}[)）])\+?)?\d{{1,30}}"
        rf"(?:(?:[)）] ?[-/]? ?| ?[(（](?=\d{{1,5}}[)）])| / |[-－/ .])\d{{1,30}}){{0,8}}"
        r"(?![,:]?\d)"
    )
)
def code(match: Match, locale: Locale) -> str | None:
    """Read a telephone number, an account or a PIN digit by digit, pausing between groups."""
    written = in_ascii(match[0])
    groups = re.findall(r"\d+", written)
    if not _is_code(written, groups, before(match), locale):
        return None
    joint = f" {locale.signs['.']} " if written.count(".") == 1 else ", "
    words = joint.join(map(locale.digits, groups))
    return f"{locale.signs['+']} {words}" if "+" in written else words


def _is_code(written: str, groups: list[str], lead: str, locale: Locale) -> bool:
    length = sum(map(len, groups))
    cue = rf"(?<!{LETTER})(?i:{locale.table.code_cues})\.?(?: ?[:：])? ?$"
    if length >= 3 and compiled(cue).search(lead):
        return True
    if length < 7 or compiled(rf"\+?{locale.number_pattern}").fullmatch(written):
        return length >= 10 and written[0] == "+"
    return bool(_TELEPHONE_START.match(written) or _ACCOUNT.fullmatch(written))


@rule(lambda locale: rf"{START}(?P<number>\d{{1,6}})(?:{locale.table.ordinal_mark})")
def ordinal(match: Match, locale: Locale) -> str | None:
    """Read a number that has an ordinal's mark: `der 17.`, `1er`, `3.ª`, `5-й`."""
    digits = in_ascii(match["number"])
    form = NumberContext.of(match, "number").choose(locale.table.ordinals, digits)
    return locale.spell(digits, form) if form else None


@rule(lambda locale: FRACTION, needs=lambda locale: f"/⁄{VULGAR_FRACTIONS}")
def fraction(match: Match, locale: Locale) -> str | None:
    if "/" in match[0] and NumberContext.of(match).fits(locale.table.not_a_fraction, match[0]):
        return None
    return fraction_words(match[0], locale)


@rule(
    lambda locale: (
        rf"(?:(?<=[\d)])|(?<=(?<!{LETTER})[A-Za-zπ])|(?<=[=+] [a-zπ]{{2}})|(?<=[=+][a-zπ]{{2}}))"
        rf"(?:(?!(?<=m)[²³]|(?<=m/s)²)[⁻⁺]?[{SUPERSCRIPT_DIGITS}]{{1,4}}"
        rf"(?![{SUPERSCRIPT_DIGITS}/⁄])|\^[-−]?\d{{1,4}}{END})"
    ),
    needs=lambda locale: f"^{SUPERSCRIPT_DIGITS}",
)
def power(match: Match, locale: Locale) -> str:
    """Read the exponent of `10⁶`, `x²` or `2^10`. That of `m²` belongs to its unit."""
    exponent = in_ascii(match[0])
    words = locale.spell(exponent.lstrip("^+-−"))
    is_negative = "-" in exponent or "−" in exponent
    return locale.table.power.format(f"{locale.signs['-']} {words}" if is_negative else words)


def _numeral_words(locale: Locale) -> list[str]:
    endings = ("", "e", "er", "re", "eme")
    return [*(numeral + ending for numeral in ROMAN_NUMERALS for ending in endings), "Х", "І"]


@rule(
    lambda locale: (
        rf"(?<!{LETTER})(?<!\d)(?P<numeral>[IVXLCХІ]{{1,12}})"
        rf"(?P<mark>{locale.table.ordinal_mark})?(?!{LETTER}|[\d'’]|-(?![IVXХ]){LETTER})"
    ),
    needs=_numeral_words,
)
def roman_numeral(match: Match, locale: Locale) -> str | None:
    """Read `Ludwig XIV.` or `XIXe siècle`. Lone letters and the sizes `L` and `XL` need a cue."""
    numeral = match["numeral"].translate(_CYRILLIC_LOOKALIKES)
    form = NumberContext.of(match, "numeral").choose(locale.table.numerals, numeral)
    is_plain = re.fullmatch("[IVX]{2,}", match["numeral"]) and numeral not in ("XX", "XXX")
    if numeral not in ROMAN_NUMERALS or numeral in ("L", "C") or not (form or is_plain):
        return None
    words = locale.spell(str(ROMAN_NUMERALS[numeral]), form)
    return words if "ordinal" in form else words + (match["mark"] or "")


@rule(lambda locale: r"^[IVXLC]{1,12}(?=\.?\s*$|[.:] | [-–—] )", needs=_numeral_words)
def heading_numeral(match: Match, locale: Locale) -> str | None:
    """Read the numeral of a heading that is only `V`, or opens with `V.`"""
    value = ROMAN_NUMERALS.get(match[0])
    return locale.spell(str(value)) if value else None


@rule(lambda locale: locale.number_pattern)
def number(match: Match, locale: Locale) -> str | None:
    if not locale.has_table and match[0].isdecimal() and _is_part_of_more(match):
        return None
    return locale.say(locale.parse(match[0]), NumberContext.of(match))


def _is_part_of_more(match: Match) -> bool:
    """Whether digits may belong to a time, a date or an ordinal, which the voice may know."""
    return bool(
        compiled(rf"(?:\d[-–:/.]|{LETTER})$").search(before(match)[-2:])
        or compiled(rf"[-–:/'’]\w|°|\. \w|{LETTER}").match(after(match))
    )


@rule(
    lambda locale: rf"\d{{1,200}}|[{SUBSCRIPT_DIGITS}]{{1,200}}",
    needs=lambda locale: [*DIGITS, NOT_ASCII],
)
def leftover_digits(match: Match, locale: Locale) -> str:
    """Read the parts of `1.2.10`, and of a number that another reading cut short."""
    return locale.spell(in_ascii(match[0]))
