"""Submissions as they come over HTTP: JSON, or a form with files.

Only texts, rows and uploaded bytes reach the client, never a path: it would read that from disk.
"""

from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any

from fastapi import Request as HttpRequest
from pydantic import Field, WithJsonSchema
from starlette.datastructures import FormData

from speechqueue.jobs.limits import MAX_JOB_CHARACTERS, MAX_SUBMISSION_JOBS
from speechqueue.jobs.manifests import read_upload
from speechqueue.jobs.producer import Producer
from speechqueue.jobs.request import Options, Request
from speechqueue.jobs.submission import Input
from speechqueue.jobs.submitter import Submission
from speechqueue.storage.errors import InputError

_TEXT_BYTES = 12 * MAX_JOB_CHARACTERS  # Four bytes a character, each percent-encoded.

# Rows are checked by the client, which reports all that are wrong in the words of the CLI.
_ROW = Request.model_json_schema()
del _ROW["properties"]["origin"]
_Job = Annotated[
    Any, WithJsonSchema({"anyOf": [{"type": "string"}, _ROW | {"required": ["text"]}]})
]


class _Shared(Options):
    batch: str | None = Field(
        None, description="Submitting to the same name again renders only what has changed."
    )

    def submit(self, client: Producer, inputs: Iterable[Input], **more: Any) -> Submission:
        options = self.model_dump(include=set(Options.model_fields), exclude_unset=True)
        return client.submit(inputs, batch=self.batch, **options, **more)


class JsonSubmission(_Shared):
    """Jobs, and the options for those that do not set their own."""

    jobs: list[_Job] = Field(min_length=1, max_length=MAX_SUBMISSION_JOBS)
    lexicon: dict[str, str] | None = Field(None, description="Words and how to say them.")


class FormSubmission(_Shared):
    """A text or files, and the options for the rows that do not set their own."""

    text: str | None = None
    id: str = Field("text-1", description="The id of the job that `text` makes.")
    text_column: str | None = None
    id_column: str | None = None


def submit_json(client: Producer, body: JsonSubmission) -> Submission:
    return body.submit(client, body.jobs, lexicon=body.lexicon)


def form_schema() -> dict[str, Any]:
    schema = FormSubmission.model_json_schema()
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    # With no example, Swagger UI fills each field with the word "string".
    fields = {name: field | {"example": ""} for name, field in schema["properties"].items()}
    return schema | {"properties": {"file": files, **fields}}


def read_form(request: HttpRequest) -> AbstractAsyncContextManager[FormData]:
    return request.form(max_part_size=_TEXT_BYTES)


def submit_form(client: Producer, form: FormData) -> Submission:
    """Fields that were left empty count as not given."""
    fields = {name: value for name, value in form.items() if name != "file" and value != ""}
    body = FormSubmission.parse(fields)
    inputs: list[Input] = []
    for file in form.getlist("file"):
        if isinstance(file, str):
            if file:
                raise InputError("file: send its content, as with `curl -F file=@prompts.csv`")
        elif file.filename:
            columns = {"text_column": body.text_column, "id_column": body.id_column}
            inputs.append(read_upload(file.filename, file.file.read(), **columns))
    if body.text and body.text.strip():
        inputs.append({"id": body.id, "text": body.text.replace("\r\n", "\n")})
    if not inputs:
        raise InputError("there is nothing to speak; give a text or a file")
    return body.submit(client, inputs)
