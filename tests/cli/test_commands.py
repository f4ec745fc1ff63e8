"""The commands around a separate worker."""

import csv
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from support import queue

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_batch_from_submission_to_deletion(cli, tiny_config, tmp_path):
    cli("worker", "--until-empty")  # It makes its voices known.
    (tmp_path / "rows.csv").write_text("id,text,note\na/1,One.,[red]x\nb,Two.,=1+1\nc,Three.,\n")
    assert cli.json("submit", "rows.csv", "--voice", "tiny", "--batch", "b")["added"] == 3
    assert "no worker is running" in cli("status", "b").stdout
    assert (
        "still has 3 of 3 jobs"
        in cli(
            "submit", "rows.csv", "--voice", "tiny", "--batch", "b", "--timeout", 0, code=1
        ).stderr
    )

    assert cli.json("cancel", "b", "b", "c") == {"cancelled": 2}
    assert cli.json("retry", "b", "b") == {"retried": 1}
    cli("worker", "--until-empty", "--name", "[bold]w")

    assert "no audio for 1 job" in cli("export", "b", "--out", "out", code=1).stderr
    assert sorted(str(p.relative_to(tmp_path / "out")) for p in tmp_path.glob("out/**/*.wav")) == [
        "a/1.wav",
        "b.wav",
    ]
    rows = list(
        csv.DictReader(
            cli("results", "b", "--csv", "--state", "done", "--since", "1h").stdout.splitlines()
        )
    )
    assert [(row["id"], row["note"]) for row in rows] == [("a/1", "[red]x"), ("b", "'=1+1")]
    assert "[bold]w" in cli("results", "--group-by", "worker").stdout
    assert cli.json("delete", "b", "b", "--older-than", "0s") == {
        "deleted": 1,
        "clips_freed": 1,
        "batches": [],
        "ids": ["b"],
    }
    assert cli.json("delete", "--older-than", "1h", "--finished")["deleted"] == 0
    assert cli.json("delete", "--older-than", "0s", "--finished") == {
        "deleted": 2,
        "clips_freed": 1,
        "batches": ["b"],
        "ids": [],
    }


def test_until_empty_is_exit_1_when_it_leaves_jobs_that_it_cannot_run(cli, tiny_config):
    cli("submit", "--text", "For the default voice.")
    assert "still has 1 job waiting" in cli("worker", "--until-empty", code=1).stderr


def test_a_books_dry_run_starts_with_its_chosen_chapters(cli):
    book = EXAMPLES / "recipes/ferry.epub"
    shown = cli("submit", "--dry-run", book, "--only", "ferry/001", "--only", "home").stdout
    assert [line.split() for line in shown.splitlines()[:4]] == [
        ["id", "title", "characters", "about"],
        ["ferry/001", "The", "Quay", "110", "0:00:08"],
        ["ferry/003", "Home", "32", "0:00:02"],
        ["2", "chapters,", "142", "characters,", "under", "0.1", "hours", "of", "audio"],
    ]


def test_a_dry_run_shows_the_spoken_segments_and_queues_nothing(cli):
    text = "It costs $5. Pay now."
    (job,) = cli.json("submit", "--dry-run", "--text", text)
    assert (job["id"], job["text"]) == ("text-1", text)
    assert job["segments"] == ["It costs five dollars.", "Pay now."]
    assert cli.json("results") == []


def test_voices_lists_the_catalogue_and_what_was_added(cli, tiny_model):
    cli("voices", "add", "mine", "--model", tiny_model)
    names = {voice["name"] for voice in cli.json("voices", "--language", "en_US")}
    assert {"mine", "en_US-ljspeech-medium"} <= names
    assert "en_GB-cori-high" not in names
    cli("render", "--text", "Hello.", "--voice", "mine", "--out", "out")


def test_the_example_script_runs_beside_a_worker(cli, tmp_path):
    cli.start("worker", "--slots", 1)
    said = subprocess.check_output(
        [sys.executable, EXAMPLES / "submit.py"], cwd=tmp_path, text=True
    )
    assert said.count(" done ") == 3
    assert (
        (tmp_path / "out/station/departures/york.wav").stat().st_size
        > (tmp_path / "york.mp3").stat().st_size
        > 0
    )


def test_status_shows_the_newest_batches_and_counts_the_rest(cli):
    with closing(queue.open_database(os.environ["SPEECHQUEUE_DATABASE_URL"])) as db:
        for number in range(53):
            queue.queue(db, queue.job("j"), batch=f"batch-{number:02}")
    said = cli("status").stdout
    assert ("batch-03" in said, "batch-02" in said, "and 3 older" in said) == (True, False, True)
    assert len(cli.json("status")["batches"]) == 53


def test_text_is_escaped_where_the_locale_lacks_its_characters(cli):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "caf\\xe9" in cli("submit", "--dry-run", "--text", "café", env=ascii_only).stdout


def test_csv_with_no_rows_still_has_its_header(cli):
    for more, column in (((), "snr_db"), (("--group-by", "plan"), "median_rtf")):
        [header] = csv.reader(cli("results", "--csv", *more).stdout.splitlines())
        assert column in header
