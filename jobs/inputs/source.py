"""One input's bytes, opened as text or as an archive."""

import io
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple, NoReturn

from speechqueue.domain.errors import InputError
from speechqueue.domain.job_ids import Numbering
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.domain.options import PathLike
from speechqueue.jobs.inputs.encodings import DEFAULT_CODE_PAGE, decode, detect

MAX_UNPACKED_BYTES = 256 * 1024 * 1024

_SIGNATURES = {b"{\\rtf": "rich text (RTF)", b"%PDF-": "a PDF"}  # They would decode, as gibberish.
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_HINT = "delete what is not needed, or split it"
_IF_MISSING = "check the path, or speak words with --text"

# What zipfile and the XML parsers raise between them on a damaged or locked archive.
_ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(SyntaxError, LookupError, TypeError, ValueError),
)


class Row(NamedTuple):
    """A table's row that holds something."""

    number: int
    """As a spreadsheet counts them: from 1, empty rows included."""
    cells: list[str]


@dataclass(frozen=True)
class Source:
    name: str
    """What messages call it."""
    stem: str
    """The id of its job, or the start of the ids that are made for its jobs."""
    data: bytes
    is_named: bool = True
    """A pipe is not: the next input that comes through it has nothing to do with this one."""
    code_page: str = DEFAULT_CODE_PAGE
    """What it is read in, if it is not Unicode."""

    def numbering(self, digits: str, number: int) -> Numbering:
        """Make the numbering for one of its jobs. `digits` follow the stem, as in `/###`."""
        return Numbering(self.stem + digits, number, by_text=not self.is_named)

    @property
    def suffix(self) -> str:
        path = PurePath(self.name)
        return path.name.removeprefix(stem_of(path)).lower()

    @property
    def is_zip(self) -> bool:
        return self.data.startswith(b"PK\x03\x04")

    @cached_property
    def encoding(self) -> str:
        return detect(self.data, self.code_page)

    @cached_property
    def text(self) -> str:
        for signature, kind in _SIGNATURES.items():
            if self.data.startswith(signature):
                raise InputError(f"{self.name}: is {kind} inside; save it as plain text")
        return decode(self.data, self.name, self.code_page, self.encoding)

    @contextmanager
    def archive(self) -> Iterator[zipfile.ZipFile]:
        """Open it as a zip file. Damage that the block runs into becomes an `InputError`."""
        if self.data.startswith(_OLE_SIGNATURE):
            raise InputError(
                f"{self.name}: is locked with a password, or in the format of Office 97; "
                "save it again as .xlsx or .docx, with no password"
            )
        try:
            with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
                # zipfile never unpacks more than a member declares, so the sum can be trusted.
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise InputError(
                        f"{self.name}: unpacks to more than the limit of "
                        f"{MAX_UNPACKED_BYTES >> 20} MB; split it, or remove its pictures"
                    )
                yield archive
        except _ARCHIVE_ERRORS as error:
            raise InputError(
                f"{self.name}: damaged, locked with a password, or not what its extension says "
                f"({error}); save it again"
            ) from None


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Put a file's name before an error that lacks it."""
    try:
        yield
    except InputError as error:
        if not str(error).startswith(name):
            error.args = (f"{name}: {error}",)
        raise


def stem_of(path: PurePath) -> str:
    """A file's name without its extension. `Ch. 1 Dawn` has none."""
    return path.stem if path.suffix[1:].isalnum() else path.name


def load(
    name: str, stem: str, bytes_left: int = MAX_SUBMISSION_BYTES, if_missing: str = _IF_MISSING
) -> Source:
    """Read a file, or standard input for `-`."""
    is_named = name != "-" and not name.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/"))
    try:
        if name == "-":
            name, data = "standard input", sys.stdin.buffer.read(bytes_left + 1)
        elif Path(name).stat().st_size > bytes_left:
            refuse_size(name)
        else:
            with Path(name).open("rb") as file:
                data = file.read(bytes_left + 1)  # A pipe has no size until it is read.
    except OSError as error:
        refuse_file(name, error, if_missing)
    if len(data) > bytes_left:
        refuse_size(name)
    return Source(name, stem, data, is_named)


def load_lexicon(file: PathLike | Source) -> Source:
    if isinstance(file, Source):
        return file
    return load(str(Path(file)), "", if_missing="check the lexicon's path")


def refuse_file(name: str, error: OSError, if_missing: str = _IF_MISSING) -> NoReturn:
    if isinstance(error, FileNotFoundError):
        raise InputError(f"{name:.200}: no such file; {if_missing}")
    raise InputError(f"{name:.200}: cannot be read ({error.strerror})")


def refuse_size(name: str) -> NoReturn:
    raise limit_error(name, f"{MAX_SUBMISSION_BYTES >> 20} MB a submission", "submit it in parts")


def check_limit(origin: str | None, count: int, limit: int, unit: str, fix: str = _HINT) -> None:
    if count > limit:
        raise limit_error(origin, f"{limit:,} {unit}", fix)


def limit_error(origin: str | None, limit: str, fix: str = _HINT) -> InputError:
    """Make the error for input past a limit. With no `origin`, a caller adds the file's name."""
    problem = f"past the limit of {limit}; {fix}"
    return InputError(problem if origin is None else f"{origin}: {problem}")


def lines(text: str) -> Iterator[str]:
    """Yield each line with its newline. Unlike `splitlines`, this is lazy and ignores U+2028."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start) + 1 or len(text)
        yield text[start:stop].lstrip("\ufeff")  # Files that were joined keep their BOMs.
        start = stop
