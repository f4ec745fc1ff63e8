"""Kokoro's acoustic model: text to frames.

It draws no noise, so a seed changes nothing, and a later take has another pace and style.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from speechqueue.domain.segments import Segment
from speechqueue.domain.voices import kokoro
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.acoustic import End, Events, SpokenFrames, speak_in_turn
from speechqueue.speech.families.kokoro import frames as channels
from speechqueue.speech.families.kokoro.phonemes import PAUSES, Phonemiser
from speechqueue.speech.families.kokoro.styles import MAX_TOKENS, blend_styles, style_row
from speechqueue.speech.families.kokoro.timing import (
    count_frames,
    find_gaps,
    measure_phrasing,
    take_pace,
    time_words,
)
from speechqueue.speech.memory.parts import LoadOptions

MAX_SEGMENT_FRAMES = 7200
GRAPHS = ("text", "prosody", "source", "spectra")

_HARMONICS = np.arange(1, 10)[:, None]
_SOURCE_CHUNK_FRAMES = 200


class KokoroAcoustic:
    bundle_size = 1

    def __init__(
        self,
        vocabulary: Mapping[str, int],
        speakers: Path,
        sessions: Mapping[str, Session],
        slot: LoadOptions,
    ) -> None:
        """`speakers` is the folder of their files, and `sessions` has one for each of `GRAPHS`."""
        self._vocabulary, self._speakers, self._sessions = vocabulary, speakers, sessions
        self._phonemiser, self._slot = Phonemiser(vocabulary), slot

    def generate(self, segments: Sequence[Segment]) -> Iterator[Events]:
        return speak_in_turn(self.speak, segments)

    def speak(self, segment: Segment) -> SpokenFrames:
        speaker = segment.options.speaker or kokoro.DEFAULT_SPEAKER
        if not (language := kokoro.find_language(speaker)):
            raise SegmentError(kokoro.explain_no_language(speaker))
        phonemes = self._phonemiser.read(segment.spoken, language)
        phrases = split_phrases(phonemes.symbols)
        row = style_row(max(map(len, phrases)), segment.take)
        style, prosody_style = blend_styles(self._speakers, speaker)[row]
        speed = segment.speed * take_pace(segment.take)
        durations, text, prosody = self._encode(phrases, prosody_style)
        lengths = count_frames(phonemes, durations, speed)
        if lengths.sum() > MAX_SEGMENT_FRAMES:
            raise SegmentError(
                "the segment would last over three minutes; split its text into sentences, or "
                "raise the speed"
            )
        pitch, energy = self._run(
            "prosody", prosody=prosody.repeat(lengths, 2), style=prosody_style[None]
        )
        words = time_words(phonemes, lengths, speed)

        frames = np.empty((lengths.sum(), channels.CHANNELS), np.float32)
        frames[:, channels.TEXT] = text[0].T.repeat(lengths, axis=0)
        frames[:, channels.PITCH] = pitch.reshape(-1, 2)
        frames[:, channels.ENERGY] = energy.reshape(-1, 2)
        frames[:, channels.GAP] = find_gaps(phonemes, words, frames[:, channels.ENERGY.start])
        self._fill_source(frames)
        end = End(phonemes.warnings, words, phrasing=measure_phrasing(phonemes, lengths))
        return SpokenFrames(frames, style[None], end)

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def _encode(self, phrases: Sequence[str], style: Array) -> list[Array]:
        """Encode each phrase, and join their tokens with no silence but that at the two ends."""
        encoded = []
        for number, phrase in enumerate(phrases):
            tokens = np.array([[0, *(self._vocabulary[symbol] for symbol in phrase), 0]])
            kept = slice(1 if number else 0, None if number == len(phrases) - 1 else -1)
            outputs = self._run("text", tokens=tokens, style=style[None])
            encoded.append([output[..., kept] for output in outputs])
        durations, *others = (np.concatenate(each, axis=-1) for each in zip(*encoded, strict=True))
        return [durations[0], *others]

    def _fill_source(self, frames: Array) -> None:
        """Make the pitch source in chunks, for its memory and for its phases.

        Those grow with time, until float32 can no longer tell one sample's from the next.
        """
        pitch = frames[:, channels.PITCH].reshape(-1)
        steps = pitch.astype(np.float64) * _HARMONICS / channels.SAMPLE_RATE
        turns = np.cumsum(steps, axis=1) * (channels.SAMPLES_PER_FRAME // 2)
        for start in range(0, len(frames), _SOURCE_CHUNK_FRAMES):
            chunk, lead = frames[start : start + _SOURCE_CHUNK_FRAMES], min(start, 1)
            halves = slice(2 * (start - lead), 2 * (start + len(chunk) + 1))
            phases = 2 * np.pi * (turns[:, halves] - np.floor(turns[:, halves.start, None]))
            [wave] = self._run(
                "source", pitch=pitch[None, None, halves], phases=phases[None].astype(np.float32)
            )
            chunk[:, channels.SOURCE] = self._analyse(wave, slice(lead, lead + len(chunk)))

    def _analyse(self, wave: Array, wanted: slice) -> Array:
        """Take the spectra of some frames of the source. Each reads a little of its neighbours.

        The source is flat where there is no voice, so a third of the frames repeat the one before.
        """
        frames, count = wave.reshape(-1, channels.SAMPLES_PER_FRAME), channels.SPECTRA_PER_FRAME
        changes = (frames[1:] != frames[:-1]).any(axis=1)
        is_new = np.ones(len(frames), bool)
        is_new[2:-1] = changes[:-2] | changes[1:-1] | changes[2:]
        [spectra] = self._run("spectra", wave=frames[is_new].reshape(1, -1))
        columns = count * (np.cumsum(is_new)[wanted, None] - 1) + np.arange(count + 1)
        # The export's phase of an empty bin is 0 / 0.
        found: Array = np.nan_to_num(spectra[0].T)[columns]
        return found.reshape(len(columns), -1)

    def _run(self, graph: str, **inputs: Array) -> Sequence[Array]:
        self._slot.on_progress()
        return self._sessions[graph].run_named(inputs)


def split_phrases(symbols: str) -> list[str]:
    """Split symbols into even phrases that the model can take: at clauses, or else at words."""
    phrases = []
    while len(symbols) > MAX_TOKENS:
        even = len(symbols) // math.ceil(len(symbols) / MAX_TOKENS)
        stops = [even]
        for pattern in (" ", f"[{PAUSES}]\\W* "):
            found = re.compile(pattern).finditer(symbols, even // 2, MAX_TOKENS)
            stops = [match.end() for match in found] or stops
        stop = min(stops, key=lambda stop: abs(stop - even))
        phrases.append(symbols[:stop])
        symbols = symbols[stop:]
    return [*phrases, symbols]
