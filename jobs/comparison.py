"""A comparison is a batch whose jobs decode the same frames, each with its own plan and mode."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from speechqueue.jobs.keywords import SubmitValues
from speechqueue.jobs.request import DEFAULT_VOICE, Request
from speechqueue.jobs.submission import Input, draft, gather
from speechqueue.storage import voices
from speechqueue.storage.database import Database
from speechqueue.storage.drafts import Draft
from speechqueue.storage.errors import InputError


def draft_comparison(
    db: Database,
    inputs: Input | Iterable[Input],
    plans: Sequence[str] | None,
    modes: Sequence[str] | None,
    values: SubmitValues,
) -> Draft:
    """A job for each plan and mode. A voice with no plans has the workers' default compared."""
    for option in ("plan", "mode", "verify", "no_reuse"):
        if values.get(option) is not None:
            raise InputError(f"a comparison sets {option} itself; choose with plans and modes")
    manifest = gather(inputs, values.get("text_column"), values.get("id_column"))
    if manifest.problems or len(manifest.requests) != 1:
        raise InputError("; ".join(manifest.problems) or "a comparison takes exactly one text")
    name = (values.get("voice") or DEFAULT_VOICE).strip()
    voice = voices.read_some(db, [name]).get(name)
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
        for mode in dict.fromkeys(modes or ("offline", "streaming"))
    ]
    checked = draft(db, requests, values)
    # The first worker then stores each segment's frames, and every job decodes those.
    jobs = [replace(job, settings={**job.settings, "shared_frames": True}) for job in checked.jobs]
    return replace(checked, jobs=jobs)
