import signal

import pytest

from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.errors import ModelError


def test_what_the_child_prints_does_not_spoil_its_reply():
    assert run_in_child("builtins:print", "noise") is None


def test_a_child_that_the_kernel_kills_says_so_whatever_it_last_logged():
    script = f"import os; os.write(2, b'a warning'); os.kill(os.getpid(), {signal.SIGKILL})"
    with pytest.raises(ModelError, match="ended by SIGKILL, as when memory runs out"):
        run_in_child("builtins:exec", script)


def reporting(then):
    return (
        "import ctypes, time; from speechqueue.speech.child_process import report_progress\n"
        f"for _ in range(20): report_progress(); {then}"
    )


def test_a_child_that_stalls_is_stopped_though_it_holds_the_gil():
    with pytest.raises(ModelError, match="hung, and was stopped after 1 s with no progress"):
        run_in_child("builtins:exec", reporting("ctypes.PyDLL(None).pause()"), stall_seconds=1)


def test_a_child_that_reports_progress_may_outlast_its_limit():
    assert run_in_child("builtins:exec", reporting("time.sleep(0.25)"), stall_seconds=3) is None
