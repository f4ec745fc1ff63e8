"""Primes, and the quotes that are typed for them: angles, feet and inches."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.quantities.fractions import FRACTION, fraction_words
from speechqueue.jobs.text.english.words import AMOUNT, START
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import Match, after, before, rule, word_after, word_before

_PRIMES = "'’′´‘"
_DOUBLE = rf"""(?:["”″“]|[{_PRIMES}]{{2}})"""
_SINGLE = rf"[{_PRIMES}](?![{_PRIMES}])"
_SIXTIETHS = r"\d\d?(?:[.,]\d{1,9})?"
_COMPASS = {"N": "north", "S": "south", "E": "east", "W": "west"}
_ARC_CUE = re.compile(r"(?i)\b(?:arc|angles? of|latitude|longitude|parallax|declination)\b")
_QUOTATION_REACH = 400


@rule(
    rf"{START}(?=\d)(?:(?P<degree>\d{{1,3}}) ?(?:[°º˚]|deg\.?|degrees?),? ?)?"
    rf"(?:(?P<minute>{_SIXTIETHS}) ?{_SINGLE})?(?:,? ?(?P<second>{_SIXTIETHS}) ?{_DOUBLE})?"
    rf"""(?<=[{_PRIMES}"”″“])(?:(?<=[^\d\s]) ?(?P<compass>[NSEW])\b)?""",
    needs=_PRIMES + '"”″',
)
def angle(match: Match, language: Language) -> str | None:
    """Read an angle: `41° 24′ 12″ N`, or `4′33″`, whose seconds are too many to be inches."""
    counts = {unit: match[unit] for unit in ("degree", "minute", "second") if match[unit]}
    is_told = _ARC_CUE.search(f"{before(match)[-20:]} {after(match)[:12]}") and match[0][-1] in "′″"
    has_seconds = match["compass"] or re.match(r"1[2-9]|[2-5]\d", match["second"] or "")
    if not (is_told or (len(counts) > 1 and (match["degree"] or has_seconds))):
        return None
    said = ", ".join(words.counted(count, unit, language) for unit, count in counts.items())
    return f"{said} {_COMPASS[match['compass']]}" if match["compass"] else said


@rule(
    rf"(?<![^\W\dx]|[{_PRIMES}])({AMOUNT}){_SINGLE}"
    rf"(?:[ -]?(?:({FRACTION})|({AMOUNT})){_DOUBLE}|(\d|1[01])\b(?![.,]\d)|(?![^\Wx]))",
    needs=_PRIMES,
)
def feet(match: Match, language: Language) -> str | None:
    """Read a length in feet, with any inches: `5'10"`, `a 12′ pole`."""
    said = words.number(match[1], language)
    if inches := match[3] or match[4]:
        return f"{said} foot {words.number(inches, language)}"
    if match[2]:
        part = fraction_words(match[2], language)
        return part and f"{said} foot {part} inches"
    if not match[0].endswith("′") and not _is_a_measure(match, r"(?<!\w)['‘]"):
        return None
    return f"{said} {'foot' if _is_singular(match, said) else 'feet'}"


@rule(rf"(?:({FRACTION})|({AMOUNT})){_DOUBLE}", needs=_PRIMES + '"”″')
def inches(match: Match, language: Language) -> str | None:
    """Read a length in inches: `a 27" screen`."""
    if not match[0].endswith(("″", "′")) and not _is_a_measure(match, r"""(?<![\d'])(?:["“]|'')"""):
        return None
    said = fraction_words(match[1], language) if match[1] else words.number(match[2], language)
    return said and f"{said} {'inch' if _is_singular(match, said) else 'inches'}"


def _is_a_measure(match: Match, opening_quote: str) -> bool:
    """Whether the quote that ends a match closes no quotation."""
    lead = match.string[max(0, match.start() - _QUOTATION_REACH) : match.start()]
    if re.search(opening_quote, lead):
        return False
    is_size = re.match(r" ?[x×]", after(match)) or re.search(
        r"\b(?:by|is) $|[x×] ?$", before(match)
    )
    return bool(word_after(match) or is_size or "/" in match[0])


def _is_singular(match: Match, amount: str) -> bool:
    return amount == "one" or word_before(match).lower() in ("a", "an", "the")


RULES = (angle, feet, inches)
