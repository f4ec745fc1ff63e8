"""Fractions, and the other things that are written with a slash between numbers."""

import re
import unicodedata

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.quantities import maths
from speechqueue.jobs.text.english.words import END, INTEGER, NUMBER, START
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.numerals import SUPERSCRIPT_DIGITS, TYPESET_FRACTION, VULGAR_FRACTIONS
from speechqueue.jobs.text.rules import Match, after, before, rule, word_after

FRACTION = (
    rf"{START}(?<![/⁄^√])(?:(?:\d{{1,3}}[ -])?\d{{1,3}}[/⁄]{INTEGER}{END}"
    rf"(?![/⁄^{SUPERSCRIPT_DIGITS}])|(?:\d{{1,3}}[ -]|\d{{1,6}})?(?:{TYPESET_FRACTION}))"
)

_USUAL_DENOMINATORS = {2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 32, 64, 100}
_CHANCE_CUE = re.compile(
    r"(?i)\b(?:odds|chances?|probability|risk|scale|ratio|fraction)\b\D{0,16}$"
)
_SCORE_CUE = re.compile(r"(?i)\b(?:g[ai]ve|got|gets?|rat(?:e|ed|ing)|scor(?:e|ed|es)|marks?)\b")


def fraction_words(written: str, language: Language) -> str | None:
    """Say a match of `FRACTION`. Return None if it may be something else: `24/7`, `3/14`."""
    *_, top, bottom = terms = _terms(written)
    is_year = 1900 < bottom < 2100
    is_usual = (
        bottom in _USUAL_DENOMINATORS
        or bottom % 1000 == 0
        or (top == 1 and bottom > 31 and not is_year)
        or (len(terms) == 3 and bottom < 100)
    )
    is_sure = not written.isascii() or (0 < top < bottom and is_usual)
    return _fraction(terms, language) if is_sure else None


def _terms(written: str) -> list[int]:
    """Parse a fraction into any whole number, then the numerator and the denominator."""
    plain = unicodedata.normalize("NFKC", re.sub(TYPESET_FRACTION, r" \g<0>", written))
    return [int(term) for term in re.findall(r"\d+", plain.replace(",", ""))]


def _fraction(terms: list[int], language: Language, fourth: str = "quarter") -> str:
    """Say a fraction, with an ordinal only if clear: `twenty thirds` sounds like `23rds`."""
    *_, top, bottom = terms
    is_round = re.fullmatch(r"100+", str(bottom)) or (top == 1 and re.match(r".0+$", str(bottom)))
    is_clear = top < 20 or (top % 10 != 0 and top < bottom)
    return in_words(terms, language, is_clear and bool(bottom < 100 or is_round), fourth)


def in_words(terms: list[int], language: Language, ordinal: bool, fourth: str = "quarter") -> str:
    """Say any whole number, a numerator and a denominator: as an `ordinal`, or with `over`."""
    *whole, top, bottom = terms
    count = words.cardinal(top, language)
    if bottom < 2 or not ordinal:
        said = f"{count} over {words.cardinal(bottom, language)}"
    else:
        part = {2: "half", 4: fourth}.get(bottom) or words.ordinal(bottom, language)
        part = part.removeprefix("one ")
        if top != 1:
            part = "halves" if bottom == 2 else f"{part}s"
        elif whole:
            count = "an" if part.startswith("e") else "a"
        said = f"{count} {part}"
    return f"{words.cardinal(whole[0], language)} and {said}" if whole else said


@rule(rf"({FRACTION})(?i:st|nd|rd|th|ᵗʰ|ʳᵈ)[sS]?\b", needs="/⁄" + VULGAR_FRACTIONS)
def ordinal_fraction(match: Match, language: Language) -> str:
    """Read a fraction that has an ordinal's ending: `1/4th`, `2/3rds`."""
    return _fraction(_terms(match[1]), language, fourth="fourth")


@rule(
    rf"{START}(?<!/)\b(?:24/7(?:/365)?|9/11|50/50|20/20|20/\d{{2,3}}(?= vision))\b{END}(?!/)",
    needs="/",
)
def slashed_idiom(match: Match, language: Language) -> str | None:
    if maths.in_formula(match):
        return None
    return " ".join(words.number(part, language) for part in match[0].split("/"))


@rule(rf"(?<![/^])(?<!\d[ -])({NUMBER})/(5|10|20|100){END}(?!/)", needs="/")
def score(match: Match, language: Language) -> str | None:
    """Read the slash of `gave it 9/10` and `4.5/5` as "out of", but not that of `9/10 of it`."""
    is_score = "." in match[1] or word_after(match) == "stars" or _SCORE_CUE.search(before(match))
    if not is_score or word_after(match) == "of":
        return None
    return f"{words.number(match[1], language)} out of {words.number(match[2], language)}"


@rule(FRACTION, needs="/⁄" + VULGAR_FRACTIONS)
def fraction(match: Match, language: Language) -> str | None:
    *whole, top, bottom = _terms(match[0])
    if word_after(match) == "past" and not whole and top == 1 and bottom in (2, 4):
        return "half" if bottom == 2 else "quarter"
    if not whole and top > bottom and re.search(r"(?i)\bodds\b", before(match) + after(match)):
        return f"{words.cardinal(top, language)} to {words.cardinal(bottom, language)}"
    if word_after(match) in ("of", "chance", "scale") or _CHANCE_CUE.search(before(match)):
        return _fraction(_terms(match[0]), language)
    return fraction_words(match[0], language)


@rule(f"[{VULGAR_FRACTIONS}]", needs=VULGAR_FRACTIONS)
def stray_fraction(match: Match, language: Language) -> str:
    """Read a fraction character that no other rule has claimed, as in `√½`."""
    return _fraction(_terms(match[0]), language)


@rule(r" ?[/⁄] ?", needs="/⁄")
def over(match: Match, language: Language) -> str | None:
    """Read the slash of `a⁄b`, `x/2 = 3`, a blood pressure or the season `2024/25`."""
    if "⁄" in match[0]:
        return " over "
    if re.search(r"\bf$", before(match)) and re.match(r"\d", after(match)):
        return None if maths.in_formula(match) else " "  # a lens's `f/2.8`
    if maths.in_formula(match) and maths.is_between_operands(match):
        return " divided by " if " " in match[0] else " over "
    first, second = re.search(r"[\d/]*$", before(match)), re.match(r"[\d/]*", after(match))
    pair = f"{first and first[0]}{match[0]}{second and second[0]}"
    if season := re.fullmatch(r"(?:19|20)(\d\d)/(\d\d)", pair):
        return " " if int(season[2]) == int(season[1]) + 1 else None
    return " over " if re.fullmatch(r"\d{3}/\d\d", pair) else None


RULES = (ordinal_fraction, slashed_idiom, score, fraction, stray_fraction, over)
