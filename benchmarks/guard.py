"""The memory guard's estimate beside a slot's measured peak, through the real command.

    python benchmarks/guard.py [VOICE...]

Each case is one `render` with one slot, on a fresh database, and is verified as by default.
The voice `kokoro` is measured on the built-in decoder, and on its default lengths under `onnx`.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.domain.voices import Voice
from speechqueue.speech.families.kokoro import acoustic as kokoro
from speechqueue.speech.families.piper import graph_info as piper
from speechqueue.speech.memory.parts import LoadOptions
from support.commands import Cli
from support.kokoro import make_config
from support.speech import route, saying

VOICES = "en_US-ljspeech-medium", "en_GB-cori-high", "kokoro"
PROSE = ("the harbour master counts every boat that comes home before dark and " * 6)[
    : Voice.segment_cap
]
NUMBERS = ("777, " * Voice.segment_cap)[: Voice.segment_cap - 1]
"""Digits that reach the phonemiser unread make long phrases and long audio of few characters."""


def slowest_speed(model, most_frames):
    """The speed at which `NUMBERS` lasts just under the most frames that a segment may have."""
    acoustic, speed = route(model).weights.acoustic()[0].load(LoadOptions()), 2.0
    for _ in range(5):
        frames = len(acoustic.speak(saying(NUMBERS, speed=speed)).frames)
        speed *= frames / (0.98 * most_frames)
    return speed


def render(voice, text, speed, options):
    with TemporaryDirectory() as folder:
        os.environ["SPEECHQUEUE_DATABASE_URL"] = f"sqlite:///{folder}/queue.db"
        Path(folder, "job.jsonl").write_text(json.dumps({"text": text, "speed": speed}))
        cli = Cli(Path(folder))
        command = "render", "job.jsonl", "--voice", voice, "--no-normalize", "--slots", 1
        process = cli.start(*command, *options, "--out", "out")
        assert process.wait() == 0, process.log.read_text()
        [row] = cli.json("results")
    assert row["segments"] == 1
    assert row["snr_db"] >= (80 if "--plan" in options else 90)
    return row


def report(label, voice, slowest, *options):
    cases = {"prose at the cap": (PROSE, 1), "the longest": (NUMBERS, slowest)}
    for name, (text, speed) in cases.items():
        row = render(voice, text, speed, options)
        peak, estimate = row["peak_rss_bytes"], row["estimated_bytes"]
        print(
            f"{label}, {name} ({row['audio_seconds']:.0f} s): peak {peak / 1e6:.0f} MB, "
            f"estimate {estimate / 1e6:.0f} MB, {estimate / peak:.2f} times",
            flush=True,
        )


def report_kokoro(folder):
    config = make_config(folder)
    slowest = slowest_speed(folder / "kokoro", kokoro.MAX_SEGMENT_FRAMES)
    report("kokoro", "kokoro", slowest, "--config", config)
    plan = Cli(folder).json("convert", "kokoro", "--skip-rknn")["plan"]
    config.write_text(f"{config.read_text()}plans.onnx = '{json.dumps(plan)}'")
    report("kokoro under onnx", "kokoro", slowest, "--config", config, "--plan", "onnx")


if __name__ == "__main__":
    for voice in sys.argv[1:] or VOICES:
        if voice == "kokoro":
            with TemporaryDirectory() as scratch:
                report_kokoro(Path(scratch))
        else:
            report(voice, voice, slowest := slowest_speed(voice, piper.MAX_SEGMENT_FRAMES))
            if voice == VOICES[0]:
                report(f"{voice} with a listener", voice, slowest, "--listen", "--max-takes", 1)
