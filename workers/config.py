"""A worker's configuration: a TOML file, and the flags that override it."""

import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from speechqueue.domain.errors import InputError
from speechqueue.domain.voices import Model
from speechqueue.jobs.request import Name, explain
from speechqueue.speech.errors import PlanError
from speechqueue.speech.files.file import expand_user
from speechqueue.speech.plan import Plan, parse_plan

FEWEST_STALL_SECONDS = 30


class VoiceConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = Field(min_length=1)
    """A hub name, or a path, which may be relative to the configuration file."""
    weights: Literal["int8", "fp32"] | None = None
    default_plan: str | None = None
    plans: dict[Name, Any] = {}
    """Each is a table, or the JSON string that audio.cpp takes."""

    @model_validator(mode="after")
    def _check_plans(self) -> Self:
        if self.default_plan not in (None, *self.plans):
            raise ValueError(f"default_plan {self.default_plan!r} is not among its plans")
        _ = self.parsed_plans
        return self

    @cached_property
    def parsed_plans(self) -> dict[str, Plan]:
        return self.parse_plans()

    @property
    def weights_model(self) -> Model:
        return Model(self.model, self.weights)

    def parse_plans(self, family: str | None = None) -> dict[str, Plan]:
        parsed = {}
        for name, raw in self.plans.items():
            try:
                parsed[name] = parse_plan(raw, family)
            except PlanError as error:
                raise ValueError(f"plan {name!r}: {error}") from None
        return parsed


class WorkerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name | None = None
    """The host's name, if none is given."""
    slots: int | None = Field(None, ge=1, le=256)
    threads: int | None = Field(None, ge=1, le=256)
    """For each slot."""
    min_free_memory_mb: int = Field(512, ge=0)
    stall_seconds: float | None = Field(None, gt=0)
    """A slot with no progress for this long is killed; by default two leases, 30 s at least."""
    voices: dict[Name, VoiceConfig] = {}
    """With none, the worker serves the hub's voices and every added voice."""

    def find_voice(self, name: str, model: str | None, added: bool) -> VoiceConfig | None:
        """Find the model and plans for a voice. An added one borrows those of its model."""
        if not self.voices:
            return VoiceConfig(model=model) if model else None
        bases = (v for base, v in self.voices.items() if added and model in (base, v.model))
        return self.voices.get(name) or next(bases, None)


def load_config(path: Path | None, **flags: object) -> WorkerConfig:
    """Read and check the file, if there is one. A flag that is not None wins over it."""
    config = _validate(_read(path), f"{path}: ") if path else WorkerConfig()
    voices = {name: _located(voice, path) for name, voice in config.voices.items() if path}
    given = {name: value for name, value in flags.items() if value is not None}
    return _validate({**dict(config), **given, "voices": voices}, "")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the configuration {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from None


def _validate(values: Mapping[str, Any], where: str) -> WorkerConfig:
    try:
        return WorkerConfig.model_validate(values)
    except ValidationError as error:
        raise InputError(where + explain(error)) from None


def _located(voice: VoiceConfig, config_path: Path) -> VoiceConfig:
    return voice.model_copy(update={"model": locate(voice.model, config_path.parent)})


def locate(model: str, folder: Path) -> str:
    """The model's absolute path if it is there; otherwise it is taken for a hub name."""
    path = (folder / expand_user(model)).absolute()
    return str(path) if path.exists() else model
