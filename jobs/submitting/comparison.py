"""A comparison is a batch whose jobs decode the same frames, each with its own plan and mode."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Draft
from speechqueue.domain.options import DEFAULTS, Mode, SubmitValues
from speechqueue.jobs.inputs.reader import Input, read_inputs
from speechqueue.jobs.request import Request
from speechqueue.jobs.submitting.drafting import draft, split_values
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.languages import find_language
from speechqueue.storage.db.database import Database


def draft_comparison(
    db: Database,
    inputs: Input | Iterable[Input],
    plans: Sequence[str] | None,
    modes: Sequence[str] | None,
    values: SubmitValues,
) -> Draft:
    """Draft a job for each plan and mode. A voice with no plans uses the workers' default."""
    for option in ("plan", "mode", "verify", "no_reuse"):
        if values.get(option) is not None:
            raise InputError(f"a comparison sets {option} itself; choose with plans and modes")
    (defaults, reading), known = split_values(values), KnownVoices(db)
    if reading.chooses:
        raise InputError("a comparison takes exactly one text, so it has none to choose among")
    manifest = read_inputs(inputs, reading, partial(find_language, known, defaults))
    if manifest.problems or len(manifest.requests) != 1:
        raise InputError("; ".join(manifest.problems) or "a comparison takes exactly one text")
    voice = known.get((DEFAULTS | defaults)["voice"])
    compared: Sequence[str | None] = plans or (voice and voice.plans) or [None]
    fresh_and_measured = {"text": manifest.requests[0].text, "no_reuse": True, "verify": "all"}
    requests = [
        Request.parse(
            {
                "id": f"{(plan or 'default').strip()}-{mode}",
                "plan": plan,
                "mode": mode,
                **fresh_and_measured,
            }
        )
        for plan in dict.fromkeys(compared)
        for mode in dict.fromkeys(modes or get_args(Mode))
    ]
    checked = draft(db, requests, values)
    # The first worker then stores each segment's frames, and every job decodes those.
    jobs = [replace(job, options=replace(job.options, shared_frames=True)) for job in checked.jobs]
    return replace(checked, jobs=jobs)
