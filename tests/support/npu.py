"""A board's files, and graphs and engines for the NPU's tests."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from speechqueue.speech.files.cache import read_entry
from support.commands import Cli
from support.piper_voice import make_tiny_voice

REAL_VOICE = "en_US-ljspeech-medium"

_CORTEX_A76 = """processor\t: {}
Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x4
CPU part\t: 0xd0b
CPU revision\t: 0

"""

BOARD_FILES = {
    # ONNX Runtime for aarch64 crashes on an x86 host's.
    "proc/cpuinfo": "".join(map(_CORTEX_A76.format, range(os.cpu_count()))),
    "proc/device-tree/compatible": "xunlong,orangepi-5-plus\0rockchip,rk3588\0",
    "sys/class/thermal/thermal_zone0/temp": "46230\n",
    "sys/class/thermal/thermal_zone1/temp": "51769\n",
    "sys/kernel/debug/rknpu/load": "NPU load:  Core0: 28%, Core1:  0%, Core2: 100%,\n",
    "sys/module/rknpu/version": "0.9.8\n",
    "dev/dri/renderD128": "",
    "dev/dri/renderD129": "",
}


def make_board(root):
    """Lay out under `root` the files through which a board's kernel describes it."""
    for name, text in BOARD_FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for node, driver in [("renderD128", "rockchip-drm"), ("renderD129", "RKNPU")]:
        device = root / "sys/class/drm" / node / "device"
        device.mkdir(parents=True)
        (root / "sys/bus/platform/drivers" / driver).mkdir(parents=True)
        (device / "driver").symlink_to(f"../../../../bus/platform/drivers/{driver}")
    return root


def give_cpus(root, capacities):
    for cpu, capacity in enumerate(capacities):
        (folder := root / f"sys/devices/system/cpu/cpu{cpu}").mkdir(parents=True)
        (folder / "cpu_capacity").write_text(f"{capacity}\n")


def make_graph(inputs, outputs, body, **constants):
    """A model from ONNX's text syntax, with every node named after its output."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> step ({inputs}) => ({outputs}) {{ {body} }}'
    )
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    for name, values in constants.items():
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def real_conversion(tmp_path_factory):
    """The default voice's engine, and `convert`'s report, with the default options."""
    folder = _once(tmp_path_factory, "real", lambda folder: REAL_VOICE)
    return folder / "real.rknn", json.loads((folder / "report.json").read_text())


def tiny_conversion(tmp_path_factory):
    """A tiny voice of two speakers, and its engine with B=40."""
    voice = partial(make_tiny_voice, speakers=2, name="voice")
    folder = _once(tmp_path_factory, "tiny", voice, "--codes-length", 40)
    return folder / "voice.onnx", folder / "tiny.rknn"


def _once(tmp_path_factory, name, make_voice, *options):
    """The real compiler takes seconds to start, so all of a run's processes share its work."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def convert(folder):
        arguments = [make_voice(folder), "--output", f"{name}.rknn", *options]
        (folder / "report.json").write_text(json.dumps(Cli(folder).json("convert", *arguments)))

    return read_entry(shared / f"converted-{name}", convert, Path)[0]
