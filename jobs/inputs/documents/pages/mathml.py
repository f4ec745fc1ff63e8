"""Simple formulas as a line of text. One whose grouping a listener could not hear is refused."""

import re

from speechqueue.jobs.inputs.documents.pages.markup import Element, tag_of, text_of
from speechqueue.jobs.inputs.documents.pages.scripts import exponent, subscript

_MAX_DEPTH = 16
_INVISIBLE_OPERATORS = re.compile("[\u2061-\u2064]")
_ROWS = ("math", "mrow", "mstyle", "mpadded")
_TOKENS = ("mi", "mn", "mo", "ms", "mtext", "mspace")
_TERM = re.compile(r"[-−+]?[\w.,%°′]+(?: [\w%]+)?")


class _TooComplexError(Exception):
    pass


def formula_text(math: Element) -> str | None:
    try:
        return _text(math, 0)
    except _TooComplexError:
        return None


def _text(element: Element, depth: int) -> str:
    tag = tag_of(element)
    if depth > _MAX_DEPTH:
        raise _TooComplexError
    if tag in _TOKENS:
        return _INVISIBLE_OPERATORS.sub("", text_of(element))
    children = element[:1] if tag == "semantics" else element
    parts = [_text(child, depth + 1) for child in children]
    if tag in (*_ROWS, "semantics"):
        return _row(parts) if parts else text_of(element)
    match tag, parts:
        case "mfrac", [top, bottom] if not element.get("linethickness", "").startswith("0"):
            return f"{_term(top)}⁄{_term(bottom)}"
        case "msup", [base, ("′" | "″" | "°") as sign]:
            return base + sign
        case "msup", [base, "∘"]:
            return f"{base}°"
        case "msup", [base, power]:
            return _term(base) + exponent(_term(power))
        case "msub", [base, index]:
            return _term(base) + subscript(_term(index))
        case "msubsup", [base, index, power]:
            return _term(base) + subscript(_term(index)) + exponent(_term(power))
        case "msqrt", _:
            return f"√{_term(_row(parts))}"
        case "mfenced", _:
            return f"{element.get('open', '(')}{', '.join(parts)}{element.get('close', ')')}"
    raise _TooComplexError


def _row(parts: list[str]) -> str:
    """Join the parts with spaces, except around a number's own sign and punctuation."""
    row = " ".join(filter(None, parts))
    row = re.sub(r"(^|[(=<>≤≥] )([-−]) ", r"\1\2", row).replace(" - ", " − ")
    return re.sub(r"(?<=\d) ([.,]) (?=\d)|(?<=\() | (?=[),.%])", r"\1", row)


def _term(text: str) -> str:
    if not _TERM.fullmatch(text):
        raise _TooComplexError
    return text
