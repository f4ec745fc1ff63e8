"""Each mistake gets one plain message and the contract's exit code, and queues nothing."""

import os
import subprocess

import pytest

import speechqueue
from support.commands import COMMAND
from support.services import free_port

BAD_PLAN = '[voices.v]\nmodel = "en_US-ljspeech-medium"\nplans.p.decoder.imp = "rknn"'


@pytest.mark.parametrize(
    ("files", "command", "message"),
    [
        (
            {},
            "submit --text Hi --voice en_US-ljspeech-medum",
            "did you mean 'en_US-ljspeech-medium'?",
        ),
        ({"a.csv": "id,text\nx,One\ny,Two\nx,Three"}, "submit a.csv", "row 4: duplicate id 'x'"),
        ({"a.csv": "id,text\nx,One\n../y,Two"}, "render a.csv --out o", "row 3: id: '../y'"),
        ({"a.txt": "* * *"}, "submit a.txt", "a.txt"),
        ({"a.txt": "word " * 400_001}, "submit a.txt", "2,000,000"),
        ({}, "submit missing.csv", "missing.csv"),
        ({}, "submit", "no text to speak"),
        ({}, "submit --text Hi --plan npu", "has no plan 'npu'"),
        ({"w.toml": BAD_PLAN}, "render --text Hi --config w.toml --out o", "decoder"),
        ({"o": ""}, "render --text Hi --out o", "is a file"),
        ({}, "render --text Hi --out o --format opus --sample-rate 22050", "22"),
        ({}, "submit --text Hi --batch ..", "cannot be named '..'"),
        ({}, "rendr", "Did you mean"),
        ({}, "render --text Hi", "Missing option '--out'. See `speechqueue render --help`."),
        ({}, "submit --text Hi --vocie v", "'--voice'"),
        ({}, "submit --text Hi --mode fast", "'offline', 'streaming'"),
        ({}, "completion", "bash, zsh, fish"),
        ({}, "results --since yesterday", "an age such as 2h"),
        ({}, "results --since 0001-01-01T00:00+14:00", "an age such as 2h"),
        ({}, "results --limit 99999999999999999999", "'--limit'"),
        ({}, "results --group-by plan --limit 1", "takes no --sort, --limit"),
        ({}, "voices --json add v --model m", "go after `add`"),
        ({}, "status caf\udce9", "is not UTF-8"),
        ({}, "delete", "name a batch"),
        ({}, "convert", "Name a VOICE"),
        ({}, "cancel nothing", "no batch named 'nothing'"),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_bad_input(cli, tmp_path, files, command, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)

    said = cli(*command.split(), code=2)

    assert message in said.stderr
    assert (said.stderr.count("\n"), said.stdout) == (1, "")
    with speechqueue.Client() as client:
        assert not client.status().batches


def test_an_unreachable_database_is_exit_3(cli, monkeypatch):
    monkeypatch.setenv(
        "SPEECHQUEUE_DATABASE_URL", f"postgresql://me:sesame@127.0.0.1:{free_port()}/q"
    )
    said = cli("render", "--text", "Hi", "--out", "o", code=3).stderr
    assert (said.count("\n"), "cannot use the database" in said, "sesame" in said) == (
        1,
        True,
        False,
    )


def test_with_the_broker_down_a_batch_is_stored_with_a_warning(cli, monkeypatch):
    monkeypatch.setenv("SPEECHQUEUE_BROKER_URL", f"redis://:sesame@127.0.0.1:{free_port()}/0")
    said = cli("submit", "--text", "Hi").stderr
    assert ("warning: cannot reach the broker" in said, "sesame" in said) == (True, False)
    assert [row["state"] for row in cli.json("results")] == ["queued"]


def test_a_worker_whose_slots_could_not_start_ends_at_once(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path / "missing"))
    assert "cannot keep the memory ledger" in cli("worker", code=1).stderr


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_named(monkeypatch):
    def complaint(output):
        command = [*COMMAND, "results", "--json"]
        done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)
        os.close(output)
        assert done.returncode != 0
        return done.stderr

    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    assert complaint(writing_end) == ""
    said = complaint(os.open("/dev/full", os.O_WRONLY))
    assert said.startswith("error: ") and "No space left" in said and "Traceback" not in said
