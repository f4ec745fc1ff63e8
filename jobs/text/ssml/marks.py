"""Carries SSML's marks from a block's text to its segments, whose making they take no part in."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from speechqueue.domain.segments import Mark
from speechqueue.jobs.text.cuts import Fragment
from speechqueue.jobs.text.passages import Passage, sayable_offsets


def distribute_marks(
    marks: Sequence[Mark], sentences: Sequence[Passage], fragments: Sequence[Fragment]
) -> list[list[Mark]]:
    """Give each fragment its marks, with their offsets in its stripped text and in its speech.

    `sentences` and `fragments` both join into the text that `marks` point into. Cutting and packing
    move spaces and commas in what is spoken, so a place there is found by its sayable characters.
    """
    distributed: list[list[Mark]] = [[] for _ in fragments]
    if not (marks and fragments):
        return distributed
    said_before = _count_said(sentences, [mark.offset for mark in marks])
    sayable = [sayable_offsets(fragment.spoken) for fragment in fragments]
    said_starts = list(accumulate(map(len, sayable), initial=0))
    starts = list(accumulate((len(fragment.text) for fragment in fragments), initial=0))
    with_cues = [index for index, fragment in enumerate(fragments) if fragment.text.strip()]
    for mark in marks:
        index = with_cues[max(0, bisect_right(with_cues, mark.offset, key=starts.__getitem__) - 1)]
        text, spoken = fragments[index]
        offset = len(text[: max(0, mark.offset - starts[index])].lstrip())
        spoken_offset = None
        if mark.offset in said_before:
            unsaid = sayable[index][max(0, said_before[mark.offset] - said_starts[index]) :]
            spoken_offset = unsaid[0] if unsaid else len(spoken)
        distributed[index].append(mark._replace(offset=offset, spoken_offset=spoken_offset))
    return distributed


def _count_said(sentences: Sequence[Passage], offsets: Sequence[int]) -> dict[int, int]:
    """Count the sayable characters before each of the rising `offsets` that is in no reading."""
    counts, position = {0: 0}, 0
    for sentence in sentences:
        first, stop = (bisect_right(offsets, position + n) for n in (0, len(sentence.text)))
        for part in sentence.split([offset - position for offset in offsets[first:stop]]):
            count = counts[position] + len(sayable_offsets(part.spoken()))
            position += len(part.text)
            counts[position] = count
    return counts
