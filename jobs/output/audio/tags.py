"""What a player shows for a file: its title, album, author, track number and cover."""

from __future__ import annotations

import base64
import io
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from speechqueue.domain.jobs import Book
from speechqueue.domain.limits import MAX_COVER_BYTES

if TYPE_CHECKING:
    from av.container import InputContainer, OutputContainer

_AUDIOBOOK_MEDIA_TYPE = "2"  # Makes Apple's players file it with books, and remember the place.
_PICTURE_KINDS = {b"\xff\xd8\xff": "jpeg", b"\x89PN": "png"}
_FRONT_COVER = 3


@dataclass(frozen=True)
class Tags:
    title: str
    book: Book
    number: int | None = None
    """The job's place in its batch, from 1. None for a file that is the whole book."""

    @classmethod
    def of_book(cls, book: Book) -> Self:
        return cls(book.title or "", book)

    def write(self, container: OutputContainer, format: str) -> None:
        """Tag a file that has no audio yet. A cover that has a `cover_problem` is left out."""
        book, metadata = self.book, container.metadata
        metadata.update(title=self.title, album=book.title or "")
        if format == "m4b":
            metadata.update(genre="Audiobook", media_type=_AUDIOBOOK_MEDIA_TYPE)
        if book.author:
            metadata.update(artist=book.author, album_artist=book.author)
        if self.number:
            metadata.update(track=str(self.number))
        if book.cover and not cover_problem(book.cover):
            (_embed_in_comment if format == "opus" else _attach)(container, book.cover)


def cover_problem(cover: bytes) -> str | None:
    """Say why these bytes cannot be a cover, if they cannot."""
    import av

    if len(cover) > MAX_COVER_BYTES:
        return f"it is larger than {MAX_COVER_BYTES >> 20} MB"
    try:
        with _open_picture(cover) as picture:
            is_picture = bool(picture.streams.video[0].width)
    except (KeyError, av.FFmpegError):
        is_picture = False
    return None if is_picture else "it is not a JPEG or PNG picture"


def _open_picture(cover: bytes) -> InputContainer:
    import av

    # Left to guess the format, FFmpeg would also follow a playlist to other files.
    return av.open(io.BytesIO(cover), "r", f"{_PICTURE_KINDS[cover[:3]]}_pipe")


def _attach(container: OutputContainer, cover: bytes) -> None:
    import av

    with _open_picture(cover) as picture:
        stream = container.add_stream_from_template(picture.streams.video[0])
    stream.disposition = av.stream.Disposition.attached_pic
    stream.metadata["comment"] = "Cover (front)"  # How FFmpeg is told the picture's role.
    packet = av.Packet(cover)
    packet.stream = stream
    packet.pts = packet.dts = 0
    container.mux(packet)


def _embed_in_comment(container: OutputContainer, cover: bytes) -> None:
    """Write the cover as Ogg holds one: as FLAC's picture block, in base 64."""
    media_type = f"image/{_PICTURE_KINDS[cover[:3]]}".encode()
    head = struct.pack(">II", _FRONT_COVER, len(media_type)) + media_type
    unstated = bytes(20)  # The length of a description, and the size, depth and colours.
    block = head + unstated + struct.pack(">I", len(cover)) + cover
    container.metadata["METADATA_BLOCK_PICTURE"] = base64.b64encode(block).decode()
