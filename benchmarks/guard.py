"""The memory guard's estimate beside a slot's measured peak, through the real command.

    python benchmarks/guard.py [VOICE...]

Each case is one `render` with one slot, on a fresh database, and is verified as by default.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.domain.voices import Voice
from speechqueue.speech.families.piper.graph_info import MAX_SEGMENT_FRAMES
from speechqueue.speech.memory.parts import LoadOptions
from support.commands import Cli
from support.speech import route, saying

VOICES = "en_US-ljspeech-medium", "en_GB-cori-high"
PROSE = ("the harbour master counts every boat that comes home before dark and " * 6)[
    : Voice.segment_cap
]
NUMBERS = ("777, " * Voice.segment_cap)[: Voice.segment_cap - 1]
"""Digits that reach the phonemiser unread make long phrases and long audio of few characters."""


def slowest_speed(voice):
    """The speed at which `NUMBERS` lasts just under the most frames that a segment may have."""
    acoustic, speed = route(voice).weights.acoustic()[0].load(LoadOptions()), 2.0
    for _ in range(5):
        frames = len(acoustic.speak(saying(NUMBERS, speed=speed)).frames)
        speed *= frames / (0.98 * MAX_SEGMENT_FRAMES)
    return speed


def render(voice, text, speed):
    with TemporaryDirectory() as folder:
        os.environ["SPEECHQUEUE_DATABASE_URL"] = f"sqlite:///{folder}/queue.db"
        Path(folder, "job.jsonl").write_text(json.dumps({"text": text, "speed": speed}))
        cli = Cli(Path(folder))
        command = "render", "job.jsonl", "--voice", voice, "--no-normalize", "--slots", 1
        process = cli.start(*command, "--out", "out")
        assert process.wait() == 0, process.log.read_text()
        [row] = cli.json("results")
    assert row["segments"] == 1
    assert row["snr_db"] >= 90
    return row


if __name__ == "__main__":
    for voice in sys.argv[1:] or VOICES:
        cases = {"prose at the cap": (PROSE, 1), "the longest": (NUMBERS, slowest_speed(voice))}
        for name, (text, speed) in cases.items():
            row = render(voice, text, speed)
            peak, estimate = row["peak_rss_bytes"], row["estimated_bytes"]
            print(
                f"{voice}, {name} ({row['audio_seconds']:.0f} s): peak {peak / 1e6:.0f} MB, "
                f"estimate {estimate / 1e6:.0f} MB, {estimate / peak:.2f} times",
                flush=True,
            )
