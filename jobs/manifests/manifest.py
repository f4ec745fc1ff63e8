"""What the inputs of one submission hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from speechqueue.jobs.limits import MAX_SUBMISSION_BYTES, MAX_SUBMISSION_JOBS
from speechqueue.jobs.request import NumberedRequest, Request
from speechqueue.storage.errors import InputError
from speechqueue.storage.job_ids import Numbering


@dataclass
class Manifest:
    """The good rows as requests and the bad ones as problems, so all can be reported at once."""

    requests: list[Request] = field(default_factory=list)
    """Only the options that a row sets are in its request's `model_fields_set`."""
    problems: list[str] = field(default_factory=list)
    """One for each bad row, with the file, the row and the fix."""
    warnings: list[str] = field(default_factory=list)
    title: str | None = None
    """From the first book among the inputs, as are `author` and `cover`."""
    author: str | None = None
    cover: bytes | None = field(default=None, repr=False)
    _characters: int = field(default=0, init=False, repr=False)

    def add(
        self, origin: str, fields: Mapping[str, Any], numbering: Numbering | None = None
    ) -> None:
        """Keep `fields` as a request, or note what is wrong. `numbering` gives a missing id."""
        self._count(origin, len(fields["text"]))
        kind: type[Request] = Request
        fields = {**fields, "origin": origin}
        if numbering and fields.get("id") is None:
            kind, fields = NumberedRequest, {**fields, "id": numbering.id, "numbering": numbering}
        try:
            self.requests.append(kind.parse(fields))
        except InputError as error:
            self.problems.append(str(error))

    def refuse(self, origin: str, problem: str) -> None:
        self._count(origin, 0)
        self.problems.append(f"{origin}: {problem}")

    def _count(self, origin: str, characters: int) -> None:
        """Stop at the first row past a limit, so that the rest is never parsed."""
        self._characters += characters
        if len(self.requests) + len(self.problems) >= MAX_SUBMISSION_JOBS:
            limit = f"{MAX_SUBMISSION_JOBS:,} jobs"
        elif self._characters > MAX_SUBMISSION_BYTES:  # A workbook can repeat one stored text.
            limit = f"{MAX_SUBMISSION_BYTES >> 20} MB"
        else:
            return
        raise InputError(f"{origin}: past the limit of {limit} a submission; submit it in parts")
