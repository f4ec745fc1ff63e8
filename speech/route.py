"""A route: a model, a plan and a mode, resolved to the very files that will make the sound."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from speechqueue.speech.engines import Engine
from speechqueue.speech.engines.fitting import check_window, open_roles
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import FAMILIES, family_of, open_weights
from speechqueue.speech.families.identity import digest_files
from speechqueue.speech.families.weights import Weights
from speechqueue.speech.files.file import File
from speechqueue.speech.plan import Plan
from speechqueue.speech.records import DecodeFunction, Mode, Model

_ROLES_USED = {"offline": ("main",), "stateful": ("first", "main"), "window": ("window",)}


@dataclass(frozen=True)
class Route:
    """Routes are equal when they load the same files and compute the same function."""

    family: str
    model_digest: str
    decode_function: DecodeFunction
    precision: str
    """The decoder's, such as `fp16`; then the acoustic model's if not fp32, as in `fp16+int8`."""
    impl: str
    engine_digests: tuple[str, ...]
    """Of the engines that this function runs, in the order that it runs them."""
    frames_per_event: int
    role_files: tuple[tuple[str, File], ...]
    weights: Weights = field(compare=False, repr=False)
    engines: Mapping[str, Engine] = field(compare=False, repr=False)
    """By role. All that the plan names are loaded, so that a change of mode loads nothing."""

    @staticmethod
    def resolve(model: Model, plan: Plan, mode: Mode, frames_per_event: int) -> "Route":
        """Download, open and check the files, but load nothing. A repeat costs a `stat` a file."""
        key = (model, plan, mode, frames_per_event)
        if key not in _routes or not _routes[key].is_current():
            _routes[key] = _resolve(*key)
        return _routes[key]

    @property
    def batched(self) -> bool:
        return FAMILIES[self.family].batched

    @property
    def roles_used(self) -> tuple[str, ...]:
        return tuple(role for role in _ROLES_USED[self.decode_function] if role in self.engines)

    def is_current(self) -> bool:
        files = (*self.weights.files, *(file for _, file in self.role_files))
        return all(file.is_current() for file in files)


_routes: dict[tuple[Model, Plan, Mode, int], Route] = {}
_weights: dict[Model, Weights] = {}


def _resolve(model: Model, plan: Plan, mode: Mode, frames_per_event: int) -> Route:
    family = family_of(model)
    if plan.component not in (None, family.decoder):
        raise ModelError(
            f"the plan's engines are for {plan.component!r}, but {model.source} is "
            f"{family.name}, whose decoder is {family.decoder!r}"
        )
    if model not in _weights or not all(file.is_current() for file in _weights[model].files):
        _weights[model] = open_weights(model)
    weights = _weights[model]
    engines = open_roles(plan, weights.folder, weights.layout)

    function: DecodeFunction = "offline"
    if mode == "streaming" and not engines:
        function = family.streams_with
    elif mode == "streaming":
        function = "window" if "window" in engines else "stateful"
    if function == "window" and engines:
        check_window(engines["window"], weights.layout, frames_per_event)

    used = [engines[role] for role in _ROLES_USED[function] if role in engines]
    precision = "/".join(dict.fromkeys(engine.precision for engine in used)) or "fp32"
    return Route(
        family=family.name,
        model_digest=digest_files(model, weights.files),
        decode_function=function,
        precision=precision if weights.precision == "fp32" else f"{precision}+{weights.precision}",
        impl=plan.impl,
        engine_digests=tuple(dict.fromkeys(engine.file.digest for engine in used)),
        frames_per_event=frames_per_event,
        role_files=tuple((role, engine.file) for role, engine in engines.items()),
        weights=weights,
        engines=engines,
    )
