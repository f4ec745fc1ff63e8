"""Run a function in a process of its own, so that its imports and its peak memory end with it."""

import ctypes
import importlib
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

from speechqueue.speech.errors import ModelError

_PR_SET_PDEATHSIG = 1

_reply: TextIO | None = None
"""In a child, the pipe to its parent."""


def run_in_child(
    function: str,
    *arguments: object,
    on_progress: Callable[[], None] = lambda: None,
    stall_seconds: float = math.inf,
) -> Any:
    """Call `package.module:name` and return its result. Both travel as JSON, paths as strings.

    Any failure becomes a `ModelError`, as does a wait of `stall_seconds` after a `report_progress`.
    """
    # -P keeps a user's own `onnx.py` in the working directory from being imported.
    script = f"import sys, {__name__} as child; child._serve(*sys.argv[1:])"
    command = [sys.executable, "-P", "-c", script, function, json.dumps(arguments, default=str)]
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    try:
        output, log = _wait(child, on_progress, stall_seconds)
    except BaseException:
        child.kill()
        with suppress(subprocess.TimeoutExpired):  # Even SIGKILL waits for a driver that has hung.
            child.communicate(timeout=1)
        raise
    if child.returncode < 0:
        raise ModelError(f"the process for {function} {describe_signal(-child.returncode)}")
    if child.returncode:
        last_line = log.decode(errors="replace").strip().rpartition("\n")[2]
        raise ModelError(last_line or f"{function} ended with status {child.returncode}")
    return json.loads(output)


def report_progress() -> None:
    """Tell `run_in_child` that its child, which calls this, is still at work."""
    if _reply:
        print(file=_reply, flush=True)  # Blank lines before JSON do not change it.


def _wait(
    child: "subprocess.Popen[bytes]", on_progress: Callable[[], None], stall_seconds: float
) -> tuple[bytes, bytes]:
    heard, deadline = None, math.inf
    while time.monotonic() < deadline:
        try:
            return child.communicate(timeout=1)
        except subprocess.TimeoutExpired as waiting:
            on_progress()
            if waiting.output != heard:
                heard, deadline = waiting.output, time.monotonic() + stall_seconds
    raise ModelError(f"it hung, and was stopped after {stall_seconds:g} s with no progress")


def describe_signal(number: int) -> str:
    cause = ", as when memory runs out" if number == signal.SIGKILL else ""
    return f"was ended by {signal.Signals(number).name}{cause}"


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _serve(function: str, arguments: str) -> None:
    global _reply
    # An orphan would go on writing into a cache entry that the next process starts afresh.
    die_with_parent()
    # Runtimes print from C, some of it only at exit, so the reply gets the pipe to itself.
    _reply = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    module, name = function.split(":")
    try:
        result = getattr(importlib.import_module(module), name)(*json.loads(arguments))
    except ModelError as error:
        sys.exit(" ".join(str(error).split()))
    with _reply:
        json.dump(result, _reply)
