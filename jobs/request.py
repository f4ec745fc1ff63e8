"""What a producer asks for: a text, its id, and how to speak it."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    StringConstraints,
    ValidationError,
    model_validator,
)

from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import Numbering
from speechqueue.domain.limits import MAX_JOB_CHARACTERS, MAX_PAUSE_SECONDS
from speechqueue.jobs.cleaning import clean
from speechqueue.jobs.ids import check_id

DEFAULT_VOICE = "en_US-ljspeech-medium"

Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$"
    ),
]
Pause = Annotated[float, Field(ge=0, le=MAX_PAUSE_SECONDS)]


def _check_length(text: str) -> str:
    if len(text) > MAX_JOB_CHARACTERS:
        raise ValueError(
            f"{len(text):,} characters is past the limit of {MAX_JOB_CHARACTERS:,} a job; "
            "split it into several jobs"
        )
    return text


def _as_json(extra: dict[str, Any]) -> dict[str, Any]:
    """Dates and the like become strings, and NaN null, as they will in the database."""
    encoded = json.dumps(extra, default=str, ensure_ascii=False).encode(errors="replace")
    return dict(json.loads(encoded, parse_constant=lambda _: None))


class UserModel(BaseModel):
    """Values that a user gave."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, fields: Mapping[str, Any], origin: str = "") -> Self:
        """Validate `fields`, or raise an `InputError` that names each bad one. None is unset."""
        try:
            return cls.model_validate({k: v for k, v in fields.items() if v is not None})
        except ValidationError as error:
            raise _refusal(error, origin) from None


class Options(UserModel):
    """How a text is spoken. Each field is also a flag and a manifest column."""

    voice: Name = DEFAULT_VOICE
    """A name that `speechqueue voices` lists."""
    plan: Name | None = None
    """One of the voice's plans; without it, each worker uses its default plan."""
    mode: Literal["offline", "streaming"] = "offline"
    """Whether frames are decoded once all are made, or as they come."""
    language: Name | None = None
    """The text's language; without it, the voice's own."""
    speaker: Name | None = None
    """A speaker of a multi-speaker voice, by name or index; `name:14` or `index:14` says which."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Another seed gives another reading."""
    speed: float = Field(1.0, ge=0.25, le=4.0)
    """How many times as fast as the voice's own pace."""
    priority: int = Field(0, ge=-1000, le=1000)
    """Higher goes first."""
    verify: Literal["all", "sample", "none"] = "sample"
    """Which segments have their SNR measured. `min_snr_db` makes the default `all`."""
    reference: Literal["offline", "window"] | None = None
    """The decode function that SNR is measured against; without it, the job's own."""
    min_snr_db: float | None = None
    """A job whose SNR is below this many dB fails."""
    greedy: bool = False
    """Have Qwen3-TTS take the likeliest code, with no sampling."""
    no_reuse: bool = False
    """Render every segment, even where a stored clip would do."""
    no_normalize: bool = False
    """Leave numbers, dates and abbreviations to the voice."""
    stream_frames_per_event: int = Field(12, ge=1, le=1000)
    """The new frames in each event, when `mode` is `streaming`."""
    sentence_pause: Pause = 0.2
    """Seconds of silence between sentences."""
    paragraph_pause: Pause = 0.6
    """Seconds of silence between paragraphs."""

    @model_validator(mode="after")
    def _floor_needs_a_measurement(self) -> Self:
        if self.min_snr_db is not None and self.verify == "none":
            raise ValueError("min_snr_db needs a measurement; drop it, or drop verify=none")
        return self


class Request(Options):
    """One text, to become one audio file. Options left unset take the submission's."""

    id: Annotated[str, AfterValidator(check_id)]
    """Names the job in its batch, and its file on export, where `/` makes a folder."""
    text: Annotated[str, AfterValidator(_check_length), AfterValidator(clean)]
    """Plain text or SSML."""
    title: Annotated[str, AfterValidator(clean)] | None = None
    """The chapter's name in an audiobook."""
    extra: Annotated[dict[str, Any], AfterValidator(_as_json)] = Field(default_factory=dict)
    """The manifest's other columns, which come back in the results."""
    origin: str = Field("", exclude=True, repr=False)
    """Where the request came from, such as `prompts.csv, row 7`, for error messages."""

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_plainly(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Users call the constructor, and should not have to catch pydantic's own error."""
        try:
            return validate(fields)
        except ValidationError as error:
            origin = fields.get("origin", "") if isinstance(fields, Mapping) else ""
            raise _refusal(error, origin) from None


class ReadRequest(Request):
    """A request that we made from an input, with what else the input tells of it."""

    numbering: Numbering | None = Field(None, exclude=True)
    """None where the id is the user's."""
    is_chapter: bool = Field(False, exclude=True)
    part: str | None = Field(None, exclude=True)
    """What its book marks it as, such as `index`, if that is not read by default."""
    document: str = Field("", exclude=True)
    """The name of the book or page that it is from, which may declare its languages."""
    declared_languages: tuple[str, ...] = Field((), exclude=True)


def check_name(what: str, name: str) -> str:
    """Return a batch's, voice's or worker's name, or raise an `InputError`."""
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise InputError(f"a {what}'s name is 1 to 200 printable characters, not {name!r:.80}")
    if name in (".", ".."):  # Browsers and curl fold these out of a URL's path.
        raise InputError(f"a {what} cannot be named {name!r}")
    return name


def _refusal(error: ValidationError, origin: str) -> InputError:
    return InputError(f"{origin}: {explain(error)}".removeprefix(": "))


def explain(error: ValidationError) -> str:
    """Pydantic's findings on one line: each field, and what is wrong with it."""
    findings = []
    for finding in error.errors():
        field = ".".join(map(str, finding["loc"]))
        message = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            message = "unknown field"
        elif finding["type"] not in ("missing", "value_error"):
            message = message.partition(", unable to ")[0]
            message = f"{message[0].lower()}{message[1:]}, not {finding['input']!r:.60}"
        findings.append(f"{field}: {message}".removeprefix(": "))
    return "; ".join(findings)
