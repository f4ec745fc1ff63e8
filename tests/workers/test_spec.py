"""How many slots a worker starts, and on which CPUs."""

import os

import pytest

from speechqueue.jobs.settings import Settings
from speechqueue.workers import host
from speechqueue.workers.config import VoiceConfig, WorkerConfig
from speechqueue.workers.spec import register_worker
from support.slots import HandWorker

NPU = {"npu": {"decoder": {"impl": "rknn", "artifacts": {"main": "b64.rknn"}}}}

pytestmark = pytest.mark.usefixtures("isolated_queue")


@pytest.fixture(autouse=True)
def pinned(monkeypatch):
    """On a host with four big cores: the sets of CPUs that processes have kept to."""
    sets = []
    monkeypatch.setattr(host, "find_big_cores", lambda: {4, 5, 6, 7})
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cpus: sets.append(cpus))
    return sets


@pytest.mark.parametrize(
    ("chip", "plans", "slots"),
    [
        ("rk3588", NPU, 3),
        ("rk3588s", NPU, 3),
        ("rk3576", NPU, 2),
        ("rk3566", NPU, 1),
        ("rk3568", NPU, 1),
        ("rk3588", {}, 4),
        (None, NPU, 4),
    ],
)
def test_the_default_slots_follow_the_chip(tiny_model, monkeypatch, chip, plans, slots):
    monkeypatch.setattr(host, "read_soc", lambda: chip)
    config = WorkerConfig(voices={"v": VoiceConfig(model=str(tiny_model), plans=plans)})
    assert register_worker(Settings.load(), config, None).slots == slots


def test_a_slot_keeps_to_the_big_cores(pinned):
    with HandWorker(None):
        assert pinned == [{4, 5, 6, 7}]


def test_more_slots_than_big_cores_may_use_the_small_ones(pinned):
    register_worker(Settings.load(), WorkerConfig(slots=8), None).keep_to_big_cores()
    assert pinned == []
