"""One context of the stand-in runtime: `npu.py ROOT`, with a socket as standard input.

It finds the engine that it is given under ROOT/engines, and runs the ONNX graph beside it, with
inputs and outputs rounded to fp16. It notes calls in ROOT/calls. While ROOT/fault holds, say,
`run -2`, that call fails with that code; `noise` spoils the audio, as a board can, and `noise 4`
does so on the core with that mask alone. A run holds its core for the time in ROOT/seconds.
"""

import fcntl
import math
import socket
import struct
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

CALLS = ["init", "set_cores", "query", "set_input", "run", "get_output", "destroy"]
TYPES = {0: np.float32, 1: np.float16, 8: np.int64}
NO_LAYOUT = 3
MODEL_INVALID, PARAM_INVALID, INPUT_INVALID = -6, -5, -8


class Npu:
    """Each method is a call of the C API. It returns bytes, or an error code."""

    def __init__(self, root):
        self.root = root
        self.inputs = {}
        self.mask = 1

    def answer(self, call, *arguments):
        self.fault, _, self.code = (self.root / "fault").read_text().partition(" ")
        return int(self.code) if call == self.fault else getattr(self, call)(*arguments)

    def init(self, flags, _, data):
        engines = [path for path in self.root.glob("engines/*.rknn") if path.read_bytes() == data]
        if not engines:
            return MODEL_INVALID
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(engines[0].with_suffix(".onnx"), options)
        self.ports = [self.session.get_inputs(), self.session.get_outputs()]
        self.outputs = [np.zeros(port.shape, np.float32) for port in self.ports[1]]
        return self.note("init")

    def set_cores(self, mask, *_):
        self.mask = mask
        return self.note(f"cores {mask}")

    def query(self, question, index, _):
        if question == 0:
            return struct.pack("<II", *map(len, self.ports))
        if question in (1, 2):
            return describe(index, self.ports[question - 1][index])
        if question == 5:
            return struct.pack("256s256s", b"2.3.2 (stand-in@2025-04-09T09:09:27)", b"0.9.8")
        return MODEL_INVALID if question == 13 else PARAM_INVALID  # 13: it has no dynamic shapes

    def set_input(self, index, kind, data):
        port, values = self.ports[0][index], np.frombuffer(data, TYPES[kind])
        if values.size != math.prod(port.shape) or (kind == 8) != ("int64" in port.type):
            return INPUT_INVALID
        self.inputs[port.name] = (values if kind == 8 else rounded(values)).reshape(port.shape)
        return b""

    def run(self, *_):
        with (self.root / f"core-{self.mask}").open("w") as core:
            fcntl.flock(core, fcntl.LOCK_EX)
            began = time.monotonic()
            self.outputs = [rounded(values) for values in self.session.run(None, self.inputs)]
            if seconds := float((self.root / "seconds").read_text()):
                time.sleep(max(0, began + seconds - time.monotonic()))
                self.note(f"run {self.mask} {began} {time.monotonic()}")
        if self.fault == "noise" and self.code in ("", str(self.mask)):
            self.outputs[0] = self.outputs[0][..., ::-1].copy()
        return b""

    def get_output(self, index, as_float, _):
        return self.outputs[index].astype(np.float32 if as_float else np.float16).tobytes()

    def destroy(self, *_):
        return self.note("destroy")

    def note(self, line):
        with (self.root / "calls").open("a") as calls:
            print(line, file=calls)
        return b""


def rounded(values):
    return values.astype(np.float16).astype(np.float32)


def describe(index, port):
    """The start of an `rknn_tensor_attr`."""
    kind = 8 if "int64" in port.type else 1
    shape = port.shape
    count, dims = math.prod(shape), [*shape, *[0] * 16][:16]
    size = count * np.dtype(TYPES[kind]).itemsize
    name = port.name.encode()
    return struct.pack("<18I256s4I", index, len(shape), *dims, name, count, size, NO_LAYOUT, kind)


def serve(npu, stream):
    while request := stream.read(16):
        call, first, second, size = struct.unpack("<4I", request)
        result = npu.answer(CALLS[call], first, second, stream.read(size))
        code, reply = (result, b"") if isinstance(result, int) else (0, result)
        stream.write(struct.pack("<iI", code, len(reply)) + reply)
        stream.flush()


if __name__ == "__main__":
    serve(Npu(Path(sys.argv[1])), socket.socket(fileno=0).makefile("rwb"))
