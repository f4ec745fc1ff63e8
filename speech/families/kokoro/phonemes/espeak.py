"""espeak's reading of a clause, word by word.

This is the build that misaki uses. Piper's is newer, writes some sounds with symbols that Kokoro
never saw in their place, such as Portuguese's weak vowels, and does not say which pairs are one.
"""

import ctypes
import os
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

import espeakng_loader

from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.words import align_words

TIE = "\u0361"
"""Joins two letters that are one sound."""

_VOICES = {"en_US": "en-us", "en_GB": "en-gb-x-rp", "pt_BR": "pt-br"}
"""The others go by their language alone."""
_CHANGE_OF_LANGUAGE = re.compile(r"\(.*?\)")

# From espeak's speak_lib.h.
_NO_PLAYBACK, _DO_NOT_EXIT, _UTF_8 = 2, 0x8000, 1
_TIED_IPA = ord(TIE) << 8 | 0x80 | 0x02


@lru_cache(maxsize=8192)
def read_alone(text: str, language: str) -> str:
    """Read a text as IPA, with no punctuation."""
    library = _start()
    if library.espeak_SetVoiceByName(_VOICES.get(language, language[:2]).encode()):
        raise ModelError(f"espeak cannot read its data in {espeakng_loader.get_data_path()}")
    written, clauses = text.encode(), []
    rest = ctypes.c_char_p(written)  # Each call moves it past a clause, and the last to NULL.
    while rest:
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(rest), _UTF_8, _TIED_IPA) or b"")
    return " ".join(_CHANGE_OF_LANGUAGE.sub("", b" ".join(clauses).decode()).split())


def read_clause(words: Sequence[str], language: str) -> list[str]:
    """Read words together. Each keeps the space after it, unless espeak runs it into the next."""
    ipa = read_alone(" ".join(words), language)
    spans = align_words([read_alone(word, language) for word in words], f"{ipa} ")
    edges = [0, *(first for first, _ in spans[1:]), len(ipa)]
    return [ipa[start:stop] for start, stop in pairwise(edges)]


@cache
def _start() -> ctypes.CDLL:
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    data = os.fsencode(espeakng_loader.get_data_path())
    library.espeak_Initialize(_NO_PLAYBACK, 0, data, _DO_NOT_EXIT)
    return library
