"""Whisper's word error on our audio: beside piper-tts's, and with and without normalising.

    python benchmarks/word_error.py MANIFEST [--sample N]

The manifest has `id|text` rows. Run `.ci/install-qwen-oracle` first: Whisper runs there.
"""

import argparse
import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import jiwer
from renderers import CORES, ours, piper_tts, speechqueue

ROOT = Path(__file__).parents[1]
WHISPER = "openai/whisper-base"


def transcribe(texts, wav_paths, language="en", whisper=WHISPER):
    """Pair each text with what Whisper hears, both in its normal form. Each core takes a share."""
    command = [ROOT / "build/qwen-oracle/bin/python", "-P", ROOT / "benchmarks/peers/whisper.py"]
    clips = list(zip(texts, map(str, wav_paths), strict=True))

    def run(core):
        order = json.dumps([whisper, language, clips[core::CORES]]).encode()
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        return json.loads(subprocess.check_output(command, input=order, env=one_thread))

    with ThreadPoolExecutor(CORES) as threads:
        shares = list(threads.map(run, range(CORES)))
    return [shares[place % CORES][place // CORES] for place in range(len(clips))]


def percent_wrong(pairs):
    """The words that Whisper got wrong, in percent of the texts' words."""
    written, heard = zip(*pairs, strict=True)
    return 100 * jiwer.wer(list(written), list(heard))


def word_error(texts, wav_paths, language="en", whisper=WHISPER):
    return percent_wrong(transcribe(texts, wav_paths, language, whisper))


def write_rows(folder, rows):
    (manifest := folder / "rows.csv").write_text("".join(f"{id}|{text}\n" for id, text in rows))
    return manifest


def report(title, folder, rows, renderers):
    folder.mkdir()
    manifest = write_rows(folder, rows)
    print(f"{title}: {len(rows)} rows, {sum(len(text.split()) for _, text in rows)} words")
    for name, render in renderers.items():
        render(manifest, out := folder / name)
        percent = word_error([text for _, text in rows], [out / f"{id}.wav" for id, _ in rows])
        print(f"  {name}: {percent:.2f}%", flush=True)


def as_typed(manifest):
    """A listing from which a peer speaks each row whole, and not normalised."""
    rows = (line.split("|", 1) for line in manifest.read_text().splitlines())
    listing = manifest.with_suffix(".json")
    listing.write_text(json.dumps([{"id": id, "segments": [text]} for id, text in rows]))
    return listing


def main(folder, manifest, voice, sample):
    plain, normal = (
        speechqueue(folder, "submit", manifest, "--voice", voice, "--dry-run", *options)
        for options in (["--no-normalize"], [])
    )
    rows = [(job["id"], job["text"]) for job in normal]
    changed = [row for row, a, b in zip(rows, plain, normal, strict=True) if a != b]
    default = {"speechqueue": lambda *where: ours(voice, *where)}
    peer = {"piper-tts": lambda rows, out: piper_tts(voice)(as_typed(rows), out)}
    raw = {"not normalised": lambda *where: ours(voice, *where, "--no-normalize")}
    report("a sample", folder / "sample", random.Random(0).sample(rows, sample), default | peer)
    # Every other row has the same bytes either way.
    report("what normalising changes", folder / "changed", changed, default | raw)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--sample", type=int, default=50)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
