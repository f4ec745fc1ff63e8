"""Choosing one of a voice's speakers, whose names may themselves be numbers."""

from collections.abc import Sequence
from dataclasses import replace

from speechqueue.domain.errors import InputError
from speechqueue.domain.voices import Voice, kokoro
from speechqueue.domain.wording import first_few
from speechqueue.jobs.text.language import parse_language
from speechqueue.jobs.voices.catalogue import nearest, speaks


def choose_speaker(
    voice: Voice, wanted: str | None, language: str | None
) -> tuple[Voice, str | None]:
    """Return the speaker to pass to the voice, and the voice as it is with that speaker.

    Each of Kokoro's speakers has a language of its own, so one is always named.
    """
    if voice.family != kokoro.FAMILY:
        return voice, find_speaker(voice, wanted)
    speaker = _default_speaker(voice, language) if wanted is None else _find_blend(voice, wanted)
    if not (spoken := kokoro.find_language(speaker)):
        raise InputError(kokoro.explain_no_language(speaker))
    return replace(voice, language=spoken, languages=()), speaker


def list_speakers(voice: Voice, language: str | None) -> Sequence[str]:
    """List those that can read a text. Kokoro's must speak its language, or else the default's."""
    if voice.family != kokoro.FAMILY:
        return voice.speakers
    default = kokoro.find_language(_default_speaker(voice, None))
    wanted = language if language and language.lower() != "auto" else parse_language(default).code
    alone = (Voice(name, voice.family, kokoro.find_language(name)) for name in voice.speakers)
    return [one.name for one in alone if one.language and speaks(one, wanted)]


def _default_speaker(voice: Voice, language: str | None) -> str:
    """The one that the voice is named for, or else the first, of that language if there is one."""
    if voice.name in voice.speakers:
        return voice.name
    alone = (Voice(name, voice.family, kokoro.find_language(name)) for name in voice.speakers)
    return next(
        (one.name for one in alone if language and speaks(one, language)), voice.speakers[0]
    )


def _find_blend(voice: Voice, wanted: str) -> str:
    if _find_name(wanted, voice.speakers) or set(wanted).isdisjoint("+-()"):
        return find_speaker(voice, wanted) or voice.speakers[0]
    try:
        terms = kokoro.parse_blend(wanted)
    except ValueError as error:
        raise InputError(str(error)) from None
    named = [term._replace(name=_find_blend(voice, term.name)) for term in terms]
    return kokoro.format_blend(named)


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
