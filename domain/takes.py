"""Takes, which are a segment's renderings, and the rule that chooses one of them.

The choice follows from the request alone. So a second render walks through the same stored takes,
comes to the same one, and has nothing to render or to listen to.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from speechqueue.domain.clips import SUMMED_COSTS, Clip, Cost
from speechqueue.domain.segments import Segment
from speechqueue.domain.wording import count, some_of

DEFAULT_LISTENERS = {"en": "facebook/wav2vec2-base-960h"}
"""The recogniser for each language, unless a worker's configuration names another."""
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Hearing:
    """What a listener made of a clip."""

    listener: str
    """A digest of its model and of our way of scoring."""
    word_scores: Sequence[float]
    """For each word of `spoken.split()`: 1 if it was heard as written, and near 0 if far off."""
    word_spans: Sequence[Sequence[int]] | None = None
    """Where it heard each word, in samples, if the voice did not say."""
    seconds: float | None = None
    """The time that it took. None if it was read from the database."""

    @property
    def score(self) -> float:
        return min(self.word_scores)


class Standard(NamedTuple):
    """What a take must reach to pass a listener."""

    listener: str
    threshold: float


@dataclass(frozen=True)
class Take:
    number: int
    """Counts from 1."""
    clip: Clip | None = None
    """Its audio, if it was rendered just now."""
    clip_id: int | None = None
    """Its row, if it was found stored."""
    fault: str | None = None
    """The free check that it failed."""
    hearing: Hearing | None = None


@dataclass(frozen=True)
class Verdict:
    """How a segment's takes came out."""

    takes: Sequence[Take]
    """Those that were judged, in order."""
    chosen: Take | None
    """None if all have a fault."""
    error: str | None = None
    """Why none was chosen."""
    listen_score: float | None = None
    suspect: str | None = None
    """Why the chosen one may be wrong."""
    doubted: Sequence[int] = ()
    """The places in `spoken.split()` of the words that make it so."""

    @property
    def rendered(self) -> list[Clip]:
        return [take.clip for take in self.takes if take.clip]

    @property
    def cost(self) -> Cost | None:
        """Of all the takes that were rendered, if any was."""
        if not (costs := [clip.cost for clip in self.rendered]):
            return None
        sums = {name: sum(getattr(c, name) for c in costs) for name in SUMMED_COSTS}
        earlier_seconds = sums["wall_seconds"] - costs[-1].wall_seconds
        first_audio_seconds = earlier_seconds + costs[-1].first_audio_seconds
        return replace(costs[-1], **sums, first_audio_seconds=first_audio_seconds)

    @property
    def listen_seconds(self) -> float | None:
        if self.listen_score is None:
            return None
        return sum(take.hearing.seconds or 0.0 for take in self.takes if take.hearing)

    @property
    def work_seconds(self) -> float:
        return sum(clip.cost.wall_seconds for clip in self.rendered) + (self.listen_seconds or 0)


class Need(NamedTuple):
    """What must be done before there is a verdict."""

    work: Literal["render", "listen"]
    number: int


class Takes:
    """One segment's takes, which grow until `judge` has a verdict."""

    def __init__(
        self, segment: Segment, stored: Iterable[Take], standard: Standard | None, varies: bool
    ) -> None:
        """`varies` is false where every take would be the same."""
        self.segment, self.standard = segment, standard
        self.known = {take.number: take for take in stored}
        first = segment.choice.take if segment.choice else 1
        self._numbers = range(first, first + (segment.options.max_takes if varies else 1))

    def add(self, take: Take) -> None:
        self.known[take.number] = take

    def judge(self) -> Need | Verdict:
        """Take the first that passes, or else the best. A listener never overrules a person."""
        judged: list[Take] = []
        scores: dict[int, Sequence[float]] = {}
        for number in self._numbers:
            if (take := self.known.get(number)) is None:
                return Need("render", number)
            judged.append(take)
            if take.fault:
                continue
            if self.standard is None:
                return Verdict(judged, take)
            if take.hearing is None or take.hearing.listener != self.standard.listener:
                return Need("listen", number)
            scores[number] = take.hearing.word_scores
            if take.hearing.score >= self.standard.threshold or self.segment.choice:
                break
        if not (scores and self.standard):
            return Verdict(judged, None, self._explain_failure(judged))
        best = max(scores, key=lambda number: min(scores[number]))
        return self._report(judged, self.known[best], scores[best], self.standard.threshold)

    def _report(
        self, judged: Sequence[Take], chosen: Take, scores: Sequence[float], threshold: float
    ) -> Verdict:
        doubted = [place for place, score in enumerate(scores) if score < threshold]
        words = self.segment.spoken.split()
        quoted = some_of([bare_word(words[place]) for place in doubted], 5)
        reason = f"the listener doubts {quoted} (score {min(scores):.2f}, below {threshold:g})"
        return Verdict(judged, chosen, None, min(scores), reason if doubted else None, doubted)

    def _explain_failure(self, judged: Sequence[Take]) -> str:
        segment = self.segment
        fix = "try `speechqueue retake`"
        if segment.options.greedy and len(judged) < segment.options.max_takes:
            fix = "turn greedy off, which allows only one take"
        if segment.recording and segment.recording.transcript:
            fix += ", and check that the voice's transcript is just what its recording says"
        return (
            f"no good take of {segment.text!r:.80} in {count(len(judged), 'take')}: "
            f"{judged[-1].fault}; reword the text or {fix}"
        )


def bare_word(word: str) -> str:
    """Strip the punctuation around a word."""
    return word.strip(".,;:!?…—–-()\"'“”‘’«»") or word
