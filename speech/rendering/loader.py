"""A slot's loaded models: what the guard admits is what is loaded, each part once."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from speechqueue.speech.decoding.steps import Step
from speechqueue.speech.engines.fitting import engine_part
from speechqueue.speech.errors import RefusalError
from speechqueue.speech.families.acoustic import Acoustic
from speechqueue.speech.files.cache import Snapshot
from speechqueue.speech.memory import allocator, usage
from speechqueue.speech.memory.guard import Guard
from speechqueue.speech.memory.parts import MIB, LoadOptions, Part
from speechqueue.speech.rendering.decoder import Decoder, state_bytes
from speechqueue.speech.rendering.pipeline import Pipeline
from speechqueue.speech.route import OpenRoute

if TYPE_CHECKING:
    from speechqueue.speech.listening.listener import Listener

log = logging.getLogger(__name__)

_CHILD_BYTES = 128 * MIB
"""Another Python, with the runtimes imported."""


@dataclass(frozen=True)
class _Needs:
    """The parts that one route needs."""

    acoustic: Part[Acoustic]
    decoders: Sequence[Mapping[str, Part[Step]]]
    """Each decoder's parts, by role. There are several only on several NPU cores."""
    reference: Part[Step] | None
    """Always priced, but loaded only when a check needs it."""
    state_bytes: int
    """The price of what the decoders hold outside their engines."""

    @property
    def resident(self) -> list[Part[Any]]:
        return [self.acoustic, *(part for roles in self.decoders for part in roles.values())]

    @property
    def parts(self) -> set[Part[Any]]:
        return {*self.resident, *([self.reference] if self.reference else [])}


class Loader:
    """Loads and unloads the routes of one slot. It is made in the slot's own process."""

    def __init__(
        self, slot: int, threads: int | None, min_free_bytes: int, on_progress: Callable[[], None]
    ) -> None:
        self._number, self._threads, self._on_progress = slot, threads, on_progress
        allocator.keep_freed_tensors()
        self._guard = Guard(min_free_bytes)
        self._needs: dict[OpenRoute, _Needs] = {}
        """The least recently used comes first."""
        self._pipelines: dict[OpenRoute, Pipeline] = {}
        self._listeners: dict[Hashable, Part[Listener]] = {}
        self._listeners_in_use: Collection[Part[Listener]] = ()
        self._loaded: dict[Part[Any], Any] = {}
        self._snapshots: dict[Part[Any], list[Snapshot]] = {}
        """The cache entries that each part was loaded from."""

    @property
    def estimated_bytes(self) -> int:
        return self._guard.estimated_bytes

    @property
    def peak_rss_bytes(self) -> int:
        """The slot's peak memory since a model was last unloaded."""
        return usage.peak_rss_bytes()

    def loaded(self) -> list[OpenRoute]:
        return list(self._pipelines)

    def count_threads(self, route: OpenRoute) -> int:
        return self._threads or min(route.family.default_threads, len(os.sched_getaffinity(0)))

    def load(self, route: OpenRoute, verify: bool) -> Pipeline:
        """Load a route, unloading others for room. Raises `RefusalError` or `ModelError`."""
        self._unload_changed()
        needs = self._needs.get(route)
        if needs and (needs.reference or not verify):
            self._needs[route] = self._needs.pop(route)
            self._pipelines[route].load_seconds = 0.0
            return self._pipelines[route]
        started = perf_counter()
        for stale in [other for other in self._needs if other != route and not other.is_current()]:
            self.unload(stale)
        needs = self._needs[route] = self._admit(route, verify)
        fresh = any(part not in self._loaded for part in needs.resident)
        try:
            if route not in self._pipelines:
                self._pipelines[route] = self._assemble(route, needs)
        except BaseException:
            self.unload(route)
            raise
        self._guard.report()
        self._pipelines[route].load_seconds = perf_counter() - started if fresh else 0.0
        return self._pipelines[route]

    def load_listeners(self, parts: Collection[Part[Listener]], route: OpenRoute) -> float:
        """Load listeners for work on a route, and return what that cost. It raises as `load` does.

        Until the next call, they are not unloaded to make room.
        """
        self._listeners_in_use, started = parts, perf_counter()
        self._unload_changed()
        missing = [part for part in parts if part not in self._loaded]
        for part in missing:
            self._admit_listener(part, route)
            try:
                self._get(part, route)
            except BaseException:
                self._unload_listener(part)
                raise
            self._guard.report()
        return perf_counter() - started if missing else 0.0

    def loaded_listener(self, key: Hashable) -> Listener:
        listener: Listener = self._loaded[self._listeners[key]]
        return listener

    def price_bytes(self, route: OpenRoute, listeners: Collection[Part[Listener]] = ()) -> int:
        """What `estimated_bytes` would be with that route loaded for verified work, and those.

        It raises as `load` would, but loads nothing.
        """
        needs = self._admit(route, verify=True)
        parts, state_bytes = self._price(needs)
        self._guard.admit({*parts, *listeners}, state_bytes)
        estimated_bytes = self.estimated_bytes
        self._guard.keep_only(*self._price())
        return estimated_bytes

    @contextmanager
    def reserving_for_child(self, route: OpenRoute) -> Iterator[None]:
        """Keep room for a child process to load a route, or raise `RefusalError`."""
        needs = self._choices(route, verify=True)[-1]
        copies = [replace(part, key=("child", part.key)) for part in needs.parts]
        extra_bytes = _CHILD_BYTES + needs.state_bytes + max(p.build_bytes for p in copies)
        while True:
            parts, state_bytes = self._price()
            try:
                self._guard.admit({*parts, *copies}, state_bytes, extra_bytes)
                break
            except RefusalError:
                if not self._unload_idle(route):
                    raise
        try:
            yield
        finally:
            self._guard.keep_only(*self._price())

    def unload(self, route: OpenRoute) -> None:
        """Release the route's parts, but for those that another loaded route shares."""
        self._needs.pop(route, None)
        if pipeline := self._pipelines.pop(route, None):
            pipeline.close()
        self._release_unused()

    def _unload_listener(self, part: Part[Listener]) -> None:
        del self._listeners[part.key]
        self._release_unused()

    def _release_unused(self) -> None:
        kept, kept_state_bytes = self._price()
        for part in self._loaded.keys() - kept:
            self._loaded.pop(part).close()
            del self._snapshots[part]
        allocator.return_free_memory()
        usage.reset_peak_rss()
        self._guard.keep_only(kept, kept_state_bytes)

    def _unload_changed(self) -> None:
        """Unload routes whose cache entry has changed, since weights are mapped from its files."""
        for part, snapshots in list(self._snapshots.items()):
            changed = [snapshot.entry for snapshot in snapshots if not snapshot.is_current()]
            if changed and part in self._loaded:
                log.warning("the cache entry %s has changed or gone; loading it again", changed[0])
                for route in [route for route, needs in self._needs.items() if part in needs.parts]:
                    self.unload(route)
                if part.key in self._listeners:
                    self._unload_listener(part)

    def _unload_idle(self, route: OpenRoute) -> bool:
        """Unload another route, or else a listener that is not in use. False if there is none."""
        listeners = [p for p in self._listeners.values() if p not in self._listeners_in_use]
        if idle := next((other for other in self._needs if other != route), None):
            self.unload(idle)
        elif listeners:
            self._unload_listener(listeners[0])
        return bool(idle or listeners)

    def _admit_listener(self, part: Part[Listener], route: OpenRoute) -> None:
        """Unload what is idle until it fits, and last the route, which may come back smaller."""
        while True:
            parts, state_bytes = self._price()
            try:
                self._guard.admit({*parts, part}, state_bytes, part.build_bytes)
            except RefusalError:
                if not self._unload_idle(route):
                    if route not in self._needs:
                        raise
                    self.unload(route)
            else:
                self._listeners[part.key] = part
                return

    def _admit(self, route: OpenRoute, verify: bool) -> _Needs:
        """Unload idle routes until the best choice fits; only then settle for a smaller one."""
        choices = self._choices(route, verify)
        most_cores = len(choices[0].decoders)
        while True:
            try:
                price = self._price(choices[0])
                build_bytes = max(part.build_bytes for part in choices[0].parts)
                self._guard.admit(*price, 0 if route in self._needs else build_bytes)
                if (cores := len(choices[0].decoders)) < most_cores:
                    log.warning("memory allows only %d of the NPU's %d cores", cores, most_cores)
                return choices[0]
            except RefusalError:
                if not self._unload_idle(route) and not (choices := choices[1:]):
                    raise

    def _choices(self, route: OpenRoute, verify: bool) -> list[_Needs]:
        """List the route's needs, largest first: on fewer NPU cores, then with smaller bundles.

        What is loaded keeps its size.
        """
        weights = route.weights
        reference = weights.reference() if verify else None
        if loaded := self._needs.get(route):  # Perhaps from a copy of the model, with other parts.
            return [replace(loaded, reference=reference)]
        decoders, acoustics = self._decoder_parts(route), weights.acoustic()
        largest, *smaller = [part for part in acoustics if part in self._loaded] or acoustics
        sizes = [(largest, cores) for cores in range(len(decoders), 0, -1)]
        return [
            _Needs(acoustic, decoders[:cores], reference, state_bytes(route, cores))
            for acoustic, cores in [*sizes, *((part, 1) for part in smaller)]
        ]

    def _decoder_parts(self, route: OpenRoute) -> list[dict[str, Part[Step]]]:
        """List each decoder's parts: on the slot's NPU core, or on all if the family batches."""
        if not route.engines:
            return [{"main": route.weights.decoder()}]
        layout, cores = route.weights.layout, route.engines["main"].npu_cores or 1
        own = range(self._number, self._number + (cores if route.family.batched else 1))
        return [
            {role: engine_part(each, layout, core % cores) for role, each in route.engines.items()}
            for core in own
        ]

    def _assemble(self, route: OpenRoute, needs: _Needs) -> Pipeline:
        for part in needs.resident:
            self._get(part, route)
        decoders, reference = [], partial(self._reference, route)
        for roles in needs.decoders:
            steps = {role: self._loaded[part] for role, part in roles.items()}
            decoders.append(Decoder(route, steps, reference, self._on_progress))
        acoustic = self._loaded[needs.acoustic]
        return Pipeline(route, acoustic, decoders, self._on_progress, self._guard.report)

    @contextmanager
    def _reference(self, route: OpenRoute) -> Iterator[Step | None]:
        part = self._needs[route].reference
        if part is None:
            yield None
        elif part in self._loaded or not route.on_npu:
            yield self._get(part, route)
        else:
            with closing(part.load(self._load_options(route))) as step:
                yield step

    def _get(self, part: Part[Any], route: OpenRoute) -> Any:
        if part not in self._loaded:
            self._on_progress()
            snapshots: list[Snapshot] = []
            slot = replace(self._load_options(route), on_cache_read=snapshots.append)
            self._loaded[part], self._snapshots[part] = part.load(slot), snapshots
            allocator.return_free_memory()
        return self._loaded[part]

    def _load_options(self, route: OpenRoute) -> LoadOptions:
        return LoadOptions(self.count_threads(route), self._on_progress, self._admit_build)

    def _admit_build(self, build_bytes: int) -> None:
        """Reserve room to rebuild a cached graph, whose damage shows only after admission."""
        self._guard.admit(*self._price(), build_bytes)

    def _price(self, *more: _Needs) -> tuple[set[Part[Any]], int]:
        """List the distinct parts, and add up the caches. Routes that share `main` share those."""
        routes = sorted([*self._needs.values(), *more], key=lambda needs: needs.state_bytes)
        states = {needs.decoders[0]["main"]: needs.state_bytes for needs in routes}
        parts = {part for needs in routes for part in needs.parts}
        return {*parts, *self._listeners.values()}, sum(states.values())
