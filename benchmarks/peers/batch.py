"""Drive a peer over a batch: its processes each take the next segment, and this one writes WAVs.

    python benchmarks/peers/PEER.py MODEL.onnx JOBS.json OUT PROCESSES THREADS

JOBS.json is what `speechqueue submit --dry-run --json` prints. So a peer speaks the same sentences
as speechqueue does, without paying to read or split them, and spreads even one book over all cores.
"""

import json
import sys
import wave
from itertools import islice
from multiprocessing import Pool
from pathlib import Path

import numpy as np


def to_pcm(samples):
    return (np.asarray(samples, np.float32).clip(-1, 1) * 32767).astype("<i2").tobytes()


def main(load, speak):
    """`load(model, config, threads)` runs once a process; `speak(text)` returns 16-bit PCM."""
    model, listing, out = map(Path, sys.argv[1:4])
    processes, threads = map(int, sys.argv[4:])
    config = json.loads(Path(f"{model}.json").read_bytes())
    jobs = json.loads(listing.read_bytes())
    out.mkdir()
    with Pool(processes, load, [model, config, threads]) as pool:
        clips = pool.imap(speak, [text for job in jobs for text in job["segments"]])
        for job in jobs:
            with wave.open(str(out / f"{job['id']}.wav"), "wb") as file:
                file.setparams((1, 2, config["audio"]["sample_rate"], 0, "NONE", ""))
                for clip in islice(clips, len(job["segments"])):
                    file.writeframesraw(clip)
