"""The options that several commands share, each declared once.

Those under a heading are None unless they are given, so that each default has one home: the
record that checks the value. Their help repeats it, and a test compares the two.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import click

from speechqueue.cli.completion import batch_names, voice_names
from speechqueue.cli.sections import Option

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

PATH = click.Path(readable=False, path_type=Path)  # Whoever opens it says what is wrong with it.
FOLDER = click.Path(readable=False, file_okay=False, path_type=Path)
MODE = click.Choice(["offline", "streaming"])


def option(flag: str, metavar: str | None, help: str, *name: str, **settings: Any) -> Decorator:
    """`name` is the parameter's, where it is not the flag's."""
    return click.option(flag, *name, cls=Option, metavar=metavar, help=help, **settings)


def switch(flag: str, help: str, *name: str, **settings: Any) -> Decorator:
    return option(flag, None, help, *name, is_flag=True, **settings)


def name_to_find(text: str) -> str:
    """Bytes that are not UTF-8 reach Python as surrogates, which a database cannot look for."""
    if text.encode(errors="replace").decode() != text:
        raise ValueError(f"{text!r} is not UTF-8.")
    return text


def batch_argument(help: str, required: bool) -> Decorator:
    return click.argument(
        "batch", type=name_to_find, required=required, help=help, shell_complete=batch_names
    )


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


json = switch("--json", "Print JSON, and nothing else, on standard output.", "as_json")
out = option(
    "--out", "DIR", "The folder for the audio and results.csv.", type=FOLDER, required=True
)
inputs = click.argument(
    "inputs",
    nargs=-1,
    type=PATH,
    metavar="[INPUT]...",
    help="Manifests, books or folders; - is standard input.",
)
texts = option("--text", "TEXT", "A text to speak. May be repeated.", "texts", multiple=True)
batch = batch_argument("The batch's name.", required=True)
any_batch = batch_argument("Only this batch.", required=False)
new_batch = option(
    "--batch",
    "NAME",
    "Name the batch. Submitting to it again renders only what has changed.",
    shell_complete=batch_names,
)
add = switch("--add", "Keep the batch's jobs that this submission lacks.")
replace = switch("--replace", "Drop those jobs and their exported files, and take this order.")
overwrite = switch("--overwrite", "Replace files that no export wrote, or that have been changed.")

# Each is a flag's type (list if it may be repeated), its metavar (None for a switch) and its help.
Table = Mapping[str, tuple[Any, str | None, str]]

REQUEST: Table = {
    "voice": (str, "VOICE", "One of `speechqueue voices` (default: en_US-ljspeech-medium)."),
    "speaker": (
        str,
        "NAME",
        "The voice's speaker: a name, an index, name:14 or index:14 (default: its first).",
    ),
    "language": (str, "LANGUAGE", "The text's language, for a voice that speaks several."),
    "speed": (float, "FACTOR", "How fast it speaks, from 0.25 to 4 (default: 1)."),
    "seed": (int, "N", "Another seed gives another reading (default: 0)."),
    "greedy": (bool, None, "Have Qwen3-TTS take the likeliest code, with no sampling."),
    "no_normalize": (bool, None, "Leave numbers, dates and abbreviations to the voice."),
    "sentence_pause": (float, "SECONDS", "The silence between sentences (default: 0.2)."),
    "paragraph_pause": (float, "SECONDS", "The silence between paragraphs (default: 0.6)."),
    "priority": (int, "N", "From -1000 to 1000; higher goes first (default: 0)."),
    "no_reuse": (bool, None, "Render every segment, even where a stored clip would do."),
    "plan": (str, "PLAN", "One of the voice's plans (default: each worker's default_plan)."),
    "mode": (MODE, "MODE", "Decode frames offline or streaming (default: offline)."),
    "stream_frames_per_event": (int, "N", "New frames in each streaming event (default: 12)."),
    "verify": (
        click.Choice(["all", "sample", "none"]),
        "WHICH",
        "Which segments get an SNR: all, sample or none (default: sample).",
    ),
    "reference": (
        click.Choice(["offline", "window"]),
        "FUNCTION",
        "Measure SNR against offline or window (default: the job's own function).",
    ),
    "min_snr_db": (float, "DB", "Fail a job below this SNR. Makes `--verify all` the default."),
}
READING: Table = {
    "only": (
        list,
        "PATTERN",
        "Take only these jobs: an id, a title or 'book/01*'. May be repeated.",
    ),
    "skip": (list, "PATTERN", "Take all jobs but these. May be repeated."),
    "all_pages": (bool, None, "Also read a book's cover, contents, copyright, index and notes."),
    "sheet": (str, "NAME", "The one sheet of a workbook to read."),
    "skip_empty": (bool, None, "Pass over rows whose text is empty."),
    "text_column": (str, "HEADER", "The column to speak (default: text)."),
    "id_column": (str, "HEADER", "The column that names each job (default: id)."),
    "lexicon": (PATH, "FILE", "A table of words and their respellings or phonemes."),
}
EXPORT: Table = {
    "format": (
        click.Choice(["wav", "flac", "mp3", "opus", "ulaw", "alaw", "m4b"], case_sensitive=False),
        "FORMAT",
        "wav, flac, mp3, opus, ulaw, alaw or m4b (default: wav).",
    ),
    "sample_rate": (int, "HZ", "Resample (default: the voice's rate, where the format has it)."),
    "loudness": (float, "LUFS", "Bring each job to this loudness, such as -16."),
    "subtitles": (
        click.Choice(["srt", "vtt", "json"], case_sensitive=False),
        "FORMAT",
        "Write srt, vtt or json subtitles beside the audio.",
    ),
    "chapter_pause": (float, "SECONDS", "The silence between an m4b's chapters (default: 0)."),
}
WORKER: Table = {
    "config": (PATH, "FILE", "The TOML file of voices and plans (default: $SPEECHQUEUE_CONFIG)."),
    "name": (str, "NAME", "The worker's name in results (default: the host's)."),
    "slots": (
        int,
        "N",
        "Child processes (default: one a core, 3 at most on an NPU, 1 for Qwen3-TTS).",
    ),
    "threads": (int, "N", "Threads in each slot (default: 1, or 4 for Qwen3-TTS)."),
    "min_free_memory_mb": (int, "MB", "The headroom that the memory guard keeps (default: 512)."),
}


def section(heading: str, table: Table, without: Collection[str] = ()) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for name, (kind, metavar, help) in reversed(list(table.items())):
            if name not in without:
                command = option(
                    f"--{name.replace('_', '-')}",
                    metavar,
                    help,
                    type=str if kind is list else kind,
                    multiple=kind is list,
                    is_flag=kind is bool,
                    default=None,
                    section=heading,
                    shell_complete=voice_names if name == "voice" else None,
                )(command)
        return command

    return decorate


request = section("Request options", REQUEST)
reading = section("Reading options", READING)
export = section("Export options", EXPORT)
worker = section("Worker options", WORKER)
config = section("Options", {"config": WORKER["config"]})
