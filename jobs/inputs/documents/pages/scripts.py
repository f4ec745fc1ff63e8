"""Superscripts and subscripts as plain text that the rules of speech understand."""

import re

from speechqueue.jobs.text.numerals import SUBSCRIPT_DIGITS, SUPERSCRIPT_DIGITS
from speechqueue.jobs.text.rules import word_set

_SUPERSCRIPTS = dict(zip("0123456789+-−–n", SUPERSCRIPT_DIGITS + "⁺⁻⁻⁻ⁿ", strict=True))
_SUBSCRIPTS = dict(zip("0123456789", SUBSCRIPT_DIGITS, strict=True))

_ORDINAL_ENDINGS = word_set("d e er re es ers ère ème eme nde te o a os as ro do")
_SHORT_WORDS = "I|am|at|be|by|do|go|he|is|it|me|no|of|on|so|to|up|us|we|er|es|zu|an|il|en|le"
_BASE = re.compile(
    r"[\d⁰¹²³⁴-⁹⁻]$(?<!\b1[5-9]\d\d)(?<!\b20\d\d)"  # A number, but not a year.
    rf"|(?<![^\W\d])(?!(?:{_SHORT_WORDS})$)(?:[A-Za-zµΑ-ωм]{{1,2}}|[кс]м|sin|cos|tan|log|sec)$"
    r"|\((?![^()]*[^\W\d]{3})[^()]*\)$"  # A sum in brackets, but not a remark.
)
_PRICE = re.compile(r"[$£€] ?\d[\d,]*\.?$")
_ISOTOPE = re.compile(r"(?:[CFHKNPSU]|O(?! [A-Z])|Ar|Co|Cs|Pb|Pu|Ra|Sr|Tc|Th)\b")
_NOTE_MARK = re.compile(r"[*†‡§¶‖]+|\[.*\]|\(?\w{1,3}\)|\d+(?:[,;–-] ?\d+)*[a-z]?,?|[a-z]|[ivx]+")
_FRACTION = re.compile("([⁰¹²³⁴-⁹]{1,9}) ?[/⁄] ?([₀-₉]{1,9})")
_PLAIN_DIGITS = str.maketrans(SUPERSCRIPT_DIGITS + SUBSCRIPT_DIGITS, "0123456789" * 2)


def read_superscript(text: str, lead: str, rest: str) -> str | None:
    """Spell raised `text` between `lead` and `rest`, or return None for a note or verse mark."""
    if text.isdecimal():
        if rest.lstrip().startswith(("/", "⁄")):
            return exponent(text)
        if len(text) == 2 and _PRICE.search(lead):
            return text if lead.endswith(".") else f".{text}"
        if not lead[-1:].strip() and _ISOTOPE.match(rest):
            return f"{text} "
    if text in ("st", "nd", "rd", "th"):
        return text
    if text in _ORDINAL_ENDINGS and re.search(r"(?:(?<!\d{3})\d\.?|\b[IVXL]+|\b[Nn]\.?)$", lead):
        return {"o": "º", "a": "ª"}.get(text, text)
    if text.isalpha() and re.search(r"\b(?:[A-Z]|y)$", lead) and text not in "ijkmnxyT":
        return text  # `Mr`, `Mme`, `ye`
    if text.upper() in ("TM", "SM"):
        return "™"
    is_formula = re.search(r"\w", text) and not re.search(r"[^\W\d]{3}|\[|, ", text)
    if is_formula and (_BASE.search(lead) or re.fullmatch(r"[-−–+]\d+|\d?[-−+]", text)):
        return exponent(text)
    if _NOTE_MARK.fullmatch(text):
        return None
    return f" {text}" if text[:1].isdecimal() else text


def exponent(text: str) -> str:
    text = text.replace(" ", "")
    if _SUPERSCRIPTS.keys() >= set(text):
        return "".join(_SUPERSCRIPTS[character] for character in text)
    return f"^{text}" if re.fullmatch(r"[-−]?(?:[\d.,]+|\w)", text) else f"^({text})"


def subscript(text: str) -> str:
    if _SUBSCRIPTS.keys() >= set(text):
        return "".join(_SUBSCRIPTS[digit] for digit in text)
    return f" {text}"


def with_fractions(text: str) -> str:
    """Rewrite a raised and a lowered number around a slash: `3¹/₂` becomes `3 1⁄2`."""
    return _FRACTION.sub(lambda parts: f" {parts[1]}⁄{parts[2]}".translate(_PLAIN_DIGITS), text)
