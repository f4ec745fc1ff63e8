"""Qwen3-TTS's engines at the 0.6B's sizes, with random weights, in Rockchip's simulator.

    python benchmarks/qwen_engines.py

Run `make test-tools` first.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.speech.engines.rknn_file import read_header
from support import qwen
from support.qwen_engines import simulate

with TemporaryDirectory() as folder:
    simulation = simulate(qwen.weights("full"), Path(folder), window_size=37)
    for size, placement in simulation.placements.items():
        engine = Path(folder, f"b{size}.rknn")
        cache = read_header(engine).signature.inputs[-1]
        print(f"B={size}: {engine.stat().st_size:,} bytes, a cache of {cache.size:,} values")
        print(f"  {placement}")
print(f"stateful, 16 + 64: {simulation.stateful_db:.1f} dB against fp32 stateful")
print(f"window, on B=37: {simulation.window_db:.1f} dB against CPU window")
