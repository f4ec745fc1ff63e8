"""Where sentences end.

Each stop is judged by the few words around it: first by what we know of speech and of the
language, and then by sentencex. Given a whole paragraph, sentencex takes quadratic time.
"""

import re
from collections.abc import Iterable
from itertools import accumulate

import sentencex

from speechqueue.jobs.text import locales
from speechqueue.jobs.text.english.stops import stop_ends_sentence
from speechqueue.jobs.text.language import UNSPACED_CHARACTER, Language, parse_language
from speechqueue.jobs.text.marks import NOTE_MARK
from speechqueue.jobs.text.passages import Passage

_CONTEXT_CHARACTERS = 48

_STOPS = ".!?…。！？｡．‼‽⁇⁈⁉؟۔।॥։።፧။។៕᙮᠃᱾꯫"
_LOCAL_STOPS = ";:՜၏"
"""These end a sentence only in some languages, as `;` does in Greek."""
_CLOSERS = "\"'”’»›)\\]}」』）】》*_"
_NOTE = rf"(?:{NOTE_MARK}|[†‡]|\[\d{{1,3}}\])"

# What follows a stop may still be its sentence's. `“` closes in German, but opens in Chinese.
_STOP = re.compile(
    rf"(?P<stop>[{_STOPS}{_LOCAL_STOPS}](?:[{_STOPS}]| \.(?!\w)){{0,200}})"
    r"(?:(?P<dash>(?<=\w\w[.!?])(?:--|—)(?=[“‘]?[A-Z]))"
    rf"|(?<=[。！？])(?:[”’」』）】》]|{_NOTE}){{0,16}} ?"
    rf"|(?:[{_CLOSERS}“‘«‹]| [»›](?!\w)|{_NOTE}){{0,16}} ?)"
)
_ENDS_WITH_STOP = re.compile(rf"[{_STOPS}](?:[{_CLOSERS}]|{_NOTE})*$")
_QUOTES = re.compile(rf"(?!(?<=\w)['’]\w)[{_CLOSERS}“‘„‚«‹(\[{{「『（【《`]")
_NEXT_WORD = re.compile(r"\W{0,8}(\w{1,2})")
_SHORT_FORM = re.compile(r"(?:\b\w|\.\w*)\. $")
_ITEM_NUMBER = re.compile(r"\W{0,4}(?:\d{1,3}|[IVX]{1,4}|[a-zA-Z])\. ")
# `“Why?” Ada asked.` is one sentence, for all its capital.
_SPEECH_TAG = re.compile(
    r"(?<=[?!][\"'”’] )(?!S?[Hh]e |They )(?:I|(?:M\w{1,2}\.? )?[A-Z]\w{1,30}) "
    r"(?:said|asked|cried|replied|shouted|whispered|called|exclaimed|thought|added)\b"
)
# Nor does one start with the rest of `5! = 120`, or with a price in brackets.
_NO_OPENING = re.compile(r"[=×÷≈≠] |\([^\w\s]?[\d,.]{1,20}\)$")


def split_sentences(passage: Passage, language: Language) -> Iterable[Passage]:
    ends = [0]
    for stop in _STOP.finditer(passage.text):
        if stop.end() < len(passage.text) and _ends_sentence(stop, ends[-1], language):
            ends.append(stop.end())
    return passage.split(ends) if len(ends) > 1 else [passage]


def sentences_of(text: str, language: str | None) -> list[str]:
    """Split a segment's text into sentences, for a voice that packs several into one."""
    found = split_sentences(Passage(" ".join(text.split())), parse_language(language))
    return [sentence.text.strip() for sentence in found]


def ends_with_stop(text: str) -> bool:
    return bool(_ENDS_WITH_STOP.search(text.rstrip()[-12:]))


def _ends_sentence(stop: re.Match[str], start: int, language: Language) -> bool:
    """Whether the sentence that began at `start` ends with this match of `_STOP`."""
    text, end = stop.string, stop.end()
    lead = text[max(start, stop.start() - _CONTEXT_CHARACTERS) : stop.end("stop")]
    tail, rest = text[stop.end("stop") : end], text[end : end + _CONTEXT_CHARACTERS]
    if stop["dash"]:
        return True
    if not tail.endswith(" "):  # as in Chinese, but not in `ASP.NET` or `１２．５`
        if re.search(r"\d．$", lead) and rest[:1].isdecimal():
            return False
        is_unspaced = bool(UNSPACED_CHARACTER.search(lead[-3:]))
        return is_unspaced and _sentencex_splits(lead, rest, language)
    if _ITEM_NUMBER.fullmatch(text, start, end):
        return False
    if _SPEECH_TAG.match(text, end) or _NO_OPENING.match(text, end):
        return False
    verdict = _apply_stop_rules(lead + tail, rest, language) if lead.endswith(".") else None
    if verdict is not None:
        return verdict
    following = word[1] if (word := _NEXT_WORD.match(rest)) else ""
    if lead.endswith(("…", "...")) and following[:1].isupper() and following != "I":
        return True
    # Some people type no capitals, but `"Oh!" said he` and `5 p.m. today` go on.
    if following[:1].islower() and (stop[0] != ". " or _SHORT_FORM.search(lead + tail)):
        return False
    return _sentencex_splits(f"{lead} ", rest, language)


def _apply_stop_rules(lead: str, rest: str, language: Language) -> bool | None:
    if language.english:
        return stop_ends_sentence(lead, rest)
    return locales.stop_ends_sentence(lead, rest, language)


def _sentencex_splits(lead: str, rest: str, language: Language) -> bool:
    """Whether sentencex ends a sentence between `lead` and `rest`.

    It never splits inside quotes or brackets, which would make a long speech one segment, so it
    sees spaces in their place.
    """
    lead, rest = _QUOTES.sub(" ", lead), _QUOTES.sub(" ", rest)
    sentences = sentencex.segment(language.code or "en", lead + rest)
    return _nonspace_length(lead) in accumulate(map(_nonspace_length, sentences[:-1]))


def _nonspace_length(text: str) -> int:
    """Count the characters other than spaces, which sentencex may move or drop."""
    return len(text) - text.count(" ")
