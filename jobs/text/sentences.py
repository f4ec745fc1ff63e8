"""Where sentences end: sentencex proposes, and a few checks mend what it gets wrong for speech."""

import re
from collections.abc import Iterable, Iterator

import sentencex

from speechqueue.jobs.text import locales
from speechqueue.jobs.text.english.abbreviations import stop_ends_sentence
from speechqueue.jobs.text.language import UNSPACED, Language, parse_language
from speechqueue.jobs.text.passages import Passage

_STOPS = ".!?…。！？｡؟۔।॥։።။"
_CLOSERS = "\"'”’»›)\\]}」』）】》*_"

_INNER_STOP = re.compile(r"[.!?].|[^\x00-\x7f]")
_SHORT_WORD_STOP = re.compile(r"\.(?<![A-Za-z]{5}\.)(?= [A-Z])")
_STOP_AND_DASH = re.compile(r"(?<=\w\w)[.!?](?:--|—)(?=[“‘]?[A-Z])")
_ENDS_WITH_STOP = re.compile(rf"[{_STOPS}][{_CLOSERS}]*$")
_QUOTES = re.compile(rf"(?!(?<=\w)['’]\w)[{_CLOSERS}“‘„‚«‹(\[{{「『（【《`]")
_TAIL = re.compile(
    rf"(?<=[-—])|(?<=[。！？])[”’」』）】》]* ?|(?:[{_CLOSERS}“‘«‹]| [»›](?!\w)){{0,16}} ?"
)
"""What follows a stop and is still its sentence's. `“` closes in German, but opens in Chinese."""
_UNSPACED = re.compile(f"[{UNSPACED}]")
_ELLIPSIS = re.compile(r"(?:…|\.\.\.)(?=\W{1,4}(\w)(\w?))")
_NEXT_LETTER = re.compile(r"\W{0,8}(\w)")
_SHORT_FORM = re.compile(r"(?:\b\w|\.\w+)\. $")
_ITEM_NUMBER = re.compile(r"\W{0,4}(?:\d{1,3}|[IVX]{1,4}|[a-zA-Z])\. ")
# `“Why?” Ada asked.` is one sentence, for all its capital.
_SPEECH_TAG = re.compile(
    r"(?<=[?!][\"'”’] )(?!S?[Hh]e |They )(?:I|(?:M\w{1,2}\.? )?[A-Z]\w+) "
    r"(?:said|asked|cried|replied|shouted|whispered|called|exclaimed|thought|added)\b"
)


def split_sentences(passage: Passage, language: Language) -> Iterable[Passage]:
    text = passage.text
    if not _INNER_STOP.search(text):
        return [passage]
    ends = [0]
    for stop in sorted({*_proposed_stops(text, language), *_missed_stops(text, language)}):
        end = tail.end() if (tail := _TAIL.match(text, stop)) else stop
        if ends[-1] < end < len(text) and _is_end(text, ends[-1], end, language):
            ends.append(end)
    return passage.split(ends)


def sentences_of(text: str, language: str | None = None) -> list[str]:
    """The sentences of a segment's text, for a voice that packs several into one."""
    found = split_sentences(Passage(" ".join(text.split())), parse_language(language))
    return [sentence.text.strip() for sentence in found]


def ends_with_stop(text: str) -> bool:
    return bool(_ENDS_WITH_STOP.search(text.rstrip()[-8:]))


def _proposed_stops(text: str, language: Language) -> Iterator[int]:
    """The offset after each sentence's last mark.

    sentencex never splits inside quotes or brackets, which would make a long speech one segment,
    and let a stray quote change sentences far away. So it sees spaces in their place.
    """
    bare = _QUOTES.sub(" ", text)
    position = 0
    for sentence in sentencex.segment(language.code or "en", bare)[:-1]:
        words = sentence.strip()
        position = bare.index(words, position) + len(words)
        yield position


def _missed_stops(text: str, language: Language) -> Iterator[int]:
    """The stops of `She was… Anna knew`, `Who?--Nobody` and `Elm St. Turn left`."""
    for ellipsis in _ELLIPSIS.finditer(text):
        if ellipsis[1].isupper() and ellipsis[1] + ellipsis[2] != "I":
            yield ellipsis.end()
    yield from (dash.end() for dash in _STOP_AND_DASH.finditer(text))
    for stop in _SHORT_WORD_STOP.finditer(text):
        if _verdict(text, 0, stop.end() + 1, language):
            yield stop.end()


def _is_end(text: str, start: int, end: int, language: Language) -> bool:
    """Whether the sentence that began at `start` really ends at `end`, its tail included."""
    if text[end - 1] in "-—":
        return bool(_STOP_AND_DASH.search(text, max(start, end - 3), end + 2))
    if text[end - 1] != " ":
        return bool(_UNSPACED.search(text, max(start, end - 3), end))  # not so in `ASP.NET`
    if _ITEM_NUMBER.fullmatch(text, start, end) or _SPEECH_TAG.match(text, end):
        return False
    if (verdict := _verdict(text, start, end, language)) is not None:
        return verdict
    ending = text[max(start, end - 24) : end]
    following = _NEXT_LETTER.match(text, end)
    if following and following[1].islower():
        # Some people type no capitals, but `"Oh!" said he` and `5 p.m. today` go on.
        return ending.endswith(". ") and ending[-3:-2] != "." and not _SHORT_FORM.search(ending)
    return True


def _verdict(text: str, start: int, end: int, language: Language) -> bool | None:
    lead, rest = text[max(start, end - 48) : end], text[end : end + 24]
    if language.english:
        return stop_ends_sentence(lead, rest)
    return locales.stop_ends_sentence(lead, rest, language)
