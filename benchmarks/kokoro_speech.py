"""Whether Kokoro says the text: Whisper's word error beside kokoro-onnx's, and the words' timings.

    python benchmarks/kokoro_speech.py MANIFEST [--only english|cuts|languages] [--sample N]

The manifest has `id|text` rows. Run `make test-tools` first, for the speakers and the listeners.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from renderers import kokoro_peers, ours, speechqueue
from word_error import ROOT, WHISPER, word_error, write_rows

sys.path.insert(0, str(ROOT / "tests"))

from speechqueue.domain.voices.kokoro import find_language
from support.kokoro import make_config

PEERS = ROOT / "benchmarks/peers"


def compare(folder, speaker, rows, whisper):
    """Print the word error of both renderers, and return the folder of our files."""
    manifest = write_rows(folder, rows)
    outs = {name: folder / f"{speaker}-{name}" for name in ("speechqueue", "kokoro-onnx")}
    options = "--speaker", speaker, "--config", folder / "worker.toml", "--subtitles", "json"
    ours("kokoro", manifest, outs["speechqueue"], *options)
    whole_rows = [{"id": id, "segments": [text]} for id, text in rows]
    (listing := folder / "rows.json").write_text(json.dumps(whole_rows))
    kokoro_peers(folder / "kokoro", speaker, folder)[0](listing, outs["kokoro-onnx"])
    texts, language = [text for _, text in rows], find_language(speaker)[:2]
    print(f"{speaker}: {len(rows)} rows, {sum(len(text.split()) for text in texts)} words")
    for name, out in outs.items():
        percent = word_error(texts, [out / f"{id}.wav" for id, _ in rows], language, whisper)
        print(f"  {name}: {percent:.2f}%", flush=True)
    return outs["speechqueue"]


def timings(out, rows):
    """Print how far wav2vec2 hears each word from where the subtitles put it."""
    jobs = [json.loads((out / f"{id}.json").read_text()) for id, _ in rows]
    words = [[word for cue in job for word in cue["words"]] for job in jobs]
    order = [
        ([word["text"] for word in its], str(out / f"{id}.wav"))
        for its, (id, _) in zip(words, rows, strict=True)
    ]
    command = [ROOT / "build/qwen-oracle/bin/python", "-P", PEERS / "align.py"]
    heard = json.loads(subprocess.check_output(command, input=json.dumps(order).encode()))
    pairs = np.array(
        [
            [(word["start"], word["end"]), span]
            for its, spans in zip(words, heard, strict=True)
            for word, span in zip(its, spans, strict=True)
            if span
        ]
    )
    given, found = pairs[:, 0], pairs[:, 1]
    middles = found.mean(axis=1)
    inside = np.mean((given[:, 0] <= middles) & (middles <= given[:, 1]))
    print(f"  of {len(pairs)} words, {inside:.1%} are heard within their timing")
    for edge, lags_ms in zip(("starts", "ends"), 1000 * (found - given).T, strict=True):
        low, median, high = np.percentile(lags_ms, [5, 50, 95])
        print(f"  {edge} are heard {median:+.0f} ms from ours (90% from {low:+.0f} to {high:+.0f})")


def cuts(folder, rows):
    """Print the word error under a plan whose only engine is too short for most rows."""
    config, out = folder / "worker.toml", folder / "cut"
    options = "--codes-length", 176, "--output", folder / "short.onnx", "--config", config
    plan = speechqueue(folder, "convert", "kokoro", *options)["plan"]
    config.write_text(f"{config.read_text()}plans.short = '{json.dumps(plan)}'")
    ours("kokoro", write_rows(folder, rows), out, "--config", config, "--plan", "short")
    count = sum(row["decoder_steps"] - row["segments"] for row in speechqueue(out, "results"))
    percent = word_error([text for _, text in rows], [out / f"{id}.wav" for id, _ in rows])
    print(f"af_heart with {count} cuts: {percent:.2f}%", flush=True)


def main(folder, manifest, only, sample):
    make_config(folder)
    rows = [line.split("|", 1) for line in manifest.read_text().splitlines()]
    rows = random.Random(0).sample(rows, sample)
    if only in (None, "english"):
        for speaker in ("af_heart", "am_michael", "bf_emma"):
            timings(compare(folder, speaker, rows, WHISPER), rows)
    if only in (None, "cuts"):
        cuts(folder, rows)
    if only in (None, "languages"):
        texts = json.loads(Path(__file__).with_name("kokoro_languages.json").read_text())
        for speaker, its in texts.items():
            compare(folder, speaker, list(enumerate(its)), "openai/whisper-small")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--only", choices=["english", "cuts", "languages"])
    parser.add_argument("--sample", type=int, default=50)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
