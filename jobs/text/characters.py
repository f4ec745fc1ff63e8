"""Characters that cannot be seen or said, and the warnings that they earn."""

import re
import unicodedata
from collections.abc import Iterable

from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.marks import NOTE_MARK, PICTOGRAPH
from speechqueue.jobs.text.passages import Passage
from speechqueue.jobs.text.rules import word_set

_MAX_EXAMPLES = 10

_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_NOTE_MARK = re.compile(rf"{NOTE_MARK}|\[\d.*")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]{0,40}[mK]")
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_NOT_LATIN = re.compile("[\u0400-\u1cff\u3040-\ud7ff\U00020000-\U0003ffff]{1,12}|[Ͱ-Ͽἀ-῿]{2,12}")
_WRITTEN_IN_LATIN = word_set(
    "ca cs cy da de en es eu fi fr hu id is it lb lv nl no pl pt ro sk sl sq sv sw tr vi"
)


def strip_unprintable(text: str) -> str:
    """Remove control codes, and the invisible characters that would split a word in two."""
    text = _CONTROL.sub(" ", _TERMINAL_COLOUR.sub("", text))
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


class CharacterWarnings:
    """Collects what a voice cannot say. However much there is, it makes two warnings at most."""

    def __init__(self, text: str, language: Language, *, one_alphabet: bool) -> None:
        self._unspoken: dict[str, None] = {}
        self._foreign: dict[str, None] = {}
        self._latin_only = one_alphabet and language.code in _WRITTEN_IN_LATIN
        _add_examples(self._unspoken, _CONTROL.findall(text))

    def note(self, sentence: Passage) -> None:
        for start, end, words in sentence.readings:
            if words.isspace():
                _add_examples(self._unspoken, PICTOGRAPH.findall(sentence.text, start, end))
            elif not words and _NOTE_MARK.fullmatch(sentence.text, start, end):
                _add_examples(self._unspoken, [sentence.text[start:end]])
        if self._latin_only and not sentence.text.isascii():
            covered = sentence.covered()
            runs = _NOT_LATIN.finditer(sentence.text)
            _add_examples(self._foreign, (run[0] for run in runs if not covered[run.start()]))

    def warnings(self) -> list[str]:
        warnings = []
        if self._unspoken:
            warnings.append(f"not spoken: {list_examples(map(_describe, self._unspoken))}")
        if self._foreign:
            foreign = list_examples(self._foreign)
            warnings.append(f"not in this voice's alphabet, so it will be misread: {foreign}")
        return warnings


def _add_examples(examples: dict[str, None], found: Iterable[str]) -> None:
    for example in found:
        if len(examples) > _MAX_EXAMPLES:
            return
        examples[example] = None


def _describe(character: str) -> str:
    if _NOTE_MARK.fullmatch(character):
        return f"{character} (a note's mark)"
    name = unicodedata.name(character, "").lower()
    return f"{character} ({name})" if name else f"U+{ord(character):04X}"


def list_examples(examples: Iterable[str], limit: int = _MAX_EXAMPLES) -> str:
    names = list(examples)
    return ", ".join(names[:limit]) + (" and more" if len(names) > limit else "")
