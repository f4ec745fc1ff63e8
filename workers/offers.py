"""What a worker serves: telling the voices table, and matching lanes to models and plans."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speechqueue.jobs.request import check_name
from speechqueue.storage import voices
from speechqueue.storage.database import Database
from speechqueue.storage.errors import InputError
from speechqueue.storage.lanes import Lane
from speechqueue.storage.voices import Voice
from speechqueue.workers.config import VoiceConfig, WorkerConfig, locate
from speechqueue.workers.speech.errors import ModelError
from speechqueue.workers.speech.families import FAMILIES, read_traits
from speechqueue.workers.speech.plan import Plan
from speechqueue.workers.speech.records import Model

NPU_CORES = 3


@dataclass(frozen=True)
class Offer:
    """How this worker would run a lane."""

    model: Model
    plan_name: str | None
    plan: Plan

    def __str__(self) -> str:
        plan = f", plan {self.plan_name}" if self.plan_name else ""
        return f"{Path(self.model.source).name} ({self.plan.impl}{plan})"


def find_offer(config: WorkerConfig, lane: Lane, batch: str | None) -> Offer | None:
    """None if the lane is not for this worker, which may be confined to one `batch`."""
    if batch not in (None, lane.batch):
        return None
    if config.voices:
        voice = config.voices.get(lane.voice) or (_base(config, lane.model) if lane.added else None)
    else:
        voice = VoiceConfig(model=lane.model) if lane.model else None
    if voice is None or lane.plan not in (None, *voice.plans):
        return None
    name = lane.plan or voice.default_plan
    return Offer(voice.weights_model, name, voice.parse_plans()[name] if name else Plan())


def _base(config: WorkerConfig, model: str | None) -> VoiceConfig | None:
    """The configured voice whose model and plans an added voice borrows."""
    return next((v for name, v in config.voices.items() if model in (name, v.model)), None)


def register(db: Database, config: WorkerConfig) -> None:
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


def default_slots(
    db: Database, config: WorkerConfig, waiting: Sequence[Lane], batch: str | None
) -> int:
    """A slot a core; at most one for each NPU core; a single one for a family that batches."""
    offers = [
        (lane.family, offer.plan) for lane in waiting if (offer := find_offer(config, lane, batch))
    ]
    if batch is None:  # Work that is yet to come counts too.
        for name, voice in voices.read_some(db, config.voices).items():
            plans = config.voices[name].parse_plans().values()
            offers += [(voice.family, plan) for plan in (Plan(), *plans)]
    if any(FAMILIES[family].batched for family, _ in offers):
        return 1
    cores = len(os.sched_getaffinity(0))
    return min(cores, NPU_CORES) if any(plan.impl == "rknn" for _, plan in offers) else cores
