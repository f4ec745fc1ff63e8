"""Rules for every language: marks that are for the eye, and punctuation that a voice would miss.

None of them adds a word.
"""

import re

from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.numerals import SUPERSCRIPT_DIGITS
from speechqueue.jobs.text.rules import NOT_ASCII, Match, after, before, ends_sentence, rule

BULLETS = "-*+•◦▪‣·●○■–"

PICTOGRAPH = re.compile(
    "[®™†‡‼⁉\u2190-\u21ff\u2300-\u245f\u2500-\u27ff\u2800-\u297f\u2b00-\u2bff\ue000-\uf8ff\ufffc-\uffff"
    "\U0001f000-\U0001fbff\U000f0000-\U0010ffff]"
)
"""Emoji, arrows, dingbats and private characters, which a phonemiser would name or number."""
_NOTE_NUMBER = f"[{SUPERSCRIPT_DIGITS}]{{1,3}}"
NOTE_MARK = f"(?:⁽?{_NOTE_NUMBER}(?:[,˒⁻–-]{_NOTE_NUMBER}){{0,8}}⁾?|[ᵃᵇᶜᵈᵉᶠᵍ])"
"""A pattern for the raised numbers and letters that point to notes."""
_EMPHASIS_REACH = 400
_EMOJI_COMPONENTS = "\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f"
_NO_BRACKETS = str.maketrans("[]", "()")


def without_brackets(text: str) -> str:
    """Make square brackets round, since the voice takes `[[...]]` for phonemes."""
    return text.translate(_NO_BRACKETS)


def is_emphasis(match: Match) -> bool:
    """Whether a run of `*` or `_` stresses words or points to a note, and so is not a sign.

    Its partner may be in another sentence, so a run at the edge of a word needs none.
    """
    text, (start, end), mark = match.string, match.span(), re.escape(match[0][0])
    lead, rest = text[max(0, start - _EMPHASIS_REACH) : start], text[end : end + _EMPHASIS_REACH]
    left, right = lead[-1:].strip(), rest[:1].strip()
    is_opened = re.search(rf"(?<![\w*)]){mark}+[^\s{mark}][^{mark}]*$", lead)
    is_closed = re.match(rf"[^{mark}]*[^\s{mark}(\"“]{mark}+(?![^\W_]|\()", rest)
    if left.isalnum() and right.isalnum():
        in_a_word = left.isalpha() and right.isalpha()
        return in_a_word and bool(match[0] == "**" or is_opened or is_closed)
    if match[0] == "**" and bool(left) != bool(right):
        return True
    if (left and is_opened and not right.isdigit()) or (right and is_closed and right not in ".,"):
        return True
    opens = re.match(r"""["'“‘(\[*_]*[^\W\d_]""", rest) and left != ")"
    closes = re.search(r"""(?:[^\W\d_]{2}|[.,;:!?…])["'”’)\]*_]*$""", lead)
    return bool(opens or closes)


@rule(rf"^(?:[{BULLETS}]|#{{1,6}}(?! (?:of|to|for) )|>{{1,6}}(?! [$£€]?\d)) ", needs=BULLETS + "#>")
def line_marker(match: Match, language: Language) -> str:
    """Drop a bullet, or the sign that opens a heading or a quotation."""
    return ""


@rule(r"(?<!\S)([-=~#+^*_])(?: ?\1){2,200}(?!\S)|~~|`{1,200}", needs="-=~#+^*_`")
def decoration(match: Match, language: Language) -> str | None:
    """Drop the marks of `=== Title ===`, `~~struck~~` and backticks, but not those of `a === b`."""
    if not match[1]:
        return ""
    is_a_sign = match[0] in ("===", "+++") or match[1] == "_"
    return None if is_a_sign and before(match) and after(match).strip() else " "


@rule(r"\*{1,200}", needs="*")
def asterisks(match: Match, language: Language) -> str | None:
    """Drop asterisks that mark emphasis or form a row. The voice names a key or a product."""
    return "" if len(match[0]) > 2 or is_emphasis(match) else None


@rule(r"_{1,200}", needs="_")
def underscores(match: Match, language: Language) -> str:
    return " " if before(match)[-1:].isalnum() and after(match)[:1].isalnum() else ""


@rule(
    rf"""(?<=[.,;:!?…"'”’»。，！？])(?:(?:\[\d{{1,3}}\]){{1,9}}"""
    rf"|{NOTE_MARK}(?![{SUPERSCRIPT_DIGITS}⁄]|[A-Z][a-z]?\b))",
    needs=[NOT_ASCII, "["],
)
def note_mark(match: Match, language: Language) -> str:
    """Drop a note's mark after punctuation, where it is no power. Keep the mass of `¹⁴C`."""
    return ""


@rule(r"[\[\]]{1,200}", needs="[]")
def brackets(match: Match, language: Language) -> str:
    return without_brackets(match[0])


@rule(r" ?(?:…{1,200}|\.(?: ?\.){2,200})", needs="….")
def ellipsis(match: Match, language: Language) -> str:
    """Make an ellipsis a comma or a stop, or Piper's phonemiser would join the words around it."""
    return "." if ends_sentence(match) else ", "


@rule(r" ?(?:[—―]{1,200}|-{2,200}) ?|(?<=\D) [-–|] | [-–|] (?=\D)", needs="—―–-|")
def dash(match: Match, language: Language) -> str | None:
    """Make a dash a comma, since Piper's phonemiser pauses for that but not for most dashes."""
    if before(match)[-1:].isdigit() and after(match)[:1].isdigit():
        return None
    if before(match).endswith(("‘", "“", "(")):
        return ""
    return "," if ends_sentence(match) or re.match(r"[’”]\W", after(match)) else ", "


@rule(f"(?:{PICTOGRAPH.pattern}\u200d?|[{_EMOJI_COMPONENTS}]\u200d?){{1,200}}", needs=[NOT_ASCII])
def pictographs(match: Match, language: Language) -> str:
    return " "


OPENING_RULES = (line_marker, decoration, note_mark)
"""These go before a language's own rules, which would read `#` and `+` as words."""
CLOSING_RULES = (asterisks, underscores, brackets, ellipsis, dash, pictographs)
