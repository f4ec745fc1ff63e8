"""A model's graphs, which a child process writes into the cache and each slot loads from there."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.files.cache import ALL_FILES, ValueT, read_entry
from speechqueue.speech.files.checksums import find_damage
from speechqueue.speech.files.file import File
from speechqueue.speech.kernels.library import kernels_digest
from speechqueue.speech.memory.parts import LoadOptions


@dataclass(frozen=True)
class CachedGraphs:
    entry: Path
    sources: Sequence[File]
    """The files that they are built from."""
    writer: str
    """The function for `run_in_child`. It takes the `arguments`, and then the folder to fill."""
    arguments: Sequence[object]
    writer_bytes: int
    """The most memory that its process takes."""

    @property
    def build_bytes(self) -> int:
        """The writer's memory, or 0 if the entry looks whole. `load` may yet find damage in it."""
        return self.writer_bytes if find_damage(self.entry, prefixes=()) else 0

    def load(
        self,
        slot: LoadOptions,
        read: Callable[[Path], ValueT],
        prefixes: tuple[str, ...] = ALL_FILES,
    ) -> ValueT:
        """Return what `read` loads from their folder, built first if need be. See `read_entry`."""

        def build(folder: Path) -> None:
            slot.on_build(self.writer_bytes)
            run_in_child(self.writer, *self.arguments, folder, on_progress=slot.on_progress)
            for file in self.sources:
                file.require_current()

        value, snapshot = read_entry(self.entry, build, read, slot.on_progress, prefixes)
        slot.on_cache_read(snapshot)
        return value


@cache
def source_digest(package: str) -> str:
    """Digest the code of a package in `speech`, the writer's and the kernels', for a cache key.

    Graphs that other code built are not to be trusted, whatever its version number.
    """
    here = Path(__file__).parents[1]
    writers = ("folding", "graph_writer", "sessions", "snake")
    shared = [here / f"engines/{name}.py" for name in writers]
    sources = [*sorted((here / package).rglob("*.py")), *shared]
    code = [*(path.read_bytes() for path in sources), kernels_digest().encode()]
    return hashlib.sha256(b"".join(code)).hexdigest()
