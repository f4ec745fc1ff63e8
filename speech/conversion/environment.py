"""The compiler's own Python environment. It needs numpy 1 and torch, so it cannot share ours."""

import csv
import logging
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from speechqueue.speech.errors import ModelError

log = logging.getLogger(__name__)

# 2.5.0 overflows the NPU's registers from 64 frames up, and does not build the same file twice.
SDK_VERSION = "2.3.2"
PYTHON_VARIABLE = "SPEECHQUEUE_RKNN_PYTHON"

# In place of the toolkit's own list, which admits an onnx and a setuptools that it fails to import.
_REQUIREMENTS = (
    "fast-histogram",
    "numpy==1.26.4",
    "onnx==1.18.0",
    "onnxruntime==1.26.0",
    "opencv-python-headless<4.12",  # Later ones need numpy 2, which pip learns by fetching each.
    "protobuf==4.25.4",
    "psutil",
    "ruamel.yaml",
    "scipy",
    "setuptools<81",
    "torch==2.13.0",
    "tqdm",
)


def find_compiler() -> Path:
    """The Python that has rknn-toolkit2: the user's own, or the one from `set_up_compiler`."""
    if chosen := os.environ.get(PYTHON_VARIABLE):
        if not Path(chosen).is_file():
            raise ModelError(f"{PYTHON_VARIABLE} names {chosen}, which is not a Python program")
        return Path(chosen).absolute()
    if not _installed_marker().exists():
        raise ModelError(
            "the RKNN compiler is not set up: run `speechqueue convert --setup` once, "
            "or pass --skip-rknn to write the step graph alone"
        )
    if missing := _missing_file():
        raise ModelError(
            f"the RKNN compiler has lost {missing}: run `speechqueue convert --setup` again"
        )
    return _folder() / "bin/python"


def set_up_compiler() -> Path:
    """Install the compiler unless it is there, and return its Python. pip's settings apply."""
    if sys.platform != "linux" or sys.version_info >= (3, 13):
        raise ModelError(f"rknn-toolkit2 {SDK_VERSION} needs Linux and Python 3.11 or 3.12")
    python = _folder() / "bin/python"
    with FileLock(f"{_folder()}.lock"):
        if _installed_marker().exists() and (missing := _missing_file()):
            log.warning("installing the RKNN compiler again: %s is missing", missing)
            _installed_marker().unlink()
        if not _installed_marker().exists():
            run_installer(sys.executable, "-m", "venv", "--clear", _folder())
            run_installer(python, "-m", "pip", "install", *_REQUIREMENTS)
            run_installer(
                python, "-m", "pip", "install", "--no-deps", f"rknn-toolkit2=={SDK_VERSION}"
            )
            os.sync()
            _installed_marker().touch()
    return python


def _folder() -> Path:
    return user_cache_path("speechqueue") / f"rknn-toolkit2-{SDK_VERSION}"


def _installed_marker() -> Path:
    """The file that marks a set-up as complete. It is written last, in case of an interruption."""
    return _folder() / "installed"


def _missing_file() -> str | None:
    """Find a file that was deleted since the set-up, going by pip's own records."""
    packages = next(_folder().glob("lib/python*/site-packages"), _folder() / "lib")
    expected = [f"{_folder()}/bin/python", f"{packages}/rknn"]
    for record in packages.glob("*.dist-info/RECORD"):
        rows = csv.reader(record.read_text().splitlines())
        expected += [f"{packages}/{name}" for name, checksum, _ in rows if checksum]
    return next((path for path in expected if not os.access(path, os.F_OK)), None)


def run_installer(*command: str | Path) -> None:
    if subprocess.run(command, stdout=sys.__stderr__, check=False).returncode:
        raise ModelError(
            f"could not set up the RKNN compiler in {_folder()}: "
            "fix the cause shown above, then run `speechqueue convert --setup` again"
        )
