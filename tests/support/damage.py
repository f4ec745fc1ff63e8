"""What a failing disk, a power cut or a clean-up does to a file."""

import os


def flip_bytes(path):
    """Flip a low bit in each float of the second half, and keep the file's size and times."""
    before, content = path.stat(), bytearray(path.read_bytes())
    for place in range(len(content) // 8 * 4 + 2, len(content), 4):
        content[place] ^= 1
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def delete(path):
    path.unlink()
