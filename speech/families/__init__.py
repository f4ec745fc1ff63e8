"""The model families. A new one is a module in this package and a line in `FAMILIES`.

Importing a family's module loads no runtime. It has four functions:

    claims(source: str) -> bool            whether a hub name or path has this family's form
    describe(model: Model) -> Voice        from the model's config alone, and named for its source
    find_files(model: Model, download: bool) -> list[Path]
                                           those of `Weights.files`, in the same order
    open_weights(model: Model) -> Weights  downloads what is not yet on disk

It may have three more:

    phonemise(model: Model, words: list[str], speaker: str | None) -> list[str]
                                           how it says each word alone, with no weights downloaded
    check_host(model: Model) -> None       from the config alone; raises `MissingPackageError`
    revision(files: list[Path]) -> str     joins the model's digest, where a change to our code has
                                           changed what these files say
"""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from speechqueue.domain.routes import DecodeFunction
from speechqueue.domain.voices import Model, Voice

if TYPE_CHECKING:
    from speechqueue.speech.families.weights import Weights


@dataclass(frozen=True)
class Family:
    name: str
    module_name: str
    decoder: str
    """The plan's component that takes engines."""
    cpu_components: tuple[str, ...] = ()
    """The other components that a plan may name."""
    default_threads: int = 1
    streams_with: DecodeFunction = "stateful"
    """The function that the built-in decoder streams with; `offline` if the vocoder cannot step."""
    trims: bool = False
    """Its audio opens and closes with silence that must be cut, and nothing bounds its peaks."""
    has_carrier: bool = False
    """It speaks a short segment within a carrier phrase."""
    can_be_greedy: bool = False
    """It follows the option `greedy`, with which all takes are the same."""
    max_bundle_size: int = 1
    method: int = 0
    """Raised when we make better frames from the same model, so that older clips are not reused."""

    @property
    def components(self) -> tuple[str, ...]:
        return self.decoder, *self.cpu_components

    @property
    def steps(self) -> bool:
        """Whether its vocoder can decode some frames at a time."""
        return self.streams_with != "offline"

    @property
    def batched(self) -> bool:
        """Whether it steps a bundle's segments together, which lets one slot feed a whole NPU."""
        return self.max_bundle_size > 1

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module_name}")


FAMILIES = {
    family.name: family
    for family in (
        # The first that claims a model has it. Between them, the last two claim every other source.
        Family("kokoro_tts", "kokoro", "vocoder", streams_with="offline", trims=True),
        Family(
            "piper_tts",
            "piper",
            "decoder",
            ("duration_encoder", "duration_flows"),
            has_carrier=True,
        ),
        Family(
            "qwen3_tts",
            "qwen3",
            "speech_decoder",
            default_threads=4,
            streams_with="window",
            can_be_greedy=True,
            max_bundle_size=16,
            method=1,
        ),
    )
}


def family_of(model: Model) -> Family:
    return next(family for family in FAMILIES.values() if family.module.claims(model.source))


def describe_model(model: Model) -> Voice:
    """Describe a model from its config alone, with no weights downloaded or runtime imported."""
    voice: Voice = family_of(model).module.describe(model)
    return voice


def check_host(model: Model) -> None:
    """Raise a `ModelError` if this host could not run the model. No weights are downloaded."""
    if check := getattr(family_of(model).module, "check_host", None):
        check(model)


def phonemise(model: Model, words: list[str], speaker: str | None) -> list[str | None]:
    """Find how a model says each word. It is None where the model takes no phonemes."""
    check_host(model)
    read = getattr(family_of(model).module, "phonemise", None)
    return list(read(model, words, speaker)) if read else [None] * len(words)


def open_weights(model: Model) -> "Weights":
    check_host(model)
    weights: Weights = family_of(model).module.open_weights(model)
    return weights
