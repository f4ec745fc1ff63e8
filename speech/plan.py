"""audio.cpp's execution plans: which runtime decodes, and which engine file takes each role."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self

from speechqueue.speech.engines import IMPLS
from speechqueue.speech.errors import PlanError
from speechqueue.speech.families import FAMILIES, Family

ROLES = ("main", "first", "window")
_BUILT_IN = ("default", "ggml")


@dataclass(frozen=True)
class Plan:
    """Each role's engine, relative to the model's folder. `Plan()` is the built-in decoder."""

    impl: str = "default"
    main: str | tuple[str, ...] | None = None
    """A vocoder that cannot step may have several, of different lengths."""
    first: str | None = None
    window: str | None = None
    component: str | None = None
    """Which decoder the engines are for; None for the built-in one, which suits any family."""

    @classmethod
    def of_files(
        cls,
        mains: Sequence[str],
        first: str | None = None,
        window: str | None = None,
        impl: str = "default",
    ) -> Self:
        return cls(impl, tuple(mains) if len(mains) > 1 else next(iter(mains), None), first, window)

    @property
    def artifacts(self) -> dict[str, str]:
        """Each engine's path by role. The second of several in `main` has the role `main[1]`."""
        paths = {role: getattr(self, role) for role in ROLES}
        if isinstance(self.main, tuple):
            paths |= {f"main[{n}]" if n else "main": path for n, path in enumerate(self.main)}
        return {role: path for role, path in paths.items() if path}


def parse_plan(raw: Mapping[str, Any] | str, family: str | None = None) -> Plan:
    """Check a plan strictly. Without `family`, its components tell which one it is for."""
    components = _table(_from_json(raw) if isinstance(raw, str) else raw, "the plan")
    owner = FAMILIES[family] if family else _infer_family(components)
    _check_keys(components, owner.components, "", f"component of {owner.name}")
    for name in owner.cpu_components:
        _component(name, components.get(name, {}), _BUILT_IN, ())
    name = owner.decoder
    roles = ROLES if owner.steps else ROLES[:1]
    impl, given = _component(name, components.get(name, {}), (*_BUILT_IN, *IMPLS), roles)
    artifacts: dict[str, Any] = {
        role: _paths(value, f"{name}.artifacts.{role}", several=not owner.steps)
        for role, value in given.items()
    }
    if impl in _BUILT_IN:
        return Plan()
    if "main" not in artifacts:
        raise PlanError(f"{name}.artifacts.main: missing; impl {impl!r} needs a main engine")
    return Plan(impl, component=name, **artifacts)


def _component(
    name: str, raw: object, impls: Collection[str], roles: Collection[str]
) -> tuple[str, Mapping[str, Any]]:
    fields = _table(raw, name)
    _check_keys(fields, ("impl", "backend", "artifacts", "params"), f"{name}.", "field")
    impl = fields.get("impl", "default")
    if impl not in impls:
        raise PlanError(f"{name}.impl: unknown impl {impl!r}; {_hint(impl, impls)}")
    if "backend" in fields and impl == "rknn":
        raise PlanError(f"{name}.backend: impl 'rknn' takes no backend; remove it")
    if fields.get("backend", "cpu") != "cpu":
        raise PlanError(f"{name}.backend: only 'cpu' is valid, not {fields['backend']!r}")
    _check_keys(_table(fields.get("params", {}), f"{name}.params"), (), f"{name}.params.", "param")
    artifacts = _table(fields.get("artifacts", {}), f"{name}.artifacts")
    _check_keys(artifacts, roles, f"{name}.artifacts.", "role")
    return impl, artifacts


def _paths(value: object, where: str, several: bool) -> str | tuple[str, ...]:
    paths: list[Any] = value if several and isinstance(value, list) and value else [value]
    for path in paths:
        if not isinstance(path, str) or not path or "\0" in path:
            raise PlanError(f"{where}: expected a file's path, not {path!r}")
    return tuple(paths) if len(paths) > 1 else paths[0]


def _infer_family(components: Mapping[str, Any]) -> Family:
    """The family that has the most of these components."""
    families = FAMILIES.values()
    known = dict.fromkeys(name for family in families for name in family.components)
    _check_keys(components, known, "", "component")
    return max(families, key=lambda family: len(components.keys() & family.components))


def _from_json(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise PlanError(f"the plan is not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise PlanError(f"{key}: given twice")
        table[key] = value
    return table


def _table(value: object, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise PlanError(f"{where}: expected an object, not {value!r:.60}")
    return value


def _check_keys(table: Mapping[str, Any], known: Collection[str], where: str, kind: str) -> None:
    for key in table:
        if key not in known:
            raise PlanError(f"{where}{key}: unknown {kind}; {_hint(key, known)}")


def _hint(wrong: object, known: Collection[str]) -> str:
    if nearest := get_close_matches(str(wrong), known, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"expected one of {', '.join(known)}" if known else "none is accepted here"
