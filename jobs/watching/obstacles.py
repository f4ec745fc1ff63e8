"""A worker's obstacles as users see them: each once, however many slots and lanes have met it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from speechqueue.storage.queue.lanes import NotedObstacle, ObstacleKind

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class WorkerObstacle:
    """Something that keeps a worker, or some of its slots, from jobs that it would take."""

    kind: ObstacleKind
    """Too little `memory`; a `model` or an engine that does not load; an `engine` that failed a
    check; jobs under a `pin` that this worker does not match; or a `database` that fails."""
    reason: str
    """What is wrong, for a person to read."""
    voices: Sequence[str]
    """The voices of the jobs that it holds up."""
    batches: Sequence[str]
    """The batches of those jobs."""

    @property
    def heading(self) -> str:
        """What goes before the reason, such as `Cannot run voice a in batches b, c`."""
        voices = _named("voice", "voices", self.voices)
        batches = _named("batch", "batches", self.batches)
        verb = "The guard refuses" if self.kind == "memory" else "Cannot run"
        return f"{verb} {voices} in {batches}"


def merge(noted: Iterable[NotedObstacle]) -> list[tuple[WorkerObstacle, set[int]]]:
    """Each distinct obstacle among one worker's, in its latest words, with the ids of its lanes."""
    alike = defaultdict(list)
    for each in noted:
        alike[_identity(each)].append(each)
    return [
        (
            WorkerObstacle(
                group[0].kind,
                max(group, key=lambda each: each.seen_at).reason,
                sorted({each.voice for each in group}),
                sorted({each.batch for each in group}),
            ),
            {each.lane_id for each in group},
        )
        for group in alike.values()
    ]


def _identity(noted: NotedObstacle) -> Hashable:
    """A refusal quotes the free memory of the moment, so it is known by what was to be loaded."""
    return noted.kind, (noted.voice, noted.plan) if noted.kind == "memory" else noted.reason


def _named(one: str, many: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return f"{one if len(names) == 1 else many} {', '.join(names[:_NAMES_SHOWN])}{more}"
