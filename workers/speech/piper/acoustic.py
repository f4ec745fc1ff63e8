"""Piper's acoustic model: text to frames, with all noise drawn from the seed and the text."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from speechqueue.workers.speech.acoustic import End, Frames, Start, Tick
from speechqueue.workers.speech.errors import EngineRunError, SegmentError
from speechqueue.workers.speech.parts import Slot
from speechqueue.workers.speech.piper.config import Config
from speechqueue.workers.speech.piper.phonemes import Phonemiser, Reading
from speechqueue.workers.speech.piper.stages import Stage
from speechqueue.workers.speech.piper.survey import MAX_SEGMENT_FRAMES
from speechqueue.workers.speech.records import Utterance
from speechqueue.workers.speech.sessions import Session
from speechqueue.workers.speech.steps import Array

_NOISE_POOL_SIZE = 2**19 - 1


class Passage(NamedTuple):
    frames: Array
    speaker: Array | None
    end: End


class PiperAcoustic(ABC):
    bundle_size = 1

    def __init__(self, config: Config, session: Session, slot: Slot) -> None:
        self._config = config
        self._phonemiser = Phonemiser(config)
        self._session = session
        self._slot = slot

    def generate(self, utterances: Sequence[Utterance]) -> Iterator[Tick]:
        for index, utterance in enumerate(utterances):
            try:
                frames, speaker, end = self.speak(utterance)
            except (SegmentError, EngineRunError) as error:
                yield [(index, error)]
            else:
                start = Start(utterance.seed, speaker=speaker)
                yield [(index, start), (index, Frames(frames)), (index, end)]

    def speak(self, utterance: Utterance) -> Passage:
        reading = self._phonemiser.read(utterance.text)
        settings = self._phonemiser.settings
        scales = [
            settings.noise_scale,
            settings.length_scale / utterance.speed,
            settings.noise_w_scale,
        ]
        inputs = {
            "scales": np.array(scales, np.float32),
            "sid": np.array([self._config.speaker_number(utterance.speaker)]),
        }
        digest = hashlib.sha256(f"{utterance.seed} {utterance.text}".encode(errors="replace"))
        return self._speak(reading, inputs, np.random.default_rng(int(digest.hexdigest(), 16)))

    def close(self) -> None:
        self._session.close()

    @abstractmethod
    def _speak(
        self, reading: Reading, inputs: dict[str, Array], random: np.random.Generator
    ) -> Passage: ...

    def _run(self, ids: list[int], noise: Array, inputs: dict[str, Array]) -> Sequence[Array]:
        self._slot.on_progress()
        text = {"input": np.array([ids]), "input_lengths": np.array([len(ids)])}
        return self._session.run_named({**inputs, **text, "noise": noise})


class CutAcoustic(PiperAcoustic):
    """The text encoder and the flow."""

    def __init__(self, config: Config, encoder: Session, slot: Slot, flow: Stage) -> None:
        super().__init__(config, encoder, slot)
        self._flow = flow

    def _speak(
        self, reading: Reading, inputs: dict[str, Array], random: np.random.Generator
    ) -> Passage:
        latents, durations = [], np.zeros(0, np.int64)
        for ids in reading.phrases:
            noise = random.standard_normal((1, 2, len(ids)), np.float32)
            mean, log_scale, lengths, *speakers = self._run(ids, noise, inputs)
            speaker = speakers[0] if speakers else None
            if not durations.sum() + lengths.sum() <= MAX_SEGMENT_FRAMES:
                raise SegmentError(
                    f"the segment would last over {MAX_SEGMENT_FRAMES:,} frames, about three "
                    "minutes; split its text into sentences, or raise the speed"
                )
            repeats = lengths.reshape(-1).astype(np.int64)
            durations = np.concatenate([durations, repeats])
            prior = np.repeat(np.exp(log_scale[0].T) * inputs["scales"][0], repeats, axis=0)
            prior *= random.standard_normal(prior.shape, np.float32)
            prior += np.repeat(mean[0].T, repeats, axis=0)
            latents.append(self._flow.run(prior, 0, len(prior), speaker))
        starts = [0, *np.cumsum(durations).tolist()]
        words = tuple((starts[first], starts[stop]) for first, stop in reading.word_ids)
        return Passage(np.concatenate(latents), speaker, End(reading.warnings, words))


class UncutAcoustic(PiperAcoustic):
    """A voice that runs as one graph. Each of its frames is one sample."""

    def _speak(
        self, reading: Reading, inputs: dict[str, Array], random: np.random.Generator
    ) -> Passage:
        pieces = [
            self._run(ids, random.standard_normal(_NOISE_POOL_SIZE, np.float32), inputs)[0]
            for ids in reading.phrases
        ]
        return Passage(np.concatenate(pieces, axis=None)[:, None], None, End(reading.warnings))
