"""Which listener a segment gets on this worker, if any."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from speechqueue.domain.segments import Segment
from speechqueue.domain.takes import Standard
from speechqueue.jobs.text.language import parse_language
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import publications
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.ipc import Activity
from speechqueue.workers.offers import find_listener
from speechqueue.workers.published.copies import Copies

if TYPE_CHECKING:
    from speechqueue.speech.listening.weights import ListenerWeights


class Listening(NamedTuple):
    weights: "ListenerWeights"
    standard: Standard


class Listeners:
    """Opens each listener that one bundle needs, once."""

    def __init__(
        self, db: Database, config: WorkerConfig, copies: Copies, report: Callable[[Activity], None]
    ) -> None:
        self._db, self._config, self._copies, self._report = db, config, copies, report
        self._opened: dict[str, Listening | None] = {}

    def find(self, segment: Segment, voice_listens: bool) -> Listening | None:
        """Raise `ModelError` if another worker may have its listener, and else `SegmentError`."""
        if not (segment.options.listen or voice_listens):
            return None
        if (code := parse_language(segment.language).code) not in self._opened:
            self._opened[code] = self._open(code)
        if listening := self._opened[code]:
            return listening
        ways = f"publish one, or add [listeners.{code}] to its configuration"
        fix = ways if code else "name the job's language"
        problem = f"this worker has no listener for {repr(code) if code else 'that'}; {fix}"
        if segment.options.listen:
            raise ModelError(problem)
        raise SegmentError(f"the voice has `listen = true`, but {problem}")

    def _open(self, code: str) -> Listening | None:
        from speechqueue.speech.listening.weights import open_listener

        if not (found := find_listener(self._config, publications.read(self._db), code)):
            return None
        model, threshold = found
        self._report(Activity.FETCHING)
        try:
            weights = open_listener(self._copies.fetch_model(model))
        finally:
            self._report(Activity.WORKING)
        return Listening(weights, Standard(weights.digest, threshold))
