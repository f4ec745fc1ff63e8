"""Text to phoneme ids, through the phonemiser that the voices were trained on."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from importlib.metadata import version
from typing import NamedTuple

from piper import PhonemeType, PiperConfig, PiperVoice

from speechqueue.speech.errors import MissingPackageError, ModelError, SegmentError
from speechqueue.speech.families.piper.carrier import CARRIER
from speechqueue.speech.families.piper.config import PiperVoiceConfig
from speechqueue.speech.families.piper.requirements import fetch_downloads
from speechqueue.speech.families.words import (
    align_words,
    is_punctuation,
    is_sound,
    is_unreadable,
    split_words,
    warn_of_unsaid,
)

MAX_PHRASE_PHONEMES = 512
"""The encoder's memory grows with the square of this. A segment of prose stays below it."""

_PUNCTUATION_AFTER_BLOCK = re.compile(r"\]\]([,.;:!?]+)")
_INNER_ELLIPSIS = re.compile(r"\s*(?:…|\.{3,})(?=\s*\w)\s*")


class Phonemes(NamedTuple):
    phrases: list[list[int]]
    """The ids of each pass through the encoder."""
    word_ids: list[tuple[int, int]]
    """The first and past-the-last id of each word, counted through all phrases."""
    warnings: tuple[str, ...]
    sound_ids: list[tuple[int, int]]
    """Likewise of each phoneme that is a sound, and not a space, stress or pause."""


class Phonemiser:
    def __init__(self, config: PiperVoiceConfig) -> None:
        self._language = config.language
        self._case_folds = config.case_folds
        if config.phoneme_type not in list(PhonemeType):
            raise _needs_newer_piper(f"phoneme_type {config.phoneme_type!r}")
        download_dir = fetch_downloads(config)
        try:
            self.settings = PiperConfig.from_dict(
                config.fields | {"phoneme_type": config.phoneme_type}
            )
            self._piper = PiperVoice(session=None, config=self.settings, download_dir=download_dir)
            self._piper.phonemize("a")
            self._empty_ids = self._piper.phonemes_to_ids([])
        except (ImportError, KeyError, OSError, ValueError, RuntimeError) as error:
            if str(error).startswith("Failed to set voice"):
                raise _needs_newer_piper(f"espeak voice {config.espeak_voice!r}") from error
            raise ModelError(f"cannot start the voice's phonemiser: {error!r}") from error
        self.read_word = lru_cache(maxsize=8192)(self._read_alone)
        self._ids_of = lru_cache(maxsize=None)(self._look_up)

    @cached_property
    def carrier_ids(self) -> list[int]:
        """The carrier phrase, or nothing if the voice's symbols cannot spell it."""
        known = self.settings.phoneme_id_map
        spellings = {PhonemeType.ESPEAK: CARRIER, PhonemeType.TEXT: CARRIER.replace("ˈ", "")}
        symbols = spellings.get(self.settings.phoneme_type, "")
        if not all(symbol in known for symbol in symbols):
            return []
        return [id for symbol in symbols for id in self._ids_of(symbol)]

    def carry(self, ids: list[int]) -> list[int]:
        """Put the carrier before a phrase's phonemes."""
        opening = len(self._empty_ids) - 1
        return [*ids[:opening], *self.carrier_ids, *ids[opening:]]

    def read(self, text: str) -> Phonemes:
        phrases: list[list[int]] = []
        phonemes: list[str] = []
        spans: list[tuple[int, int]] = []
        offset = 0
        for phrase in self._phrases(text):
            ids = self._empty_ids[:-1]
            for phoneme in phrase:
                start = offset + len(ids)
                ids += self._ids_of(phoneme)
                spans.append((start, offset + len(ids)))
            phrases.append(ids + self._empty_ids[-1:])
            offset += len(phrases[-1])
            phonemes += [*phrase, " "]
            spans.append((offset, offset))
        if not any(phoneme[0].isalnum() for phoneme in phonemes):
            raise SegmentError(f"the voice can say nothing of {text!r:.80}")
        words = split_words(text)
        readings = [self.read_word(word) for word in words]
        word_ids = [
            (spans[first][0], spans[stop - 1][1] if stop > first else spans[first][0])
            for first, stop in align_words(readings, phonemes)
        ]
        pairs = zip(words, readings, strict=True)
        unsaid = (word for word, reading in pairs if not self._can_say(word, reading))
        sounds = [span for span, each in zip(spans, phonemes, strict=True) if is_sound(each)]
        return Phonemes(phrases, word_ids, warn_of_unsaid(unsaid), sounds)

    def _phrases(self, text: str) -> Iterator[list[str]]:
        for sentence in self._sentences(text):
            phonemes = [phoneme for phoneme in sentence if phoneme in self.settings.phoneme_id_map]
            while len(phonemes) > MAX_PHRASE_PHONEMES:
                stop = _last_pause(phonemes[:MAX_PHRASE_PHONEMES])
                yield phonemes[:stop]
                phonemes = phonemes[stop:]
            if phonemes:
                yield phonemes

    def _sentences(self, text: str) -> list[list[str]]:
        if self.settings.phoneme_type == PhonemeType.ESPEAK:
            # Piper would lose both of these pauses, and run the words on either side together.
            text = _INNER_ELLIPSIS.sub(", ", text)
            text = _PUNCTUATION_AFTER_BLOCK.sub(r"\1]]", text)
        elif self._case_folds:
            text = unicodedata.normalize("NFD", text).translate(self._case_folds)
        return self._piper.phonemize(text)

    def _read_alone(self, word: str) -> tuple[str, ...]:
        return tuple(phoneme for sentence in self._sentences(word) for phoneme in sentence)

    def _look_up(self, phoneme: str) -> list[int]:
        """The phoneme's ids with their padding, but without those that start and end a phrase."""
        return self._piper.phonemes_to_ids([phoneme])[len(self._empty_ids) - 1 : -1]

    def _can_say(self, word: str, reading: Sequence[str]) -> bool:
        known = self.settings.phoneme_id_map
        if any(phoneme not in known and not is_punctuation(phoneme) for phoneme in reading):
            return False
        if word.isascii() or word.startswith("[["):
            return True
        if self.settings.phoneme_type != PhonemeType.ESPEAK:
            return bool(reading) or is_punctuation(word)
        return not is_unreadable(word, "".join(reading), self._language)


def _needs_newer_piper(what: str) -> MissingPackageError:
    problem = f"the voice needs the {what}, which piper-tts {version('piper-tts')} lacks"
    return MissingPackageError(problem, "--upgrade 'piper-tts<2'")


def _last_pause(phonemes: Sequence[str]) -> int:
    """Where to end a phrase: after a clause in its second half, or else after a word."""
    for marks in (",;:", " "):
        for index in range(len(phonemes) - 1, len(phonemes) // 2, -1):
            if phonemes[index] in marks:
                return index + 1
    return len(phonemes)
