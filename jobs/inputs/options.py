"""How a submission's inputs are read, and which of their jobs are wanted."""

from typing import Annotated

from pydantic import BeforeValidator

from speechqueue.jobs.inputs.each import Each
from speechqueue.jobs.request import UserModel


def _split_patterns(patterns: object) -> object:
    """Split a form's one field into patterns, one a line. No id holds a newline."""
    if isinstance(patterns, str):
        return [line.strip() for line in patterns.splitlines() if line.strip()] or [patterns]
    return patterns


Patterns = Annotated[list[str] | None, BeforeValidator(_split_patterns)]


class ReadOptions(UserModel):
    text_column: str | None = None
    """The column or key that holds the texts, if it is not `text`."""
    id_column: str | None = None
    """The column or key that holds the ids, if it is not `id`."""
    sheet: str | None = None
    """The one sheet of a workbook to read. Without it, every visible sheet with a text column."""
    skip_empty: bool = False
    """Pass over the rows whose text is empty, which are otherwise refused."""
    only: Patterns = None
    """Take only the jobs of these ids, titles or patterns, such as `book/01*`. The batch's other
    jobs stay as they are."""
    skip: Patterns = None
    """Take all jobs but these. The batch's other jobs stay as they are."""
    each: Each | None = None
    """Make a job for every combination of these request options' values, with an id that says
    which: `{"seed": "0..9", "speed": [0.9, 1.1], "speaker": "all"}`, or `["seed=0..9"]`."""
    all_pages: bool = False
    """Also read a book's cover, contents, imprint, colophon, copyright page, index and notes."""

    @property
    def chooses(self) -> bool:
        return self.only is not None or bool(self.skip)
