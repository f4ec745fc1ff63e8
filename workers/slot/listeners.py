"""Which listener a segment gets on this worker, if any."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from speechqueue.domain.segments import Segment
from speechqueue.domain.takes import Standard
from speechqueue.jobs.text.language import parse_language
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.ipc import Activity

if TYPE_CHECKING:
    from speechqueue.speech.listening.weights import ListenerWeights


class Listening(NamedTuple):
    weights: "ListenerWeights"
    standard: Standard


class Listeners:
    """Opens each listener that one bundle needs, once."""

    def __init__(self, config: WorkerConfig, report: Callable[[Activity], None]) -> None:
        self._config, self._report = config, report
        self._opened: dict[str, Listening] = {}

    def find(self, segment: Segment, voice_listens: bool) -> Listening | None:
        """Raise `ModelError` if another worker may have its listener, and else `SegmentError`."""
        if not (segment.options.listen or voice_listens):
            return None
        code = parse_language(segment.language).code
        if code in self._config.all_listeners:
            if code not in self._opened:
                self._opened[code] = self._open(code)
            return self._opened[code]
        fix = f"add [listeners.{code}] to its configuration" if code else "name the job's language"
        problem = f"this worker has no listener for {repr(code) if code else 'that'}; {fix}"
        if segment.options.listen:
            raise ModelError(problem)
        raise SegmentError(f"the voice has `listen = true`, but {problem}")

    def _open(self, code: str) -> Listening:
        from speechqueue.speech.listening.weights import open_listener

        configured = self._config.all_listeners[code]
        self._report(Activity.FETCHING)
        try:
            weights = open_listener(configured.weights_model)
        finally:
            self._report(Activity.WORKING)
        return Listening(weights, Standard(weights.digest, configured.threshold))
