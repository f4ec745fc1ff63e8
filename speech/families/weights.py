"""What a model family provides for each of its models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from speechqueue.domain.voices import Model
from speechqueue.speech.decoding.steps import Array, Layout, Step
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.acoustic import Acoustic
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import Part


class Weights(Protocol):
    """One model's files, opened but not loaded."""

    @property
    def files(self) -> Sequence[File]:
        """All files that determine the sound, in the fixed order that makes the model's digest."""

    @property
    def folder(self) -> Path:
        """Where a plan's relative paths start."""

    @property
    def precision(self) -> str:
        """The acoustic model's precision."""

    @property
    def layout(self) -> Layout: ...

    def acoustic(self) -> Sequence[Part[Acoustic]]:
        """One part for each bundle size, largest first; the guard takes the first that fits.

        The price covers a bundle of the longest segments, with their frames and audio.
        """

    def decoder(self) -> Part[Step]:
        """The built-in fp32 decoder, which is the `default` engine."""

    def reference(self) -> Part[Step] | None:
        """The untouched fp32 decoder, which may equal `decoder()`. None if it cannot run alone."""

    def write_step_graph(self, size: int, path: Path) -> None:
        """Write the step graph with B = `size` as one ONNX file, with `DECODER_DIGEST_KEY` set."""

    def sample_frames(self, count: int) -> tuple[Array, Array | None]:
        """That many lifelike frames, always the same, and a speaker: enough to check a graph."""


def require_fp32(model: Model) -> None:
    """Refuse a choice of other weights, for a family that has none."""
    if model.weights == "int8":
        raise ModelError(f"{model.source} has only fp32 weights; drop `weights`")
