"""A claimed segment on its way to a verdict: finding its stored takes, and listening to them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from speechqueue.domain.segments import Segment
from speechqueue.domain.takes import Need, Take, Takes, Verdict
from speechqueue.speech.rendering.free_checks import find_misreading
from speechqueue.speech.rendering.loader import Loader
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import clips
from speechqueue.storage.queue.clips import StoredClip
from speechqueue.workers.slot.listeners import Listening


@dataclass(frozen=True)
class Taking:
    takes: Takes
    listening: Listening | None

    @property
    def segment(self) -> Segment:
        return self.takes.segment

    def advance(self, db: Database, loader: Loader) -> Need | Verdict:
        """Listen to takes until there is a verdict, or another must be rendered."""
        while isinstance(step := self.takes.judge(), Need) and step.work == "listen":
            assert self.listening
            take = self.takes.known.pop(step.number)
            if clip := take.clip or clips.read(db, take.clip_id):  # Or else it was just freed.
                listener = loader.loaded_listener(self.listening.weights.digest)
                self.takes.add(replace(take, hearing=listener.hear(clip, self.segment.spoken)))
        return step


def usable_takes(db: Database, segment: Segment, stored: Iterable[StoredClip]) -> Iterator[Take]:
    """Yield the stored takes, less any from before the free checks that fails them now."""
    for take, is_checked in stored:
        if is_checked or (
            (clip := clips.read(db, take.clip_id)) and not find_misreading(segment, clip, None)
        ):
            yield take
