"""When each sentence, each of the user's words and each mark is heard."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from speechqueue.domain.clips import Clip, Track
from speechqueue.domain.segments import Segment, pause_samples

Span = tuple[int, int]
"""The first and past-the-last sample, within a clip."""

_WINDOW_SECONDS = 0.01
_QUIET_POWER = 0.003  # Of the clip's mean: 25 dB below it.
_DISTANCE_COST = 0.15  # A pause one second further from where it was expected must be this longer.


class Cue(NamedTuple):
    text: str
    """The user's own words."""
    start_seconds: float
    end_seconds: float
    words: Sequence["Cue"] = ()
    marks: Sequence[tuple[str, float]] = ()
    """The name of each, and its second. One in a pause lies outside the cue's own time."""
    find_pauses: Callable[[], Sequence[tuple[float, float]]] = tuple
    """Gives the first and last second of each silence in a sentence's clip."""


def cues(track: Track, start_seconds: float = 0) -> Iterator[Cue]:
    """A cue for each sentence. Times come from counted samples, so they never drift."""
    from speechqueue.jobs.text.sentences import sentences_of

    position, rate = 0, track.sample_rate

    def seconds(sample: int) -> float:
        return start_seconds + (position + sample) / rate

    def cue(text: str, span: Span) -> Cue:
        return Cue(text, seconds(span[0]), seconds(span[1]))

    for segment, clip in track.read():
        before, after = segment.pauses(rate)
        position += before
        find_pauses = cache(partial(_pause_seconds, clip, seconds(0)))
        words = segment.text.split()
        is_one = clip.word_spans and not track.packs_sentences
        sentences = [" ".join(words)] if is_one else sentences_of(segment.text, track.language)
        edges = list(accumulate((len(each.split()) for each in sentences), initial=0))
        if words and clip.word_spans and edges[-1] == len(words):  # Or a word holds two sentences.
            spans = _word_spans(words, segment.spoken.split(), clip.word_spans)
            places = list(_locate_marks(segment, clip, words, spans))
            for first, stop in pairwise(edges):
                start = spans[first][0] if first else 0
                end = spans[stop - 1][1] if stop < len(words) else clip.samples
                yield cue(" ".join(words[first:stop]), (start, end))._replace(
                    words=list(map(cue, words[first:stop], spans[first:stop])),
                    marks=[
                        (name, seconds(at)) for name, word, at in places if first <= word < stop
                    ],
                    find_pauses=find_pauses,
                )
        elif words:
            spans = _sentence_spans(sentences, clip)
            places = list(_locate_marks(segment, clip, sentences, spans))
            for index, sentence in enumerate(map(cue, sentences, spans)):
                marks = [(name, seconds(sample)) for name, part, sample in places if part == index]
                yield sentence._replace(marks=marks, find_pauses=find_pauses)
        position += clip.samples + after


def _locate_marks(
    segment: Segment, clip: Clip, parts: list[str], spans: list[Span]
) -> Iterator[tuple[str, int, int]]:
    """Give each mark's name, which of the timed words or sentences holds it, and its sample."""
    spoken, latest = segment.spoken, -segment.pauses(clip.sample_rate)[0]
    for name, offset, pause_seconds, spoken_offset in segment.marks:
        index, sample = _interpolate(segment.text, offset, parts, spans)
        if pause_seconds:
            edge = clip.samples if pause_seconds > 0 else 0
            sample = edge + pause_samples(pause_seconds, clip.sample_rate)
        elif clip.word_spans and spoken_offset is not None:
            # This is exact even between two readings, where the written words' times are estimates.
            _, sample = _interpolate(spoken, spoken_offset, spoken.split(), clip.word_spans)
        latest = max(latest, sample)  # An estimate must not put them out of order.
        yield name, index, latest


def _interpolate(
    text: str, offset: int, parts: list[str], spans: Sequence[Sequence[int]]
) -> tuple[int, int]:
    """The first of the text's timed `parts` to end after `offset`, and the sample for `offset`."""
    end = 0
    for index, (part, (first, last)) in enumerate(zip(parts, spans, strict=True)):
        start = text.index(part, end)
        end = start + len(part)
        if offset < end:
            said, whole = (
                spoken_length(re.sub(r"\W", "", text[start:stop])) for stop in (offset, end)
            )
            return index, first + (last - first) * said // max(1, whole)
    return len(parts) - 1, spans[-1][1]


def _sentence_spans(sentences: list[str], clip: Clip) -> list[Span]:
    """Part the sentences at the longest pause near where their lengths say that each ends."""
    samples = clip.samples
    pauses = _pauses(clip.pcm, clip.sample_rate) if len(sentences) > 1 else []
    spans, start = [], 0
    for index in range(len(sentences) - 1):
        expected = start + round((samples - start) * _boundaries(sentences[index:])[1])
        end, next_start = max(
            [(expected, expected), *(pause for pause in pauses if pause[0] > start)],
            key=lambda p: p[1] - p[0] - _DISTANCE_COST * abs((p[0] + p[1]) / 2 - expected),
        )
        spans.append((start, end))
        start = next_start
    return [*spans, (start, samples)]


def _pause_seconds(clip: Clip, start_seconds: float) -> list[tuple[float, float]]:
    rate = clip.sample_rate
    pauses = _pauses(clip.pcm, rate) if clip.pcm else []
    return [(start_seconds + first / rate, start_seconds + stop / rate) for first, stop in pauses]


def _pauses(pcm: bytes, rate: int) -> list[Span]:
    """The quiet stretches between the first sound and the last."""
    import numpy as np

    window = round(_WINDOW_SECONDS * rate)
    audio = np.frombuffer(pcm, "<i2").astype(np.float32)
    power = np.square(np.pad(audio, (0, -len(audio) % window))).reshape(-1, window).mean(axis=1)
    loud = np.flatnonzero(power > _QUIET_POWER * power.mean()).tolist()
    return [((a + 1) * window, b * window) for a, b in pairwise(loud) if b > a + 1]


def _word_spans(words: list[str], spoken: list[str], spans: Sequence[Sequence[int]]) -> list[Span]:
    """Carry the spoken words' spans over to the written ones, such as `$5.50`.

    Words that are spoken as written anchor the two lists; those in between share what is left.
    """
    matcher = SequenceMatcher(None, _normalized(words), _normalized(spoken), autojunk=False)
    timed: list[Span] = []
    added_from = None
    for kind, start, stop, spoken_start, spoken_stop in matcher.get_opcodes():
        heard = [(span[0], span[1]) for span in spans[spoken_start:spoken_stop]]
        if not heard:  # An emoji or a dash takes no time.
            moment = timed[-1][1] if timed else spans[0][0]
            timed += [(moment, moment)] * (stop - start)
        elif kind == "equal":
            timed += heard
        elif kind == "replace":
            timed += _distribute_spans(words[start:stop], spoken[spoken_start:spoken_stop], heard)
        elif timed:  # Such as the "dollars" that follows "million" in `$5 million`.
            timed[-1] = (timed[-1][0], heard[-1][1])
        else:
            added_from = heard[0][0]
    if added_from is not None:
        timed[0] = (added_from, timed[0][1])
    return timed


def _distribute_spans(words: list[str], spoken: list[str], heard: list[Span]) -> list[Span]:
    """Give each word its share of `heard`, in whole spoken words if each then gets one."""
    shares = _boundaries(words)
    ends = (_end_index(w, spoken, s) for w, s in zip(words[:-1], shares[1:-1], strict=True))
    edges = [0, *ends, len(heard)]
    if all(first < stop for first, stop in pairwise(edges)):
        return [(heard[first][0], heard[stop - 1][1]) for first, stop in pairwise(edges)]
    start, end = heard[0][0], heard[-1][1]
    return list(pairwise(start + round(share * (end - start)) for share in shares))


def _end_index(word: str, spoken: list[str], share: float) -> int:
    """How many spoken words have passed when `word` ends. A comma stays at its word's end."""
    expected = share * len(spoken)
    marked = [n for n, said in enumerate(spoken[:-1], 1) if word[-1] == said[-1] == ","]
    return min(marked, key=lambda n: abs(n - expected), default=round(expected))


def _boundaries(texts: list[str]) -> list[float]:
    """Where each text starts and the last ends, from 0 to 1."""
    totals = list(accumulate(map(spoken_length, texts), initial=0))
    return [total / totals[-1] for total in totals]


def spoken_length(text: str) -> int:
    """About how many letters are spoken for it. A digit or a sign is a whole word."""
    return len(text) + 4 * len(re.findall(r"[\d$£€%&@]", text))


def _normalized(words: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", word).casefold() or word for word in words]
