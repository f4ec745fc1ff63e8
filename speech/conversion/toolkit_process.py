"""Compile a step graph with rknn-toolkit2, then simulate its steps on request.

This file is a script for the compiler's own Python, where speechqueue is not installed.
The simulator cannot load an engine file: it runs only the graph that this process has built.
"""

import io
import sys
from importlib import import_module
from importlib.metadata import distributions
from multiprocessing.connection import Connection
from typing import Any

import numpy as np


def main(
    descriptor: str, sdk_version: str, target: str, label: str, graph: str, engine: str
) -> None:
    installed = next((found.version for found in distributions(name="rknn-toolkit2")), None)
    if installed != sdk_version:
        sys.exit(
            f"Error: rknn-toolkit2 is {installed or 'not installed'} in {sys.executable}, "
            f"which needs {sdk_version}"
        )
    _disable_memory_arenas()
    toolkit = import_module("rknn.api").RKNN(verbose=True)  # only a verbose log places each op
    # Level 1 is what audio.cpp proved on boards. Higher ones may rewrite more of the graph.
    if (
        toolkit.config(target_platform=target, custom_string=label or None, optimization_level=1)
        or toolkit.load_onnx(graph)
        or toolkit.build(do_quantization=False)
        or toolkit.export_rknn(engine)
        or toolkit.init_runtime()
    ):
        sys.exit(1)

    with Connection(int(descriptor)) as parent:
        reply = b""  # the first one says that the engine is built
        while True:
            parent.send_bytes(reply)
            try:
                inputs = list(np.load(io.BytesIO(parent.recv_bytes())).values())
            except EOFError:
                return
            outputs = io.BytesIO()
            np.savez(outputs, *toolkit.inference(inputs, data_format=["nchw"] * len(inputs)))
            reply = outputs.getvalue()


def _disable_memory_arenas() -> None:
    """Have ONNX Runtime free each tensor after its use.

    The simulator opens a session for every op, and their arenas would keep all of a step's tensors.
    """
    runtime = import_module("onnxruntime")
    start_session = runtime.InferenceSession.__init__

    def start(session: object, model: object, sess_options: Any = None, **settings: Any) -> None:
        options = sess_options or runtime.SessionOptions()
        options.enable_cpu_mem_arena = False
        start_session(session, model, options, **settings)

    runtime.InferenceSession.__init__ = start


if __name__ == "__main__":
    main(*sys.argv[1:])
