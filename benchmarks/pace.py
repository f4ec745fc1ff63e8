"""How closely the length of speech follows `--speed`, and how well Whisper hears it.

    python benchmarks/pace.py MANIFEST [--only length|word-error] [--voice NAME]... [--sample N]

The manifest has `id|text` rows, and a voice may be a folder of Kokoro's.
Run `.ci/install-qwen-oracle` first: Whisper runs there.
"""

import argparse
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import soundfile
import texts
from word_error import word_error

from support.speech import new_loader, route, samples, say

VOICES = "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"
WORDS = ["Yes.", "No.", "Goodbye."]
WINDOW_SAMPLES = 64
PAUSE_DB = -40
"""A window this far below the loudest one is part of a pause."""


def lengths(rendering):
    """In samples: the whole clip, its words by their timings, and all that is not a pause."""
    audio = samples(rendering).astype(float)
    power = np.add.reduceat(np.square(audio), np.arange(0, len(audio), WINDOW_SAMPLES))
    loud = np.count_nonzero(power > power.max() * 10 ** (PAUSE_DB / 10))
    words = sum(stop - start for start, stop in rendering.word_spans)
    return len(audio), words, loud * WINDOW_SAMPLES


def report_lengths(speak, sentences):
    groups = {"words": WORDS, "prompts": texts.prompts()[:3], "sentences": sentences[:3]}
    for name, group in groups.items():
        usual = np.array([lengths(speak(text, 1)) for text in group])
        for speed in (0.25, 0.5, 1.5, 2, 4):
            paced = np.array([lengths(speak(text, speed)) for text in group])
            worst = np.abs(usual / paced / speed - 1).max(axis=0)
            figures = "clip {:.1%}, timings {:.1%}, sound {:.1%}".format(*worst)
            print(f"  {name} at {speed}, the worst error: {figures}", flush=True)


def report_word_error(speak, sentences):
    print(f"  {len(sentences)} sentences, {len(' '.join(sentences).split())} words")
    for speed in (0.5, 1, 1.5, 2):
        with TemporaryDirectory() as folder:
            paths = [Path(folder, f"{number}.wav") for number in range(len(sentences))]
            for text, path in zip(sentences, paths, strict=True):
                rendering = speak(text, speed)
                soundfile.write(path, samples(rendering), rendering.sample_rate)
            print(f"  word error at {speed}: {word_error(sentences, paths):.1f}%", flush=True)


def main(manifest, only, voices, sample):
    sentences = random.Random(0).sample(texts.sentences(manifest), sample)
    loader = new_loader()
    for voice in voices or VOICES:

        def speak(text, speed, voice=voice):
            return say(loader, route(voice), text, speed=speed, verify="none")

        print(voice)
        for part, report in (("length", report_lengths), ("word-error", report_word_error)):
            if only in (None, part):
                report(speak, sentences)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--only", choices=["length", "word-error"])
    parser.add_argument("--voice", action="append", dest="voices")
    parser.add_argument("--sample", type=int, default=12)
    main(**vars(parser.parse_args()))
