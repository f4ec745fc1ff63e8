"""Names for processes, by which others on the same host can tell at once that one has died.

A name holds the boot, the PID namespace, the PID and the start time in ticks since boot, so neither
a container, a reused PID nor a change of the clock can confuse two processes.
"""

import os
from functools import cache
from pathlib import Path


@cache
def host_id() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}:{Path('/proc/self/ns/pid').stat().st_ino}"


def name_of(pid: int) -> str | None:
    """Return the name of the process with this PID, or None if none is running."""
    # qemu-user makes up a process's own /proc/PID/stat, start time included, but not its thread's.
    stat = Path(f"/proc/{pid}/task/{pid}/stat")
    try:
        state, *fields = stat.read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == b"Z" else f"{host_id()}/{pid}/{int(fields[18])}"


def this_process() -> str:
    return str(name_of(os.getpid()))


def host_of(process: str) -> str:
    return process.partition("/")[0]


def pid_of(process: str) -> int:
    return int(process.split("/")[1])


def is_alive(process: str) -> bool:
    """Tell whether the process is running on this host."""
    return name_of(pid_of(process)) == process


def is_gone(process: str) -> bool:
    """Tell whether the process ran on this host and has ended. For another host's, it is False."""
    return process.startswith(f"{host_id()}/") and not is_alive(process)
