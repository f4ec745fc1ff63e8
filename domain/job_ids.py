"""Job ids: which are allowed, which would collide as files, and how we number them.

A series is the ids that we number ourselves, written with a `#` for each digit, as in `ferry/###`.
"""

import hashlib
import re
import unicodedata
from typing import NamedTuple

TEXTS = "text-#"
"""The series of texts that come with no id."""

MAX_PART_BYTES = 200  # File systems allow 255; the rest is for an extension and a temporary name.
MAX_ID_BYTES = 1000
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_FOLDER_LIKE_A_FILE = re.compile(r"\.[a-z][a-z0-9]{1,4}/")


class Numbering(NamedTuple):
    """A job's place in a series."""

    series: str
    number: int
    by_text: bool
    """Its source has no name, so its text identifies the job, and its number only stands in."""
    variant: str = ""
    """What `--each` adds to the id, such as `_seed-3`."""

    @property
    def id(self) -> str:
        return self._number_id() + self.variant

    @property
    def stored_series(self) -> str:
        """Each variant of a file is a series of its own, so that it never replaces the others."""
        return self.series if self.by_text else self.series + self.variant

    def _number_id(self) -> str:
        if self.number == 1 and self.series.endswith("-#") and self.series != TEXTS:
            return self.series.removesuffix("-#")  # Whole texts are `stdin`, `stdin-2` and so on.
        prefix = self.series.rstrip("#")
        return f"{prefix}{self.number:0{len(self.series) - len(prefix)}}"


def fold(id: str) -> str:
    """Fold an id's case and Unicode form, as macOS and Windows do to compare file names."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", id).casefold())


def name_key(id: str) -> int:
    """Hash an id so that those whose files could collide match: `Menu`, `menu`, `menu.wav/1`.

    It is stored, as is `text_digest`, so a change to either needs a migration.
    """
    stem = _FOLDER_LIKE_A_FILE.split(fold(id), maxsplit=1)[0]
    return int.from_bytes(hashlib.blake2b(stem.encode(), digest_size=8).digest(), signed=True)


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def fits_file_name(id: str) -> bool:
    encoded = id.encode()
    return len(encoded) <= MAX_ID_BYTES and max(map(len, encoded.split(b"/"))) <= MAX_PART_BYTES


def check_id(id: str) -> str:
    """Return `id` unchanged, or raise a `ValueError` that says how to mend it.

    An id is also the job's path on export, so it must stay under the export folder.
    """
    if not id.strip():
        raise ValueError("it is empty; give the job a name")
    if _UNPRINTABLE.search(id):
        raise ValueError(f"{id!r:.80} holds a control character; remove it")
    parts = id.split("/")
    if "\\" in id or any(part in ("", ".", "..") for part in parts):
        raise ValueError(
            f"{id!r:.80} is not a plain relative path; "
            "join names with single '/', and use no '..', '.' or '\\'"
        )
    if not fits_file_name(id):
        raise ValueError(
            f"{id!r:.80} is too long for a file name; "
            f"keep each part to {MAX_PART_BYTES} bytes and the whole to {MAX_ID_BYTES}"
        )
    return id
