"""The voices that a worker serves: those that it is configured with, and those that were added."""

from dataclasses import replace
from pathlib import Path

from speechqueue.jobs.request import check_name
from speechqueue.storage import voices
from speechqueue.storage.database import Database
from speechqueue.storage.errors import InputError
from speechqueue.storage.lanes import Lane
from speechqueue.storage.voices import Voice
from speechqueue.workers.config import VoiceConfig, WorkerConfig, locate
from speechqueue.workers.speech.errors import ModelError
from speechqueue.workers.speech.families import read_traits
from speechqueue.workers.speech.records import Model


def voice_for(config: WorkerConfig, lane: Lane) -> VoiceConfig | None:
    """None if the worker lacks the lane's voice or its plan."""
    if config.voices:
        voice = config.voices.get(lane.voice) or (_base(config, lane.model) if lane.added else None)
    else:
        voice = VoiceConfig(model=lane.model) if lane.model else None
    return voice if voice and lane.plan in (None, *voice.plans) else None


def _base(config: WorkerConfig, model: str | None) -> VoiceConfig | None:
    """The configured voice whose model and plans an added voice borrows."""
    return next((v for name, v in config.voices.items() if model in (name, v.model)), None)


def register_voices(db: Database, config: WorkerConfig) -> None:
    """Put the configured voices in the table. A bad model or plan is an `InputError`."""
    offered = []
    for name, configured in config.voices.items():
        try:
            voice = _describe(name, configured.weights_model)
            configured.parse_plans(voice.family)
        except (ModelError, ValueError) as error:
            raise InputError(f"in the configuration, voice {name!r}: {error}") from None
        hub_name = name if name == configured.model else None
        offered.append(replace(voice, plans=list(configured.plans), model=hub_name))
    if offered:
        voices.offer(db, offered)
        served_voices(db, config)


def served_voices(db: Database, config: WorkerConfig) -> dict[str, list[str]] | None:
    """The plans of each voice that a configured worker serves; added voices are told of them."""
    if not config.voices:
        return None
    served = {name: list(voice.plans) for name, voice in config.voices.items()}
    for name, voice in voices.read_added(db).items():
        if name not in served and (base := _base(config, voice.model)):
            served[name] = list(base.plans)
            if not set(base.plans) <= set(voice.plans):
                voices.offer(db, [replace(voice, plans=served[name])])
    return served


def add_voice(
    db: Database, name: str, model: str, recording: Path | bytes | None, transcript: str | None
) -> Voice:
    """Give a model a name, and with a recording a voice to clone. `model` may be a known voice."""
    from speechqueue.jobs.cloning import read_reference

    known = voices.read_some(db, {check_name("voice", name), model})
    if name in known and not known[name].added:
        raise InputError(f"a hub voice or a worker's voice is named {name!r}; choose another name")
    if transcript and recording is None:
        raise InputError("a transcript needs its recording; add --reference")
    reference = None if recording is None else read_reference(recording, transcript)
    if base := known.get(model):
        voice = replace(base, name=name, model=base.model if base.added else model)
    else:
        try:
            model = locate(model, Path.cwd())
            voice = replace(_describe(name, Model(model)), model=model)
        except ModelError as error:
            raise InputError(str(error)) from None
    if reference and not voice.clones:
        raise InputError(f"{model} cannot clone a voice; --reference needs a Qwen3-TTS model")
    voice = replace(voice, added=True, clone_digest=reference.digest if reference else None)
    voices.add(db, voice, reference)
    return voice


def _describe(name: str, model: Model) -> Voice:
    return Voice(name, **read_traits(model))
