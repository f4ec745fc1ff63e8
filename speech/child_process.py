"""Run a function in a process of its own, so that its imports and its peak memory end with it."""

import ctypes
import importlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from speechqueue.speech.errors import ModelError

_PR_SET_PDEATHSIG = 1


def run_in_child(
    function: str, *arguments: object, on_progress: Callable[[], None] = lambda: None
) -> Any:
    """Call `package.module:name` and return its result. Both travel as JSON, paths as strings.

    Any failure becomes a `ModelError`.
    """
    # -P keeps a user's own `onnx.py` in the working directory from being imported.
    command = [sys.executable, "-P", "-m", __name__, function, json.dumps(arguments, default=str)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe) as child:
        while True:
            try:
                output, log = child.communicate(timeout=1)
                break
            except subprocess.TimeoutExpired:
                on_progress()
    if child.returncode < 0:
        raise ModelError(f"the process for {function} {describe_signal(-child.returncode)}")
    if child.returncode:
        last_line = log.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(last_line or f"{function} ended with status {child.returncode}")
    return json.loads(output)


def describe_signal(number: int) -> str:
    cause = ", as when memory runs out" if number == signal.SIGKILL else ""
    return f"was ended by {signal.Signals(number).name}{cause}"


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _main(function: str, arguments: str) -> None:
    # An orphan would go on writing into a cache entry that the next process starts afresh.
    die_with_parent()
    # Runtimes print from C, some of it only at exit, so the reply gets the pipe to itself.
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    module, name = function.split(":")
    try:
        result = getattr(importlib.import_module(module), name)(*json.loads(arguments))
    except ModelError as error:
        sys.exit(" ".join(str(error).split()))
    with reply:
        json.dump(result, reply)


if __name__ == "__main__":
    _main(*sys.argv[1:])
