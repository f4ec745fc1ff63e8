"""Submissions as they come over HTTP: JSON, or a form with files.

Only texts, rows and uploaded bytes reach the client, never a path: it would read that from disk.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import Request as HttpRequest
from pydantic import AfterValidator, Field, ValidationError, WithJsonSchema
from starlette.datastructures import FormData

from speechqueue.client.backends import DryRun
from speechqueue.client.client import Client
from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import check_id
from speechqueue.domain.limits import MAX_JOB_CHARACTERS, MAX_SUBMISSION_JOBS
from speechqueue.domain.reports.review import RareWord
from speechqueue.domain.submissions import Submission
from speechqueue.jobs.inputs.files import Input, Upload
from speechqueue.jobs.inputs.options import ReadOptions
from speechqueue.jobs.request import Options, Request
from speechqueue.jobs.submitting.options import EndingOptions
from speechqueue.server.errors import explain_findings
from speechqueue.server.field_names import Naming, by_key, name_fields

PART_BYTES = 24 * MAX_JOB_CHARACTERS
"""The most that a form's field may hold: twice the longest text with every byte percent-encoded."""
_OutcomeT = TypeVar("_OutcomeT", Submission, DryRun)
_OF_BATCH = ("batch", "add", "replace")

# Rows are checked by the client, which reports all that are wrong in the words of the CLI.
_ROW = Request.model_json_schema()
del _ROW["properties"]["origin"]
_ANY_KEYS = {"required": ["text"], "additionalProperties": True}
_JobJson = Annotated[Any, WithJsonSchema({"anyOf": [{"type": "string"}, _ROW | _ANY_KEYS]})]


class _Shared(Options, ReadOptions, EndingOptions):
    batch: str | None = None
    """Submitting to the same name again renders only what has changed. Without it, a new batch."""
    add: bool = False
    """Keep all of the batch's jobs that the submission lacks. They are also kept by default, but
    for those of a file that is sent again and whose jobs were numbered for it."""
    replace: bool = False
    """Drop the batch's jobs that the submission lacks, and take the submission's order."""

    def keywords(self) -> dict[str, Any]:
        """Return the keywords for `Client.submit`. Options that were not given stay unset."""
        return self.model_dump(include=set(_Shared.model_fields), exclude_unset=True)


class JsonSubmission(_Shared):
    """Jobs, and the options for those that do not set their own."""

    jobs: list[_JobJson] = Field(min_length=1, max_length=MAX_SUBMISSION_JOBS)
    """Each is a text, or an object with `text`. One with no `id` is numbered, as in `text-1`."""
    lexicon: dict[str, str] | None = None
    """Words and how to say them."""


class FormSubmission(_Shared):
    """A text or files, and the options for the rows that do not set their own."""

    text: str | None = None
    """Plain text or SSML, which makes one job."""
    id: Annotated[str, AfterValidator(str.strip), AfterValidator(check_id)] | None = None
    """The id of the job that `text` makes. Without it, the job is numbered, as in `text-1`."""


def submit_json(submit: Callable[..., _OutcomeT], body: JsonSubmission) -> _OutcomeT:
    """Hand the jobs to `submit`, which takes what `Client.submit` does."""
    with _naming_fields(by_key):
        submission = submit(body.jobs, lexicon=body.lexicon, **body.keywords())
    return _with_fields_named(submission, by_key)


def list_rare_words(client: Client, body: JsonSubmission) -> list[RareWord]:
    options = {name: value for name, value in body.keywords().items() if name not in _OF_BATCH}
    with _naming_fields(by_key):
        return client.rare_words(body.jobs, lexicon=body.lexicon, **options)


def form_schema() -> dict[str, Any]:
    schema = FormSubmission.model_json_schema()
    files = {
        "type": "array",
        "items": {"type": "string", "format": "binary"},
        "description": "Tables, books, documents or plain text. A file's name gives its format.",
    }
    lexicon = {
        "type": "string",
        "format": "binary",
        "description": "A table of words and how to say them.",
    }
    return schema | {"properties": {"file": files, "lexicon": lexicon, **schema["properties"]}}


def read_form(request: HttpRequest) -> AbstractAsyncContextManager[FormData]:
    return request.form(max_part_size=PART_BYTES)


def read_fields(form: FormData, files: Collection[str] = ("file",)) -> dict[str, str]:
    """Read every field but those for `files`. One that was left blank counts as not given."""
    fields: dict[str, str] = {}
    for name, value in form.multi_items():
        if name not in files and not isinstance(value, str):
            raise InputError(f"{name}: this field takes no file")
        if name not in files and isinstance(value, str) and value.strip():
            value = value.replace("\r\n", "\n")  # Browsers send every line's end as CRLF.
            is_repeated = name in fields and name in ("only", "skip")
            fields[name] = f"{fields[name]}\n{value}" if is_repeated else value
    return fields


def read_uploads(form: FormData, field: str = "file") -> list[Upload]:
    uploads = []
    for file in form.getlist(field):
        if isinstance(file, str):
            if file:
                raise InputError(f"{field}: send its content, as with `curl -F {field}=@words.csv`")
        elif file.filename:
            uploads.append(Upload(file.filename, file.file.read()))
    return uploads


def submit_form(submit: Callable[..., _OutcomeT], form: FormData) -> _OutcomeT:
    if lexicons := read_uploads(form, "lexicon"):
        if len(lexicons) > 1:
            raise InputError("lexicon: a submission takes one; put the words in one table")
        submit = partial(submit, lexicon=lexicons[0].source)
    return submit_fields(submit, read_fields(form, ("file", "lexicon")), read_uploads(form), by_key)


def submit_fields(
    submit: Callable[..., _OutcomeT],
    fields: Mapping[str, str],
    uploads: Sequence[Upload],
    naming: Naming,
) -> _OutcomeT:
    """Hand a form's text and files to `submit`, which takes what `Client.submit` does."""
    with _naming_fields(naming):
        try:
            body = FormSubmission.model_validate(fields)
        except ValidationError as error:
            raise InputError(explain_findings(error.errors(), naming)) from None
        inputs: list[Input] = [*uploads]
        if body.text:
            inputs.append(Request(id=body.id, text=body.text) if body.id else body.text)
        if not inputs:
            raise InputError("there is nothing to speak; give a text or a file")
        submission = submit(inputs, **body.keywords())
    return _with_fields_named(submission, naming)


def _with_fields_named(submission: _OutcomeT, naming: Naming) -> _OutcomeT:
    return replace(submission, warnings=[name_fields(w, naming) for w in submission.warnings])


@contextmanager
def _naming_fields(naming: Naming) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (name_fields(str(error), naming),)
        error.problems = [
            replace(each, message=name_fields(each.message, naming)) for each in error.problems
        ]
        raise
