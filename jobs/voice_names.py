"""Which voice a name on OpenAI's route stands for, going by what the live workers serve."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from speechqueue.domain.options import DEFAULT_VOICE, RequestOptions
from speechqueue.domain.reports.status import WorkerStatus
from speechqueue.domain.voices import Voice, kokoro
from speechqueue.jobs.watching.status import read_workers
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database

OPENAI_SPEAKERS = {
    "alloy": "af_alloy",
    "ash": "am_fenrir",
    "ballad": "bm_george",
    "cedar": "am_michael",
    "coral": "af_bella",
    "echo": "am_echo",
    "fable": "bm_fable",
    "marin": "af_heart",
    "nova": "af_nova",
    "onyx": "am_onyx",
    "sage": "af_sarah",
    "shimmer": "af_aoede",
    "verse": "am_puck",
}
"""Kokoro's speaker for each of OpenAI's names: its namesake, or one of its gender and accent."""

_ACCENT, _GENDER = 0, 1  # Their places in a speaker's name.


def usual_voice(workers: Sequence[WorkerStatus]) -> str:
    """Return the default voice or, if the live workers serve only others, the first of those."""
    offers = [worker.voices for worker in _for_anyone(workers)]
    if any(names is None or DEFAULT_VOICE in names for names in offers):
        return DEFAULT_VOICE
    return next((name for names in offers for name in names or ()), DEFAULT_VOICE)


def assign_speakers(speakers: Collection[str]) -> dict[str, str]:
    """Give each of OpenAI's names one of these Kokoro speakers, unless none speaks English.

    A name whose own is missing gets one of its gender: the least used, and then of its accent.
    """
    english = sorted(s for s in speakers if (kokoro.find_language(s) or "").startswith("en_"))
    if not english:
        return {}
    assigned = {name: own for name, own in OPENAI_SPEAKERS.items() if own in english}
    fitting = {gender: [s for s in english if s[_GENDER] == gender] for gender in "fm"}
    # Names that have no speaker of their gender choose last, from what the others have left.
    for name, own in sorted(OPENAI_SPEAKERS.items(), key=lambda it: not fitting[it[1][_GENDER]]):
        uses = Counter(assigned.values())
        ranked = (
            (uses[s], s[_ACCENT] != own[_ACCENT], s) for s in fitting[own[_GENDER]] or english
        )
        assigned.setdefault(name, min(ranked)[-1])
    return assigned


class VoiceNames:
    """Looks a name up as an alias, then as a voice, and last as a speaker or one of OpenAI's."""

    def __init__(self, db: Database, aliases: Mapping[str, str]) -> None:
        self._db = db
        self._aliases = {name.strip(): voice.strip() for name, voice in aliases.items()}

    def choose(self, name: str, instructions: str | None = None) -> RequestOptions:
        """Choose the voice, and for Kokoro the speaker. An unknown name is left as it is.

        OpenAI's clients send instructions to any voice, so one that takes none is not given them.
        """
        name, fleet = self._aliases.get(name, name), _Fleet(self._db)
        known = voices.read_some(self._db, [name]).get(name)
        options = fleet.resolve(name, known)
        if instructions:
            chosen = voices.read_some(self._db, [options["voice"]]).values()
            if any(voice.takes_instructions for voice in chosen):
                options["instructions"] = instructions
        return options

    def list_meanings(self) -> dict[str, str]:
        """Map each name that is worth offering to the speaker or voice that it stands for."""
        fleet, known = _Fleet(self._db), kokoro.hub_voices() | voices.read_all(self._db)
        served = {name for name, voice in known.items() if fleet.can_speak(voice)}
        speakers = set(filter(kokoro.find_language, fleet.kokoro_speakers))
        meanings = {}
        for name in (*self._aliases, *OPENAI_SPEAKERS, *sorted(served | speakers)):
            meant = self._aliases.get(name, name)
            options = fleet.resolve(meant, known.get(meant))
            meanings[name] = str(options.get("speaker") or options["voice"])
        return meanings


class _Fleet:
    """The voices that the live workers serve just now."""

    def __init__(self, db: Database) -> None:
        self._workers = _for_anyone(read_workers(db))
        names = {name for w in self._workers for name in (*(w.voices or ()), *w.published)}
        self._offered = voices.read_some(db, names)
        # The one with the most speakers is first, so that the names share one loaded model.
        self._kokoros = sorted(
            (voice for voice in self._offered.values() if voice.family == kokoro.FAMILY),
            key=lambda voice: (-len(voice.speakers), voice.added, voice.name),
        )
        self.kokoro_speakers = {speaker for voice in self._kokoros for speaker in voice.speakers}

    def can_speak(self, voice: Voice) -> bool:
        """Tell whether a request that names only this voice would be spoken."""
        takes_any = any(worker.voices is None for worker in self._workers)
        is_served = voice.name in self._offered or (takes_any and voice.model is not None)
        lacks_recording = voice.clones and not voice.clone_digest
        return is_served and not (lacks_recording or (voice.designs and not voice.description))

    def resolve(self, name: str, known: Voice | None) -> RequestOptions:
        if name in OPENAI_SPEAKERS and not known:
            speaker = assign_speakers(self.kokoro_speakers).get(name)
            found = self._find_speaker(speaker) if speaker else None
            return found or {"voice": usual_voice(self._workers)}
        # A hub voice gives way to the same speaker of a Kokoro that the workers already have.
        is_own = known and (name in self._offered or known.added or known.model != name)
        return (None if is_own else self._find_speaker(name)) or {"voice": name}

    def _find_speaker(self, speaker: str) -> RequestOptions | None:
        """Find the Kokoro that has this speaker, or all those of this blend."""
        for voice in self._kokoros:
            with suppress(ValueError):
                terms = kokoro.parse_blend(speaker, voice.speakers)
                if all(term.name in voice.speakers for term in terms):
                    return {"voice": voice.name, "speaker": speaker}
        return None


def _for_anyone(workers: Sequence[WorkerStatus]) -> list[WorkerStatus]:
    return [worker for worker in workers if worker.takes_any_batch]
