"""Rockchip's compiler and simulator, in a process of their own: a bad graph can make them abort."""

import io
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from speechqueue.domain.wording import count
from speechqueue.speech.child_process import describe_signal
from speechqueue.speech.conversion.environment import SDK_VERSION, find_compiler
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.engines.rknn_file import make_label
from speechqueue.speech.errors import EngineCheckError, ModelError

_SCRIPT = Path(__file__).with_name("toolkit_process.py")
_FREE_TENSORS = {"MALLOC_MMAP_THRESHOLD_": str(2**20)}
"""Has glibc return each large tensor that the simulator frees, or its heap grows by all of them."""
_LAYER_ROW = re.compile(r"D RKNN: \[.*?\] \d+ +(\w+) +\w+ +(NPU|CPU|GPU) ")
_ERROR_LINE = re.compile(r"\w*(Error|Exception)\b|E (?!RKNN: .*Unkown op target)(?!.*====)")


@dataclass(frozen=True)
class Placement:
    """Where the compiler put the graph's ops, by its own log."""

    npu_ops: int
    cpu_ops: dict[str, int]
    """How many of each type. The graph's inputs and outputs are not ops."""
    regtask_lines: int
    """Complaints that a value overflowed a register field. The compiler carries on regardless."""

    @classmethod
    def from_log(cls, path: Path) -> Self:
        ops: Counter[tuple[str, str]] = Counter()
        overflows = 0
        with path.open(errors="replace") as log:
            for line in log:
                overflows += "REGTASK" in line
                if (row := _LAYER_ROW.match(line)) and not row[1].endswith("putOperator"):
                    ops[row[1], row[2]] += 1
        elsewhere = {op: number for (op, unit), number in ops.most_common() if unit != "NPU"}
        return cls(ops.total() - sum(elsewhere.values()), elsewhere, overflows)


class Simulator:
    """The graph that was just compiled, in simulated fp16. It is a `Context`."""

    def __init__(self, process: subprocess.Popen[bytes], pipe: "Connection[Any, Any]", log: Path):
        self._process, self._pipe, self._log = process, pipe, log
        self._receive("compiler")
        self.placement = Placement.from_log(log)

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        request = io.BytesIO()
        np.savez(request, *inputs)
        with suppress(ConnectionError):  # It has ended, and the reply will say how.
            self._pipe.send_bytes(request.getvalue())
        return list(np.load(io.BytesIO(self._receive("simulator"))).values())

    def close(self) -> None:
        self._process.kill()

    def _receive(self, part: str) -> bytes:
        try:
            return self._pipe.recv_bytes()
        except (EOFError, ConnectionError):
            raise ModelError(f"the RKNN {part} failed: {self._failure_reason()}") from None

    def _failure_reason(self) -> str:
        if (code := self._process.wait()) < 0:
            return f"it {describe_signal(-code)}"
        lines = self._log.read_text(errors="replace").strip().splitlines() or [f"exit code {code}"]
        return next(filter(_ERROR_LINE.match, reversed(lines)), lines[-1])


@contextmanager
def compile_graph(
    graph: Path, engine: Path, target: str, decoder_digest: str | None
) -> Iterator[Simulator]:
    """Write the fp16 engine for a step graph, and keep its simulator open.

    The label must be given before compiling, so an engine that then overflows is deleted.
    """
    label = make_label(decoder_digest) if decoder_digest else ""
    arguments = [SDK_VERSION, target, label, graph.absolute(), engine.absolute()]
    ours, theirs = Pipe()
    # The toolkit leaves several copies of the graph in its working folder, and /tmp may be small.
    with ours, TemporaryDirectory(prefix=".compiling-", dir=engine.absolute().parent) as scratch:
        log = Path(scratch, "log")
        with theirs, log.open("wb") as output:
            process = subprocess.Popen(
                [find_compiler(), "-I", "-u", _SCRIPT, str(theirs.fileno()), *map(str, arguments)],
                cwd=scratch,
                env=os.environ | _FREE_TENSORS | {"TMPDIR": scratch},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
            )
        try:
            simulator = Simulator(process, ours, log)
            if lines := simulator.placement.regtask_lines:
                engine.unlink()
                raise EngineCheckError(
                    f"the compiler logged {count(lines, 'REGTASK line')}: the engine would "
                    "overflow the NPU's registers, which can hang a board; drop --onnx if you "
                    "gave it, or else use a smaller --codes-length"
                )
            yield simulator
        finally:
            process.kill()
            process.wait()
