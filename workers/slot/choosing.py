"""Choosing what a slot renders a lane with: the best published plan that can, or else its own."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from speechqueue.domain.publications import PlanCheck, Publication, by_plan, rank_plans
from speechqueue.domain.routes import ChosenPlan
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError, RefusalError
from speechqueue.speech.families.identity import digest_model
from speechqueue.speech.plan import Plan
from speechqueue.workers.ipc import Activity
from speechqueue.workers.published.checker import Checker
from speechqueue.workers.published.copies import Copies, NotYetError
from speechqueue.workers.scheduling import Candidate
from speechqueue.workers.slot.obstacles import ObstacleError, OtherPinError, OutOfServiceError

FETCH_SECONDS = 3
"""How long a new version is fetched for between two bundles, while another one serves."""
_SHORTEST_ASIDE_SECONDS, _LONGEST_ASIDE_SECONDS = 30, 3600


@dataclass(frozen=True)
class Choice:
    """A model and a plan whose files are on this host."""

    model: Model
    plan: Plan
    chosen: ChosenPlan
    publication: Publication | None = None


Render = Callable[[Choice], Activity]


class _Aside(NamedTuple):
    error: ModelError | RefusalError
    tries: int
    until: float


class _SetAside(dict[int, _Aside]):
    """The plans that cannot run just now, by publication. Each waits twice as long as before."""

    def put(self, plan: Publication, error: ModelError | RefusalError) -> None:
        tries = self[plan.id].tries if plan.id in self else 0
        seconds = min(_SHORTEST_ASIDE_SECONDS * 2 ** min(tries, 10), _LONGEST_ASIDE_SECONDS)
        self[plan.id] = _Aside(error, tries + 1, time.monotonic() + seconds)

    def why(self, plan: Publication) -> Exception | None:
        aside = self.get(plan.id)
        return aside.error if aside and time.monotonic() < aside.until else None


class Chooser:
    def __init__(self, copies: Copies, checker: Checker, report: Callable[[Activity], None]):
        self._copies, self._checker, self._report = copies, checker, report
        self._aside_by_mode = defaultdict[tuple[str, int], _SetAside](_SetAside)
        """By a lane's mode and event size, since a window engine may fit only some."""
        self._used: set[int] = set()

    @property
    def set_aside(self) -> dict[int, str]:
        """The reason for each publication that is set aside."""
        modes = self._aside_by_mode.values()
        return {id: str(each.error) for aside in modes for id, each in aside.items()}

    def work(self, candidate: Candidate, render: Render) -> Activity:
        """Call `render` with each choice in turn until one can run, or raise why none can."""
        aside = self._aside_by_mode[candidate.lane.mode, candidate.lane.frames_per_event]
        try:
            self._report(Activity.FETCHING)
            return self._work(candidate, self._copies.fetch_model(candidate.model), aside, render)
        except NotYetError:
            return Activity.WAITING
        except (ModelError, RefusalError, ObstacleError):
            for each in candidate.published_plans:  # The lane now backs off as a whole.
                aside.pop(each.id, None)
            raise
        finally:
            self._copies.close()

    def _work(
        self, candidate: Candidate, model: Model, aside: _SetAside, render: Render
    ) -> Activity:
        """Try the plans by speed, and then older versions, which may have begun some jobs."""
        versions = candidate.published_plans
        if versions and not isinstance(candidate.model, Publication):
            versions = _built_for(model, versions, required=candidate.plan is None)
        checks = self._check_newest(versions, model, aside) if versions else {}
        ranked = rank_plans(versions, checks)
        problems: list[Exception] = []
        spent = set()  # The sounds that can take none of the jobs that are left.
        for each in [*ranked, *(older for older in versions if older not in ranked)]:
            if problem := aside.why(each):
                problems.append(problem.with_traceback(None))
            elif (sound := _sound_of(each)) not in spent:
                try:
                    outcome = self._work_with(each, checks.get(each.id), model, render)
                except (ModelError, RefusalError) as error:
                    aside.put(each, error)
                    problems.append(error)
                except OtherPinError as error:
                    spent.add(sound)
                    problems.append(error)
                except _FaultError as error:
                    problems.append(error)
                else:
                    aside.pop(each.id, None)
                    return outcome
        if candidate.plan is None:
            raise problems[0]
        return render(Choice(model, candidate.plan, ChosenPlan(candidate.plan_name)))

    def _check_newest(
        self, versions: Sequence[Publication], model: Model, aside: _SetAside
    ) -> dict[int, PlanCheck]:
        """Check each plan's versions, from the newest to one that passes.

        Once this slot serves with one of them, it fetches the others a little at a time.
        """
        checks = self._checker.read()
        is_serving = any(each.id in self._used for each in rank_plans(versions, checks))
        fetch_by = time.monotonic() + FETCH_SECONDS if is_serving else math.inf
        for group in by_plan(versions):
            for each in group:
                if each.id not in checks and not aside.why(each):
                    try:
                        checks[each.id] = self._checker.check(each, model, fetch_by)
                        aside.pop(each.id, None)
                    except NotYetError:
                        if is_serving:
                            break
                        raise
                    except (ModelError, RefusalError) as error:
                        aside.put(each, error)
                if each.id in checks and not checks[each.id].fault:
                    break
        return checks

    def _work_with(
        self, plan: Publication, check: PlanCheck | None, model: Model, render: Render
    ) -> Activity:
        self._report(Activity.FETCHING)
        if (check := check or self._checker.check(plan, model, math.inf)).fault:
            raise _FaultError(check)
        chosen = ChosenPlan(plan.plan, plan.version, check.rtf, check.snr_db)
        try:
            with self._copies.briefly():
                outcome = render(Choice(model, self._copies.fetch_plan(plan), chosen, plan))
        except OutOfServiceError as error:
            raise _FaultError(self._checker.fail(plan, f"is {error}")) from error
        self._used.add(plan.id)
        return outcome


class _FaultError(ObstacleError):
    def __init__(self, check: PlanCheck) -> None:
        super().__init__("engine", str(check.fault))


def _built_for(
    model: Model, versions: Sequence[Publication], required: bool
) -> tuple[Publication, ...]:
    """Keep the plans that were published for a configured model."""
    digest = digest_model(model, download=True)
    fitting = tuple(each for each in versions if each.model_digest == digest)
    if required and not fitting:
        raise ModelError(
            f"{versions[0].title} is for another model than this worker's configuration gives "
            f"that voice, {model.source}"
        )
    return fitting


def _sound_of(plan: Publication) -> object:
    """All that a plan adds to a job's pin: its precision, and what decides how it streams."""
    return plan.precision, bool(plan.files), any(file.name == "window" for file in plan.files)
