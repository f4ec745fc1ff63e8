"""Runs on the emulated board, and calls our `rknn` engine there for a test that runs off it."""

import logging
import os
import pickle
import platform
import sys
from dataclasses import replace

from speechqueue.speech.engines import open_engine
from speechqueue.speech.memory.parts import LoadOptions


class Relay:
    def __init__(self):
        self.contexts = []

    def open(self, file):
        return replace(open_engine("rknn", file), load=None)

    def load(self, file, slot_number):
        engine = open_engine("rknn", file)
        self.contexts.append(engine.load(LoadOptions(slot_number)))
        return len(self.contexts) - 1, engine.runtime_versions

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
    while requests.peek(1):
        method, *arguments = pickle.load(requests)
        try:
            reply = getattr(relay, method)(*arguments)
        except Exception as error:
            reply = error
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The runtime prints.
    serve(Relay(), sys.stdin.buffer, replies)
