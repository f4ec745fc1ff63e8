"""Kokoro: a StyleTTS 2 acoustic model and an iSTFTNet decoder, which all its speakers share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from speechqueue.domain.voices import Model, Voice, kokoro
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families.kokoro import source

if TYPE_CHECKING:
    from speechqueue.speech.families.weights import Weights

claims = source.is_kokoro


def describe(model: Model) -> Voice:
    if kokoro.names_hub_speaker(model.source):
        return source.hub_voice(model.source)
    speakers = source.list_speakers(model.source)
    languages = {found[:2] for found in map(kokoro.find_language, speakers) if found}
    return Voice(model.source, kokoro.FAMILY, None, languages=sorted(languages), speakers=speakers)


def phonemise(model: Model, words: list[str], speaker: str | None) -> list[str]:
    from speechqueue.speech.families.kokoro.phonemes import Phonemiser

    speaker = speaker or source.list_speakers(model.source)[0]
    if not (language := kokoro.find_language(speaker)):
        raise ModelError(kokoro.explain_no_language(speaker))
    phonemiser = Phonemiser(())
    return [phonemiser.read_word(word, language) for word in words]


def revision(files: Sequence[Path]) -> str:
    """Add the speakers' names, since a job chooses their contents by those."""
    return " ".join(path.name for path in files)


def find_files(model: Model, download: bool) -> list[Path]:
    return source.locate_files(model.source, download)


def open_weights(model: Model) -> "Weights":
    from speechqueue.speech.families.kokoro.weights import KokoroWeights

    return KokoroWeights(model)
