"""Formulas written on one line: powers, subscripts, brackets, and the signs that need context."""

import re
import unicodedata

from speechqueue.jobs.text import marks
from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.words import END, NUMBER
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.numerals import SUBSCRIPT_DIGITS, SUPERSCRIPT_DIGITS
from speechqueue.jobs.text.rules import (
    NOT_ASCII,
    Match,
    after,
    before,
    ends_sentence,
    rule,
    word_after,
    word_set,
)

_SUPERSCRIPTS = SUPERSCRIPT_DIGITS + "⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᴬᴮᴰᴱᴳᴴᴵᴶᴷᴸᴹᴺᴼᴾᴿᵀᵁⱽᵂ"
_SUBSCRIPTS = SUBSCRIPT_DIGITS + "₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ"
_OPERATORS = "=≠≈≡≤≥<>+−±×⋅÷⁄^√∑∫∈"
_GREEK = "Α-Ωα-ω"
_SCRIPT_SIGNS = {"+": "plus", "−": "minus", "=": "equals", "a": "A-", "A": "A-"}

_FORMULA = re.compile(rf"[{_OPERATORS}]|\b[a-z][{_SUPERSCRIPTS}]|\d ?\* ?\d")
_LEFT_OPERAND = re.compile(
    rf"(?:[\d)|!′¼-¾{_SUPERSCRIPTS}{_SUBSCRIPTS}{_GREEK}]|(?<![A-Za-z'’])[A-Za-z]|\d[a-z]{{2}}) ?$"
)
_RIGHT_OPERAND = re.compile(rf" ?[-−(|√]*(?:\.?\d|[¼-¾{_GREEK}]|[A-Za-z](?![A-Za-z'’]))")
_GROUP = r"\((?:[^()]|\([^()]{0,60}\)){1,120}\)"
_GROUP_REACH = 200
# What is raised after these is a power; after any other word, it points to a note.
_TAKES_A_POWER = word_set(
    "sin cos tan cot sec csc sinh cosh tanh log exp mol rad chi sigma inch inches foot feet yard "
    "yards mile miles meter meters metre metres second seconds unit units radius"
)
_SHORT_WORDS = word_set("am an as be do go he in is it me my no of on or so to up us we UK US EU")


def in_formula(match: Match) -> bool:
    """Whether an operator or a power stands near a match."""
    return bool(_FORMULA.search(f"{before(match)[-16:]} {after(match)[:16]}"))


def is_between_operands(match: Match) -> bool:
    return follows_operand(match) and bool(_RIGHT_OPERAND.match(after(match)))


def follows_operand(match: Match) -> bool:
    return bool(_LEFT_OPERAND.search(before(match)))


@rule(rf"(?<![A-Za-z])({NUMBER})[eE]([-−+]?)(\d{{1,3}})\b{END}", needs="eE")
def scientific(match: Match, language: Language) -> str | None:
    """Read scientific notation such as `1.23E+06`, but not the code `12E4`."""
    if not match[2] and match[1].isdecimal() and not re.match(r"1e", match[0]):
        return None
    exponent = "minus " * (match[2] in ("-", "−")) + words.number(match[3], language)
    return f"{words.number(match[1], language)} times ten to the power of {exponent}"


@rule(rf"[{_SUPERSCRIPTS}]{{1,16}}", needs=_SUPERSCRIPTS)
def superscript(match: Match, language: Language) -> str:
    """Read a power, an ion's charge or the mass of `¹⁴C`, and drop a note's mark."""
    lead, said = before(match), _script_words(match[0], language)
    if _is_note_mark(match):
        return ""
    if not re.search(r"[^\s(]$", lead) or match[0][-1] in "⁺⁻":
        return f" {said}" if lead else said
    is_a_sum = re.search(".[⁺⁻]", match[0].lstrip("⁽"))
    return _power(f"the quantity {said}{',' * (not ends_sentence(match))}" if is_a_sum else said)


def _is_note_mark(match: Match) -> bool:
    lead, rest = before(match), after(match)
    word = re.search(r"(?<![\w/⋅·])([A-Za-zÀ-ÿ'’]{2,})\)?$|(?:%|\bin \d{4}|\(\d{4}\))$", lead)
    if not word or not re.fullmatch(rf"{marks.NOTE_MARK}|\w", match[0]):
        return False
    if word[1] and len(word[1]) == 2:
        return word[1] in _SHORT_WORDS and not re.search(r"\d in$", lead)
    is_term = re.match(rf" ?[{_OPERATORS}]", rest) or re.search(rf"[{_OPERATORS}] ?\w+\)?$", lead)
    return not is_term and not (word[1] in _TAKES_A_POWER and match[0] in "²³⁴ⁿ")


@rule(rf" ?\^ ?(?:(?<!\^ )([23]){END})?", needs="^")
def caret(match: Match, language: Language) -> str | None:
    """Read a caret as a power: `10^3`, `e^x`, `x^(n+1)`."""
    has_base = re.search(r"[\w)|]$", before(match))
    if not has_base or not (match[1] or re.match(r"[-−+.({√\w]", after(match))):
        return None
    if match[0].startswith(" ") and not is_between_operands(match) and not match[1]:
        return None
    return _power(words.digits(match[1] or ""))


def _power(exponent: str) -> str:
    return {"two": " squared", "three": " cubed"}.get(exponent, f" to the power of {exponent}")


@rule(rf"[{_SUBSCRIPTS}]{{1,16}}", needs=_SUBSCRIPTS)
def subscript(match: Match, language: Language) -> str:
    """Read a subscript as a count, an index or a base: `H₂O`, `xₙ`, `log₂`."""
    said, lead = _script_words(match[0], language), before(match)
    if match[0].isdigit() and re.search(r"(?:\d|\blog)$", lead):
        return f" base {said},"
    return said if match[0].isdigit() and re.search(r"[A-Z)][a-z]?$", lead) else f" sub {said}"


def _script_words(written: str, language: Language) -> str:
    parts = re.findall(r"\d{1,15}|[^()]", unicodedata.normalize("NFKC", written))
    return " ".join(
        words.number(part, language) if part.isdecimal() else _SCRIPT_SIGNS.get(part, part)
        for part in parts
    )


@rule(r"\(", needs="(")
def group_start(match: Match, language: Language) -> str | None:
    """Say "the quantity" for `(`. The voice skips brackets, making `(a + b)⁄2` into `a + b⁄2`."""
    group = re.compile(_GROUP).match(match.string, match.start(), match.end() + _GROUP_REACH)
    if not group or not _is_term(group):
        return None
    return " times the quantity " if re.search(r"[\d)]$", before(match)) else " the quantity "


@rule(r"\)", needs=")")
def group_end(match: Match, language: Language) -> str | None:
    start = max(0, match.start() - _GROUP_REACH)
    group = re.compile(f"{_GROUP}$").search(match.string, start, match.end())
    if not group or not _is_term(group):
        return None
    return "" if ends_sentence(match) else ", "


def _is_term(group: Match) -> bool:
    """Whether brackets hold a sum or a product, and something is done to it as a whole."""
    if re.search("[A-Za-z]{4}", group[0]) or not re.search(r"\w\)? ?[-+−±×⋅*/÷⁄]", group[0]):
        return False
    lead, rest = before(group), after(group)
    if re.fullmatch(r"\(\d+[⁄/]\d+\)", group[0]):
        return bool(re.match(rf"[\^{_SUPERSCRIPTS}]", rest))
    is_operand = re.search(r"(?:[√∛^⁄×⋅÷−∑] ?|[\w)] ?[*/] ?|\b\w ?- ?|[\d)])$", lead)
    return bool(is_operand or re.match(rf" ?[⁄×⋅÷^]| ?[*/] ?[\w(]|[({_SUPERSCRIPTS}]", rest))


@rule(r" ?[-–] ?", needs="-–")
def subtraction(match: Match, language: Language) -> str | None:
    """Say "minus" in `n-1`, `x - y` and `y = -x`. `numbers.span` judges one between numbers."""
    lead, rest = before(match), after(match)
    if not _RIGHT_OPERAND.match(rest) or re.match(r"[aAI] [a-z]{2}", rest):
        return None
    if re.search(rf"[{_OPERATORS}(]$", lead):
        return " minus " if in_formula(match) else None
    if not follows_operand(match) or re.search(r"[A-Z]-|\d-[A-Z]", lead[-1] + match[0] + rest[0]):
        return None
    is_variable = re.search(r"(?<![\w'’.])(?<!\d )[b-z]$", lead)
    is_clear = is_variable and (match[0] == " - " or rest[0].isdigit())
    return " minus " if is_clear or in_formula(match) else None


@rule(r"(?<=[\d\"”″'’′])(?: ?[x×] ?(?=\.?\d)|[x×](?!\w))|(?<=[mtn]) [x×] (?=\d)", needs="x×")
def times(match: Match, language: Language) -> str | None:
    """Say "times" in `3x faster` and `3 x 4 = 12`, "by" in `3x4`, and neither in `2x + 1`."""
    lead, rest = before(match), after(match)
    if not re.search(r"""\d(?:["”″'’′]| ?[a-z]{1,2})?$""", lead) or re.search(r"\b0$", lead):
        return None
    if not re.match(r"\.?\d", rest):
        return None if match[0] == "x" and (in_formula(match) or rest[:1] in "/-") else " times "
    is_product = re.match(rf"[\d.,]+ ?(?:is\b|equals|[{_OPERATORS}{_SUPERSCRIPTS}](?<!×))", rest)
    is_bare = match[0] == " × " and lead[-1].isdigit() and not re.match(r"[\d.]+ ?[a-z]", rest)
    return " times " if is_product or is_bare or re.search(r"= ?[\d.]+$", lead) else " by "


@rule(r"\*\*?|[·∙•]", needs="*·∙•")
def product(match: Match, language: Language) -> str | None:
    """Read an asterisk or a dot between operands: `5 * 3`, `2**8`, `a·b`."""
    is_even = before(match).endswith(" ") == after(match).startswith(" ")
    if not (is_even and is_between_operands(match)):
        return None
    if "*" not in match[0]:
        return "times" if in_formula(match) else "dot" if before(match)[-1] != " " else ","
    return None if marks.is_emphasis(match) else "times" if match[0] == "*" else "to the power of"


@rule(r"(?<=[\w)])(?<![A-Za-z]{2})[√∛]", needs="√∛")
def root_as_a_factor(match: Match, language: Language) -> str:
    """Say "times" before a root that follows its factor: `2√3`."""
    return f" times the {'square' if match[0] == '√' else 'cube'} root of "


@rule(r"!(?!=)", needs="!")
def factorial(match: Match, language: Language) -> str | None:
    is_term = re.match(rf" ?[{_OPERATORS}/]", after(match))
    return " factorial " if is_term and follows_operand(match) else None


@rule(r"(?<![\w|])\|([b-z])\|(?![\w|])", needs="|")
def absolute_value(match: Match, language: Language) -> str:
    """Read `|x|` as an absolute value. The bars around anything longer are named one by one."""
    return f"the absolute value of {match[1]}"


@rule(r"(?<![A-Za-z'’])[aA](?![A-Za-z'’])", needs=[*_OPERATORS, "*", "/", NOT_ASCII])
def variable_a(match: Match, language: Language) -> str | None:
    """Spell the variable `a` as `A-`. Without the hyphen, it is read as the article."""
    lead, rest = before(match), after(match)
    leads = re.match(rf"[{_SUPERSCRIPTS}{_SUBSCRIPTS}]|[*/]\w\b| ?[{_OPERATORS}] | - ", rest)
    is_joined = re.match(rf"[{_OPERATORS}]", rest)
    follows = re.search(rf"[{_OPERATORS}] ?\d*$", lead) and not word_after(match)
    return "A-" if leads or is_joined or follows else None


@rule(rf"(?<![Ͱ-Ͽἀ-῿])[{_GREEK}ϑϕϵ](?![Ͱ-Ͽἀ-῿])", needs=[NOT_ASCII])
def greek_letter(match: Match, language: Language) -> str:
    """Name a lone Greek letter. Piper's phonemiser runs one into its neighbour, as in `Δx`."""
    name = unicodedata.name(unicodedata.normalize("NFKC", match[0]), "").rpartition(" ")[2]
    return name.lower().replace("lamda", "lambda")


POWER_RULES = (scientific, caret)
"""These go before units and fractions, which would take the exponent for their own."""
RULES = (
    group_start,
    group_end,
    marks.note_mark,
    superscript,
    subscript,
    subtraction,
    times,
    product,
    root_as_a_factor,
    factorial,
    absolute_value,
    variable_a,
    greek_letter,
)
