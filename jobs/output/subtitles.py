"""Subtitle files: captions as SRT or WebVTT, and sentences as JSON."""

import html
import json
import re
from collections.abc import Iterable, Iterator

from speechqueue.domain.clips import Track
from speechqueue.jobs.output.captions.cutting import METHOD, Caption, captions
from speechqueue.jobs.output.cues import Cue, cues

_WORD_JOINER = "\u2060"
_SRT_MARKUP = re.compile(r"<(?=[/\w])|\{(?=\\|\w:)|--(?=>)")


def subtitles(timeline: Iterable[tuple[float, Track]], format: str) -> Iterator[str]:
    """The file's text, a cue at a time. `timeline` has each track and the second it starts at."""
    if format == "json":
        return _json(cue for start, track in timeline for cue in cues(track, start))
    return {"srt": _srt, "vtt": _vtt}[format](captions(timeline))


def subtitles_made_from(timeline: Iterable[tuple[float, Track]], format: str) -> object:
    """All that the file's text depends on, by which export knows that a file is current."""
    audio = [(start_seconds, track.digest) for start_seconds, track in timeline]
    return audio if format == "json" else (audio, METHOD)


def _srt(all_captions: Iterable[Caption]) -> Iterator[str]:
    for number, caption in enumerate(all_captions, 1):
        # SRT has no escapes, so an invisible character keeps text from being a tag or a time.
        text = _SRT_MARKUP.sub(rf"\g<0>{_WORD_JOINER}", "\n".join(caption.lines))
        yield f"{number}\n{_times(caption, ',')}\n{text}\n\n"


def _vtt(all_captions: Iterable[Caption]) -> Iterator[str]:
    yield "WEBVTT\n\n"
    for caption in all_captions:
        text = html.escape("\n".join(caption.lines), quote=False)
        yield f"{_times(caption, '.')}\n{text}\n\n"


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


def _times(caption: Caption, decimal_mark: str) -> str:
    def clock(time_ms: int) -> str:
        seconds, milliseconds = divmod(time_ms, 1000)
        hours_minutes = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
        return f"{hours_minutes}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"

    return f"{clock(caption.start_ms)} --> {clock(caption.end_ms)}"
