"""A worker's configuration: a TOML file, and the flags that override it."""

import re
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from speechqueue.domain.errors import InputError
from speechqueue.domain.takes import DEFAULT_LISTENERS, DEFAULT_THRESHOLD
from speechqueue.domain.voices import Model
from speechqueue.jobs.request import Name, explain
from speechqueue.jobs.text.language import parse_language
from speechqueue.speech.errors import PlanError
from speechqueue.speech.files.file import expand_user
from speechqueue.speech.plan import Plan, parse_plan

FEWEST_STALL_SECONDS = 30


class VoiceConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = Field(min_length=1)
    """A hub name, or a path, which may be relative to the configuration file."""
    weights: Literal["int8", "fp32"] | None = None
    listen: bool = False
    """Listen to all its jobs, as though each had asked for that."""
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


class ListenerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = Field(None, min_length=1)
    """A hub name or a folder. It may be left out for a language that has a default."""
    weights: Literal["int8", "fp32"] | None = None
    threshold: float = Field(DEFAULT_THRESHOLD, ge=0, le=1)
    """The lowest score that passes."""

    @property
    def weights_model(self) -> Model:
        assert self.model
        return Model(self.model, self.weights)


class WorkerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name | None = None
    """The host's name, if none is given."""
    slots: int | None = Field(None, ge=1, le=256)
    threads: int | None = Field(None, ge=1, le=256)
    """For each slot."""
    min_free_memory_mb: int = Field(512, ge=0)
    published_cache_mb: int = Field(8192, ge=1)
    stall_seconds: float | None = Field(None, gt=0)
    """A slot with no progress for this long is killed; by default two leases, 30 s at least."""
    voices: dict[Name, VoiceConfig] = {}
    """With none, the worker serves the published voices, the hub's and every added one."""
    listeners: dict[str, ListenerConfig] = {}
    """By language."""

    @field_validator("listeners")
    @classmethod
    def _check_listeners(cls, given: dict[str, ListenerConfig]) -> dict[str, ListenerConfig]:
        by_code = {}
        for name, listener in given.items():
            if (code := language_code(name)) in by_code:
                raise ValueError(f"{code!r} has two listeners; a language takes one")
            if not (model := listener.model or DEFAULT_LISTENERS.get(code)):
                raise ValueError(f"{code!r} has no default listener, so it needs a model")
            by_code[code] = listener.model_copy(update={"model": model})
        return by_code

    @cached_property
    def all_listeners(self) -> dict[str, ListenerConfig]:
        defaults = {code: ListenerConfig(model=model) for code, model in DEFAULT_LISTENERS.items()}
        return defaults | self.listeners

    def find_voice(self, name: str, model: str | None, added: bool) -> VoiceConfig | None:
        """Find the model and plans for a voice. An added one borrows those of its model."""
        if not self.voices:
            return VoiceConfig(model=model) if model else None
        bases = (v for base, v in self.voices.items() if added and model in (base, v.model))
        return self.voices.get(name) or next(bases, None)


def language_code(name: str) -> str:
    if not re.fullmatch("[a-z]{2,3}", code := parse_language(name).code):
        raise ValueError(f"{name!r} is not a language; give its code, such as `de`")
    return code


def load_config(path: Path | None, **flags: object) -> WorkerConfig:
    """Read and check the file, if there is one. A flag that is not None wins over it."""
    config = _validate(_read(path), f"{path}: ") if path else WorkerConfig()
    located = {
        table: {name: _located(each, path) for name, each in getattr(config, table).items() if path}
        for table in ("voices", "listeners")
    }
    given = {name: value for name, value in flags.items() if value is not None}
    return _validate({**dict(config), **given, **located}, "")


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


def _located(entry: VoiceConfig | ListenerConfig, config_path: Path) -> BaseModel:
    model = locate(entry.weights_model.source, config_path.parent)
    return entry.model_copy(update={"model": model})


def locate(model: str, folder: Path) -> str:
    """The model's absolute path if it is there; otherwise it is taken for a hub name."""
    path = (folder / expand_user(model)).absolute()
    return str(path) if path.exists() else model
