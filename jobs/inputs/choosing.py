"""Which of the inputs' jobs are wanted: `--only`, `--skip`, and the pages that nobody wants."""

import re
from collections.abc import Sequence
from fnmatch import translate

from speechqueue.domain.errors import InputError
from speechqueue.domain.wording import first_few, some_of
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.request import ReadRequest, Request

_MAX_PAGES_SHOWN = 20


def choose(requests: Sequence[Request], options: ReadOptions) -> tuple[set[int], list[str]]:
    """The indexes of the wanted requests, and a warning that names the pages skipped by default."""
    parts = {i: r.part for i, r in enumerate(requests) if isinstance(r, ReadRequest) and r.part}
    unasked = set() if options.all_pages else set(parts)
    by_id: dict[str, set[int]] = {}
    if options.chooses:
        for index, request in enumerate(requests):
            by_id.setdefault(request.id, set()).add(index)
    wanted = set(range(len(requests))) if options.only is None else set()
    for pattern in options.only or ():
        found = _find_requests(pattern, "--only", requests, by_id)
        wanted |= found
        if found <= parts.keys():  # So `book/*` does not ask for the index, but its id does.
            unasked -= found
    for pattern in options.skip or ():
        wanted -= _find_requests(pattern, "--skip", requests, by_id)
    skipped = [f"{requests[index].id} ({parts[index]})" for index in sorted(wanted & unasked)]
    warning = (
        f"skipped {first_few(skipped, _MAX_PAGES_SHOWN)}; "
        "ask for one by its id with --only, or for all with --all-pages"
    )
    if requests and not wanted - unasked:
        raise InputError(f"nothing is left to speak{f': {warning}' if skipped else ''}")
    return wanted - unasked, [warning] if skipped else []


def _find_requests(
    pattern: str, flag: str, requests: Sequence[Request], by_id: dict[str, set[int]]
) -> set[int]:
    """Find the requests with that id, or else whose ids match it, or else whose titles do."""
    if pattern in by_id:
        return by_id[pattern]
    fits = re.compile(translate(pattern), re.IGNORECASE).match
    for field in ("id", "title"):
        names = (getattr(request, field) for request in requests)
        if found := {index for index, name in enumerate(names) if name and fits(name)}:
            return found
    ids = some_of(list(by_id), 5)
    raise InputError(f"no job's id or title fits {pattern!r:.200} in {flag}; the ids are {ids}")
