"""Copy a Piper voice as sherpa-onnx wants it: its settings in the graph, and its ids in a list.

python benchmarks/peers/to_sherpa.py VOICE.onnx COPY.onnx
"""

import json
import shutil
import sys
from pathlib import Path

import onnx

model, copy = map(Path, sys.argv[1:])
config = json.loads(Path(shutil.copy(f"{model}.json", f"{copy}.json")).read_bytes())
graph = onnx.load(model)
metadata = {
    "model_type": "vits",
    "comment": "piper",
    "language": config["language"]["name_english"],
    "voice": config["espeak"]["voice"],
    "has_espeak": "1",
    "n_speakers": str(config["num_speakers"]),
    "sample_rate": str(config["audio"]["sample_rate"]),
}
onnx.helper.set_model_props(graph, metadata)
onnx.save(graph, copy)
ids = config["phoneme_id_map"]
tokens = (f"{symbol} {ids[symbol][0]}\n" for symbol in ids if len(symbol) == 1)
copy.with_name("tokens.txt").write_text("".join(tokens))
