"""What Linux says of memory: the host's, each control group's, and this process's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PROC = Path("/proc")
HOST = "host"

_CGROUP_FILES = {
    "cgroup2": (("memory.max", "memory.high"), "memory.current", ""),
    "cgroup": (("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"),
}


class Pool(NamedTuple):
    """Memory that this process draws on, perhaps with others."""

    name: str
    """The same for every process that draws on it, whatever container it is in."""
    available_bytes: int


def pools() -> list[Pool]:
    """The host's memory, and that of each control group above this process that has a limit."""
    found = [Pool(HOST, _kibibytes(PROC / "meminfo", "MemAvailable"))]
    for version, folder in _cgroups():
        limit_files, usage_file, prefix = _CGROUP_FILES[version]
        # A group without the memory controller has none of these files.
        with suppress(FileNotFoundError, PermissionError):
            texts = [(folder / name).read_text().strip() for name in limit_files]
            if limits := [int(text) for text in texts if text != "max"]:
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # Cached files count as used, but give way to an allocation.
                cached = sum(int(counts[f"{prefix}{age}_file"]) for age in ("active", "inactive"))
                used = int((folder / usage_file).read_text()) - cached
                found.append(Pool(f"{version}:{folder.stat().st_ino}", min(limits) - used))
    return found


def rss_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def peak_rss_bytes() -> int:
    return _kibibytes(Path("/proc/self/status"), "VmHWM")


def reset_peak_rss() -> None:
    """Reset the peak. In a sandbox that forbids this, it covers the life of the process."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _cgroups() -> Iterator[tuple[str, Path]]:
    """Each visible folder from this process's control group up, with its file system's type."""
    own = {}
    with suppress(FileNotFoundError):
        for line in (PROC / "self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in (PROC / "self/mountinfo").read_text(errors="replace").splitlines():
        fields = line.split(" ")
        root, mount, version, options = fields[3], fields[4], fields[-3], fields[-1]
        if version in own and (version == "cgroup2" or "memory" in options.split(",")):
            inside = own[version].is_relative_to(root)
            group = own[version].relative_to(root) if inside else PurePosixPath()
            yield from ((version, Path(mount, path)) for path in (group, *group.parents))


def _kibibytes(path: Path, key: str) -> int:
    return int(path.read_text().partition(f"{key}:")[2].split(maxsplit=1)[0]) * 1024
