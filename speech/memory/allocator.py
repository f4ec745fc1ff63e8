"""When glibc gives freed memory back to the system. Other C libraries are left to themselves."""

import ctypes

from speechqueue.speech.memory.parts import MIB

_LIBC = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_tensors() -> None:
    """Spare each layer the page faults of fresh memory.

    glibc raises both limits to these values by itself, but only once it has freed such a block.
    """
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 32 * MIB)
        mallopt(_TRIM_THRESHOLD, 64 * MIB)


def return_free_memory() -> None:
    """Give back all that is free, so that other slots can count on it."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
