"""Puts a real worker on the simulated board of `overlap.py`. Python imports this at start-up."""

import json
import os
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

from speechqueue.speech.engines import rknn
from speechqueue.speech.families.piper.acoustic import PiperAcoustic
from speechqueue.speech.families.qwen3.talker import Talker
from speechqueue.speech.route import OpenRoute
from support.emulated_board import RelayClient

del os.environ["PYTHONPATH"]  # The worker's own helper programs stay as they are.
ROOT = Path(os.environ["SIMULATED_BOARD"])
SETTINGS = json.loads(os.environ["SIMULATED_SETTINGS"])


def take_set_time(owner, name):
    """Have a pass of the acoustic model last as long as on a core of its own."""
    real = getattr(owner, name)

    def padded(*arguments):
        done_at = time.monotonic() + float((ROOT / "cpu-seconds").read_text())
        result = real(*arguments)
        time.sleep(max(0, done_at - time.monotonic()))
        return result

    setattr(owner, name, padded)


@cache
def relay():
    return RelayClient(ROOT / "python")


take_set_time(PiperAcoustic, "speak")
take_set_time(Talker, "step")
rknn.open_engine = lambda file: replace(relay().open_engine(file), npu_cores=SETTINGS["cores"])
if not SETTINGS["overlap"]:
    OpenRoute.on_npu = False
