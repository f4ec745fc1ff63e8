"""Publications: the models, plans and listeners that the database holds for any worker to fetch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

PublicationKind = Literal["model", "plan", "listener"]

_SAME_NPU = {"rk3568": "rk3566"}
"""Rockchip builds one engine for both."""


@dataclass(frozen=True)
class PublishedFile:
    name: str
    """Its path within a model's folder, or an engine's role."""
    digest: str
    """Its SHA-256, under which it is stored once."""
    size_bytes: int
    """Its length."""


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What is published. To publish the same again changes nothing."""

    kind: PublicationKind
    """A voice's `model`, one of its `plan`s, or a language's `listener`."""
    name: str
    """The voice's name, or the listener's language."""
    plan: str | None = None
    """The plan's name."""
    model_digest: str
    """Identifies the model, or the one that the plan's engines are for."""
    files: Sequence[PublishedFile]
    """What a worker fetches. A plan for the built-in decoder has none."""
    source: str | None = None
    """The hub name or path that a model was read from."""
    entry: str | None = None
    """The file by which a model is opened, if that is not its folder."""
    weights: Literal["int8", "fp32"] | None = None
    """A model's precision, if its configuration chose one."""
    listen: bool = False
    """Whether all of the voice's jobs are listened to."""
    threshold: float | None = None
    """The lowest score that a listener passes."""
    impl: str | None = None
    """What runs a plan: `default`, `onnx` or `rknn`."""
    precision: str | None = None
    """That of a plan's engines, such as `fp16`."""
    target: str | None = None
    """The chip that they were compiled for."""

    @property
    def size_bytes(self) -> int:
        return sum({file.digest: file.size_bytes for file in self.files}.values())

    def explain_other_chip(self, chip: str | None) -> str | None:
        """Say why a host with that chip, which may be a variant such as `rk3588s`, must skip it."""
        own = chip and chip[: len(self.target or "")]
        if self.target is None or (own and _npu(own) == _npu(self.target)):
            return None
        return f"it is built for {self.target}, and this host has {chip or 'no Rockchip NPU'}"


@dataclass(frozen=True, kw_only=True)
class Publication(Contents):
    """One version of a published model, plan or listener."""

    id: int
    """Later ones have higher ids."""
    version: int
    """It counts from 1, and no number is used twice."""
    published_at: datetime
    """When it was stored."""

    @property
    def title(self) -> str:
        what = {
            "model": f"the model of voice {self.name!r}",
            "plan": f"plan {self.plan!r} of voice {self.name!r}",
            "listener": f"the listener for {self.name!r}",
        }
        return f"version {self.version} of {what[self.kind]}"


class PlanCheck(NamedTuple):
    """How a published plan did on one host."""

    rtf: float | None = None
    snr_db: float | None = None
    fault: str | None = None


class OfferedPlan(NamedTuple):
    """What a worker's heartbeat says of a published plan."""

    publication_id: int
    may_be_chosen: bool
    """False if the voice has a `default_plan` there."""
    why_skipped: str | None


@dataclass(frozen=True)
class Published:
    """The publications that have not been withdrawn, newest first."""

    publications: Sequence[Publication] = ()

    def versions(
        self, kind: PublicationKind, name: str, plan: str | None = None
    ) -> list[Publication]:
        """List a model's or listener's versions, or those of one or all of a voice's plans."""
        return [
            each
            for each in self.publications
            if (each.kind, each.name) == (kind, name) and plan in (None, each.plan)
        ]

    def find_model(
        self, voice: str, model: str | None, added: bool, digest: str | None = None
    ) -> Publication | None:
        """Find a voice's model: the version with that digest, or else the newest.

        An added voice borrows that of its `model`, as it does a configured one.
        """
        models = [each for each in self.publications if each.kind == "model"]
        names = [voice, *([model] if added and model else ())]
        names += [each.name for each in models if added and model and each.source == model]
        for name in names:
            if versions := [each for each in models if each.name == name]:
                return next((each for each in versions if each.model_digest == digest), versions[0])
        return None

    def plans_of(self, model: Publication | None) -> list[Publication]:
        """List all versions of the plans that were built for a model."""
        versions = self.versions("plan", model.name) if model else ()
        return [each for each in versions if model and each.model_digest == model.model_digest]

    def names(self, kind: PublicationKind) -> set[str]:
        return {each.name for each in self.publications if each.kind == kind}

    def find_listener(self, language: str) -> Publication | None:
        return next(iter(self.versions("listener", language)), None)


def plan_names(versions: Sequence[Publication]) -> list[str]:
    return sorted({each.plan for each in versions if each.plan})


def by_plan(versions: Sequence[Publication]) -> list[list[Publication]]:
    """Group versions by their plan's name, each group in the order given."""
    return [[each for each in versions if each.plan == name] for name in plan_names(versions)]


def rank_plans(versions: Sequence[Publication], checks: dict[int, PlanCheck]) -> list[Publication]:
    """List the newest version of each plan that has passed its check, the fastest first."""
    passed = [each for each in versions if each.id in checks and not checks[each.id].fault]
    newest = (group[0] for group in by_plan(passed))
    return sorted(newest, key=lambda each: checks[each.id].rtf or 0)


def _npu(chip: str) -> str:
    return _SAME_NPU.get(chip, chip)
