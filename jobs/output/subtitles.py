"""Cues as SRT, WebVTT or JSON."""

import html
import json
import re
from collections.abc import Iterable, Iterator

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.cues import Cue, cues

_WORD_JOINER = "\u2060"


def subtitles(timeline: Iterable[tuple[float, Track]], format: str) -> Iterator[str]:
    """The file's text, a cue at a time. `timeline` has each track and the second it starts at."""
    write = {"srt": _srt, "vtt": _vtt, "json": _json}[format]
    return write(cue for start_seconds, track in timeline for cue in cues(track, start_seconds))


def _srt(all_cues: Iterable[Cue]) -> Iterator[str]:
    for number, cue in enumerate(all_cues, 1):
        # SRT has no escapes, so an invisible character keeps text from being a tag or a time.
        text = re.sub(r"<(?=[/\w])|\{(?=\\|\w:)|--(?=>)", rf"\g<0>{_WORD_JOINER}", cue.text)
        yield f"{number}\n{_times(cue, ',')}\n{text}\n\n"


def _vtt(all_cues: Iterable[Cue]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for cue in all_cues:
        yield f"{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n"


def _json(all_cues: Iterable[Cue]) -> Iterator[str]:
    yield "["
    for index, cue in enumerate(all_cues):
        yield f"{',' * bool(index)}\n{json.dumps(_record(cue), ensure_ascii=False)}"
    yield "\n]\n"


def _record(cue: Cue) -> dict[str, object]:
    record: dict[str, object] = {
        "text": cue.text,
        "start": round(cue.start_seconds, 3),
        "end": round(cue.end_seconds, 3),
    }
    if cue.words:
        record["words"] = list(map(_record, cue.words))
    if cue.marks:
        record["marks"] = [{"name": name, "time": round(time, 3)} for name, time in cue.marks]
    return record


def _times(cue: Cue, decimal_mark: str) -> str:
    def clock(time_seconds: float) -> str:
        seconds, milliseconds = divmod(round(time_seconds * 1000), 1000)
        hours_minutes = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
        return f"{hours_minutes}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"

    return f"{clock(cue.start_seconds)} --> {clock(cue.end_seconds)}"
