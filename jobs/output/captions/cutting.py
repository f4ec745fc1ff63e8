"""Cutting sentences into captions of two lines and seven seconds at most.

Of all the ways to cut a sentence and to wrap its captions, the one of least cost is taken, as a
typesetter breaks a paragraph. Filling each caption in turn would leave the last with a stray word.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from wcwidth import width

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.captions.words import LINE_COLUMNS, Break, Word, timed_words, to_ms
from speechqueue.jobs.output.cues import cues
from speechqueue.jobs.text.language import parse_language
from speechqueue.jobs.text.sentences import ends_with_stop

METHOD = 1
"""Raise it when captions come out differently, so that export writes their files again."""

MAX_MS = 7000
_MIN_MS = 800
"""A caption that is shown for less is a flash."""
_BRIDGED_MS = 500
"""The longest silence that short sentences are joined across, or a cut sentence is shown over."""
_SCRAP_COLUMNS = 14

# The costs are in the units of `Break`, which a line's end costs as it is.
_CAPTION_COST = 3
_CUT_WEIGHT = 2
_EMPTINESS_COST = 10
_IMBALANCE_COST = 16
_SCRAP_COST = 25
_FLASH_COST = 25


class Caption(NamedTuple):
    lines: Sequence[str]
    start_ms: int
    end_ms: int


def captions(timeline: Iterable[tuple[float, Track]]) -> Iterator[Caption]:
    """Caption each track, from the second that it starts at. No caption overlaps another."""
    shown_until = 0
    for start_seconds, track in timeline:
        for lines, start_ms, end_ms in _track_captions(track, start_seconds):
            start_ms = max(start_ms, shown_until)
            shown_until = max(end_ms, start_ms + 1)  # Words that are not spoken take no time.
            yield Caption(lines, start_ms, shown_until)


def _track_captions(track: Track, start_seconds: float) -> Iterator[Caption]:
    language = parse_language(track.language)
    sentences = (_Run(timed_words(cue, language)) for cue in cues(track, start_seconds))
    runs = _join_flashes(run for sentence in sentences for run in sentence.cut())
    track_end_ms = to_ms(start_seconds + track.samples / track.sample_rate)
    for run, following in pairwise(chain(runs, [None])):
        assert run is not None
        next_ms = following.start_ms if following else track_end_ms
        end_ms = max(run.end_ms, run.start_ms + _MIN_MS)
        if run.words[-1].break_after and next_ms - end_ms <= _BRIDGED_MS:
            end_ms = next_ms  # Or the screen would blink in the middle of a sentence.
        yield Caption(run.lines(), run.start_ms, min(end_ms, next_ms, run.start_ms + MAX_MS))


class _Run:
    """Words in a row. The private methods take a range of them, as a slice does."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.start_ms, self.end_ms = words[0].start_ms, words[-1].end_ms
        self._lefts = list(accumulate((width(word.text) for word in words), initial=0))
        spaces = (0, *(word.text.endswith(" ") for word in words))
        self._rights = [left - space for left, space in zip(self._lefts, spaces, strict=True)]

    @property
    def fits(self) -> bool:
        return self._cost(0, len(self.words)) is not None

    @property
    def ends_sentence(self) -> bool:
        return ends_with_stop(self._text(0, len(self.words)))

    def lines(self) -> list[str]:
        """Wrap a run that fits."""
        stop = len(self.words)
        _, middle = self._wrap(0, stop) or (0, stop)
        return list(filter(None, [self._text(0, middle), self._text(middle, stop)]))

    def cut(self) -> list["_Run"]:
        """Cut it into runs that fit, unless it does with no awkward break between its lines."""
        wrapped = self._wrap(0, len(self.words))
        if wrapped and wrapped[0] < Break.WITHIN_PHRASE and self.fits:
            return [self]
        best = [(0.0, 0)]  # For the words up to each stop: their least cost, and their last cut.
        for stop, last in enumerate(self.words, 1):
            earliest = bisect_left(self._lefts, self._rights[stop] - 2 * LINE_COLUMNS - 1)
            total, first = min(
                (best[first][0] + cost, first)
                for first in range(min(earliest, stop - 1), stop)
                if (cost := self._cost(first, stop)) is not None
            )
            best.append((total + _CUT_WEIGHT * last.break_after, first))
        edges = [len(self.words)]
        while edges[-1]:
            edges.append(best[edges[-1]][1])
        return [_Run(self.words[first:stop]) for first, stop in pairwise(reversed(edges))]

    def _text(self, first: int, stop: int) -> str:
        return "".join(word.text for word in self.words[first:stop]).rstrip()

    def _cost(self, first: int, stop: int) -> float | None:
        """Price these words as a caption, or give None if they do not fit. One word always does."""
        duration_ms = self.words[stop - 1].end_ms - self.words[first].start_ms
        is_alone = stop - first == 1
        if (duration_ms > MAX_MS and not is_alone) or not (wrapped := self._wrap(first, stop)):
            return None
        columns = self._rights[stop] - self._lefts[first]
        return (
            _CAPTION_COST
            + wrapped[0]
            + _EMPTINESS_COST * (1 - columns / (2 * LINE_COLUMNS)) ** 2
            + _SCRAP_COST * (is_alone or columns < _SCRAP_COLUMNS)
            + _FLASH_COST * (duration_ms < _MIN_MS)
        )

    def _wrap(self, first: int, stop: int) -> tuple[float, int] | None:
        """Find the cost and the end of the best first line, if two lines can hold these words."""
        left, right = self._lefts[first], self._rights[stop]
        if right - left <= LINE_COLUMNS or stop - first == 1:
            return 0, stop

        def cost(middle: int) -> float:
            top, bottom = self._rights[middle] - left, right - self._lefts[middle]
            imbalance = ((top - bottom) / LINE_COLUMNS) ** 2
            return self.words[middle - 1].break_after + _IMBALANCE_COST * imbalance

        middles = range(
            bisect_left(self._lefts, right - LINE_COLUMNS, first + 1, stop),
            bisect_right(self._rights, left + LINE_COLUMNS, first + 1, stop),
        )
        return min(((cost(middle), middle) for middle in middles), default=None)


def _join_flashes(runs: Iterable[_Run]) -> Iterator[_Run]:
    """Join what would only flash, such as `Yes.` or a word in its own SSML tag, to a neighbour."""
    held = None
    for run in runs:
        if held and _belong_together(held, run) and (both := _Run([*held.words, *run.words])).fits:
            held = both
            continue
        if held:
            yield held
        held = run
    if held:
        yield held


def _belong_together(run: _Run, following: _Run) -> bool:
    if following.start_ms - run.end_ms > _BRIDGED_MS:
        return False
    if following.start_ms - run.start_ms < _MIN_MS:
        return True
    return following.end_ms - following.start_ms < _MIN_MS and not run.ends_sentence
