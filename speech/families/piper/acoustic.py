"""Piper's acoustic model: text to frames, with all noise drawn from the seed, take and text."""

import hashlib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechqueue.domain.segments import Segment
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.acoustic import End, Events, Phrasing, SpokenFrames, speak_in_turn
from speechqueue.speech.families.piper.carrier import cut_carrier, steady_scales
from speechqueue.speech.families.piper.config import PiperVoiceConfig
from speechqueue.speech.families.piper.graph_info import MAX_SEGMENT_FRAMES
from speechqueue.speech.families.piper.phonemes import Phonemes, Phonemiser
from speechqueue.speech.families.piper.stages import Stage
from speechqueue.speech.memory.parts import LoadOptions

_NOISE_POOL_SIZE = 2**19 - 1
_OPEN_ENDING = re.compile(r"(?<=[\w\]])[,;:]?$")


class _Pace(NamedTuple):
    """Moves frames from the voice's own pace to a speed."""

    speed: float
    onset: int
    """The frame where the first word starts. Rounding counts from there, not from the silence
    before it, so that even one short word is within half a frame of its due length."""

    def place(self, frames: Array) -> Array:
        """Where each of these frames starts at the speed."""
        from_onset: Array = np.floor((frames - self.onset) / self.speed + 0.5).astype(np.int64)
        return from_onset - math.floor(0.5 - self.onset / self.speed)


def _text_of_take(segment: Segment) -> str:
    """Close a text that ends open, where a voice may swallow its last sound or its last word.

    A short one is clearest with a comma, as an item of a list. Every other retake gets a full stop.
    """
    if segment.take > 1 and segment.take % 2:
        return _OPEN_ENDING.sub(".", segment.spoken)
    return segment.spoken + "," * (segment.is_short and segment.spoken[-1].isalnum())


class PiperAcoustic(ABC):
    bundle_size = 1

    def __init__(self, config: PiperVoiceConfig, session: Session, slot: LoadOptions) -> None:
        self._config = config
        self._phonemiser = Phonemiser(config)
        self._session = session
        self._slot = slot

    def generate(self, segments: Sequence[Segment]) -> Iterator[Events]:
        return speak_in_turn(self.speak, segments)

    def speak(self, segment: Segment) -> SpokenFrames:
        phonemes = self._phonemiser.read(_text_of_take(segment))
        inputs = {
            "scales": self._scales(segment),
            "sid": np.array([self._config.speaker_number(segment.options.speaker)]),
        }
        digest = hashlib.sha256(f"{segment.noise_seed} {segment.spoken}".encode())
        rng = np.random.default_rng(int(digest.hexdigest(), 16))
        return self._speak(phonemes, inputs, segment, rng)

    def close(self) -> None:
        self._session.close()

    @abstractmethod
    def _speak(
        self,
        phonemes: Phonemes,
        inputs: dict[str, Array],
        segment: Segment,
        rng: np.random.Generator,
    ) -> SpokenFrames: ...

    def _scales(self, segment: Segment) -> Array:
        """Piper's three scales. One that the job gives is used as it is, even in a short text."""
        scales, options = self._default_scales(segment), segment.options
        if options.noise_scale is not None:
            scales[0] = options.noise_scale
        if options.noise_w is not None:
            scales[2] = options.noise_w
        return scales

    def _default_scales(self, segment: Segment) -> Array:
        own = self._phonemiser.settings
        return np.array([own.noise_scale, own.length_scale, own.noise_w_scale], np.float32)

    def _phrasing(self, phonemes: Phonemes, longest_seconds: float = 0.0) -> Phrasing:
        length_scale = self._phonemiser.settings.length_scale
        return Phrasing(len(phonemes.sound_ids), longest_seconds, length_scale)

    def _run(self, ids: list[int], noise: Array, inputs: dict[str, Array]) -> Sequence[Array]:
        self._slot.on_progress()
        text = {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}
        return self._session.run_named({**inputs, **text, "noise": noise})


class CutAcoustic(PiperAcoustic):
    """Runs the text encoder and the flow of a voice that could be cut.

    Both always work at the voice's own pace, and a speed drops or repeats the flow's frames. Given
    phonemes much shorter than it was trained on, the flow slurs them.
    """

    def __init__(
        self,
        config: PiperVoiceConfig,
        encoder: Session,
        slot: LoadOptions,
        flow: Stage,
        load_reference: Callable[[], Stage] | None,
        frame_seconds: float,
    ) -> None:
        """`load_reference` gives the untouched flow, if `flow` is not that."""
        super().__init__(config, encoder, slot)
        self._flow, self._load_reference = flow, load_reference
        self._frame_seconds = frame_seconds

    def _default_scales(self, segment: Segment) -> Array:
        scales = super()._default_scales(segment)
        return steady_scales(scales, segment.take) if segment.is_short else scales

    def _speak(
        self,
        phonemes: Phonemes,
        inputs: dict[str, Array],
        segment: Segment,
        rng: np.random.Generator,
    ) -> SpokenFrames:
        phrases, starts = [], [0]  # The frame at which each id starts, at the voice's own pace.
        pace, speed = None, segment.speed
        for ids in phonemes.phrases:
            given = self._phonemiser.carry(ids) if segment.is_short else ids
            noise = rng.standard_normal((1, 2, len(given)), np.float32)
            mean, log_scale, lengths, *speakers = self._run(given, noise, inputs)
            speaker, lengths = speakers[0] if speakers else None, lengths.reshape(-1)
            own = lengths
            if carried := len(given) - len(ids):
                lengths, own = cut_carrier(lengths, carried)
            first, count = starts[-1], own.sum()
            if not max(lengths.sum(), (first + count) / speed) <= MAX_SEGMENT_FRAMES:
                raise SegmentError(
                    f"the segment would last over {MAX_SEGMENT_FRAMES:,} frames, about three "
                    "minutes; split its text into sentences, or raise the speed"
                )
            repeats, own = lengths.astype(np.int64), own.astype(np.int64)
            starts += (first + np.cumsum(own)).tolist()
            pace = pace or _Pace(speed, onset=int(own[: phonemes.word_ids[0][0]].sum()))
            prior = np.repeat(np.exp(log_scale[0].T) * inputs["scales"][0], repeats, axis=0)
            prior *= rng.standard_normal(prior.shape, np.float32)
            prior += np.repeat(mean[0].T, repeats, axis=0)
            phrases.append((prior, np.diff(pace.place(np.arange(first, starts[-1] + 1)))))
        assert pace is not None
        starts = pace.place(np.array(starts)).tolist()
        words = tuple((starts[first], starts[stop]) for first, stop in phonemes.word_ids)

        def run(flow: Stage) -> Array:
            latents = []
            for prior, copies in phrases:  # The frames that have no copies are the carrier's.
                kept = flow.run(prior, len(prior) - len(copies), len(prior), speaker)
                latents.append(np.repeat(kept, copies, axis=0))
            return np.concatenate(latents)

        load = self._load_reference
        longest = max(
            (starts[stop] - starts[first] for first, stop in phonemes.sound_ids), default=0
        )
        phrasing = self._phrasing(phonemes, longest * self._frame_seconds)
        end = End(phonemes.warnings, words, load and (lambda: run(load())), phrasing)
        return SpokenFrames(run(self._flow), speaker, end)


class UncutAcoustic(PiperAcoustic):
    """A voice that runs as one graph. Each of its frames is one sample."""

    def _speak(
        self,
        phonemes: Phonemes,
        inputs: dict[str, Array],
        segment: Segment,
        rng: np.random.Generator,
    ) -> SpokenFrames:
        warnings, speed = phonemes.warnings, segment.speed
        if "speed" in self._session.input_names:
            inputs["speed"] = np.array(speed, np.float32)
        elif speed != 1:
            inputs["scales"][1] /= speed
            warnings += ("the voice rounds its durations in its own way, so the speed is inexact",)
        pieces = [
            self._run(ids, rng.standard_normal(_NOISE_POOL_SIZE, np.float32), inputs)[0]
            for ids in phonemes.phrases
        ]
        end = End(warnings, phrasing=self._phrasing(phonemes))
        return SpokenFrames(np.concatenate(pieces, axis=None)[:, None], None, end)
