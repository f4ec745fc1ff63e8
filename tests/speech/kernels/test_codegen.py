import re
import subprocess
import sys

import pytest

from speechqueue.speech.kernels import library, targets
from speechqueue.speech.kernels.targets import TARGETS, host_targets
from speechqueue.speech.memory.parts import LoadOptions
from support.damage import flip_bytes
from support.inner_loop import inner_loops, share_of_a76_peak


@pytest.mark.parametrize("name", ["avx512", "avx2", "neon"])
def test_the_inner_loop_keeps_its_sums_in_registers(name):
    target = TARGETS[name]
    for block, loop in zip(target.blocks, inner_loops(target), strict=True):
        assert (
            sum(line.startswith(("fmla", "vfmadd")) for line in loop)
            == block.tiles * block.channels
        )
        assert not [line for line in loop if re.search(r"%rsp|\bsp\b", line)]


def test_the_neon_loop_can_keep_a_cortex_a76_busy():
    [loop] = inner_loops(TARGETS["neon"])
    assert share_of_a76_peak(loop) >= 0.8


@pytest.mark.parametrize(
    ("machine", "flags", "best"),
    [
        ("x86_64", TARGETS["avx512"].features, "avx512"),
        ("x86_64", TARGETS["avx512"].features - {"avx512vl"}, "avx2"),
        ("x86_64", {"sse2", "avx", "avx2"}, "sse2"),
        ("aarch64", {"fp", "asimd"}, "neon"),
    ],
)
def test_a_cpu_gets_the_widest_target_that_it_can_run(monkeypatch, machine, flags, best):
    monkeypatch.setattr(targets.platform, "machine", lambda: machine)
    monkeypatch.setattr(targets, "cpu_features", lambda: " ".join(flags))
    assert host_targets.__wrapped__()[0].name == best


def test_kernels_are_compiled_once_unless_they_are_damaged(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path))
    builds = []

    def load():
        library.load_library(host_targets()[0], LoadOptions(on_build=builds.append))
        return len(builds)

    assert (load(), load()) == (1, 1)
    flip_bytes(next(tmp_path.glob("kernels/*/code")))
    assert load() == 2


def test_a_slot_renders_without_loading_llvm(tiny_model):
    script = f"""
import sys
sys.path = {sys.path}
from support.speech import *
say(new_loader(), route(sys.argv[1]))
print("llvmlite" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tiny_model]) == b"False\n"
