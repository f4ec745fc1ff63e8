"""`render`, from its start to files on disk, beside each voice's two peers on the same cores.

A trial finds each peer's best split of the cores into processes and threads. Then each text is
rendered in rounds. We run between the two peers, which change sides from round to round.
"""

import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import soundfile
import texts
from renderers import CORES, kokoro_peers, list_segments, ours, piper_peers, speechqueue

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.domain.voices.kokoro import DEFAULT_SPEAKER
from support.kokoro import make_config

VOICES = {"en_US-ljspeech-medium": 1, "en_GB-cori-high": 6, DEFAULT_SPEAKER: 3}
"""Each speaks one part in so many of the texts, so that all runs take about as long."""
_SENTENCES = 150
_BOOK_CHARACTERS = 15_000
_TRIAL_TEXT = "The harbour master counted every boat before dark."
"""The trial's rows are all alike. Unequal ones would leave a process idle, and favour threads."""


def run(folder, sentences, paragraphs, rounds):
    for voice, parts in VOICES.items():
        (home := folder / voice).mkdir()
        prompts = texts.prompts()
        sources = (
            texts.write_rows(home / "prompts.csv", prompts[: len(prompts) // parts]),
            texts.write_rows(home / "sentences.csv", sentences[: _SENTENCES // parts]),
            texts.write_book(home / "book.txt", paragraphs, _BOOK_CHARACTERS // parts),
        )
        if voice == DEFAULT_SPEAKER:
            options = "--config", make_config(home, voice=voice)
            peers = kokoro_peers(home / "kokoro", voice, home)
        else:
            options, peers = (), piper_peers(voice, home)
        # The voice's download, and what each renderer makes of it once, are not timed.
        trial = texts.write_rows(home / "trial.csv", [_TRIAL_TEXT] * CORES * (18 // parts))
        ours(voice, trial, home / "out", *options)
        listing = list_segments(voice, trial)
        peers = [_at_its_best(peer, listing) for peer in peers]
        for source in sources:
            print(f"{voice}, {source.stem}")
            _race(voice, options, source, peers, rounds)


def _at_its_best(peer, listing):
    shapes = [replace(peer, threads=n) for n in range(1, CORES + 1) if CORES % n == 0]
    seconds = dict.fromkeys(shapes, 0.0)
    for shape in [*shapes, *reversed(shapes)]:
        seconds[shape] += _time(partial(shape, listing), listing.with_name("out"))
    tried = ", ".join(f"{shape.threads}: {time:.1f} s" for shape, time in seconds.items())
    print(f"{peer.name}, by threads a process: {tried}")
    return min(seconds, key=seconds.get)


def _race(voice, options, source, peers, rounds):
    listing, out = list_segments(voice, source), source.with_name("out")
    left, right = ((peer.name, partial(peer, listing)) for peer in peers)
    lineup = [left, ("speechqueue", lambda out: ours(voice, source, out, *options)), right]
    seconds, audio, snrs = {name: [] for name, _ in lineup}, {}, []
    for _ in range(rounds):
        for name, render in lineup:
            seconds[name].append(_time(render, out))
            lengths = [soundfile.info(path).duration for path in out.glob("*.wav")]
            audio[name] = len(lengths), sum(lengths)
            if name == "speechqueue":
                snrs += [row["snr_db"] for row in speechqueue(out, "results", "--snr-above", 0)]
        lineup.reverse()

    for name, (files, length) in audio.items():
        times = ", ".join(f"{time:.1f}" for time in seconds[name])
        print(f"  {name:>11}: {times} s for {length:.0f} s of audio in {files} files")
    faster = min((peer.name for peer in peers), key=lambda name: median(seconds[name]))
    ratios = [peer / own for peer, own in zip(seconds[faster], seconds["speechqueue"], strict=True)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"  {median(ratios):.2f} times {faster} ({spread}); lowest SNR {min(snrs):.1f} dB")


def _time(render, out):
    shutil.rmtree(out, ignore_errors=True)
    started = perf_counter()
    render(out)
    return perf_counter() - started
