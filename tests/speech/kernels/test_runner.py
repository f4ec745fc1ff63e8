from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechqueue.speech.kernels import runner
from speechqueue.speech.kernels.layers import (
    GATE,
    Activation,
    Convolution,
    Norm,
    upsampling_weights,
)
from speechqueue.speech.kernels.rows import join
from speechqueue.speech.kernels.runner import Runner
from speechqueue.speech.kernels.store import load_network, save_network
from speechqueue.speech.kernels.targets import host_targets
from speechqueue.speech.memory.parts import LoadOptions
from support.speech import snr_db

TARGET = host_targets()[0]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def new_runner(**options):
    return Runner(TARGET, LoadOptions(**options))


LAYER = Convolution.pack(TARGET, normal(64, 64, 7), normal(64), dilation=3)
ROWS = normal(20, 64)


def test_the_bytes_depend_on_neither_the_threads_nor_earlier_work():
    rows, used = normal(9000, 64), new_runner(threads=3)
    used.convolve(LAYER, np.full((20_000, 64), np.nan, np.float32))

    (first, moments), (second, again) = (
        each.convolve_and_measure(LAYER, rows) for each in (new_runner(), used)
    )

    assert first.tobytes() == second.tobytes()
    assert np.array_equal(moments, again)


def test_a_long_call_reports_progress_and_gives_the_same_bytes(monkeypatch):
    rows, reports = normal(9000, 64), []
    expected = new_runner().convolve(LAYER, rows)
    monkeypatch.setattr(runner, "_MULTIPLICATIONS_PER_CALL", 2**23)

    made = new_runner(on_progress=lambda: reports.append(1)).convolve(LAYER, rows)

    assert len(reports) >= 5
    assert made.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    "wrong",
    [
        {"source": ROWS[:, :48]},
        {"source": ROWS[:0]},
        {"source": ROWS.astype(np.float64)},
        {"source": normal(64, 20).T},
        {"source": normal(20, 128)[:, ::2]},
        {"source": ROWS[0]},
        {"activation": GATE},
        {"activation": Activation("norm_snake")},
        {"activation": Activation("norm_snake", parameters=normal(3, 64))},
        {"activation": Norm(*normal(3, 48)).then_leaky(0.2)},
        {"add": [ROWS[:19]]},
        {"add": [ROWS[:1, :32]]},
        {"add": [ROWS] * 3},
        {"out": normal(19, 64)},
        {"out": ROWS},
        {"out": np.broadcast_to(ROWS.copy(), ROWS.shape)},
        {"layer": replace(LAYER, matrices=LAYER.matrices[:, 1:])},
        {"layer": replace(LAYER, bias=LAYER.bias[:32])},
        {"layer": replace(LAYER, dilation=0)},
    ],
)
def test_a_wrong_operand_never_reaches_a_kernel(wrong):
    with pytest.raises(ValueError, match=r"kernel|convolution|broadcast"):
        new_runner().convolve(**{"layer": LAYER, "source": ROWS} | wrong)


@given(rate=st.integers(1, 10), taps=st.integers(1, 11), length=st.integers(1, 30))
def test_upsampling_equals_a_transposed_convolution(rate, taps, length):
    weight, bias, rows = normal(5, 3, taps), normal(3), normal(length, 5)
    plain, plain_bias = upsampling_weights(weight, bias, rate)
    layer = Convolution.pack(TARGET, plain, plain_bias, pad=plain.shape[2] - 1)

    made = new_runner().convolve(layer, join(rows)).reshape(-1, 16)[:, :3]

    expected = np.zeros(made.shape) + bias
    for tap in range(taps):
        expected[tap::rate][:length] += rows @ weight[:, :, tap]
    assert snr_db(expected, made) >= 110


def test_a_stored_layer_is_mapped_and_gives_the_same_bytes(tmp_path):
    save_network([LAYER], tmp_path / "network")

    [stored] = load_network(tmp_path / "network")

    assert not stored.matrices.flags.writeable
    assert stored.matrices.ctypes.data % 64 == 0
    assert np.array_equal(*(new_runner().convolve(each, ROWS) for each in (stored, LAYER)))
