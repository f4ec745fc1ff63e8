"""The wheel, built from the sdist, holds every file and works away from the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "speechqueue"
LINKED = [path.name for path in PACKAGE.iterdir() if path.is_symlink()]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """From only what .dockerignore admits, so that it is also what the Dockerfile installs."""
    source = tmp_path_factory.mktemp("source")
    for name in re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()):
        if (ROOT / name).is_dir():
            no_caches = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=no_caches)
        else:
            shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "uv", "build", "--quiet"], cwd=source, check=True)
    return next(source.glob("dist/*.whl"))


def test_no_file_drops_out_of_the_wheel(wheel):
    expected = {
        str(path.relative_to(ROOT))
        for folder in (PACKAGE, *(PACKAGE / name for name in LINKED))
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_a_plain_install_renders_and_has_all_that_any_module_imports(wheel, tmp_path):
    uv, python = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "venv/bin/python"
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, wheel], check=True)

    command = [python.with_name("speechqueue"), "render", "--text", "Hello.", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out/text-1.wav").stat().st_size > 10_000

    # These three are scripts: for `python -m`, for Alembic and for the compiler's own Python.
    import_all = """
import importlib, pkgutil, speechqueue
for module in pkgutil.walk_packages(speechqueue.__path__, "speechqueue."):
    if not module.name.endswith(("__main__", "migrations.env", "toolkit_process")):
        importlib.import_module(module.name)
"""
    subprocess.run([python, "-c", import_all], cwd=tmp_path, check=True)
