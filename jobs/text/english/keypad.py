"""`*` and `#`: the keys of a telephone, and what else they stand for."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.marks import is_emphasis
from speechqueue.jobs.text.rules import Match, after, before, rule, word_before

_STARS = re.compile(r"\*{1,200}")
_KEY_CUE = re.compile(
    r"(?i)\b(?:(?:press|dial|push|punch|tap)\w{0,4}|enter(?:ing)?|type|key(?:pad|s| in)?)\b"
    r"(?:[^.]*(?:\b(?:or|and|then|by|the)\b|,))?\W*$"
)
_PURPOSE = re.compile(r"""["'”’]? (?:to|for) [a-z]|["'”’]? (?:keys?|button|on your)\b""")


def key_name(key: str, language: Language) -> str:
    return "star" if key == "*" else "hash" if language.british else "pound"


@rule(
    r"(?<![\w*#])(?:[*#]{1,4}\d{1,15}(?:[*#-]{1,2}\d{1,15}){0,6}[*#]{0,3}"
    r"|\d{1,15}(?:(?:[*#]\d{1,15}){0,6}#|(?:\*\d{1,15}){1,6}))(?![\w%]|[.,:/⁄]\d)",
    needs="*#",
)
def key_sequence(match: Match, language: Language) -> str | None:
    """Name the keys of `*72`, `*#06#`, `1234#`, `press #9`, not `*72 hours*` or `our #9 shirt`."""
    keys = re.sub(r"^(\*+)(.*[^*])\1$", r"\2", match[0]).removesuffix("**")
    if not re.search("[*#]", keys) or re.fullmatch(r"#\d{5,}", keys):
        return None
    if not _KEY_CUE.search(before(match)):
        stars = _STARS.match(match.string, match.start()) if keys == match[0] else None
        if stars and not keys.endswith("#") and is_emphasis(stars):
            return None
        if re.fullmatch(r"#[\d-]+|\d[\d*]+", keys) and not _is_key_instruction(match):
            return None
    said = (words.digits(key) or ("," if key == "-" else key_name(key, language)) for key in keys)
    return " ".join(said)


def _is_key_instruction(match: Match) -> bool:
    """Whether a match is a key to press, as in `Use #9 to repeat`, not `ranked #9 for value`."""
    is_chosen = word_before(match).lower() in ("", "use", "hit", "select", "or", "the")
    return is_chosen and bool(_PURPOSE.match(after(match)))


@rule(r"#{1,16}", needs="#")
def hash_sign(match: Match, language: Language) -> str:
    """Name `#` by its context: `C#`, `#1`, `# of items`, `#topic`, `the # key`."""
    lead, rest, key = before(match), after(match), key_name("#", language)
    if len(match[0]) > 1:
        return " ".join([key] * len(match[0]))
    if re.search(r"\b[A-G]$", lead):
        return "sharp"
    if _KEY_CUE.search(lead) and not re.match(r"\w| of\b", rest):
        return key
    if re.match(r" ?\d|[A-Z]{1,3}-?\d|:| of\b", rest) or word_before(match).lower() in words.LABELS:
        return " " if word_before(match).lower() == "number" else "number"
    return "hashtag" if rest[:1].isalpha() and not lead[-1:].isalnum() else key


@rule(_STARS.pattern, needs="*")
def star(match: Match, language: Language) -> str | None:
    """Say "star" in `Press *`, `a 5* hotel`, `*.txt` and the mask of `****1234`."""
    is_a_row = len(match[0]) > 2 and not re.match(r"[- ]?\d", after(match))
    if is_emphasis(match) or is_a_row:
        return None
    return " ".join(["star"] * len(match[0]))


RULES = (hash_sign, star)
