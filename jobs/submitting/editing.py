"""Correcting one job's text, or one segment of it, with all else about it as it was."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.sax.saxutils import escape

from speechqueue.domain.errors import InputError, no_such_segment
from speechqueue.domain.jobs import Draft
from speechqueue.domain.options import REQUEST_OPTIONS
from speechqueue.domain.segments import sound_of
from speechqueue.jobs.request import Request
from speechqueue.jobs.submitting.drafting import draft
from speechqueue.jobs.text.ssml import is_ssml
from speechqueue.storage.db.database import Database
from speechqueue.storage.submitting import requests
from speechqueue.storage.submitting.requests import StoredRequest


def draft_edit(db: Database, batch: str, id: str, text: str, segment: int | None) -> Draft:
    stored = requests.read(db, batch, id)
    if segment is not None:
        text = _splice(id, stored.text, requests.read_texts(db, stored.key), segment, text)
    if stored.text_options is None:
        [again] = _draft(db, id, stored, stored.text).jobs
        if list(map(sound_of, again.segments)) != requests.read_sounds(db, stored.key):
            raise InputError(
                f"job {id!r} was stored without its lexicon, pauses or speed, so an edit would "
                "lose them; correct its file and submit that again"
            )
    return _draft(db, id, stored, text)


def _splice(id: str, whole: str, parts: Sequence[str], number: int, new: str) -> str:
    """Put `new` in place of a segment's words, wherever the job's text breaks their lines."""
    if not 1 <= number <= len(parts):
        raise no_such_segment(id, len(parts))
    written = escape if is_ssml(whole) else str
    words = written(parts[number - 1]).split()
    pattern = re.compile(r"\s*".join(map(re.escape, words)))
    # The same words may stand elsewhere too, so they are counted off.
    start = len(written(" ".join(parts[: number - 1])))
    twins = [twin.start() for twin in pattern.finditer(written(" ".join(parts)))]
    found, place = list(pattern.finditer(whole)), start + (number > 1)
    if len(found) != len(twins) or place not in twins:
        raise InputError(
            f"segment {number} of job {id!r} has markup in its words, so it cannot be edited "
            "alone; edit the job's whole text"
        )
    old = found[twins.index(place)]
    return whole[: old.start()] + written(new.strip()) + whole[old.end() :]


def _draft(db: Database, id: str, stored: StoredRequest, text: str) -> Draft:
    fields: dict[str, Any] = {
        **{name: value for name, value in stored.settings.items() if name in REQUEST_OPTIONS},
        **(stored.text_options or {}),
        "id": id,
        "text": text,
        "title": stored.title,
        "extra": stored.extra,
        "seed": stored.seed,
        "speed": stored.speed,
        "speaker": stored.speaker and f"name:{stored.speaker}",
        "instructions": stored.instructions,
        "voice": stored.voice,
        "plan": stored.plan,
        "mode": stored.mode,
        "stream_frames_per_event": stored.frames_per_event,
        "priority": stored.priority,
    }
    digest = fields.pop("lexicon", None)
    lexicon = requests.read_lexicon(db, stored.batch_id, digest) if digest else None
    checked = draft(db, Request.parse(fields), {"lexicon": lexicon})
    return replace(checked, jobs=[job.on_worker(stored.worker) for job in checked.jobs])
