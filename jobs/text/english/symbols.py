"""Signs that stand for words, and letters that Piper's phonemiser would mistake."""

import re
import unicodedata

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.keypad import key_name
from speechqueue.jobs.text.english.quantities import maths
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.marks import PICTOGRAPH, is_emphasis
from speechqueue.jobs.text.rules import (
    NOT_ASCII,
    Match,
    after,
    any_of,
    before,
    rule,
    word_after,
    word_before,
    word_table,
)

_SIGNS = word_table(r"""
    & and, @ at, % percent, + plus, − minus, × times, ⋅ times, ÷ divided by,
    = equals, == equals, === equals, ± plus or minus, +/- plus or minus, ≈ approximately,
    ≠ is not equal to, != is not equal to, <> is not equal to,
    ≤ less than or equal to, <= less than or equal to,
    ≥ greater than or equal to, >= greater than or equal to,
    √ the square root of, ∛ the cube root of, ∑ the sum of, ∏ the product of, ∫ the integral of,
    ∂ partial, ∆ delta, ∈ is in, ∉ is not in, ⇒ implies, ⇔ if and only if,
    ′ prime, ″ double prime, ‰ per mille, ‱ per ten thousand, ⌀ diameter, ∞ infinity, ° degrees,
    ⌘ command, ^ caret, ~ tilde, \ backslash,
    § section, §§ sections, ¶ paragraph, № number, © copyright, ♯ sharp, ♭ flat
""")
_MENU_CUE = re.compile(
    r"(?i)\b(?:go to|click|choose|select|open|tap|under|settings|file|edit|menu|home)\b|\w > "
)
_TAG = re.compile(r"""<(?<!\b[a-z\d]<)/?[A-Za-z][\w@.:/ ="'-]{0,80}(?<! )>|</\w{1,20}>""")


def sign_name(sign: str, language: Language) -> str | None:
    """Name a sign for a text that is spelled out."""
    if sign in ("*", "#"):
        return key_name(sign, language)
    names = {"<": "less than", ">": "greater than", "|": "vertical bar"}
    return names.get(sign) or _SIGNS.get(sign)


@rule(r"\b([A-Z]{1,2})&([A-Z]{1,2})\b", needs="&")
def joined_initials(match: Match, language: Language) -> str:
    """Spell initials that an ampersand joins: `AT&T`, `Q&A`."""
    said = f"{words.letters(match[1])} and {words.letters(match[2])}"
    return f"{said}-" if said.endswith("A") and word_after(match) else said


@rule(r"<-{1,2}>|-{1,2}>|=>|<-{1,2}(?![\d.])|[←-⇿⟵-⟿➔➜➝➞](?!\ufe0f)", needs=[*"<>", NOT_ASCII])
def arrow(match: Match, language: Language) -> str | None:
    """Read the arrow of `A → B` or `press ↑`, but not one that opens a line as a bullet."""
    if match[0] in _SIGNS or (not before(match) and match[0] in "→➔➜➝➞" and word_after(match)):
        return None
    if match[0][0] in "-=→⟶➔➜➝➞":
        is_key = re.search(r"(?i)(?:^|\b(?:press|the|use|tap|or|and) )$", before(match))
        return " right arrow " if is_key or not re.match(r" ?[^\s.,]", after(match)) else " to "
    if match[0][0] == "<":
        return " left right arrow " if match[0][-1] == ">" else " left arrow "
    return f" {words.character_name(match[0])} "


@rule(r"(?<![<>=])(?:<<?|>>?)(?![<>=])", needs="<>")
def comparison(match: Match, language: Language) -> str | None:
    """Read the sign of `x < 5`. Pause in `File > Save`, and skip the brackets of `<Enter>`."""
    reach = max(0, match.start() - 100), match.end() + 100
    tags = _TAG.finditer(match.string, *reach)
    if any(tag.start() == match.start() or tag.end() == match.end() for tag in tags):
        return None
    if len(match[0]) == 2:
        said = "much less than" if match[0] == "<<" else "much greater than"
        return _linking_verb(match) + said if maths.is_between_operands(match) else None
    if match[0] == ">" and re.match(r" ?[A-Z]\w", after(match)) and _MENU_CUE.search(before(match)):
        return ", "
    return _linking_verb(match) + ("less than" if match[0] == "<" else "greater than")


@rule(r"\|\|?", needs="|")
def bar(match: Match, language: Language) -> str | None:
    """Name the bar of `P(A|B)` or `ls | wc`. Between a table's cells, or titles, only pause."""
    lead, rest = before(match), after(match)
    is_spaced = lead[-1:].strip() == rest[:1].strip() == ""
    is_a_row = "|" in lead + rest or re.match(r" (?:[A-Z]\w|\W?\d)", rest)
    if match[0] == "|" and is_spaced and is_a_row:
        return ","
    return " ".join(["vertical bar"] * len(match[0]))


@rule(r"_{1,200}", needs="_")
def underscore(match: Match, language: Language) -> str | None:
    """Say "underscore" in `jo_smith`, and "blank" in `the ___ sat`."""
    lead, rest = before(match), after(match)
    if len(match[0]) > 2 and not (lead[-1:].isalpha() or rest[:1].isalpha()):
        return "blank" if lead or rest.strip() else None
    is_inside = lead[-1:].isalnum() and rest[:1].isalnum()
    is_alone = lead[-1:] in (" ", "(", "'", "‘") and re.match(r"[ )'’]|\.?$", rest)
    return "underscore" if (is_inside or is_alone) and not is_emphasis(match) else None


@rule(
    r"(?<=\b[A-DO])[-–](?=[.,;)]|\s*$| (?!(?:and|or|to) [A-Z]-\w))|(?<= )--?(?=[a-z])", needs="-–"
)
def hyphen(match: Match, language: Language) -> str:
    """Say "minus" in the grade `A-`, and "dash" in the option `--force`."""
    return "minus" if before(match)[-1] != " " else " ".join(["dash"] * len(match[0]))


@rule(r"[~∼](?<![\w~].)(?= ?[-−$£€]?\.?\d)", needs="~∼")
def approximation_sign(match: Match, language: Language) -> str:
    return "about"


@rule(r"(?i)\b(?:and/or|he/she|him/her|his/her|yes/no)\b", needs="/")
def alternatives(match: Match, language: Language) -> str:
    return match[0].replace("/or", " or").replace("/", " or ")


@rule(r"(?<=\w)/(?=\w)", needs="/")
def slash(match: Match, language: Language) -> str:
    return "slash"


@rule(any_of(_SIGNS), needs="".join(_SIGNS).replace("-", "").replace("!", ""))
def sign(match: Match, language: Language) -> str:
    said = _SIGNS[match[0]]
    if said.endswith("or equal to"):
        return _linking_verb(match) + said
    return " " if word_before(match).lower() == said == "copyright" else said


@rule(r"[^\w\s!-~‐-‧]|[$ℂ-ℸ]", needs=["$", NOT_ASCII])
def other_sign(match: Match, language: Language) -> str | None:
    """Name any sign of mathematics or money that is left. The voice drops most of them."""
    plain = unicodedata.normalize("NFKC", match[0])
    if unicodedata.category(match[0]).startswith("L"):
        return plain  # `ℝ`, `ℓ`
    if PICTOGRAPH.match(match[0]) or unicodedata.category(match[0]) not in ("Sm", "Sc"):
        return _SIGNS.get(plain)
    return _SIGNS.get(plain) or words.character_name(match[0])


@rule(r"A(?<![A-Za-z]A)(?=\d)|A(?<=\dA)(?= \w)|A(?<=[a-z\d] A)(?= [a-z])", needs="A")
def letter_a(match: Match, language: Language) -> str:
    """Spell the letter in `A4`, `seat 12A` or `vitamin A`. With no hyphen, it is the article."""
    return "A-"


@rule(r"\b(?:IT|US)\b", needs=["IT", "US"])
def uppercase_pronoun(match: Match, language: Language) -> str | None:
    """Put the pronoun of `DO IT NOW` in lower case, or Piper's phonemiser would spell it."""
    previous, following = word_before(match), word_after(match)
    in_capitals = any(w.isupper() and w.isalpha() and len(w) > 1 for w in (previous, following))
    is_country = match[0] == "US" and not previous.isupper()
    is_acronym = is_country or previous.lower() in ("the", "our", "an")
    return match[0].lower() if in_capitals and not is_acronym else None


def _linking_verb(comparison: Match) -> str:
    """Return the `is` that `x < 5` needs, or nothing for `wait < 5 days`."""
    return "is " if re.search(r"(?:\d|\b\w) $", before(comparison)) else ""


RULES = (
    joined_initials,
    comparison,
    bar,
    underscore,
    hyphen,
    approximation_sign,
    alternatives,
    slash,
    sign,
    other_sign,
    letter_a,
    uppercase_pronoun,
)
