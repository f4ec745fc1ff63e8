import json
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.speech.kernels.call import MAX_ADDENDS
from speechqueue.speech.kernels.targets import TARGETS, host_targets
from speechqueue.speech.kernels.tiles import MAX_TAPS, TILES
from support import kernel_trial
from support.emulated_board import EmulatedBoard

ACTIVATIONS = "leaky", "norm_leaky", "norm_snake", "gate"
PLAIN = {"dilation": 1, "activation": "leaky", "addends": [], "gap": 0, "scale": 1, "seed": 0}
CHANNELS = st.integers(1, 130) | st.sampled_from([16, 32, 64, 128])


@pytest.fixture(scope="module", params=sorted({"neon", *(each.name for each in host_targets())}))
def check(request, tmp_path_factory):
    """Check a convolution on each target that this CPU runs, and on NEON under emulation."""
    python = sys.executable
    if TARGETS[request.param] not in host_targets():
        with closing(EmulatedBoard(tmp_path_factory.mktemp("board"))) as board:
            python = board.python
    command, pipe = [python, "-P", kernel_trial.__file__, request.param], subprocess.PIPE

    def check(**case):
        print(json.dumps(PLAIN | case), file=process.stdin, flush=True)
        line = process.stdout.readline()
        assert line, f"it ended with {process.wait()}"
        result = json.loads(line)
        assert result["guards_intact"]
        assert result["snr_db"] >= 110
        assert result["moments_match"]

    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield check


@settings(max_examples=150)
@given(
    inputs=CHANNELS,
    outputs=CHANNELS,
    taps=st.integers(1, MAX_TAPS),
    dilation=st.integers(1, 12),
    length=st.integers(1, 200),
    activation=st.sampled_from(ACTIVATIONS),
    addends=st.lists(st.sampled_from(["rows", "one row", "output"]), max_size=MAX_ADDENDS),
    gap=st.sampled_from([0, 1, 16]),
    seed=st.integers(0, 2**16),
)
def test_it_equals_numpy_and_keeps_to_its_buffers(check, **case):
    check(**case)


@pytest.mark.parametrize("taps", sorted({tile.taps for tile in TILES}))
def test_every_tile_works_from_one_row_to_many_chunks(check, taps):
    for length, dilation in ((1, 1), (1, 12), (2, 3), (2500, 1), (2500, 5)):
        check(inputs=24, outputs=64, taps=taps, dilation=dilation, length=length, seed=length)


@pytest.mark.parametrize("taps", [2, 3, 5])
def test_so_do_the_tiles_of_wide_layers(check, taps):
    for length in (1, 37):
        check(inputs=530, outputs=512, taps=taps, length=length)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("scale", [1e-3, 30, 1e4])
def test_activations_hold_for_small_and_huge_values(check, activation, scale):
    check(inputs=32, outputs=32, taps=1, length=50, activation=activation, scale=scale)
