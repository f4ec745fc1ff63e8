"""The kinds of CPU that the kernels are compiled for, and how each one's registers are used."""

import platform
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from speechqueue.speech.engines.sessions import cpu_features


class Block(NamedTuple):
    """The part of a matrix product that stays in registers while it is summed."""

    tiles: int
    channels: int


@dataclass(frozen=True)
class Target:
    name: str
    triple: str
    cpu: str
    """LLVM's name for the least CPU that runs the code."""
    features: frozenset[str]
    """The flags that /proc/cpuinfo must show."""
    lanes: int
    """The floats in a vector."""
    blocks: tuple[Block, ...]
    """Widest first. A layer takes the first that its channels fill."""
    chunk_bytes: int
    """About how much of the L2 cache a chunk's tiles may take."""

    def block(self, channels: int) -> Block:
        return next(block for block in self.blocks if channels % block.channels == 0)


_V3 = frozenset({"avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"})
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
_X86, _ARM = "x86_64-linux-gnu", "aarch64-linux-gnu"
_WIDE_BLOCKS = (Block(6, 64), Block(12, 32), Block(12, 16))

TARGETS = {
    target.name: target
    for target in (
        Target("avx512", _X86, "x86-64-v4", _V4, 16, _WIDE_BLOCKS, 768 * 1024),
        Target("avx2", _X86, "x86-64-v3", _V3, 8, (Block(6, 16),), 384 * 1024),
        Target("sse2", _X86, "x86-64", frozenset(), 4, (Block(2, 16),), 256 * 1024),
        Target("neon", _ARM, "cortex-a72", frozenset(), 4, (Block(4, 16),), 256 * 1024),
    )
}
"""Each machine's best comes first. The Cortex-A72 is ARMv8.0, so every aarch64 core runs that."""


@cache
def host_targets() -> list[Target]:
    """The targets that this CPU can run, best first. ONNX Runtime has wheels for no other CPUs."""
    features = set(cpu_features().split())
    ours = (each for each in TARGETS.values() if each.triple.startswith(platform.machine()))
    return [target for target in ours if target.features <= features]
