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
