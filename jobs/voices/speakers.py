"""Choosing one of a voice's speakers, whose names may themselves be numbers."""

from speechqueue.domain.errors import InputError
from speechqueue.domain.voices import Voice
from speechqueue.jobs.voices.catalogue import nearest


def find_speaker(voice: Voice, wanted: str | None) -> str | None:
    """Find a speaker's name from a name, an index, `name:14` or `index:14`. None is the default."""
    if wanted is None:
        return None
    kind, colon, value = wanted.partition(":")
    kind, value = kind.strip().lower(), value.strip()
    if not colon or kind not in ("name", "index"):
        kind, value = "", wanted
    found: dict[str | None, str] = {}
    if kind != "name" and value.isdecimal() and int(value) < max(len(voice.speakers), 1):
        found[voice.speakers[int(value)] if voice.speakers else None] = f"index:{int(value)}"
    if kind != "index" and value in voice.speakers:
        found[value] = f"name:{value}"
    if len(found) == 1:
        return next(iter(found))
    if found:
        other = next(iter(found))
        raise InputError(
            f"voice {voice.name!r} has two speakers that {wanted!r} could mean; write "
            f"name:{value} for the one of that name, or {found[other]} for the one named {other!r}"
        )
    if not voice.speakers:
        raise InputError(f"voice {voice.name!r} has only one speaker; leave out speaker {wanted!r}")
    hint = "" if kind == "index" else nearest(value, voice.speakers)
    hint = hint or f"; use a name, or index:0 to index:{len(voice.speakers) - 1}"
    raise InputError(f"voice {voice.name!r} has no speaker {wanted!r}{hint}")
