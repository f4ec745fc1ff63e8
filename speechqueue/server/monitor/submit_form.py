"""What was sent from the monitor's Submit page, which may come twice or have to be sent back."""

import base64
import hashlib
import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Self

from starlette.datastructures import FormData

from speechqueue.client.server import ServerClient
from speechqueue.domain.errors import InputError
from speechqueue.domain.submissions import Submission
from speechqueue.jobs.inputs.files import Upload
from speechqueue.server import submissions
from speechqueue.server.field_names import by_label

MAX_CARRIED_BYTES = 32 << 20

_TICKET = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{32}")


def _new_ticket() -> str:
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(16)}"


@dataclass(frozen=True)
class SubmitForm:
    fields: Mapping[str, str] = field(default_factory=dict)
    uploads: Sequence[Upload] = ()
    ticket: str = field(default_factory=_new_ticket)
    """Made when the page is opened. With the fields and files, it names an unnamed batch."""

    @classmethod
    def read(cls, form: FormData) -> Self:
        fields = submissions.read_fields(form)
        ticket, carried = fields.pop("ticket", None) or _new_ticket(), fields.pop("carried", "[]")
        if not _TICKET.fullmatch(ticket):
            raise InputError("the form's ticket is damaged; open the form again")
        if fields.pop("asked_about", "").strip() != fields.get("batch", "").strip():
            # The name has been changed since, so the answer was about another batch's jobs.
            fields = {name: fields[name] for name in fields if name not in ("add", "replace")}
        return cls(fields, submissions.read_uploads(form) or _unpack(carried), ticket)

    def submit(self, queue: ServerClient) -> Submission:
        """Submit the form. Raise `LeftoversError` until the user keeps or drops the other jobs."""
        if "batch" in self.fields:
            submit = partial(queue.submit, ask=True)
        else:
            submit = partial(queue.submit_once, batch=self._batch_name())
        return submissions.submit_fields(submit, self.fields, self.uploads, by_label)

    def pack_uploads(self) -> str | None:
        """Pack the files into a field, since no page can fill a file input. None if too large."""
        if sum(len(upload.data) for upload in self.uploads) > MAX_CARRIED_BYTES:
            return None
        return json.dumps([(name, base64.b64encode(data).decode()) for name, data in self.uploads])

    def _batch_name(self) -> str:
        """Name the batch by ticket and content, so that only an exact resend gets the same name."""
        files = [(name, hashlib.sha256(data).hexdigest()) for name, data in self.uploads]
        content = json.dumps([self.ticket, self.fields, files], sort_keys=True)
        opened_at = self.ticket.rpartition("-")[0]
        return f"{opened_at}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"


def _unpack(carried: str) -> list[Upload]:
    try:
        return [Upload(str(name), base64.b64decode(data)) for name, data in json.loads(carried)]
    except (ValueError, TypeError):
        raise InputError("the form's files are damaged; choose them again") from None
