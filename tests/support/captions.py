"""Reading SRT and WebVTT back as a viewer sees them, and the limits that they must keep."""

import html
import re
import unicodedata
from itertools import pairwise

from speechqueue.jobs.output.captions.cutting import Caption

_TIME = r"(\d+):(\d\d):(\d\d)[,.](\d{3})"


def read_captions(text):
    is_vtt = text.startswith("WEBVTT\n\n")
    found = []
    for block in text.removesuffix("\n\n").split("\n\n")[is_vtt:]:
        times, *lines = block.split("\n")[not is_vtt :]
        start, end = (
            ((int(hours) * 60 + int(minutes)) * 60 + int(seconds)) * 1000 + int(ms)
            for hours, minutes, seconds, ms in re.findall(_TIME, times)
        )
        seen = [html.unescape(line) if is_vtt else line.replace("\u2060", "") for line in lines]
        found.append(Caption(seen, start, end))
    return found


def columns(line):
    """By Unicode's own tables, and not by the library that the product asks."""
    seen = (c for c in line if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in seen)


def assert_fit(captions, text):
    """All of `text` is shown once and in order, within the limits."""
    lines = [line for caption in captions for line in caption.lines]
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(line == line.strip() != "" and columns(line) <= 42 for line in lines)
    assert all(1 <= len(caption.lines) <= 2 for caption in captions)
    assert all(0 < caption.end_ms - caption.start_ms <= 7000 for caption in captions)
    assert all(one.end_ms <= other.start_ms for one, other in pairwise(captions))
