"""The ways in which a voice goes wrong, done to a good clip."""

from dataclasses import replace

import numpy as np

_STRETCH_SECONDS = 0.4


def _word(clip, text, rng):
    """The span of a word of three letters or more."""
    words = zip(text.split(), clip.word_spans, strict=True)
    spans = [span for word, span in words if sum(map(str.isalpha, word)) >= 3]
    return spans[rng.integers(len(spans))]


def _stretch(clip, text, rng):
    start, length = _word(clip, text, rng)[0], round(_STRETCH_SECONDS * clip.sample_rate)
    start = max(0, min(start, clip.word_spans[-1][1] - length))
    return start, start + length


def _dropped(audio, clip, text, rng):
    return *_word(clip, text, rng), audio[:0]


def _repeated(audio, clip, text, rng):
    start, stop = _word(clip, text, rng)
    return stop, stop, audio[start:stop]


def _swapped(audio, clip, text, rng):
    span = _word(clip, text, rng)
    others = (_word(clip, text, rng) for _ in range(20))
    start, stop = next((other for other in others if other != span), (0, 0))
    return *span, audio[start:stop]


def _cut(audio, clip, text, rng):
    return clip.word_spans[-1][1] - round(_STRETCH_SECONDS * clip.sample_rate), None, audio[:0]


def _noise(audio, clip, text, rng):
    start, stop = _stretch(clip, text, rng)
    return start, stop, rng.normal(0, audio.std(), stop - start)


def _babble(audio, clip, text, rng):
    start, stop = _stretch(clip, text, rng)
    return start, stop, audio[start:stop][::-1]


MISREADINGS = {
    "a word dropped": _dropped,
    "a word repeated": _repeated,
    "a wrong word": _swapped,
    "the end cut": _cut,
    "noise": _noise,
    "babble": _babble,
}


def misread(kind, clip, text, rng):
    """A damaged copy of the clip, with no word timings."""
    audio = np.frombuffer(clip.pcm, "<i2")
    start, stop, put = MISREADINGS[kind](audio, clip, text, rng)
    audio = np.concatenate([audio[:start], put, audio[len(audio) if stop is None else stop :]])
    return replace(clip, pcm=audio.clip(-32767, 32767).astype("<i2").tobytes(), word_spans=None)
