"""A command's start is mostly imports, so these pin what each may import."""

import subprocess
import sys

import pytest

import speechqueue
from support.command_reference import every_command

SCRIPT = """
import sys
before = set(sys.modules)
from speechqueue.cli import main
try:
    main()
finally:
    with open("imported", "w") as file:
        print(*set(sys.modules) - before, file=file)
"""
INFERENCE = {"onnx", "onnxruntime", "piper", "rknnlite", "torch"}
SLOW = {
    *INFERENCE,
    *("alembic", "av", "celery", "fastapi", "huggingface_hub", "numpy", "pydantic", "redis"),
    *("speechqueue.jobs.output", "speechqueue.jobs.inputs", "speechqueue.jobs.text"),
    "speechqueue.speech",
}


@pytest.fixture
def imported_by(tmp_path):
    def run(command, code=0):
        arguments = [sys.executable, "-c", SCRIPT, *command.split()]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return set((tmp_path / "imported").read_text().split())

    return run


@pytest.mark.parametrize("path", [context.command_path for context in every_command()])
def test_help_imports_no_library_but_click_and_the_lazy_loader(imported_by, path):
    modules = imported_by(f"{path.removeprefix('speechqueue')} --help")
    packages = {name.partition(".")[0] for name in modules}
    assert packages - sys.stdlib_module_names == {"click", "lazy_loader", "speechqueue"}


@pytest.mark.parametrize("command", ["status", "status --json", "results"])
def test_looking_at_the_queue_imports_nothing_that_only_other_commands_need(imported_by, command):
    with speechqueue.Client() as client:
        client.status()  # Making the tables does need Alembic.
    assert imported_by(command) & SLOW == set()


def test_producers_import_no_inference_runtime(imported_by):
    codes = {"submit --text Hi --batch b": 0, "voices": 0, "export b --out o": 1}
    codes |= {"cancel b": 0, "retry b": 0, "delete b": 0}
    for command, code in codes.items():
        assert imported_by(command, code) & INFERENCE == set(), command
