"""Opening a route: the files and function that make the sound of a model, a plan and a mode."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from speechqueue.domain.options import Mode
from speechqueue.domain.routes import DecodeFunction, Route
from speechqueue.domain.voices import Model
from speechqueue.speech.decoding.functions import Function, Stateful, Whole, Window
from speechqueue.speech.decoding.steps import Layout, Step, StepLayout, WholeLayout
from speechqueue.speech.engines import Engine
from speechqueue.speech.engines.fitting import group_frames, open_fitting, require_no_overflow
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import Family, family_of, open_weights
from speechqueue.speech.families.identity import digest_files
from speechqueue.speech.families.weights import Weights
from speechqueue.speech.files.file import File, expand_user
from speechqueue.speech.plan import Plan

MakeFunction = Callable[[Mapping[str, Step]], Function]
"""Takes each role's loaded step. The built-in decoder is a `main`."""


@dataclass(frozen=True)
class OpenRoute(Route):
    """A route with its files opened on this host. Equal ones load the same files."""

    family: Family
    role_files: tuple[tuple[str, File], ...]
    weights: Weights = field(compare=False, repr=False)
    engines: Mapping[str, Engine] = field(compare=False, repr=False)
    """By role. All that the plan names are loaded, so that a change of mode loads nothing."""
    engines_used: tuple[Engine, ...] = field(compare=False, repr=False)
    make_function: MakeFunction = field(compare=False, repr=False)

    @property
    def on_npu(self) -> bool:
        return any(engine.npu_cores for engine in self.engines.values())

    def is_current(self) -> bool:
        files = (*self.weights.files, *(file for _, file in self.role_files))
        return all(file.is_current() for file in files)


_routes: dict[tuple[Model, Plan, Mode, int], OpenRoute] = {}
_weights: dict[Model, Weights] = {}


def open_route(model: Model, plan: Plan, mode: Mode, frames_per_event: int) -> OpenRoute:
    """Download, open and check the files, but load nothing. A repeat costs a `stat` a file."""
    key = (model, plan, mode, frames_per_event)
    if key not in _routes or not _routes[key].is_current():
        _routes[key] = _open(*key)
    return _routes[key]


def _open(model: Model, plan: Plan, mode: Mode, frames_per_event: int) -> OpenRoute:
    family = family_of(model)
    if plan.component not in (None, family.decoder):
        raise ModelError(
            f"the plan's engines are for {plan.component!r}, but {model.source} is "
            f"{family.name}, whose decoder is {family.decoder!r}"
        )
    if model not in _weights or not all(file.is_current() for file in _weights[model].files):
        _weights[model] = open_weights(model)
    weights, engines = _weights[model], {}
    for role, name in plan.artifacts.items():
        path = weights.folder / expand_user(name)
        engines[role] = open_fitting(plan.impl, path, weights.layout, f"the {role} engine")
        require_no_overflow(engines[role], weights.layout, model.source)
    function, roles, make = _choose_function(
        mode, family, engines, weights.layout, frames_per_event
    )
    used = tuple(engines[role] for role in roles if role in engines)
    precision = "/".join(dict.fromkeys(engine.precision for engine in used)) or "fp32"
    return OpenRoute(
        model_digest=digest_files(model, weights.files),
        decode_function=function,
        precision=precision if weights.precision == "fp32" else f"{precision}+{weights.precision}",
        impl=plan.impl,
        engine_digests=tuple(dict.fromkeys(engine.file.digest for engine in used)),
        frames_per_event=frames_per_event,
        method=family.method,
        has_carrier=family.has_carrier,
        piece_frames=_piece_frames(used, weights.layout),
        family=family,
        role_files=tuple((role, engine.file) for role, engine in engines.items()),
        weights=weights,
        engines=engines,
        engines_used=used,
        make_function=make,
    )


def _piece_frames(engines: Sequence[Engine], layout: Layout) -> int | None:
    if not isinstance(layout, WholeLayout):
        return None
    return max((group_frames(each, layout) for each in engines), default=layout.built_in_size)


def _choose_function(
    mode: Mode, family: Family, engines: Mapping[str, Engine], layout: Layout, event_frames: int
) -> tuple[DecodeFunction, tuple[str, ...], MakeFunction]:
    """Name the decode function and the roles that it runs, and say how to make it."""
    if isinstance(layout, WholeLayout):
        return "offline", tuple(engines), lambda steps: Whole(layout, list(steps.values()))

    def window(steps: Mapping[str, Step]) -> Function:
        return Window(layout, steps.get("window", steps["main"]), event_frames)

    def stateful(steps: Mapping[str, Step]) -> Function:
        # The built-in decoder takes any B, so it is its own `first`.
        size = min(steps["main"].size, layout.context_frames + event_frames)
        first = steps.get("first") if engines else replace(steps["main"], size=size)
        return Stateful(layout, steps["main"], first)

    if mode == "offline":
        return "offline", ("main",), lambda steps: Stateful(layout, steps["main"])
    if "window" in engines:
        check_window(engines["window"], layout, event_frames)
    if "window" in engines or (not engines and family.streams_with == "window"):
        return "window", ("window",), window
    return "stateful", ("first", "main"), stateful


def check_window(engine: Engine, layout: StepLayout, frames_per_event: int) -> None:
    size, needed = group_frames(engine, layout), layout.context_frames + frames_per_event
    if size < needed:
        raise ModelError(
            f"the window engine {engine.file.path} has B={size}, too small for "
            f"{layout.context_frames} frames of context and {frames_per_event} an event; "
            f"it needs B={needed} or more (`speechqueue convert --codes-length {needed}`)"
        )
