"""Engines to publish, and a host whose copies and checks are the test's own."""

import secrets
from pathlib import Path

import numpy as np
import onnx

from speechqueue.domain.publications import PlanCheck
from speechqueue.domain.voices import Model
from speechqueue.speech.families import open_weights
from speechqueue.workers.published import checker, copies, trial


def make_engine(model, path, size=40, *, broken=False, fp16=False, padding_bytes=0):
    """Write a step graph. A `broken` one fits its voice, but gives the wrong sound.

    With `fp16` it passes for one of that precision. The padding only makes it slow to fetch.
    """
    open_weights(Model(str(model))).write_step_graph(size, path)
    graph = onnx.load(path)
    if broken:
        weight = max(graph.graph.initializer, key=lambda t: len(t.raw_data) * (len(t.dims) > 2))
        wrong = -onnx.numpy_helper.to_array(weight)
        weight.CopyFrom(onnx.numpy_helper.from_array(wrong, weight.name))
    if fp16:
        unused = np.zeros(10**6, np.float16)
        graph.graph.initializer.append(onnx.numpy_helper.from_array(unused, "unused"))
    graph.doc_string = " " * padding_bytes
    onnx.save(graph, path)
    return path


def own_host(monkeypatch, folder):
    """Have this process start with no copies and no passed checks. Returns the copies' folder."""
    monkeypatch.setattr(copies, "cache_root", lambda: folder)
    monkeypatch.setattr(checker, "_PASSES", f"plan-checks-{secrets.token_hex(4)}")
    return folder / "published/files"


def stand_in_for_trials(monkeypatch):
    """Have every plan pass with no child process: the larger its main engine's B, the faster.

    Returns the list of the digests of the main engines that were tried.
    """
    tried = []

    def try_plan(model, plan, *_):
        route = trial.open_for_trial(model, plan)
        tried.append(plan.main and Path(plan.main).name)
        main = route.engines.get("main")
        return PlanCheck(1 / trial.group_frames(main, route.weights.layout) if main else 1, 99.0)

    monkeypatch.setattr(trial, "try_plan", try_plan)
    return tried
