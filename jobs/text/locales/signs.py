"""Signs and dashes. The phonemiser drops many of them, and names others in English."""

import re

from speechqueue.jobs.text.language import UNSPACED
from speechqueue.jobs.text.locales.locale import (
    LETTER,
    Locale,
    NumberContext,
    compiled,
    in_ascii,
    rule,
)
from speechqueue.jobs.text.marks import is_emphasis
from speechqueue.jobs.text.rules import NOT_ASCII, Match, after, any_of, before

_PAUSE = ", "
_MARKS = ("-", "−", "–", "per", ",", ".", ":", "/", "*", "#", "<", ">", "~", "^")
"""These are punctuation too, so their neighbours must show that they are signs."""
_TERM = r"\d[\d.,:]{0,24}(?: \d{3}){0,5}"
_TERM_BEFORE = re.compile(rf"({_TERM})([^\d\s]{{0,4}}| [^\d\s]{{1,5}})(\s?)$")
_TERM_AFTER = re.compile(rf"(\s?)[^\w\s]?({_TERM})(?<![.,:])(.*)")
_NUMERAL_RANGE = r"\b[IVXХ]+(?:e|ᵉ|\.)? ?<[-–—]> ?[IVXХ]+(?:e|ᵉ)?\b"


def dash_words(left: str, dash: str, right: str, locale: Locale) -> str:
    """Say the dash between two numbers: the word for a range, or a pause if they make none."""
    if "–" not in locale.signs:
        return "–"
    if not (left.isdecimal() and right.isdecimal()) or dash in ("–", "~", "～"):
        return locale.signs["–"]
    low, high = in_ascii(left), in_ascii(right)
    if (len(low), len(high)) == (4, 2):  # `1914-18`
        high = low[:2] + high
    is_far = dash[0].isspace() and len(high) > len(low) + 1
    rises = (len(low), low) < (len(high), high) and high[0] != "0"
    return locale.signs["–"] if rises and not is_far else _PAUSE


@rule(lambda locale: r"[-–—~～－−]", needs=lambda locale: "-–—~～－−")
def dash(match: Match, locale: Locale) -> str | None:
    """Read a dash between two numbers as a range, a subtraction or a score."""
    if NumberContext.of(match).fits(_NUMERAL_RANGE, match[0]):
        return locale.signs["–"]
    left, right = _TERM_BEFORE.search(before(match)[-24:]), _TERM_AFTER.match(after(match))
    if not left or not right or (left[3] and not right[1]):
        return None
    unit = left[2].strip()
    if unit and unit not in right[3][:12] and not compiled(locale.table.ordinal_mark).match(unit):
        return None
    if match[0] == "−" or (match[0] in "-–－" and re.match(r"[^=＝]{0,12}[=＝]", right[3])):
        return locale.signs.get("−", locale.signs["-"])
    if match[0] == "—" and left[3] and not len(left[1]) == len(right[2]) == 4:
        return None
    sign = "–" if unit or match[0] == "—" else left[3] + match[0]
    return dash_words(left[1].rstrip(".,:"), sign, right[2], locale)


@rule(
    lambda locale: rf"(?:(?<![^\s(\[=:：，;/×*±<>≈€$£¥{UNSPACED}])[-–－]|−)(?=[€$£¥￥]?\d)",
    needs=lambda locale: "-–－−",
)
def minus(match: Match, locale: Locale) -> str | None:
    """Read the sign of a negative number."""
    word = locale.signs.get("-")
    return word if locale.has_table else word and f"{word} "


def _plain_signs(locale: Locale) -> list[str]:
    return [*(sign for sign in locale.signs if sign not in _MARKS), "−", *"＋＝＆"]


@rule(
    lambda locale: rf"[<>!]=|\+/-|{any_of(_plain_signs(locale))}",
    needs=lambda locale: [*_plain_signs(locale), "="],
)
def sign(match: Match, locale: Locale) -> str:
    """Name a sign that is never punctuation, such as `±` or `§`."""
    written = {"<=": "≤", ">=": "≥", "!=": "≠", "+/-": "±"}.get(match[0], in_ascii(match[0]))
    names = {"−": locale.signs["-"]} | locale.signs
    return names.get(match[0]) or names[written]


_SIGNS_IN_CONTEXT = {
    r"\d ?<[x×х*＊]> ?\d|\d<[·⋅]>\d|\d <[·⋅]> 10\D": "×",
    r"\d<[:：]>\d|\d <:> \d": ":",
    r"\d<[.．]>\d|(?:^|\s)<\.>\d": ".",
    r"\d<,>\d": ",",
    r"[\d.] ?<[/／⁄]> ?\d": "/",
    rf"(?:\d ?[^\d\s]{{1,5}}|[€$£¥₽%])<[/／]>(?:{LETTER}|[{UNSPACED}])": "per",
    rf"[{UNSPACED}]<[/／]>": "/",
    r"[\w)]<\^>[\w(]": "^",
    "<[*＊]>": "*",
    rf"<[#＃]>(?:\d|[ .,]|$|[{UNSPACED}])": "#",
    r"<[~～]> ?[€$£¥]?\d": "~",
    rf"<[‹＜]> ?[-−€$£¥]?\d(?!\w*›)|\w <‹> \w|[\d{UNSPACED}]<[‹＜]>\w": "<",
    r"<[›＞]> ?[-−€$£¥]?\d|\w <›> \w|\d<[›＞]>\w": ">",
}


@rule(
    lambda locale: (
        r"(?<!\*)\*(?!\*)|[#<>~^/＊＃＜＞～／⁄·⋅]|[.,:．：](?=\s?\d)|(?<=[\d ])[xх](?= ?\d)"
    ),
    needs=lambda locale: [*"0123456789*#<>^", NOT_ASCII],
)
def mark(match: Match, locale: Locale) -> str | None:
    """Name punctuation that its neighbours make a sign: `3:2`, `5 x 3`, `*72`, `€/Stück`."""
    if match[0] == "*" and not _is_a_star(match):
        return None
    written = {"<": "‹", ">": "›"}.get(match[0], match[0])
    meaning = NumberContext.of(match).choose(_SIGNS_IN_CONTEXT, written)
    return locale.signs.get(meaning)


def _is_a_star(match: Match) -> bool:
    """Whether an asterisk is spoken: it is neither emphasis nor in a word like `Lehrer*innen`."""
    is_in_a_word = before(match)[-1:].isalpha() and after(match)[:1].isalpha()
    return not is_in_a_word and not is_emphasis(match)
