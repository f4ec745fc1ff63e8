"""Qwen3-TTS at the 0.6B's sizes, with random weights: speed, memory and 8-bit error.

    python benchmarks/qwen_speed.py [queue] [frame] [memory] [rounding]

With no argument it runs all four. Run `make test-tools` first.
"""

import json
import os
import random
import string
import sys
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import soundfile

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.commands import Cli
from support.speech import saying

SEGMENTS = 16
FRAMES = 16
THREADS = len(os.sched_getaffinity(0))


def texts(length):
    """The random checkpoint makes a frame for each capital letter, and then ends."""
    letters = random.Random(0)
    return ["".join(letters.choices(string.ascii_uppercase, k=length)) for _ in range(SEGMENTS)]


def render(folder, lines, clip_seconds, *voice_options):
    """Queue one job a line for a cloned voice. Returns the rows, and the command's seconds."""
    os.environ["SPEECHQUEUE_DATABASE_URL"] = f"sqlite:///{folder}/queue.db"
    cli = Cli(folder)
    soundfile.write(folder / "clip.wav", qwen.hum(clip_seconds), 24_000)
    model = qwen.checkpoint("full")
    cli("voices", "add", "clone", "--model", model, "--reference", "clip.wav", *voice_options)
    (folder / "lines.jsonl").write_text("\n".join(json.dumps({"text": line}) for line in lines))
    options = "--voice", "clone", "--no-normalize", "--verify", "none", "--threads", THREADS
    started = perf_counter()
    cli("render", "lines.jsonl", "--out", "out", *options)
    seconds = perf_counter() - started
    return cli.json("results"), seconds


def print_memory(rows):
    peak = max(row["peak_rss_bytes"] for row in rows)
    estimate = max(row["estimated_bytes"] for row in rows)
    print(
        f"  peak {peak / 1e9:.2f} GB; estimate {estimate / 1e9:.2f} GB, {estimate / peak:.2f} times"
    )


def queue(folder):
    """16 jobs through the real command, beside the official package on the same texts."""
    rows, command_seconds = render(folder, texts(FRAMES), 3)
    seconds = sum(row["wall_seconds"] for row in rows)
    assert [row["samples"] for row in rows] == [FRAMES * 1920] * SEGMENTS
    print(f"  speechqueue {seconds:.1f} s; {command_seconds:.1f} s with start, load and export")
    print_memory(rows)

    printed = qwen.run_official(
        "speed.py", qwen.checkpoint("full"), folder / "clip.wav", *texts(FRAMES), all_cores=True
    )
    for name, (official_seconds, samples) in json.loads(printed.splitlines()[-1]).items():
        assert samples == [FRAMES * 1920] * SEGMENTS
        print(
            f"  official, {name}: {official_seconds:.1f} s, {official_seconds / seconds:.2f} times"
        )


def frame(folder):
    """What the talker and the predictor spend on one frame of one segment."""
    acoustic = qwen.weights("full", "int8").acoustic()[0].load(LoadOptions(threads=THREADS))
    costs = {}
    for width in (1, SEGMENTS):
        ticks = acoustic.generate(
            [saying(t, recording=qwen.clip(None)) for t in texts(FRAMES)[:width]]
        )
        times = [perf_counter() for _ in islice(ticks, width, width + 8)]
        costs[width] = median(b - a for a, b in pairwise(times)) / width
    alone, together = (1000 * cost for cost in costs.values())
    print(f"  alone {alone:.0f} ms; in a bundle {together:.0f} ms; {alone / together:.2f} times")


def memory(folder):
    """A slot at its fullest: 16 prompts from a 13 s clip take all the KV cache that it reserves."""
    rows, _ = render(folder, texts(8), 12.6, "--transcript", "A" * 164)
    print_memory(rows)


def rounding(folder):
    """8-bit hidden states against fp32, with teacher forcing."""
    exact, rounded = qwen.talker("full", "fp32"), qwen.talker("full", "int8")
    frames, _ = qwen.weights("full").sample_frames(32)
    segment = saying(qwen.RUSSIAN, recording=qwen.clip())
    talker_db, predictor_db = qwen.forced_snr_db(exact, rounded, segment, frames)
    print(f"  talker {talker_db:.1f} dB; predictor {predictor_db:.1f} dB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (queue, frame, memory, rounding)}
    weights = qwen.weights("full", "int8")
    for part in (weights.acoustic()[0], weights.decoder()):  # Graphs are built once, and not timed.
        part.load(LoadOptions()).close()
    for name in sys.argv[1:] or parts:
        print(f"{name}: {parts[name].__doc__}")
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))
