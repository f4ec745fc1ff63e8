"""Training sets: where each tool looks for the audio, and the manifest that lists it."""

import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.domain.segments import Segment
from speechqueue.domain.wording import some_of

_PHONEMES = re.compile(r"\[\[.*?\]\]")
_PHONEMES_MARK = "\0"
_PLAIN_NAME_CHARACTERS = 40  # With four bytes for each, a name still fits any disk.


class Utterance(NamedTuple):
    """What a manifest says of a file. The ledger keeps it, so a current file is never read."""

    written: str
    spoken: str
    seconds: float
    sample_rate: int


class Example(NamedTuple):
    row: Mapping[str, Any]
    """The job's result."""
    path: str
    """From the export's folder."""
    utterance: Utterance
    speaker_number: int
    """Each voice and speaker of the batch has one, from 0."""


class Layout(ABC):
    manifest: str
    formats: Sequence[str]

    def stem(self, id: str) -> str:
        """The path of a job's files, without their extension."""
        return f"wavs/{id}"

    def check_ids(self, ids: Iterable[str]) -> None:  # noqa: B027
        """Refuse ids that the manifest cannot hold."""

    @abstractmethod
    def line(self, example: Example) -> str:
        """The example's line of the manifest."""


class LJSpeech(Layout):
    """`id|written|spoken` lines, with no header and no way to escape anything."""

    manifest, formats = "metadata.csv", ("wav",)

    def check_ids(self, ids: Iterable[str]) -> None:
        if bad := [id for id in ids if "|" in id or id != id.strip().removeprefix('"')]:
            raise InputError(
                "LJSpeech's ids cannot hold '|', start with '\"' or have a space at either end; "
                f"rename {some_of(bad)}, or choose another layout"
            )

    def line(self, example: Example) -> str:
        texts = example.utterance.written, example.utterance.spoken
        # Two quotation marks in a row would make a reader take the file for quoted CSV.
        cells = (re.sub(r'"(?=")', '" ', " ".join(t.replace("|", " ").split())) for t in texts)
        return "|".join([example.row["id"], *cells])


class AudioFolder(Layout):
    """For Hugging Face's `datasets`.

    It takes a folder or file with a name such as `test` or `dev` for a split. A folder wins over
    the files in it, so all go into `train`, with no folders below. From CSV it would read the id
    `007` as 7, so the manifest is JSON.
    """

    manifest, formats = "train/metadata.jsonl", ("wav", "flac", "mp3", "opus")

    def stem(self, id: str) -> str:
        if re.fullmatch(r"[^\W_][\w .,=+-]*", id):
            return f"train/{id}"
        plain = re.sub(r"[\W_]+", "-", id).strip("-")[-_PLAIN_NAME_CHARACTERS:]
        return f"train/{plain}~{hashlib.sha256(id.encode()).hexdigest()[:12]}"

    def line(self, example: Example) -> str:
        row, utterance = example.row, example.utterance
        # A column's type is guessed from the first rows, so none may be null.
        described = {name: row.get(name) or "" for name in ("id", "voice", "speaker", "language")}
        return _json(
            file_name=example.path.removeprefix("train/"),
            text=utterance.written,
            normalized_text=utterance.spoken,
            duration=utterance.seconds,
            **described,
        )


class NeMo(Layout):
    """For NVIDIA NeMo, which looks for a relative path beside the manifest."""

    manifest, formats = "manifest.json", ("wav", "flac")

    def line(self, example: Example) -> str:
        return _json(
            audio_filepath=example.path,
            duration=example.utterance.seconds,
            text=example.utterance.written,
            normalized_text=example.utterance.spoken,
            speaker=example.speaker_number,
        )


LAYOUTS: Mapping[str, Layout] = {
    "ljspeech": LJSpeech(),
    "audiofolder": AudioFolder(),
    "nemo": NeMo(),
}


def read_texts(track: Track) -> tuple[str, str]:
    """Read what was written, without markup, and what was spoken, each as one line."""
    segments = [segment for segment, _ in track.read()]
    written = (word for segment in segments for word in segment.text.split())
    return " ".join(written), " ".join(word for each in segments for word in _spoken_words(each))


def _spoken_words(segment: Segment) -> Iterator[str]:
    """The spoken words. A run of changed words that holds phonemes is given as it was written."""
    spoken = _PHONEMES.sub(_PHONEMES_MARK, segment.spoken).split()
    if not _PHONEMES.search(segment.spoken):
        yield from spoken
        return
    written = segment.text.split()
    matcher = SequenceMatcher(None, _bare(written), _bare(spoken), autojunk=False)
    for _, start, stop, spoken_start, spoken_stop in matcher.get_opcodes():
        run = spoken[spoken_start:spoken_stop]
        yield from written[start:stop] if _PHONEMES_MARK in "".join(run) else run


def _bare(words: Iterable[str]) -> list[str]:
    return [re.sub(r"[^\w\0]", "", word).casefold() or word for word in words]


def _json(**record: object) -> str:
    return json.dumps(record, ensure_ascii=False)
