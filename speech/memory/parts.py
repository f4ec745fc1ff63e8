"""The things that a slot loads. The guard prices a `Part`, and the loader loads that same part."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from speechqueue.speech.files.cache import Snapshot

MIB = 1024 * 1024


@dataclass(frozen=True)
class LoadOptions:
    """What a part needs to know of the slot that loads it."""

    threads: int = 1
    on_progress: Callable[[], None] = lambda: None
    """To be called every few seconds of long work, or the slot is taken for hung."""
    on_build: Callable[[int], None] = lambda build_bytes: None
    """To be called before another process fills the cache. It may raise `RefusalError`."""
    on_cache_read: Callable[[Snapshot], None] = lambda snapshot: None
    """To be given each cache entry that the part goes on using, as it was when checked."""
    npu_core: int = 0


class Closable(Protocol):
    def close(self) -> None:
        """Release whatever dropping the object would not."""


Loaded = TypeVar("Loaded", bound=Closable, covariant=True)


@dataclass(frozen=True)
class Part(Generic[Loaded]):
    """Something not yet loaded, and its price. Equal parts are loaded once and priced once."""

    key: Hashable
    load: Callable[[LoadOptions], Loaded] = field(compare=False)
    host_bytes: int = field(compare=False)
    """The most that it adds to the slot's memory: weights and working memory."""
    npu_bytes: int = field(default=0, compare=False)
    """How much of the NPU's address space it maps."""
    build_bytes: int = field(default=0, compare=False)
    """What another process needs while `load` fills the cache; 0 once that is done."""
    loading_bytes: int = field(default=0, compare=False)
    """What `load` takes and gives back. Parts load in turn, so only the largest counts."""
