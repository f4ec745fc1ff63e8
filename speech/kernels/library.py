"""The compiled kernels: built once for each kind of CPU, kept in the cache, and mapped to run."""

import ctypes
import hashlib
import json
import mmap
import os
from functools import cache
from pathlib import Path

import numpy as np

from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.cache import cache_entry, read_entry
from speechqueue.speech.kernels.call import Call
from speechqueue.speech.kernels.targets import Target
from speechqueue.speech.memory.parts import MIB, LoadOptions

_COMPILER_BYTES = 200 * MIB


class Library:
    def __init__(self, target: Target, folder: Path) -> None:
        self.target = target
        # A copy in memory runs even if the cache is mounted `noexec`, and cannot change under us.
        try:
            with os.fdopen(os.memfd_create("speechqueue-kernels"), "w+b") as file:
                file.write((folder / "code").read_bytes())
                file.flush()
                self._code = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC)
        except OSError as error:
            raise ModelError(
                f"cannot load the CPU kernels in {folder}: {error.strerror}"
            ) from error
        start = np.frombuffer(self._code, np.uint8).ctypes.data
        offsets = json.loads((folder / "offsets.json").read_text())
        self.addresses: dict[str, int] = {name: start + offset for name, offset in offsets.items()}
        self.convolve = ctypes.CFUNCTYPE(None, ctypes.POINTER(Call))(self.addresses["convolve"])


def load_library(target: Target, slot: LoadOptions) -> Library:
    def build(folder: Path) -> None:
        slot.on_build(_COMPILER_BYTES)
        compiler = f"{__package__}.codegen.compiler:write_library"
        run_in_child(compiler, target.name, folder, on_progress=slot.on_progress)

    entry = cache_entry("kernels", (target.name, kernels_digest()))
    return read_entry(entry, build, lambda folder: Library(target, folder), slot.on_progress)[0]


@cache
def kernels_digest() -> str:
    """Digest this package's code, for the key of anything that it compiled or packed."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
