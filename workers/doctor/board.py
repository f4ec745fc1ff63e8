"""Checks of all that lies under an NPU engine: chip, driver, device, library and package."""

import os
import platform
import re
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from speechqueue.speech.conversion.environment import SDK_VERSION
from speechqueue.speech.engines import rknn
from speechqueue.workers import host
from speechqueue.workers.doctor.checks import Check

ADVISED_DRIVER = "0.9.8"

_NEW_KERNEL = (
    f"boot Rockchip's vendor kernel with rknpu {ADVISED_DRIVER} or later; "
    "the mainline kernel's `rocket` driver cannot run RKNN engines"
)


def check_board(npu_needed: bool, root: Path = host.ROOT) -> list[Check]:
    """Check what the NPU depends on. A fault is a failure only if some plan needs the NPU."""
    soc = _check_soc(root)
    if soc.status == "failed" and not npu_needed:
        return [Check("soc", "skipped", f"{soc.detail}, and no plan needs one")]
    checks = [soc, _check_driver(root), _check_device(root), _check_library(root), _check_package()]
    return [
        replace(check, status="warning") if check.status == "failed" and not npu_needed else check
        for check in checks
    ]


def _check_soc(root: Path) -> Check:
    soc = host.read_soc(root)
    if soc and soc.startswith(rknn.TARGETS):
        return Check("soc", "ok", soc)
    return Check(
        "soc",
        "failed",
        f"this {soc or platform.machine()} host shows no Rockchip NPU",
        "run rknn plans on an RK3588 board; a container there needs /proc/device-tree/compatible",
    )


def _check_driver(root: Path) -> Check:
    driver = host.read_npu_driver_version(root)
    if driver is None and host.find_npu_device(root):
        fix = "run `sudo cat /sys/kernel/debug/rknpu/version`"
        return Check("driver", "warning", "rknpu is there, but hides its version", fix)
    if driver is None:
        return Check("driver", "failed", "the kernel has no rknpu driver", _NEW_KERNEL)
    if _numbers(driver) < _numbers(ADVISED_DRIVER):
        return Check("driver", "warning", f"rknpu {driver} is old", _NEW_KERNEL)
    return Check("driver", "ok", f"rknpu {driver}")


def _check_device(root: Path) -> Check:
    device = host.find_npu_device(root)
    if device is None or not device.exists():
        fix = "see that the driver is loaded; give a container `--device /dev/dri`"
        return Check("device", "failed", f"{device or 'the NPU device'} is missing", fix)
    try:
        os.close(os.open(device, os.O_RDWR))  # A container may refuse what the mode allows.
    except OSError as error:
        fix = (
            "run `sudo usermod -aG render,video $USER` and log in again; "
            f"give a container `--device /dev/dri --group-add {device.stat().st_gid}`"
        )
        return Check("device", "failed", f"cannot open {device}: {error.strerror}", fix)
    return Check("device", "ok", str(device))


def _check_library(root: Path) -> Check:
    """Check the version in librknnrt's file, as the runtime tells it only with an engine loaded."""
    try:
        contents = (root / rknn.LIBRARY.relative_to("/")).read_bytes()
    except OSError as error:
        return Check("library", "failed", f"{rknn.LIBRARY}: {error.strerror}", rknn.INSTALL_LIBRARY)
    banner = re.search(rb"librknnrt version: (\d+(\.\d+)+)", contents)
    if banner is None:
        detail = f"{rknn.LIBRARY} is not Rockchip's runtime"
        return Check("library", "failed", detail, rknn.INSTALL_LIBRARY)
    found = banner[1].decode()
    if found == SDK_VERSION:
        return Check("library", "ok", f"librknnrt {found}")
    if _numbers(found) < _numbers(SDK_VERSION):
        detail = f"librknnrt {found} is older than the engines' {SDK_VERSION}"
        return Check("library", "failed", detail, rknn.INSTALL_LIBRARY)
    detail = f"librknnrt {found} is not {SDK_VERSION}, and 2.5.0 is known to be slower"
    return Check("library", "warning", detail, rknn.INSTALL_LIBRARY)


def _check_package() -> Check:
    try:
        found = version(rknn.PACKAGE)
    except PackageNotFoundError:
        return Check("package", "failed", f"{rknn.PACKAGE} is not installed", rknn.INSTALL_PACKAGE)
    if found != SDK_VERSION:
        detail = f"{rknn.PACKAGE} {found} is not {SDK_VERSION}"
        return Check("package", "warning", detail, rknn.INSTALL_PACKAGE)
    return Check("package", "ok", f"{rknn.PACKAGE} {found}")


def _numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(".")]
