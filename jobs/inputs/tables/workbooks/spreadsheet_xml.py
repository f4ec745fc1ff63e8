"""What the readers of XLSX and ODS share: a workbook's XML as a stream, and the cells in it."""

import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from speechqueue.domain.limits import MAX_RECORD_BYTES, MAX_TABLE_ROWS, MAX_WORKBOOK_TAGS
from speechqueue.jobs.inputs.source import check_limit, limit_error
from speechqueue.jobs.text.numerals import SUPERSCRIPT_DIGITS

SUPERSCRIPTS = str.maketrans("0123456789+-−", SUPERSCRIPT_DIGITS + "⁺⁻⁻")
"""For raised text, so that 10⁶ does not become 106."""

_CHUNK_BYTES = 1 << 14
_HEAD_BYTES = 1 << 20
_TEXT_END = re.compile(rb"</(?<![>\s]</)")


class Cell(NamedTuple):
    """A cell that holds something, or a block of equal ones."""

    row: int
    """From 1, as is `column`."""
    column: int
    text: str | None
    """None for a formula whose value was not saved."""
    height: int = 1
    width: int = 1


class Sheet(NamedTuple):
    name: str
    is_visible: bool
    cells: Iterator[Cell]


class WorkbookPackage:
    """The XML files in a workbook."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._tags = self._rows = 0

    def elements(self, path: str, *whole: str) -> Iterator[Element]:
        """The elements in order: those named in `whole` with their content, the others without.

        Names lose their namespace, which is all that sets Strict Open XML apart.
        """
        found: list[Element] = []
        builder, depth = TreeBuilder(), 0

        def start(name: str, attributes: dict[str, str]) -> None:
            nonlocal builder, depth
            name = name.rpartition(":")[2]
            if attributes and ":" in "".join(attributes):
                attributes = {key.rpartition(":")[2]: value for key, value in attributes.items()}
            if not depth and name in whole:
                builder = TreeBuilder()
                parser.CharacterDataHandler = builder.data
            elif not depth:
                found.append(Element(name, attributes))
                return
            depth += 1
            builder.start(name, attributes)

        def end(name: str) -> None:
            nonlocal depth
            if depth:
                depth -= 1
                element = builder.end(name)
                if not depth:
                    found.append(element)
                    parser.CharacterDataHandler = None

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.EntityDeclHandler = _refuse_entity
        pending_bytes = 0
        try:
            for chunk in self._chunks(path):
                parser.Parse(chunk)
                pending_bytes = 0 if found else pending_bytes + len(chunk)
                if pending_bytes > MAX_RECORD_BYTES:
                    raise limit_error(None, f"{MAX_RECORD_BYTES >> 20} MB a cell")
                yield from found
                found.clear()
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise ValueError(f"{path}: {error}") from None
        yield from found

    def _chunks(self, path: str) -> Iterator[bytes]:
        """A file's bytes. All of it is measured once more than its head is wanted.

        A large sheet with no text column is only looked into, so its size does not matter.
        """
        with self._archive.open(path) as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
                if file.tell() == _HEAD_BYTES:
                    self._measure(path)
            if file.tell() < _HEAD_BYTES:
                self._measure(path)

    def _measure(self, path: str) -> None:
        """Count tags and filled rows in the raw bytes, which is far quicker than parsing them."""
        with self._archive.open(path) as file:
            while chunk := file.read(_HEAD_BYTES):
                self._tags += chunk.count(b"<")
                self._rows += sum(bool(_TEXT_END.search(row)) for row in chunk.split(b"row>")[:-1])
                check_limit(None, self._rows, MAX_TABLE_ROWS, "rows a workbook")
                check_limit(None, self._tags, MAX_WORKBOOK_TAGS, "XML tags a workbook")


def _refuse_entity(name: str, *_: object) -> NoReturn:
    raise ValueError(f"it declares the XML entity {name!r:.40}")
