"""Runs on the emulated board, and calls our `rknn` engine there for a test that runs off it."""

import logging
import os
import pickle
import platform
import sys
import threading
from dataclasses import replace

from speechqueue.speech.engines import open_engine
from speechqueue.speech.memory.parts import LoadOptions


class Relay:
    def __init__(self):
        self.contexts = {}

    def open(self, file):
        return replace(open_engine("rknn", file), load=None)

    def load(self, file, npu_core):
        engine = open_engine("rknn", file)
        context = engine.load(LoadOptions(npu_core=npu_core))
        self.contexts[id(context)] = context
        return id(context), engine.runtime_versions

    def run(self, handle, inputs):
        return self.contexts[handle].run(inputs)

    def close(self, handle):
        self.contexts[handle].close()

    def describe_process(self):
        return {
            "machine": platform.machine(),
            "wheel": sys.modules["rknnlite.api.rknn_runtime"].__file__,
            "level_names": (logging.getLevelName("INFO"), logging.getLevelName(logging.ERROR)),
        }


def serve(relay, requests, replies):
    """Answer each request on a thread of its own, as a slot's decoders call the wheel."""
    writing = threading.Lock()

    def answer(number, method, *arguments):
        try:
            reply = getattr(relay, method)(*arguments)
        except Exception as error:
            reply = error
        with writing:
            pickle.dump((number, reply), replies)
            replies.flush()

    while requests.peek(1):
        threading.Thread(target=answer, args=pickle.load(requests)).start()


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The runtime prints.
    serve(Relay(), sys.stdin.buffer, replies)
