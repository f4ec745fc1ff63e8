"""A comparison is a batch whose jobs decode the same frames, each with its own plan and mode."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import get_args

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Draft
from speechqueue.domain.options import DEFAULTS, Mode, SubmitValues
from speechqueue.domain.submissions import Cases, Run
from speechqueue.jobs.inputs.files import Input
from speechqueue.jobs.inputs.reader import read_inputs
from speechqueue.jobs.output.names import safe_name
from speechqueue.jobs.request import Request
from speechqueue.jobs.submitting.drafting import draft
from speechqueue.jobs.submitting.options import check_options
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.languages import find_language
from speechqueue.storage.db.database import Database


def draft_comparison(
    db: Database,
    inputs: Input | Iterable[Input],
    values: SubmitValues,
    cases: Cases,
) -> Draft:
    """Draft a job for each plan and mode, on each of the named workers or else on any.

    A voice with no plans uses the workers' default.
    """
    for option in ("plan", "mode", "verify", "no_reuse"):
        if values.get(option) is not None:
            raise InputError(f"a comparison sets {option} itself; choose with plans and modes")
    if values.get("notify") is not None:
        raise InputError("a comparison ends anew with each timed run, so it takes no notify")
    (defaults, reading, _), known = check_options(values), KnownVoices(db)
    if reading.chooses:
        raise InputError("a comparison takes exactly one text, so it has none to choose among")
    if reading.each:
        raise InputError("a comparison varies only plans and modes, so it takes no each")
    manifest = read_inputs(inputs, reading, partial(find_language, known, defaults))
    if manifest.problems or len(manifest.requests) != 1:
        raise InputError(
            "; ".join(map(str, manifest.problems)) or "a comparison takes exactly one text"
        )
    voice = known.get((DEFAULTS | defaults)["voice"])
    compared: Sequence[str | None] = cases.plans or (voice and voice.plans) or [None]
    fresh_and_measured = {"text": manifest.requests[0].text, "no_reuse": True, "verify": "all"}
    runners: Sequence[str | None] = cases.workers or [None]
    tried = list(product(*map(dict.fromkeys, (runners, compared, cases.modes or get_args(Mode)))))
    requests = [
        Request.parse(
            {
                "id": _job_id(worker, plan, mode),
                "plan": plan,
                "mode": mode,
                **fresh_and_measured,
            }
        )
        for worker, plan, mode in tried
    ]
    checked = draft(db, requests, values)
    # The first worker then stores each segment's frames, and every job decodes those.
    jobs = [
        replace(job.on_worker(worker), options=replace(job.options, shared_frames=True))
        for job, (worker, *_) in zip(checked.jobs, tried, strict=True)
    ]
    return replace(checked, jobs=jobs)


def draft_runs(comparison: Draft, runs: Sequence[Run]) -> Draft:
    """Draft the copies of a comparison's jobs, which decode the same stored frames."""
    originals, copies = {job.name: job for job in comparison.jobs}, []
    for run in runs:
        job = originals[run.of_job].on_worker(run.worker)
        lane = job.lane if run.priority is None else job.lane._replace(priority=run.priority)
        copies.append(replace(job, name=run.id, lane=lane, warnings=()))
    return Draft(copies, lexicon=comparison.lexicon)


def _job_id(worker: str | None, plan: str | None, mode: str | None) -> str:
    """Name a job, so that a named worker's files get a folder of their own."""
    folder = f"{safe_name(worker)}/" if worker else ""
    return f"{folder}{(plan or 'default').strip()}-{mode}"
