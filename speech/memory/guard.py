"""The memory guard: a slot loads only what fits beside every other slot's reservation."""

from collections.abc import Collection
from typing import Any

from speechqueue.speech.errors import RefusalError
from speechqueue.speech.memory import usage
from speechqueue.speech.memory.ledger import MemoryLedger, Reservation
from speechqueue.speech.memory.parts import MIB, Part

GIB = 1024 * MIB
NPU_ADDRESS_SPACE_BYTES = 4 * GIB - 256 * MIB
"""The NPU's addresses have 32 bits, for all processes together. The driver needs some itself."""

_RUNTIME_BYTES = 40 * MIB
"""The code of ONNX Runtime and the phonemiser, which is paged in as it is used."""


class Guard:
    def __init__(self, min_free_bytes: int) -> None:
        self._min_free_bytes = min_free_bytes
        self._ledger = MemoryLedger()
        self._base_bytes = 0
        self._npu_bytes = 0
        self._pools: list[str] = []
        self.estimated_bytes = 0
        """The slot's whole footprint at its peak: the process, and the parts admitted."""

    def admit(
        self, parts: Collection[Part[Any]], state_bytes: int = 0, build_bytes: int = 0
    ) -> None:
        """Reserve room for these distinct parts and their state, or raise `RefusalError`.

        `build_bytes` is reserved on top, until the next `report`.
        """
        self._base_bytes = self._base_bytes or usage.rss_bytes() + _RUNTIME_BYTES
        estimated_bytes, npu_bytes = self._price(parts, state_bytes)
        unspent_bytes = max(0, estimated_bytes - usage.rss_bytes()) + build_bytes
        with self._ledger.turn():
            self._pools = [pool.name for pool in usage.pools()]
            self._ledger.write(Reservation(unspent_bytes, npu_bytes, self._pools))
            try:
                self._check(unspent_bytes, npu_bytes)
            except RefusalError:
                self.report()
                raise
        self.estimated_bytes, self._npu_bytes = estimated_bytes, npu_bytes

    def keep_only(self, parts: Collection[Part[Any]], state_bytes: int = 0) -> None:
        """Give back the room of everything else."""
        self.estimated_bytes, self._npu_bytes = self._price(parts, state_bytes) if parts else (0, 0)
        self.report()

    def report(self) -> None:
        """Tell the other slots what is still unspent; what is spent shows in free memory."""
        unspent_bytes = max(0, self.estimated_bytes - usage.rss_bytes())
        self._ledger.write(Reservation(unspent_bytes, self._npu_bytes, self._pools))

    def _price(self, parts: Collection[Part[Any]], state_bytes: int) -> tuple[int, int]:
        host_bytes = self._base_bytes + state_bytes + sum(part.host_bytes for part in parts)
        host_bytes += max((part.loading_bytes for part in parts), default=0)
        return host_bytes, sum(part.npu_bytes for part in parts)

    def _check(self, unspent_bytes: int, npu_bytes: int) -> None:
        # Reservations are read first: memory spent in between then counts twice, not never.
        others = self._ledger.others()
        available_bytes = min(
            pool.available_bytes
            - sum(other.unspent_bytes for other in others if pool.name in other.pools)
            for pool in usage.pools()
        )
        if unspent_bytes + self._min_free_bytes > available_bytes:
            raise RefusalError(
                f"estimated {unspent_bytes / GIB:.2f} GiB + {self._min_free_bytes // MIB} MiB "
                f"headroom exceeds available host memory ({max(0, available_bytes) / GIB:.2f} GiB)"
            )
        npu_free_bytes = NPU_ADDRESS_SPACE_BYTES - sum(other.npu_bytes for other in others)
        if npu_bytes > npu_free_bytes:
            raise RefusalError(
                f"estimated {npu_bytes / GIB:.2f} GiB of engines exceeds the NPU's free "
                f"32-bit address space ({npu_free_bytes / GIB:.2f} GiB)"
            )
