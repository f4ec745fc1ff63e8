"""A speaker is a file of styles: one for each length of text, in tokens."""

from pathlib import Path

import numpy as np

from speechqueue.domain.voices.kokoro import parse_blend
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.speech.families.kokoro.frames import STYLE_CHANNELS

MAX_TOKENS = 510
"""In one pass of the model, besides the one that opens it and the one that closes it."""

_STYLE_BYTES = 2 * STYLE_CHANNELS * 4


def style_row(tokens: int, take: int) -> int:
    """Choose the style for a text's length. A later take has that of a slightly longer text."""
    return min(tokens + 3 * (take - 1) % 25, MAX_TOKENS) - 1


def read_styles(path: Path) -> Array:
    """Read [length, half, channel]. The decoder takes the first half, and prosody the second."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot open model {path}: {error.strerror}") from None
    if len(data) % _STYLE_BYTES == 0 and len(data) >= MAX_TOKENS * _STYLE_BYTES:
        styles = np.frombuffer(data, "<f4").reshape(-1, 2, STYLE_CHANNELS)
        if np.isfinite(styles).all() and styles.any():
            return styles[:MAX_TOKENS]
    raise ModelError(
        f"cannot open model {path}: it is not a Kokoro speaker, which is {MAX_TOKENS} rows of "
        f"{2 * STYLE_CHANNELS} float32 values; download it again"
    )


def blend_styles(folder: Path, blend: str) -> Array:
    """Mix the styles of a blend's speakers. As in Kokoro-FastAPI, a weight is a share of all."""
    files = {path.stem: path for path in folder.glob("*.bin")}
    try:
        terms = parse_blend(blend, files)
    except ValueError as error:
        raise SegmentError(str(error)) from None
    if unknown := [term.name for term in terms if term.name not in files]:
        raise SegmentError(f"no speaker {unknown[0]!r}: this model has none of that name")
    total = sum(abs(term.weight) for term in terms)
    styles: Array = np.sum([read_styles(files[name]) * (w / total) for name, w in terms], axis=0)
    return styles
