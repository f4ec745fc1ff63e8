"""Correcting one job's text, with all else about it as it was."""

from typing import Any

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Draft
from speechqueue.domain.options import REQUEST_OPTIONS
from speechqueue.domain.segments import sound_of
from speechqueue.jobs.request import Request
from speechqueue.jobs.submitting.drafting import draft
from speechqueue.storage.db.database import Database
from speechqueue.storage.submitting import requests
from speechqueue.storage.submitting.requests import StoredRequest


def draft_edit(db: Database, batch: str, id: str, text: str) -> Draft:
    stored = requests.read(db, batch, id)
    if stored.text_options is None:
        [again] = _draft(db, id, stored, stored.text).jobs
        if list(map(sound_of, again.segments)) != requests.read_sounds(db, stored.key):
            raise InputError(
                f"job {id!r} was stored without its lexicon, pauses or speed, so an edit would "
                "lose them; correct its file and submit that again"
            )
    return _draft(db, id, stored, text)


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
    return draft(db, Request.parse(fields), {"lexicon": lexicon})
