"""Whether a full stop ends an English sentence, or only a short form."""

import re

from speechqueue.jobs.text.english import abbreviations, words
from speechqueue.jobs.text.english.abbreviations import BEFORE_A_NUMBER, STREETS, TITLES
from speechqueue.jobs.text.english.calendar.dates import SHORT_NAMES
from speechqueue.jobs.text.english.quantities.units import TAKES_A_STOP
from speechqueue.jobs.text.rules import any_of, word_set

_UNITS = TAKES_A_STOP | word_set("sq cu fl")
_SHORT_FORMS = {
    *(name.lower() for name in abbreviations.NAMES),
    *_UNITS,
    *SHORT_NAMES,
    *word_set("al ed eds trans feat ibid cit"),
}
_NEVER_LAST = word_set("vs Vs v e.g E.g i.e I.e cf Cf viz")
_ALSO_WORDS = word_set("no prop art fig figs chap sec ref op apt para max min") | SHORT_NAMES

_LAST_WORD = re.compile(r"""(?<![A-Za-zÀ-ɏ])([A-Za-z][A-Za-z.]*)\.(["'”’]?)[^\s.!?;:]* $""")
_CONTINUES_SENTENCE = re.compile(
    r"(?i:[ap]\.m)\. (?:[A-Z]{1,2}[SD]?T|UTC|Eastern|Central|Pacific|\w{3,6}day(?<!Today))\b"
    r"|(?i:vol|ch)\. [IVX]+\b"
    rf"|{any_of(SHORT_NAMES)}\. {any_of(SHORT_NAMES)}"
    rf"|(?i:{any_of(SHORT_NAMES)})\. \d\d?,? \d{{4}}"
    r"|[ls]\. [\d½¼¾]{1,3} ?[sd]\b|[lsd]\. [a-z]"
)
_COMPLETE = re.compile(
    r"(?:\d ?[a-z]{1,3}|\bNo|(?i:chapter|part|book|act|scene) [IVXLC]+"
    r"|(?i:degrees|vitamin|plan|option|grade|gate|appendix|exhibit) [A-Z])$"
)
_OPENING = re.compile(
    r"(?:I|You|He|She|It|We|They|The|This|That|There|Then|But|What|Who|Why|How|My|Please)\b(?!\.)"
)
_SAYS_NO = re.compile(
    r"(?i)(?:\b(?:sa(?:id|ys?|ying)|answer\w*(?: is| was)?|repl\w+|vot\w+|shout\w+|whisper\w+"
    r"|cried|me|him|them|us|you|yes or|oh|but|still|firm|flat|simply)[,:]? \W?|[\"“‘])$"
)
_COUNT = re.compile(
    r"\d(?:[\d,.]*\d)?(?:(%|:\d\d| ?[ap]m\b| (?:of|more|others?|were|are|have)\b)| ([a-z]+))"
)


def stop_ends_sentence(lead: str, rest: str) -> bool | None:
    """Judge the full stop and space that end `lead`; None where there is no telling."""
    last = _LAST_WORD.search(lead)
    if not last:
        return None
    name, lead, rest = last[1], lead[: last.start()], rest.lstrip("\"'“‘*_")
    if last[2]:
        return True if rest[:1].isupper() or rest[:1].isdigit() else None
    if name in STREETS and rest[:1].isupper() and abbreviations.is_street(name, lead, f" {rest}"):
        return not re.match(r"(?:[NS][EW]?|[EW]|Apt|Suite|Ste)\b", rest)
    if name in TITLES or name in _NEVER_LAST or _CONTINUES_SENTENCE.match(f"{name}. {rest}"):
        return False
    if rest[:1].isupper():
        return True if _ends_before_a_capital(name, lead, rest) else None
    if rest[:1].isdigit() and (name.lower() in BEFORE_A_NUMBER or name in SHORT_NAMES):
        return _is_a_word(name, lead, rest)
    if _is_short_form(name):
        return False if rest[:1].isalnum() else None
    return True if _is_plain(name) and re.match(r"[$£€]?\d|i\b", rest) else None


def _ends_before_a_capital(name: str, lead: str, rest: str) -> bool:
    """Whether a stop before a capital is final. sentencex never splits at `me.`, `Pa.` and such."""
    if name not in _UNITS and _COMPLETE.search(lead + name):
        return True
    is_a_word = _is_plain(name) and not _is_short_form(name)
    return is_a_word or ("." not in name and bool(_OPENING.match(rest)))


def _is_a_word(name: str, lead: str, rest: str) -> bool:
    """Tell `He said no. 5 people left` from `Take the no. 5 bus`."""
    if name not in _ALSO_WORDS and name.lower() not in _ALSO_WORDS:
        return False
    if name.lower() == "no" and _SAYS_NO.search(lead):
        return True
    previous = lead.rstrip().rpartition(" ")[2].lower()
    if name in ("max", "min") or (name in ("Max", "Min") and not previous.isalpha()):
        return previous == "the"
    if name in SHORT_NAMES:
        return previous == "in" and _starts_with_count(rest)
    is_label = previous in words.LABELS or previous.endswith("(") or previous == "see"
    if name.lower() == "no" and previous.isalpha():
        is_label |= name == "No" or previous == "the"
    return not is_label and (bool(lead) or name.lower() == "no") and _starts_with_count(rest)


def _starts_with_count(rest: str) -> bool:
    """Whether a sentence could open with this number, as `5 people` and `12% of` do."""
    count = _COUNT.match(rest.lower())
    return bool(count and (count[1] or words.is_plural(count[2])))


def _is_short_form(name: str) -> bool:
    return name in _SHORT_FORMS or name.lower() in _SHORT_FORMS


def _is_plain(name: str) -> bool:
    """Whether `name` is a word in lower case, with a vowel."""
    return len(name) > 1 and name.isalpha() and name.islower() and bool(re.search("[aeiouy]", name))
