"""Copy Kokoro and one speaker as the peers want them, with a config in the form of Piper's.

python benchmarks/peers/copy_kokoro.py FOLDER SPEAKER COPY.onnx
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx

LANGUAGES = {
    "a": "en-us",
    "b": "en-gb",
    "e": "es",
    "f": "fr-fr",
    "h": "hi",
    "i": "it",
    "p": "pt-br",
}
SAMPLE_RATE = 24000

folder, speaker, copy = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
language = LANGUAGES[speaker[0]]
config = {"audio": {"sample_rate": SAMPLE_RATE}, "espeak": {"voice": language}, "kokoro": True}
Path(f"{copy}.json").write_text(json.dumps(config))
styles = np.fromfile(folder / f"voices/{speaker}.bin", np.float32).reshape(-1, 1, 256)
np.savez(copy.with_name("speakers.npz"), speaker=styles)

# The rest is for sherpa-onnx.
styles.tofile(copy.with_name("speakers.bin"))
graph = onnx.load(folder / "onnx/model.onnx")
metadata = {
    "model_type": "kokoro",
    "version": "2",
    "voice": language,
    "has_espeak": "1",
    "n_speakers": "1",
    "sample_rate": str(SAMPLE_RATE),
    "style_dim": ",".join(map(str, styles.shape)),
}
onnx.helper.set_model_props(graph, metadata)
onnx.save(graph, copy)
ids = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
copy.with_name("tokens.txt").write_text("".join(f"{symbol} {ids[symbol]}\n" for symbol in ids))
