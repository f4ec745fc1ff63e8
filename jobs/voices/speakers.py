"""Choosing one of a voice's speakers, whose names may themselves be numbers."""

from collections.abc import Sequence

from speechqueue.domain.errors import InputError
from speechqueue.domain.voices import Voice
from speechqueue.domain.wording import first_few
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
    if kind != "index" and (name := _find_name(value, voice.speakers)):
        found[name] = f"name:{value}"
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
    names, last = first_few(voice.speakers, 10), len(voice.speakers) - 1
    hint = hint or f"; use a name ({names}), or index:0 to index:{last}"
    raise InputError(f"voice {voice.name!r} has no speaker {wanted!r}{hint}")


def _find_name(typed: str, names: Sequence[str]) -> str | None:
    """Find a name as it was typed, or else the only one that differs in letter case alone."""
    if typed in names:
        return typed
    alike = [name for name in names if name.casefold() == typed.casefold()]
    return alike[0] if len(alike) == 1 else None
