"""What a producer asks for: a text, its id, and how to speak it."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self, Unpack, cast, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    StringConstraints,
    ValidationError,
    model_validator,
)

from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import Numbering, check_id
from speechqueue.domain.limits import MAX_JOB_CHARACTERS
from speechqueue.domain.options import DEFAULTS, REQUEST_OPTIONS, Option, RequestOptions
from speechqueue.jobs.cleaning import clean, clean_prose

Name = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$"
    ),
]


def _check_length(text: str) -> str:
    if len(text) > MAX_JOB_CHARACTERS:
        raise ValueError(
            f"{len(text):,} characters is past the limit of {MAX_JOB_CHARACTERS:,} a job; "
            "split it into several jobs"
        )
    return text


def _as_json(extra: dict[str, Any]) -> dict[str, Any]:
    """Convert `extra` as the database will: dates and the like to strings, and NaN to null."""
    encoded = json.dumps(extra, default=str, ensure_ascii=False).encode(errors="replace")
    return dict(json.loads(encoded, parse_constant=lambda _: None))


class UserModel(BaseModel):
    """The base of the frozen models that validate a user's values."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, fields: Mapping[str, Any], origin: str = "") -> Self:
        """Validate `fields`, or raise an `InputError` that names each bad one. None is unset."""
        try:
            return cls.model_validate({k: v for k, v in fields.items() if v is not None})
        except ValidationError as error:
            raise _input_error(error, origin) from None


def _as_field(option: Option, default: object) -> object:
    """Make a request option's pydantic field."""
    kind = option.type
    if option.is_prose:
        kind = Annotated[str | None, AfterValidator(clean_prose)]
    elif str in (kind, *get_args(kind)):
        kind = Name if kind is str else Name | None
    bounds: Any = option.bounds
    field: Any = Annotated[kind, Field(default, description=option.help, **bounds)]
    return Annotated[field, BeforeValidator(_refuse_inner_sign)] if kind is int else field


def _refuse_inner_sign(value: object) -> object:
    """Refuse a text such as `0-9`, which pydantic would read as -9."""
    if isinstance(value, str) and "-" in value.strip()[1:]:
        raise ValueError(f"{value!r:.60} is not a whole number")
    return value


class Options(UserModel):
    """Checks `RequestOptions`."""

    __annotations__ = {
        name: _as_field(option, DEFAULTS.get(name)) for name, option in REQUEST_OPTIONS.items()
    }

    @property
    def given(self) -> RequestOptions:
        """The options that were set, in order of their names."""
        names = sorted(self.model_fields_set.intersection(REQUEST_OPTIONS))
        return cast(RequestOptions, {name: getattr(self, name) for name in names})

    @model_validator(mode="after")
    def _check_min_snr(self) -> Self:
        values = vars(self)
        if values["min_snr_db"] is not None and values["verify"] == "none":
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

    if TYPE_CHECKING:  # A type checker cannot see the fields that `Options` makes.

        def __init__(
            self,
            *,
            id: str,
            text: str,
            title: str | None = None,
            extra: dict[str, Any] = ...,
            **options: Unpack[RequestOptions],
        ) -> None: ...

        def __getattr__(self, option: str) -> Any: ...

    @model_validator(mode="wrap")
    @classmethod
    def _raise_input_error(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Raise `InputError` in place of pydantic's error, since users call the constructor."""
        try:
            return validate(fields)
        except ValidationError as error:
            origin = fields.get("origin", "") if isinstance(fields, Mapping) else ""
            raise _input_error(error, origin) from None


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
    varied: tuple[str, ...] = Field((), exclude=True)
    """The options that `--each` gave it."""


def check_name(what: str, name: str) -> str:
    """Return a batch's, voice's or worker's name, or raise an `InputError`."""
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise InputError(f"a {what}'s name is 1 to 200 printable characters, not {name!r:.80}")
    if name in (".", ".."):  # Browsers and curl fold these out of a URL's path.
        raise InputError(f"a {what} cannot be named {name!r}")
    return name


def _input_error(error: ValidationError, origin: str) -> InputError:
    return InputError(f"{origin}: {explain(error)}".removeprefix(": "))


def explain(error: ValidationError) -> str:
    """Put pydantic's errors on one line: each field, and what is wrong with it."""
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
