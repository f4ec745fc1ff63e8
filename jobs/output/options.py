"""The options of an export into a folder: each format's, and those that only a folder has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Book
from speechqueue.domain.limits import MAX_COVER_BYTES, MAX_PAUSE_SECONDS
from speechqueue.jobs.cleaning import clean
from speechqueue.jobs.output.audio.formats import FORMATS, ExportOptions, Format, normalize_name
from speechqueue.jobs.output.audio.tags import cover_problem
from speechqueue.jobs.output.layouts import LAYOUTS
from speechqueue.jobs.request import UserModel


class JoinedOptions(ExportOptions):
    """A format's options under `--join`."""

    chapter_pause: float = Field(0.5, ge=0, le=MAX_PAUSE_SECONDS)

    @property
    def is_joined(self) -> bool:
        return True


class FolderOptions(UserModel):
    """Checks `ExportValues`."""

    formats: Sequence[ExportOptions] = (ExportOptions(),)
    """In the order given."""
    join: bool = False
    layout: Literal["ljspeech", "audiofolder", "nemo"] | None = None
    title: str | None = Field(None, max_length=1000)
    author: str | None = Field(None, max_length=1000)
    cover: bytes | None = Field(None, repr=False)
    """The picture itself."""

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Check the values and read the cover. This opens a path, so never give it a request's."""
        own = {name: values.get(name) for name in cls.model_fields.keys() - {"formats"}}
        shared = {name: value for name, value in values.items() if name not in own}
        kind = JoinedOptions if cls.parse({"join": own["join"]}).join else ExportOptions
        formats = [kind.parse(each) for each in _values_by_format(shared, bool(own["join"]))]
        cover = None if own["cover"] is None else _read_cover(Path(own["cover"]))
        return cls.parse(own | {"formats": formats, "cover": cover})

    @property
    def per_job(self) -> list[ExportOptions]:
        return [each for each in self.formats if not each.is_joined]

    @property
    def joined(self) -> list[ExportOptions]:
        return [each for each in self.formats if each.is_joined]

    def complete(self, book: Book) -> Book:
        """Put the details that were given in place of the book's own."""
        given = {"title": self.title, "author": self.author, "cover": self.cover}
        details: Any = {name: value for name, value in given.items() if value}
        return replace(book, **details)

    @field_validator("layout", mode="before")
    @classmethod
    def _normalize_name(cls, name: object) -> object:
        return normalize_name(name)

    @field_validator("title", "author")
    @classmethod
    def _clean(cls, text: str) -> str:
        return " ".join(clean(text).split())

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        names = [each.format for each in self.formats]
        if self.join and self.formats[0].preset:
            raise ValueError("ACX takes a file for each chapter; drop --join")
        if self.layout and self.join:
            raise ValueError("a training set has a file for each job; drop --join or --layout")
        allowed = LAYOUTS[self.layout].formats if self.layout else ()
        if self.layout and (len(names) > 1 or names[0] not in allowed):
            raise ValueError(f"the layout {self.layout} takes one format: {' or '.join(allowed)}")
        has_details = self.title or self.author or self.cover
        if has_details and (self.layout or not any(FORMATS[name].has_tags for name in names)):
            raise ValueError(
                "a title, author or cover needs mp3, flac, opus or m4b files, and no layout"
            )
        return self


def _values_by_format(values: Mapping[str, Any], join: bool) -> list[dict[str, Any]]:
    """Give each format the values that it has a use for.

    One that no format has a use for goes to all of them, and so is refused.
    """
    asked = values.get("format")
    listed = asked if isinstance(asked, Sequence) and not isinstance(asked, str) else [asked]
    names = list(dict.fromkeys(map(normalize_name, listed))) or [None]
    by_format = [{**values, "format": name} for name in names]
    if len(names) > 1 and all(name in FORMATS for name in names):
        uses = [_optional_uses(str(name), FORMATS[str(name)], join) for name in names]
        for own, its_uses in zip(by_format, uses, strict=True):
            for option, has_use in its_uses.items():
                if not has_use and any(other[option] for other in uses):
                    own.pop(option, None)
    return by_format


def _optional_uses(name: str, format: Format, join: bool) -> dict[str, bool]:
    return {
        "sample_rate": len(format.rates) > 1,
        "bitrate": format.has_bitrate,
        "chapter_pause": join or name == "m4b",
    }


def _read_cover(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            cover = file.read(MAX_COVER_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the cover {path} ({error.strerror})") from None
    if problem := cover_problem(cover):
        raise InputError(f"cannot use the cover {path}: {problem}")
    return cover
