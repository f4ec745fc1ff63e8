"""A loaded listener: from a clip and its text to each word's score and time."""

from time import perf_counter

import numpy as np

from speechqueue.domain.clips import Clip
from speechqueue.domain.takes import Hearing
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.words import split_words
from speechqueue.speech.listening.alignment import Alphabet, align, time_words
from speechqueue.speech.listening.config import RecogniserConfig
from speechqueue.speech.listening.recogniser import MARGIN_FRAMES, Recogniser
from speechqueue.speech.listening.scoring import score_words

METHOD = 1
"""Raised when scores change, so that stored clips are listened to again."""

_LOUD_DB, _CUT_OFF_DB = -12.0, -15.0
"""Against the clip's mean power."""


class Listener:
    def __init__(self, recogniser: Recogniser, config: RecogniserConfig, digest: str) -> None:
        self._recogniser, self._config, self._digest = recogniser, config, digest
        self._alphabet = Alphabet(config.vocabulary)

    def hear(self, clip: Clip, spoken: str) -> Hearing:
        started = perf_counter()
        audio = self._recogniser.prepare(clip)
        logits = self._recogniser.run(audio)
        words = [self._alphabet.spell(word, n) for n, word in enumerate(split_words(spoken))]
        pairs = align(words, self._alphabet.decode(logits), len(logits))
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        scores = score_words(pairs, words, chances, *self._measure_levels(audio))
        spans = None
        if not clip.word_spans:
            hop = self._config.samples_per_frame * clip.sample_rate / self._config.sample_rate
            frames = np.array(list(time_words(pairs, words))) - MARGIN_FRAMES
            spans = np.rint(frames * hop).astype(np.int64).clip(0, clip.samples).tolist()
        return Hearing(self._digest, scores, spans, perf_counter() - started)

    def close(self) -> None:
        self._recogniser.close()

    def _measure_levels(self, audio: Array) -> tuple[Array, bool]:
        """Find which frames are loud, and whether the clip's last half frame is."""
        hop = self._config.samples_per_frame
        powers = np.square(audio[: len(audio) // hop * hop]).reshape(-1, hop).mean(axis=1)
        last = np.square(audio[: -MARGIN_FRAMES * hop][-hop // 2 :]).mean()
        loud, cut_off = (powers.mean() * 10 ** (db / 10) for db in (_LOUD_DB, _CUT_OFF_DB))
        return powers > loud, bool(last > cut_off)
