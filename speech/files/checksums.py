"""The list of a cache entry's files, by which a missing or damaged one is found.

The sum is CRC-32. It guards against accidents, and is several times as quick as SHA-256.
"""

import json
import zlib
from collections.abc import Callable
from pathlib import Path

_LIST_NAME = "checksums.json"
_BLOCK_BYTES = 1024 * 1024


def write_checksums(folder: Path, on_progress: Callable[[], None]) -> None:
    listed = {
        str(path.relative_to(folder)): [path.stat().st_size, _checksum(path, on_progress)]
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    (folder / _LIST_NAME).write_text(json.dumps(listed))


def find_damage(
    folder: Path, prefixes: tuple[str, ...], on_progress: Callable[[], None] = lambda: None
) -> str | None:
    """What is wrong with the folder, if anything is.

    Every file must be there at its size. Those whose names have one of the `prefixes` are read too.
    """
    name = _LIST_NAME
    try:
        for name, (size_bytes, checksum) in json.loads((folder / _LIST_NAME).read_bytes()).items():
            path = folder / name
            if (found_bytes := path.stat().st_size) != size_bytes:
                return f"{name} has {found_bytes:,} bytes, not {size_bytes:,}"
            if name.startswith(prefixes) and _checksum(path, on_progress) != checksum:
                return f"{name} does not match its checksum"
    except FileNotFoundError:
        return f"{name} is missing"
    except OSError as error:
        return f"{name} cannot be read ({error.strerror})"
    except (ValueError, TypeError, AttributeError):
        return f"{_LIST_NAME} is damaged"
    return None


def _checksum(path: Path, on_progress: Callable[[], None]) -> int:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
            on_progress()
    return checksum
