"""A simulation of a board's CPU and its three NPU cores at work together.

    python benchmarks/overlap.py [piper] [qwen]

A real worker drives Rockchip's real wheel under qemu. Each run of the stand-in runtime holds its
core for a set time, and each pass of the acoustic model is padded to one.
Run `make test-tools` first.
"""

import json
import os
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import soundfile

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import speechqueue
from support import qwen
from support.commands import Cli
from support.emulated_board import EmulatedBoard
from support.piper_voice import make_tiny_voice

HERE = Path(__file__).parent
RUN_SECONDS = 0.2
COSTS = ("acoustic", "decoder", "wall")


class Simulation:
    def __init__(self, folder, model, component, size):
        self.folder, self.cli = folder, Cli(folder)
        self.board = EmulatedBoard(folder / "board")
        self.cli("convert", model, "--output", "engine.rknn", "--codes-length", size)
        engine = self.board.install(folder / "engine.rknn")
        (folder / "worker.toml").write_text(
            f'[voices.base]\nmodel = "{model}"\ndefault_plan = "npu"\n'
            f'plans.npu.{component} = {{ impl = "rknn", artifacts.main = "{engine}" }}\n'
        )
        os.environ["SPEECHQUEUE_DATABASE_URL"] = f"sqlite:///{folder}/queue.db"

    def run(self, label, texts, voice, slots, cpu_seconds, *, cores=3, overlap=True):
        """Render the texts on a warm worker. `cpu_seconds` sizes a pass from a warm-up's job."""
        self.board.reset()
        self.board.set_run_seconds(RUN_SECONDS)
        (pace := self.board.root / "cpu-seconds").write_text("0")
        rigging = {
            "PYTHONPATH": f"{HERE}/simulated_board:{HERE.parent}/tests",
            "SIMULATED_BOARD": str(self.board.root),
            "SIMULATED_SETTINGS": json.dumps({"cores": cores, "overlap": overlap}),
        }
        with closing(self.cli), speechqueue.Client() as client:
            options = "--config", "worker.toml", "--slots", slots
            self.cli.start("worker", *options, env=os.environ | rigging)
            while not any(worker.state == "live" for worker in client.status().workers):
                time.sleep(0.2)
            while self.board.calls.count("init") < cores:
                self._render(client, texts[:12], voice)
            pace.write_text(str(cpu_seconds(self._render(client, texts[:1], voice)[0])))
            began = time.monotonic()
            rows = self._render(client, texts, voice)
            seconds = time.monotonic() - began

        runs = [call.split()[1:] for call in self.board.calls if call.startswith("run")]
        busy = [
            sum(float(b) - float(a) for core, a, b in runs if core == mask and float(a) > began)
            for mask in "124"
        ]
        total = {name: sum(getattr(row, f"{name}_seconds") for row in rows) for name in COSTS}
        print(
            f"  {label}: {seconds:.1f} s; NPU cores busy "
            f"{', '.join(f'{each / seconds:.0%}' for each in busy)}; of the slots' time, "
            f"{', '.join(f'{name} {each / slots / seconds:.0%}' for name, each in total.items())}; "
            f"first audio {mean(row.first_audio_seconds for row in rows):.2f} s",
            flush=True,
        )
        return seconds

    def _render(self, client, texts, voice):
        batch = client.submit(texts, voice=voice, no_reuse=True, verify="none", greedy=True).batch
        client.wait(batch)
        rows = list(client.results(batch))
        assert {(row.state, row.impl) for row in rows} == {("done", "rknn")}
        return rows


def piper(folder):
    """Three slots, whose CPU and NPU take equally long over each of 300 segments."""
    simulation = Simulation(folder, make_tiny_voice(folder), "decoder", 40)
    job = (["Gate nine is now open."] * 300, "base", 3, lambda row: row.decoder_seconds)
    serial = simulation.run("in turn", *job, overlap=False)
    print(f"  {serial / simulation.run('overlapped', *job):.2f} times the throughput")


def qwen3(folder):
    """One slot, whose talker makes 48 segments' frames as fast as three cores can decode them."""
    model = qwen.checkpoint()
    simulation = Simulation(folder, model, "speech_decoder", 16)
    soundfile.write(folder / "clip.wav", qwen.hum(), 24_000)
    simulation.cli("voices", "add", "anna", "--model", model, "--reference", "clip.wav")

    def pass_seconds(row):
        return 16 * row.decoder_seconds / 3 / (row.samples / 1920)

    job = ([qwen.RUSSIAN[:110]] * 48, "anna", 1, pass_seconds)
    one = simulation.run("one core", *job, cores=1)
    print(f"  {one / simulation.run('three cores', *job):.2f} times the throughput")


if __name__ == "__main__":
    parts = {"piper": piper, "qwen": qwen3}
    for name in sys.argv[1:] or parts:
        print(f"{name}, simulated: {parts[name].__doc__}", flush=True)
        with TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
