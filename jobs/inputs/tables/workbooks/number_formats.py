"""A cell's value as its number format shows it: 0.75 in `# ?/?` is `3/4` (ECMA-376, 18.8.31).

It departs from the sheet where speech would lose the value. A negative that only brackets or a
colour mark gets a minus, and an accountant's dash is a zero. A date in the viewer's own locale, or
in another calendar, is written as ISO 8601.
"""

import locale
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import lru_cache
from operator import eq, ge, gt, le, lt, ne

from babel import Locale, UnknownLocaleError

EPOCH_1900, EPOCH_1904 = date(1899, 12, 30), date(1904, 1, 1)
"""The days from which a workbook may count its dates."""

ISO_DATE = "yyyy-mm-dd"

_TOKEN = re.compile(
    r""" "[^"]*"? | [\\_*]. | \[[^\]]*\] | general | am/pm | a/p | 上午/下午 | e[+-]
    | (?: (?<=s) | (?<=s\]) ) \.0+      # Parts of a second.
    | aaaa? | ([ymdhsegb])\1* | .
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_CONDITION = re.compile(r"\[(<>|[<>]=?|=) *(-?\d*\.?\d+(?:e[+-]?\d{1,3})?)\]", re.IGNORECASE)
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]")
_DATE_PART = re.compile(r"y+|m+|d+|h+|s+|e+|g+|b+|aaaa?|\[(h+|m+|s+)\]", re.IGNORECASE)
_COMPARISONS = {"<": lt, "<=": le, "=": eq, ">": gt, ">=": ge, "<>": ne}
_PLACEHOLDERS = ("0", "#", "?")
_AM_PM = ("am/pm", "a/p", "上午/下午")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_GREGORIAN = (0, 1, 2, 9, 10, 11, 12)  # Windows numbers it once for each way to name its months.


@dataclass
class _Section:
    """One of the parts that semicolons divide a format into."""

    tokens: list[str] = field(default_factory=list)
    """Quoted and escaped text starts with a quotation mark, which sets it apart from a code."""
    condition: tuple[str, Decimal] | None = None
    language: str = "en"
    is_coloured: bool = False
    is_date: bool = False

    def matches(self, number: Decimal) -> bool:
        return not self.condition or _COMPARISONS[self.condition[0]](number, self.condition[1])


def general(number: Decimal) -> str:
    """Show a number in the General format, with every digit that a narrow column would round."""
    if number and not -10 <= number.adjusted() <= 20:
        return f"{number.normalize():E}"
    return f"{number.normalize() + 0:f}"  # The sum turns -0 into 0.


def format_text(text: str, code: str) -> str:
    section = _parse(code)[1]
    return "".join(text if token == "@" else _literal(token) for token in section.tokens)


@lru_cache(maxsize=4096)
def format_number(number: Decimal, code: str, epoch: date = EPOCH_1900) -> str:
    sections = _parse(code)[0]
    if not (section := _choose(sections, number)):
        return general(number)
    minus = False
    if number <= 0:
        section, minus = _resolve_sign(section, sections, number)
    if section.is_date:
        shown = _date(section, -abs(number) if minus else abs(number), epoch)
    else:
        shown, is_zero = _number(section.tokens, abs(number))
        shown = "-" * (minus and not is_zero) + shown.strip()
    return " ".join(shown.split())


@lru_cache(maxsize=1024)
def _parse(code: str) -> tuple[list[_Section], _Section]:
    """The sections for numbers, each with its condition, and the section for text."""
    parts: list[list[str]] = [[]]
    for match in _TOKEN.finditer(code or "General"):
        if match[0] == ";":
            parts.append([])
        else:
            parts[-1].append(match[0])
    text = parts.pop() if len(parts) > 3 or "@" in parts[-1] else ["@"]
    sections = [_section(part) for part in parts[:3]]
    implied = {2: [">="], 3: [">", "<"]}.get(len(sections), [])
    for section, comparison in zip(sections, implied, strict=False):
        section.condition = section.condition or (comparison, Decimal(0))
    return sections, _section(text)


def _section(tokens: list[str]) -> _Section:
    section, system_format = _Section(), None
    for token in tokens:
        lower = token.lower()
        if token[0] in '"\\':
            section.tokens.append('"' + (token.strip('"') if token[0] == '"' else token[1:]))
        elif token[0] in "_*":  # A gap as wide as a character, and padding to the column's width.
            section.tokens += ['" '] * (token[0] == "_")
        elif token.startswith("[$"):
            currency, _, tag = token[2:-1].partition("-")
            section.tokens.append('"' + currency)
            section.language, system_format = _locale(tag.lower())
        elif match := _CONDITION.fullmatch(token):
            section.condition = match[1], Decimal(match[2])
        elif _COLOUR.fullmatch(lower):
            section.is_coloured = True
        elif token[0] != "[" or _DATE_PART.fullmatch(token):
            section.tokens.append(lower if lower == "general" else token)
    codes = [token.lower() for token in section.tokens]
    section.is_date = any(map(_DATE_PART.fullmatch, codes)) and not any(
        code in (*_PLACEHOLDERS, "general") for code in codes
    )
    if section.is_date and any(code[0] in "gb" for code in codes):  # An era, or Buddhist years.
        system_format = ISO_DATE
    if section.is_date and system_format:
        section.tokens = _parse(system_format)[0][0].tokens
    return section


def _locale(tag: str) -> tuple[str, str | None]:
    """The language that a tag such as `407` or `de-de` names, and any format that it imposes."""
    if tag in ("f800", "x-sysdate"):
        return "en", ISO_DATE
    if tag in ("f400", "x-systime"):
        return "en", "hh:mm:ss"
    if not re.fullmatch(r"[0-9a-f]+", tag):
        name, _, calendar = tag.partition(",")
        return name.partition("-")[0], None if int(calendar[-2:] or "0", 16) < 3 else ISO_DATE
    kind, identifier = divmod(int(tag, 16), 1 << 16)
    language = locale.windows_locale.get(identifier) or locale.windows_locale.get(
        identifier & 0x3FF | 0x400, "en"
    )
    return language.partition("_")[0], None if kind & 0x7F in _GREGORIAN else ISO_DATE


def _choose(sections: list[_Section], number: Decimal) -> _Section | None:
    return next((section for section in sections if section.matches(number)), None)


def _resolve_sign(
    section: _Section, sections: list[_Section], number: Decimal
) -> tuple[_Section, bool]:
    """The section for a number that is not positive, and whether it needs a minus before it."""
    positive = _choose(sections, -number or Decimal(1)) or section
    marks = _literal_characters(section) - _literal_characters(positive)
    if not number:
        return positive if marks and marks <= set("-–—") else section, False
    if marks <= set("()") and (marks or section.is_coloured):
        tokens = [token.translate(dict.fromkeys(map(ord, marks))) for token in section.tokens]
        return replace(section, tokens=list(filter(None, tokens))), True
    # A section that is for negatives alone says so in its own way.
    others = Decimal("1e-300"), -number, Decimal("inf")
    return section, any(_choose(sections, other) is section for other in others)


def _literal_characters(section: _Section) -> set[str]:
    """The characters that it shows beside the digits."""
    literals = (_literal(t) for t in section.tokens if t not in (*_PLACEHOLDERS, ",", "."))
    return set("".join(literals)) - {" "}


def _literal(token: str) -> str:
    return token.removeprefix('"')


def _rounded(number: Decimal, decimals: int = 0) -> int:
    """Round to a count of the last decimal's units. Spreadsheets round a half up, not to even."""
    return int(number.scaleb(decimals).to_integral_value(ROUND_HALF_UP))


def _places(tokens: Sequence[str]) -> int:
    return sum(token in _PLACEHOLDERS for token in tokens)


def _number(tokens: list[str], number: Decimal) -> tuple[str, bool]:
    """Format a number that is not negative, and say whether all that shows of it is zero."""
    if "general" in tokens:
        return "".join(general(number) if t == "general" else _literal(t) for t in tokens), False
    # One character a token, so that a pattern can find the parts.
    shape = "".join(
        "e" if t.lower() in ("e+", "e-") else t if t in "0123456789#?.,/" else "x" for t in tokens
    )
    number = number.scaleb(2 * tokens.count("%"))
    if shape.count("/") == 1 and (match := re.search(r"([0#?]+)x*/x*([1-9]\d*|[0#?]+)", shape)):
        return _fraction(tokens, match, number)
    if "e" in shape:
        return _scientific(tokens, shape.index("e"), number), not number
    scaling = [i for m in re.finditer(r"(?<=[0#?.]),++(?![0#?])", shape) for i in range(*m.span())]
    tokens = [token for index, token in enumerate(tokens) if index not in scaling]
    return _decimal(tokens, number.scaleb(-3 * len(scaling)))


def _split_at_point(tokens: list[str]) -> tuple[list[str], list[str]]:
    point = tokens.index(".") if "." in tokens else len(tokens)
    return tokens[:point], tokens[point + 1 :]


def _decimal(tokens: list[str], number: Decimal) -> tuple[str, bool]:
    before, after = _split_at_point(tokens)
    if not _places(tokens):
        return "".join(map(_literal, tokens)), True
    places = _places(after)
    whole, part = divmod(_rounded(number, places), 10**places)
    digits = iter(f"{part:0{places}}".rstrip("0"))
    decimals = "".join(
        next(digits, token.strip("#?")) if token in _PLACEHOLDERS else _literal(token)
        for token in after
    )
    point = "." * (bool(part) or "0" in after)
    return _integer(before, whole) + point + decimals, not (whole or part)


def _integer(tokens: list[str], number: int) -> str:
    """Fill the placeholders from the right. The first takes all the digits that are left."""
    if not _places(tokens):
        tokens = [*tokens, "#"]
    slots = [index for index, token in enumerate(tokens) if token in _PLACEHOLDERS]
    commas = [index for index in range(slots[0], slots[-1]) if tokens[index] == ","]
    digits = list(reversed(str(number or "")))
    digits += [tokens[index].strip("#?") for index in reversed(slots)][len(digits) :]
    if commas:
        digits[3::3] = [digit and f"{digit}," for digit in digits[3::3]]
    shown = ["" if index in commas else _literal(token) for index, token in enumerate(tokens)]
    for index, digit in zip(reversed(slots), digits, strict=False):
        shown[index] = digit
    shown[slots[0]] = "".join(reversed(digits[len(slots) - 1 :]))
    return "".join(shown)


def _scientific(tokens: list[str], mark: int, number: Decimal) -> str:
    """Format with an exponent. Three integer places, as in `##0.0E+0`, make it a multiple of 3."""
    before, after = map(_places, _split_at_point(tokens[:mark]))
    step = before or 1
    exponent = number.adjusted() // step * step + (not before) if number else 0
    if _rounded(number.scaleb(-exponent), after) >= 10 ** (before + after):
        exponent += step
    letter, plus = tokens[mark][0], tokens[mark][1]
    sign = "-" if exponent < 0 else plus.strip("-")
    mantissa, _ = _decimal(tokens[:mark], number.scaleb(-exponent))
    return mantissa + letter + sign + (_integer(tokens[mark + 1 :], abs(exponent)) or "0")


def _fraction(tokens: list[str], match: re.Match[str], number: Decimal) -> tuple[str, bool]:
    """Format as a fraction, and say if it shows zero. `match` spans numerator and denominator."""
    before, after = tokens[: match.start()], "".join(map(_literal, tokens[match.end() :]))
    if match[2][0] in _PLACEHOLDERS:
        top, bottom = Fraction(number).limit_denominator(10 ** len(match[2]) - 1).as_integer_ratio()
    else:
        top, bottom = _rounded(number * int(match[2])), int(match[2])
    if not _places(before):
        return f"{''.join(map(_literal, before))}{top}/{bottom}{after}", not top
    whole, top = divmod(top, bottom)
    stop = max(index for index, token in enumerate(before) if token in _PLACEHOLDERS) + 1
    if not top:
        return _integer([*before[: stop - 1], "0"], whole) + after, not whole
    gap = "".join(map(_literal, before[stop:])) if whole or "0" in before else ""
    return f"{_integer(before[:stop], whole)}{gap}{top}/{bottom}{after}", False


def _date(section: _Section, days: Decimal, epoch: date) -> str:
    codes = _with_minutes([token.lower() for token in section.tokens])
    decimals = max((len(code) - 1 for code in codes if code.startswith(".0")), default=0)
    is_span = days < 0 and not any(code[0] in "ymdea" for code in codes if code not in _AM_PM)
    seconds, part = divmod(_rounded((-days if is_span else days) * 86400, decimals), 10**decimals)
    hour = seconds // 3600 % 24
    clock = {"h": hour, "n": seconds // 60 % 60, "s": seconds % 60}
    if any(code in _AM_PM for code in codes):
        clock["h"] = hour % 12 or 12
    has_day = "d" in codes or "dd" in codes
    shown = ["-" * is_span]
    for token, code in zip(section.tokens, codes, strict=True):
        if code in _AM_PM:
            shown.append(token.upper().split("/")[hour >= 12])
        elif code.startswith(".0"):
            shown.append(f".{part:0{decimals}}")
        elif not _DATE_PART.fullmatch(token):
            shown.append(_literal(token))
        elif code[0] == "[":
            shown.append(f"{seconds // _SECONDS[code[1]]:0{len(code) - 2}}")
        elif code[0] in clock:
            shown.append(f"{clock[code[0]]:0{min(len(code), 2)}}")
        else:
            try:
                shown.append(_calendar(code, seconds // 86400, epoch, section.language, has_day))
            except OverflowError:
                return "#VALUE!"  # Past the year 9999, where the sheet shows only number signs.
    return "".join(shown)


def _with_minutes(codes: list[str]) -> list[str]:
    """Respell `m` as `n` where it means minutes, which is after hours or before seconds."""
    parts = [index for index, code in enumerate(codes) if _DATE_PART.fullmatch(code)]
    units = "".join(codes[index].lstrip("[")[0] for index in parts)
    minutes = {parts[match.start()] for match in re.finditer(r"(?<=h)m|m(?=s)", units)}
    return [
        "n" * len(code) if index in minutes and code in ("m", "mm") else code
        for index, code in enumerate(codes)
    ]


def _calendar(code: str, days: int, epoch: date, language: str, has_day: bool) -> str:
    """Format a year, month, day or weekday. Some languages inflect a month after its day."""
    moment = epoch + timedelta(days)
    year, month, day = moment.year, moment.month, moment.day
    if epoch == EPOCH_1900 and 0 <= days <= 60:  # Excel's 1900 has a January 0 and a February 29.
        year, month, day = (1900, 1, days) if days <= 31 else (1900, 2, days - 31)
    width = "abbreviated" if len(code) == 3 else "wide"
    match code[0], len(code):
        case "y", 1 | 2:
            return f"{year % 100:02}"
        case "y" | "e", _:
            return str(year)
        case "m" | "d" as unit, 1 | 2 as digits:
            return f"{month if unit == 'm' else day:0{digits}}"
        case "m", letters:
            context = "format" if has_day else "stand-alone"
            name = _cldr_locale(language).months[context][width][month]
            return str(name[0] if letters == 5 else name)
    return str(_cldr_locale(language).days["format"][width][moment.weekday()])


@lru_cache
def _cldr_locale(language: str) -> Locale:
    try:
        return Locale.parse(language)
    except (UnknownLocaleError, ValueError):
        return Locale("en")  # As a viewer that lacks the language would show it.
