"""Compressing the clips that formats up to 0005 stored as plain PCM."""

import logging
from collections.abc import Iterator

from sqlalchemy import bindparam, select

from speechqueue.domain.errors import DamagedClipError
from speechqueue.storage.db import flac
from speechqueue.storage.db.database import Database
from speechqueue.storage.db.schema import clip_audio
from speechqueue.storage.queue import clips

log = logging.getLogger(__name__)

_CLIPS_PER_PAGE = 1000
_IS_PCM = clip_audio.c.codec.is_(None)
_NEXT_PAGE = (
    select(clip_audio.c.clip_id)
    .where(_IS_PCM, clip_audio.c.clip_id > bindparam("after"))
    .order_by(clip_audio.c.clip_id)
    .limit(_CLIPS_PER_PAGE)
)
_REPLACE = clip_audio.update().where(_IS_PCM, clip_audio.c.clip_id == bindparam("id"))


def compress_old_clips(db: Database) -> Iterator[int]:
    """Compress them a page at a time, and yield how many each page had."""
    after = 0
    while True:
        with db.read() as connection:
            if not (ids := connection.scalars(_NEXT_PAGE, {"after": after}).all()):
                return
        yield sum(_compress(db, id) for id in ids)
        after = ids[-1]
        log.info("compressed the clips up to number %d", after)


def _compress(db: Database, id: int) -> bool:
    """Replace one clip's audio, in a transaction that holds only the write."""
    if (clip := clips.read(db, id)) is None:
        return False
    data = flac.encode(clip.pcm, clip.sample_rate)
    if flac.decode(data, clip.samples) != clip.pcm:  # The only copy is about to go.
        raise DamagedClipError(f"clip {id} would not survive compression, so it is left")
    with db.write() as connection:
        return bool(
            connection.execute(_REPLACE, {"id": id, "data": data, "codec": flac.CODEC}).rowcount
        )
