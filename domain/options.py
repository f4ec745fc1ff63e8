"""The options that users give, as the types of the client's keywords.

Each carries an `Option`, from which its flag is made. A request option's manifest column, HTTP
field and `Request` field are made from it too. `--help` reads this, so it imports no library.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Annotated, Any, Literal, TypedDict, cast, get_args

from speechqueue.domain.limits import MAX_PAUSE_SECONDS

Mode = Literal["offline", "streaming"]
Verify = Literal["all", "sample", "none"]
ReferenceFunction = Literal["offline", "window"]
PathLike = str | os.PathLike[str]
DEFAULT_VOICE = "en_US-ljspeech-medium"
_PAUSE = {"ge": 0, "le": MAX_PAUSE_SECONDS}
_NOISE = {"ge": 0, "le": 2}


@dataclass(frozen=True, eq=False)
class Option:
    help: str
    metavar: str | None = None
    """None for a switch."""
    default: Any = None
    bounds: Mapping[str, float] = field(default_factory=dict)
    """Under pydantic's names, such as `ge`."""
    choices: Sequence[str] = ()
    """For a flag that takes these in any letter case. A `Literal` needs none."""
    is_prose: bool = False
    """It takes sentences. Any other option that takes a string takes a name."""
    type: Any = None
    """Filled in by `declared`."""


def declared(keywords: type) -> dict[str, Option]:
    """List the options of one of the classes below, in order."""
    hints = {name: get_args(hint) for name, hint in keywords.__annotations__.items()}
    return {name: replace(option, type=kind) for name, (kind, option) in hints.items()}


class RequestOptions(TypedDict, total=False):
    """How a text is spoken. A row's own value wins over the submission's."""

    voice: Annotated[str, Option("One of `speechqueue voices`.", "VOICE", DEFAULT_VOICE)]
    speaker: Annotated[
        str | int | None,
        Option(
            "A speaker's name or index, name:14, index:14, or a Kokoro blend (default: the first).",
            "NAME",
        ),
    ]
    language: Annotated[
        str | None, Option("The text's language, for a voice that speaks several.", "LANGUAGE")
    ]
    instructions: Annotated[
        str | None,
        Option(
            "How to speak, such as 'Whisper.', for a voice that takes them.", "TEXT", is_prose=True
        ),
    ]
    speed: Annotated[
        float, Option("How fast it speaks, from 0.25 to 4.", "FACTOR", 1.0, {"ge": 0.25, "le": 4.0})
    ]
    seed: Annotated[
        int, Option("Another seed gives another reading.", "N", 0, {"ge": 0, "lt": 2**32})
    ]
    noise_scale: Annotated[
        float | None,
        Option("How much Piper's sound varies, 0 to 2 (default: the voice's).", "N", None, _NOISE),
    ]
    noise_w: Annotated[
        float | None,
        Option("How much Piper's rhythm varies, 0 to 2 (default: the voice's).", "N", None, _NOISE),
    ]
    greedy: Annotated[bool, Option("Have Qwen3-TTS take the likeliest code, with no sampling.")]
    no_normalize: Annotated[bool, Option("Leave numbers, dates and abbreviations to the voice.")]
    sentence_pause: Annotated[
        float, Option("The seconds of silence between sentences.", "SECONDS", 0.2, _PAUSE)
    ]
    paragraph_pause: Annotated[
        float, Option("The seconds of silence between paragraphs.", "SECONDS", 0.6, _PAUSE)
    ]
    listen: Annotated[
        bool, Option("Have a recogniser check the words, and take doubtful segments again.")
    ]
    max_takes: Annotated[
        int,
        Option("How often a segment that fails a check is taken.", "N", 3, {"ge": 1, "le": 20}),
    ]
    priority: Annotated[
        int, Option("From -1000 to 1000; higher goes first.", "N", 0, {"ge": -1000, "le": 1000})
    ]
    no_reuse: Annotated[bool, Option("Render every segment, even where a stored clip would do.")]
    plan: Annotated[
        str | None,
        Option("One of the voice's plans (default: each worker chooses).", "PLAN"),
    ]
    mode: Annotated[
        Mode,
        Option("Decode frames offline or streaming.", "MODE", "offline"),
    ]
    stream_frames_per_event: Annotated[
        int, Option("New frames in each streaming event.", "N", 12, {"ge": 1, "le": 1000})
    ]
    verify: Annotated[
        Verify,
        Option("Which segments get an SNR: all, sample or none.", "WHICH", "sample"),
    ]
    reference: Annotated[
        ReferenceFunction | None,
        Option(
            "Measure SNR against offline or window (default: the job's own function).", "FUNCTION"
        ),
    ]
    min_snr_db: Annotated[
        float | None, Option("Fail a job below this SNR. Makes `verify` default to all.", "DB")
    ]


REQUEST_OPTIONS = declared(RequestOptions)
DEFAULTS = cast(
    RequestOptions, {name: o.default if o.metavar else False for name, o in REQUEST_OPTIONS.items()}
)


class ReadValues(TypedDict, total=False):
    """The options for reading inputs. `ReadOptions` checks all but the lexicon."""

    only: Annotated[
        str | Sequence[str] | None,
        Option("Take only these jobs: an id, a title or 'book/01*'. May be repeated.", "PATTERN"),
    ]
    skip: Annotated[
        str | Sequence[str] | None, Option("Take all jobs but these. May be repeated.", "PATTERN")
    ]
    each: Annotated[
        str | Sequence[str] | Mapping[str, Collection[Any]] | None,
        Option(
            "Make a job for each value: seed=0..9, speed=0.9,1.1 or speaker=all. May be repeated.",
            "OPTION=VALUES",
        ),
    ]
    all_pages: Annotated[
        bool, Option("Also read a book's cover, contents, copyright, index and notes.")
    ]
    sheet: Annotated[str | None, Option("The one sheet of a workbook to read.", "NAME")]
    skip_empty: Annotated[bool, Option("Pass over rows whose text is empty.")]
    text_column: Annotated[str | None, Option("The column to speak (default: text).", "HEADER")]
    id_column: Annotated[
        str | None, Option("The column that names each job (default: id).", "HEADER")
    ]
    lexicon: Annotated[
        Mapping[str, str] | PathLike | None,
        Option("A table of words and their respellings or phonemes.", "FILE"),
    ]


class EndingValues(TypedDict, total=False):
    """What follows when the batch ends. `EndingOptions` checks them."""

    notify: Annotated[
        str | None, Option("Tell this webhook of the server's each time that it ends.", "NAME")
    ]
    expire: Annotated[
        str | timedelta | None,
        Option("Delete it and its audio this long after, such as 7d; or never.", "AGE"),
    ]


_FORMATS = ("wav", "flac", "mp3", "opus", "ulaw", "alaw", "g722", "sln16", "m4b")


class _FormatValues(TypedDict, total=False):
    format: Annotated[
        str | Sequence[str] | None,
        Option(
            "wav, flac, mp3, opus, ulaw, alaw, g722, sln16 or m4b. May be repeated.",
            "FORMAT",
            "wav",
            choices=_FORMATS,
        ),
    ]
    sample_rate: Annotated[
        int | None, Option("Resample (default: the voice's rate, where the format has it).", "HZ")
    ]
    loudness: Annotated[
        float | None, Option("Bring each job to this loudness, such as -16.", "LUFS")
    ]


class SoundValues(TypedDict, total=False):
    """The further options of one audio file."""

    peak: Annotated[
        float | None, Option("Limit the true peak to this (default: -1, with --loudness).", "DB")
    ]
    bitrate: Annotated[
        str | int | None, Option("The kbit/s of mp3, opus and m4b (default: 64).", "KBPS")
    ]
    head_silence: Annotated[float | None, Option("The silence at a file's start.", "SECONDS", 0)]
    tail_silence: Annotated[float | None, Option("The silence at a file's end.", "SECONDS", 0)]
    room_tone: Annotated[
        float | None, Option("Lay a faint noise of this level under it all, such as -75.", "DB")
    ]
    preset: Annotated[
        str | None,
        Option("acx: write to ACX's technical rules, and check each.", "PRESET", choices=("acx",)),
    ]


class ExportValues(_FormatValues, SoundValues, total=False):
    """How stored audio becomes files. `FolderOptions` checks them, with `ExportOptions`."""

    subtitles: Annotated[
        str | None,
        Option(
            "Write srt, vtt or json subtitles beside the audio.",
            "FORMAT",
            choices=("srt", "vtt", "json"),
        ),
    ]
    join: Annotated[bool, Option("Write all the jobs as one file, named after the batch.")]
    chapter_pause: Annotated[
        float | None,
        Option("The silence between chapters; --join makes it 0.5 between jobs.", "SECONDS", 0),
    ]
    title: Annotated[str | None, Option("The book's or programme's title, for its tags.", "TEXT")]
    author: Annotated[str | None, Option("Its author, for its tags.", "TEXT")]
    cover: Annotated[PathLike | None, Option("Its cover, a JPEG or PNG picture.", "FILE")]
    layout: Annotated[
        str | None,
        Option(
            "Write a training set for ljspeech, audiofolder or nemo, without suspect jobs.",
            "LAYOUT",
            choices=("ljspeech", "audiofolder", "nemo"),
        ),
    ]


class WorkerValues(TypedDict, total=False):
    """A worker's configuration file, and those of its keys that can be overridden."""

    config: Annotated[
        PathLike | None,
        Option("The TOML file of voices and plans (default: $SPEECHQUEUE_CONFIG).", "FILE"),
    ]
    name: Annotated[
        str | None, Option("The worker's name in results (default: the host's).", "NAME")
    ]
    slots: Annotated[
        int | None,
        Option("Child processes (default: one a big core or NPU core, 1 for Qwen3-TTS).", "N"),
    ]
    threads: Annotated[
        int | None, Option("Threads in each slot (default: 1, or 4 for Qwen3-TTS).", "N")
    ]
    min_free_memory_mb: Annotated[
        int | None, Option("The headroom that the memory guard keeps.", "MB", 512)
    ]
    published_cache_mb: Annotated[
        int | None, Option("The most disk for its copies of published files.", "MB", 8192)
    ]


class SubmitValues(RequestOptions, ReadValues, EndingValues, total=False):
    pass


class RenderValues(SubmitValues, ExportValues, WorkerValues, total=False):
    pass
