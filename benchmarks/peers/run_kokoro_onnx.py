"""kokoro-onnx as a peer, one process a core.

    python benchmarks/peers/run_kokoro_onnx.py FOLDER SPEAKER ROWS.csv OUT PROCESSES

FOLDER has the hub's files. Each `id|text` row is spoken whole, by that package's defaults.
"""

import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import onnxruntime
import soundfile
from kokoro_onnx import Kokoro

LANGUAGES = {
    "a": "en-us",
    "b": "en-gb",
    "e": "es",
    "f": "fr-fr",
    "h": "hi",
    "i": "it",
    "p": "pt-br",
}


def load(model, speakers):
    global kokoro
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    kokoro = Kokoro.from_session(onnxruntime.InferenceSession(str(model), options), str(speakers))


def speak(speaker, text, path):
    soundfile.write(path, *kokoro.create(text, speaker, lang=LANGUAGES[speaker[0]]))


if __name__ == "__main__":
    folder, speaker, manifest, out, processes = sys.argv[1:]
    (out := Path(out)).mkdir()
    styles = np.fromfile(f"{folder}/voices/{speaker}.bin", np.float32).reshape(-1, 1, 256)
    np.savez(out / "speakers.npz", **{speaker: styles})
    rows = (line.split("|", 1) for line in Path(manifest).read_text().splitlines())
    with Pool(int(processes), load, [f"{folder}/onnx/model.onnx", out / "speakers.npz"]) as pool:
        pool.starmap(speak, [(speaker, text, out / f"{id}.wav") for id, text in rows], chunksize=1)
