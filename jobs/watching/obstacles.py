"""A worker's obstacles as users see them: each once, however many slots and lanes have met it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from speechqueue.domain.lanes import RecordedObstacle
from speechqueue.domain.reports.status import WorkerObstacle


def merge(noted: Iterable[RecordedObstacle]) -> list[tuple[WorkerObstacle, set[int]]]:
    """Merge one worker's equal obstacles, giving each its latest reason and its lanes' ids."""
    alike = defaultdict(list)
    for each in noted:
        alike[_merge_key(each)].append(each)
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


def _merge_key(noted: RecordedObstacle) -> Hashable:
    """Return the merge key. A memory refusal's wording varies, so it goes by voice and plan."""
    return noted.kind, (noted.voice, noted.plan) if noted.kind == "memory" else noted.reason
