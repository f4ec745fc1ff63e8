"""What the kernel tells of this machine: its SoC, its CPUs, its temperature and its NPU.

A reading is None where the host does not expose it, or not to this user. `root` stands for `/`.
"""

import os
import re
import socket
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from pathlib import Path

ROOT = Path("/")

# Which of the two a kernel has depends on its build, and debugfs is open to root alone.
# devfreq's `load` is no substitute: it reads the same whether the NPU is idle or busy.
NPU_FOLDERS = ("proc/rknpu", "sys/kernel/debug/rknpu")

_BIG_CORE_SHARE = 0.6
"""Of the fastest core's capacity. Rockchip's small cores have half or less, and its big ones
differ by a few percent."""


@dataclass(frozen=True)
class Sensors:
    temperature_celsius: float | None
    """The hottest thermal zone, which is the one that throttles."""
    npu_load: tuple[int, ...] | None
    """Percent busy, for each NPU core."""


def read_sensors(root: Path = ROOT) -> Sensors:
    """Read a few small files: cheap enough for every heartbeat."""
    zones = (_read(path) for path in root.glob("sys/class/thermal/thermal_zone*/temp"))
    degrees = [int(millidegrees) / 1000 for millidegrees in zones if millidegrees]
    load = tuple(int(percent) for percent in re.findall(r"(\d+)%", _read_npu(root, "load")))
    return Sensors(max(degrees, default=None), load or None)


def first_free_name(taken: Collection[str]) -> str:
    """Name a worker after this host, with a number if that is taken."""
    base = socket.gethostname()
    names = (f"{base}-{number}" if number > 1 else base for number in count(1))
    return next(name for name in names if name not in taken)


def read_soc(root: Path = ROOT) -> str | None:
    """The chip's name in the device tree, such as `rk3588`."""
    # The list runs from the board to the chip, each entry being `vendor,name`.
    entries = _read(root / "proc/device-tree/compatible").strip("\0").split("\0")
    return entries[-1].rpartition(",")[2] or None


def find_big_cores(root: Path = ROOT) -> set[int]:
    """Find the fast ones among the CPUs that this process may use, which may be all of them."""
    folder = root / "sys/devices/system/cpu"
    capacities = {
        cpu: int(_read(folder / f"cpu{cpu}/cpu_capacity") or 0) for cpu in os.sched_getaffinity(0)
    }
    least = _BIG_CORE_SHARE * max(capacities.values())
    return {cpu for cpu, capacity in capacities.items() if capacity >= least}


def read_npu_driver_version(root: Path = ROOT) -> str | None:
    """The version of Rockchip's `rknpu` kernel driver, such as `0.9.8`."""
    text = _read(root / "sys/module/rknpu/version") or _read_npu(root, "version")
    version = re.search(r"\d+(\.\d+)+", text)
    return version[0] if version else None


def find_npu_device(root: Path = ROOT) -> Path | None:
    """The device file that the runtime opens. The display and the GPU have render nodes too."""
    for node in sorted(root.glob("sys/class/drm/renderD*")):
        if (node / "device/driver").resolve().name == "RKNPU":
            return root / "dev/dri" / node.name
    without_drm = root / "dev/rknpu"
    return without_drm if without_drm.exists() else None


def _read_npu(root: Path, name: str) -> str:
    return next(filter(None, (_read(root / folder / name) for folder in NPU_FOLDERS)), "")


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode().strip()
    except OSError:
        return ""
