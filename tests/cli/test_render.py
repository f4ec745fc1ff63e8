"""`render` with its own worker, on SQLite and the in-memory transport."""

import os
import signal
import sqlite3
import wave
from pathlib import Path

import numpy as np
import pytest

import speechqueue
from support.services import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
BOOK = "\n\n".join(
    f"This is line {n} of the book. It has a second sentence, number {n}." for n in range(1200)
)

OF_LISTENING = "listen_score", "listen_seconds", "suspect", "suspect_segments"


def read_wav(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()


def test_the_demo_speaks_with_the_default_voice_and_its_rows_are_true(cli, tmp_path):
    cli("render", EXAMPLES / "prompts.csv", "--batch", "demo", "--out", "out", "--verify", "all")

    rows = cli.json("results", "demo")
    assert len(rows) == 6
    for row in rows:
        samples, rate = read_wav(tmp_path / "out" / f"{row['id']}.wav")
        assert (row["state"], row["samples"], row["sample_rate"]) == ("done", len(samples), rate)
        assert 1 < row["audio_seconds"] < 8
        assert np.abs(samples).max() > 3000
        assert row["snr_db"] >= 90
        assert row["submitted_at"] <= row["started_at"] <= row["finished_at"]
        assert 0 < row["acoustic_seconds"] + row["decoder_seconds"] <= row["wall_seconds"]
        assert row["peak_rss_bytes"] <= row["estimated_bytes"]
        unset = {key for key, value in row.items() if value is None}
        of_plan = {"plan", "plan_version", "plan_check_rtf", "plan_check_snr_db"}
        assert unset == {"error", "speaker", "instructions", *of_plan, *OF_LISTENING}
    assert any(row["load_seconds"] > 0 for row in rows)
    assert "menu/hours" in cli("results", "demo").stdout


@pytest.mark.usefixtures("tiny_config")
class TestWithATinyVoice:
    def test_json_is_alone_on_standard_output(self, cli):
        report = cli.json("-v", "render", "--text", "Hello.", "--voice", "tiny", "--out", "out")
        assert (report["status"]["done"], report["exported"]["written"]) == (1, 1)

    def test_a_job_below_the_snr_floor_fails_with_its_measurement(self, cli, tmp_path):
        said = cli(
            "render", "--text", "Hi.", "--voice", "tiny", "--min-snr-db", 151, "--out", "o", code=1
        )

        assert "is below the 151 dB asked for" in said.stderr
        [row] = cli.json("results")
        assert (row["state"], row["snr_db"] > 90) == ("failed", True)
        assert not list(tmp_path.glob("o/*.wav"))

    def test_a_refusal_ends_the_command_and_leaves_the_job_for_a_roomier_run(self, cli):
        command = ["render", "--text", "Hi.", "--voice", "tiny", "--out", "out"]
        sentence = "+ 99999999 MiB headroom exceeds available host memory"

        assert sentence in cli(*command, "--min-free-memory-mb", 99_999_999, code=1).stderr

        assert "no worker is running" in cli("status").stdout
        assert [(row["state"], row["attempts"]) for row in cli.json("results")] == [("queued", 0)]
        cli(*command)
        assert [(row["state"], row["attempts"]) for row in cli.json("results")] == [("done", 1)]

    def test_a_missing_engine_is_named_and_never_replaced_by_the_cpu(self, cli, tiny_config):
        with tiny_config.open("a") as file:
            file.write(
                'plans.gone.decoder = { impl = "onnx", artifacts.main = "/nowhere/b64.onnx" }'
            )
        said = cli(
            "render", "--text", "Hi.", "--voice", "tiny", "--plan", "gone", "--out", "o", code=1
        )
        assert "cannot open model /nowhere/b64.onnx" in said.stderr

    def test_it_renders_its_own_batch_alone(self, cli):
        cli("render", "--text", "One.", "--voice", "tiny", "--out", "o")
        with speechqueue.Client() as client:
            client.submit("Not mine.", voice="tiny", batch="other", priority=9)
            cli("render", "--text", "Two.", "--voice", "tiny", "--out", "o")
            assert [row.state for row in client.results()] == ["done", "queued", "done"]

    def test_after_ctrl_c_and_sigkill_the_same_command_gives_the_undisturbed_bytes(
        self, cli, tmp_path
    ):
        (tmp_path / "book.txt").write_text(BOOK)
        command = ["render", "book.txt", "--voice", "tiny", "--no-reuse", "--out"]
        with speechqueue.Client() as client:

            def ended():
                return sum(b.segments - b.segments_left for b in client.status().batches)

            for number, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
                before, process = ended(), cli.start(*command, "resumed")
                eventually(lambda before=before: ended() > before)
                os.killpg(process.pid, number)
                assert process.wait(60) == code
                assert "Traceback" not in process.log.read_text()
            assert ended() < 2400
            cli(*command, "resumed")
            assert [row.state for row in client.results()] == ["done"]
        with sqlite3.connect(tmp_path / "queue.db") as connection:
            assert connection.execute("SELECT count(*) FROM clips").fetchone() == (2400,)

        cli(*command, "undisturbed")
        assert (tmp_path / "resumed/book.wav").read_bytes() == (
            tmp_path / "undisturbed/book.wav"
        ).read_bytes()

    def test_its_worker_does_not_outlive_it(self, cli, tmp_path):
        (tmp_path / "book.txt").write_text(BOOK)
        process = cli.start("render", "book.txt", "--voice", "tiny", "--out", "out")
        with speechqueue.Client() as client:
            eventually(lambda: client.status().counts["running"])
            process.kill()
            eventually(lambda: [worker.state for worker in client.status().workers] == ["stopped"])
            assert client.status().counts["queued"] == 1


def test_a_command_gives_its_own_workers_refusal_and_status_does_not(cli, tiny_config):
    cramped = "--slots", 1, "--min-free-memory-mb", 99_999_999
    rendering = cli("render", "--text", "Hi.", "--voice", "tiny", "--out", "out", *cramped, code=1)
    draining = cli("worker", "--until-empty", *cramped, code=1)

    assert rendering.stderr.count("headroom exceeds") == 1
    assert "headroom exceeds" in draining.stderr.splitlines()[-1]
    shown = cli("status").stdout
    assert "no worker is running" in shown and "headroom" not in shown
