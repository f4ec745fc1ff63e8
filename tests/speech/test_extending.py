"""CONTRIBUTING.md's steps, followed in a copy of the source with a toy family and a toy engine."""

import re
import shutil
from pathlib import Path

import pytest
import soundfile

ROOT = Path(__file__).parents[2]
TEXT = "Beep once. Beep twice."
CONFIG = """
[voices.toy]
model = "loud.beeps"
plans.cpu = {}
plans.onnx.decoder = { impl = "onnx", artifacts = { main = "b16.onnx" } }
plans.half.decoder = { impl = "half", artifacts = { main = "b16.onnx", window = "b16.onnx" } }
"""


@pytest.fixture(autouse=True)
def extended(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "speechqueue", tmp_path / "site/speechqueue")
    speech = package / "speech"
    family, engine = re.findall(r"```diff\n\+ (.*)\n```", (ROOT / "CONTRIBUTING.md").read_text())

    shutil.copy(ROOT / "tests/support/toys/beeps.py", speech / "families")
    insert(speech / "families/__init__.py", family, before="# The first that claims")
    shutil.copy(ROOT / "tests/support/toys/half_precision.py", speech / "engines")
    insert(speech / "engines/__init__.py", engine, before='"onnx":')

    (tmp_path / "loud.beeps").write_text("0.9")
    (tmp_path / "worker.toml").write_text(CONFIG)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setenv("SPEECHQUEUE_CONFIG", str(tmp_path / "worker.toml"))


def insert(path, line, before):
    path.write_text(path.read_text().replace(before, f"{line}\n{before}", 1))


def test_a_new_family_renders_with_the_traits_that_it_declares(cli, tmp_path):
    cli("render", "--voice", "toy", "--text", TEXT, "--out", "out", "--slots", 1)

    [row] = cli.json("results")
    [wav] = tmp_path.glob("out/*.wav")
    audio, rate = soundfile.read(wav)
    assert (row["segments"], len(audio), rate) == (1, 80 * len(TEXT), 8000)
    ssml = "<speak><phoneme ph='a'>a</phoneme></speak>"
    assert "takes no phonemes" in cli("submit", "--voice", "toy", "--text", ssml, code=2).stderr


def test_a_new_family_and_engine_work_with_convert_doctor_and_compare(cli):
    cli("convert", "toy", "--output", "b16.onnx", "--codes-length", 16)

    checks = {check["name"]: check for check in cli.json("doctor")["checks"]}
    rows = cli.json("compare", "--voice", "toy", "--text", TEXT, "--slots", 1)

    assert checks["engine toy/half/main"]["snr_db"] < 90 < checks["engine toy/onnx/main"]["snr_db"]
    # Both runtimes read one file in one slot, and each keeps its own arithmetic.
    assert {(row["impl"], row["decode_function"]): row["snr_db"] > 90 for row in rows} == {
        ("default", "offline"): True,
        ("default", "stateful"): True,
        ("onnx", "offline"): True,
        ("onnx", "stateful"): True,
        ("half", "offline"): False,
        ("half", "window"): False,
    }
