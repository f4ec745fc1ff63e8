import os

import pytest

from speechqueue.workers import host
from support.npu import give_cpus, make_board


def test_a_board_tells_its_hottest_zone_and_the_load_of_each_core(tmp_path):
    assert host.read_sensors(make_board(tmp_path)) == host.Sensors(51.769, (28, 0, 100))


def test_a_board_tells_its_chip_and_driver(tmp_path):
    board = make_board(tmp_path)
    assert host.read_soc(board) == "rk3588"
    assert host.read_npu_driver_version(board) == "0.9.8"


def test_the_npu_is_told_from_the_display_by_its_driver(tmp_path):
    assert host.find_npu_device(make_board(tmp_path)) == tmp_path / "dev/dri/renderD129"


def test_a_host_that_exposes_nothing_gives_no_readings(tmp_path):
    assert host.read_sensors(tmp_path) == host.Sensors(None, None)
    assert host.read_soc(tmp_path) is None
    assert host.read_npu_driver_version(tmp_path) is None
    assert host.find_npu_device(tmp_path) is None


def test_a_zone_that_cannot_be_read_is_left_out(tmp_path):
    board = make_board(tmp_path)
    (board / "sys/class/thermal/thermal_zone2/temp").mkdir(parents=True)
    assert host.read_sensors(board).temperature_celsius == 51.769


@pytest.mark.parametrize(
    ("capacities", "allowed", "big"),
    [
        ([414] * 4 + [1002, 1002, 1024, 1024], range(8), {4, 5, 6, 7}),
        ([530] * 4 + [1024] * 4, range(8), {4, 5, 6, 7}),
        ([414] * 4 + [1024] * 4, range(3, 6), {4, 5}),
        ([414] * 4 + [1024] * 4, range(2), {0, 1}),
        ([1024] * 4, range(4), {0, 1, 2, 3}),
        ([], range(3), {0, 1, 2}),
    ],
    ids=["rk3588", "no clock scaling", "some allowed", "none allowed", "rk3566", "no figures"],
)
def test_the_big_cores_are_found_by_capacity(tmp_path, monkeypatch, capacities, allowed, big):
    give_cpus(tmp_path, capacities)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))
    assert host.find_big_cores(tmp_path) == big
