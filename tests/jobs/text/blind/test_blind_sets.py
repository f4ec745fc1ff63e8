"""Awkward sentences that were written, and model-labelled, with no sight of the rules.

Each entry is a sentence and its reading, with any alternatives as `{a|b}`. A third line, `missed`,
marks one that the rules are known to read in another way.
"""

import re
from itertools import product
from pathlib import Path

import pytest

from support.text import spoken


def letters(text):
    """Letters and signs, without case, spaces or ordinary punctuation."""
    return re.sub(
        r"[\s.,;:!?()\"'“”‘’«»„—–…，。、：；！？（）《》-]", "", text.lower().replace("ё", "е")
    )


def readings(label):
    choices = (part.split("|") for part in re.split(r"\{(.*?)\}", label))
    return {letters("".join(parts)) for parts in product(*choices)}


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda p: p.stem)
def test_each_sentence_is_one_segment_read_as_labelled_but_for_the_known_misses(path):
    entries = [entry.split("\n") for entry in path.read_text("utf-8").strip().split("\n\n")]
    missed = {}
    for text, label, *_ in entries:
        segments = spoken(text, language=path.stem.partition("-")[0])
        if len(segments) > 1 or letters(segments[0]) not in readings(label):
            missed[text] = segments
    assert list(missed) == [text for text, _, *known in entries if known], missed
