"""espeak's reading of a clause, word by word."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise

from piper.phonemize_espeak import EspeakPhonemizer

from speechqueue.speech.families.words import align_words

_VOICES = {"en_US": "en-us", "en_GB": "en-gb-x-rp", "pt_BR": "pt-br"}
"""The others go by their language alone."""

_start = cache(EspeakPhonemizer)


@lru_cache(maxsize=8192)
def read_alone(text: str, language: str) -> str:
    """Read a text as IPA, with no punctuation."""
    sentences = _start().phonemize(_VOICES.get(language, language[:2]), text)
    ipa = " ".join("".join(sentence) for sentence in sentences)
    return " ".join(word.strip(",.;:!?") for word in ipa.split())


def read_clause(words: Sequence[str], language: str) -> list[str]:
    """Read words together. Each keeps the space after it, unless espeak runs it into the next."""
    ipa = read_alone(" ".join(words), language)
    spans = align_words([read_alone(word, language) for word in words], f"{ipa} ")
    edges = [0, *(first for first, _ in spans[1:]), len(ipa)]
    return [ipa[start:stop] for start, stop in pairwise(edges)]
