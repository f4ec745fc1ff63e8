"""What the inputs of one submission hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from speechqueue.domain.errors import InputError, Problem
from speechqueue.domain.job_ids import Numbering
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES, MAX_SUBMISSION_JOBS
from speechqueue.jobs.inputs.source import Source, limit_error
from speechqueue.jobs.request import ReadRequest, Request


@dataclass
class Manifest:
    """The good rows as requests and the bad ones as problems, so all can be reported at once."""

    requests: list[Request] = field(default_factory=list)
    """Only the options that a row sets are in its request's `model_fields_set`."""
    problems: list[Problem] = field(default_factory=list)
    """One for each bad row, with the file, the row and the fix."""
    warnings: list[str] = field(default_factory=list)
    title: str | None = None
    """From the first book among the inputs, as are `author` and `cover`."""
    author: str | None = None
    cover: bytes | None = field(default=None, repr=False)
    _bytes: int = field(default=0, init=False, repr=False)

    def add(
        self, origin: str, fields: Mapping[str, Any], numbering: Numbering | None = None
    ) -> None:
        """Keep `fields` as a request, or note what is wrong. `numbering` gives a missing id."""
        self._count(origin, _size_bytes(fields["text"]))
        fields = {**fields, "origin": origin}
        if numbering and fields.get("id") is None:
            fields |= {"id": numbering.id, "numbering": numbering}
        try:
            self.requests.append(ReadRequest.parse(fields))
        except InputError as error:
            self.problems.append(Problem(origin, str(error).removeprefix(f"{origin}: ")))

    def add_whole(self, source: Source, fields: Mapping[str, Any]) -> None:
        """Add one job for all of the source."""
        id = source.stem if source.is_named else None
        self.add(source.name, {"id": id, **fields}, source.numbering("-#", 1))

    def keep(self, request: Request) -> None:
        self._count(request.origin or f"job {request.id!r}", _size_bytes(request.text))
        self.requests.append(request)

    def refuse(self, origin: str, problem: str) -> None:
        self._count(origin, 0)
        self.problems.append(Problem(origin, problem))

    def _count(self, origin: str, size_bytes: int) -> None:
        """Count a row, and raise at the first past a limit, so that the rest is never parsed."""
        self._bytes += size_bytes
        if len(self.requests) + len(self.problems) >= MAX_SUBMISSION_JOBS:
            limit = f"{MAX_SUBMISSION_JOBS:,} jobs"
        elif self._bytes > MAX_SUBMISSION_BYTES:  # A workbook can repeat one stored text.
            limit = f"{MAX_SUBMISSION_BYTES >> 20} MB"
        else:
            return
        raise limit_error(origin, f"{limit} a submission", "submit it in parts")


def _size_bytes(text: str) -> int:
    return len(text if text.isascii() else text.encode(errors="surrogatepass"))
