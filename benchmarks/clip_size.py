"""What storing clips as FLAC saves, and what it adds to rendering and to an export.

Run it on an idle machine, after `make test-tools`, which fetches Kokoro's speakers.
"""

import argparse
import sqlite3
import sys
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import texts
from renderers import ours

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue import Client
from speechqueue.storage.db import flac
from support.kokoro import make_config

PIPER = "en_US-ljspeech-medium"
_CLIPS = "SELECT id, data, samples, sample_rate FROM clips JOIN clip_audio ON id = clip_id"
_exports = count()


def measure(name, out, voice, lines, rounds, *options):
    """Render on one slot, and then time the slot's own call on each clip that it stored."""
    manifest = texts.write_rows(out.with_suffix(".csv"), lines)
    ours(voice, manifest, out, "--batch", "b", "--slots", 1, *options)
    with closing(sqlite3.connect(out / "queue.db", isolation_level=None)) as db:
        [(render_seconds,)] = db.execute("SELECT sum(wall_seconds) FROM results")
        stored = db.execute(_CLIPS).fetchall()
        clips = [(id, flac.decode(data, samples), rate) for id, data, samples, rate in stored]
        db.execute("VACUUM INTO ?", [str(out / "pcm.db")])
    with closing(sqlite3.connect(out / "pcm.db")) as db, db:
        as_pcm = "UPDATE clip_audio SET codec = NULL, data = ? WHERE clip_id = ?"
        db.executemany(as_pcm, [(pcm, id) for id, pcm, _ in clips])

    encode_seconds = median(_time_encoding(clips) for _ in range(rounds))
    exports = [[_time_export(out / db) for db in ("queue.db", "pcm.db")] for _ in range(rounds)]
    from_flac, from_pcm = map(median, zip(*exports, strict=True))
    size = sum(len(data) for _, data, *_ in stored) / sum(len(pcm) for _, pcm, _ in clips)
    hours = sum(len(pcm) / 2 / rate for _, pcm, rate in clips) / 3600
    print(f"{name}: {len(clips)} clips, {hours * 3600:.0f} s of audio")
    print(f"  size: {size:.1%} of PCM")
    print(f"  encoding: {encode_seconds / render_seconds:.2%} of {render_seconds:.1f} s of render")
    added = f"{(from_flac - from_pcm) / hours:+.2f} s for an hour of audio"
    print(f"  WAV export: {from_flac:.2f} s, and {from_pcm:.2f} s from PCM ({added})", flush=True)


def _time_encoding(clips):
    started = perf_counter()
    for _, pcm, rate in clips:
        flac.encode(pcm, rate)
    return perf_counter() - started


def _time_export(database):
    with Client(f"sqlite:///{database}") as client:
        started = perf_counter()
        client.export("b", database.with_name(f"export-{next(_exports)}"))
        return perf_counter() - started


def main(folder, sentences, rows, rounds):
    lines, prompts = texts.sentences(sentences), texts.prompts()
    measure("Piper, sentences", folder / "a", PIPER, lines[:rows], rounds)
    measure("Piper, prompts", folder / "b", PIPER, prompts[:rows], rounds)
    measure("Piper, single words", folder / "c", PIPER, texts.short_texts()[:60], rounds)
    kokoro, few = ("--config", make_config(folder)), max(1, rows // 10)
    measure("Kokoro, sentences", folder / "d", "kokoro", lines[:few], rounds, *kokoro)
    measure("Kokoro, prompts", folder / "e", "kokoro", prompts[:few], rounds, *kokoro)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path, help="id|text rows, in place of made-up ones")
    parser.add_argument("--rows", type=int, default=200, help="for Piper; Kokoro gets a tenth")
    parser.add_argument("--rounds", type=int, default=5)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
