"""Runs the commands in docs/recipes.md as they stand, with real voices, on both back ends."""

import json
import os
import re
import shlex
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from support.captions import assert_fit, read_captions
from support.commands import Cli
from support.exports import results
from support.files import cover_of, decoded, loudness, probe, rms_db
from support.remote import TOKEN, FlakyLink, remote_environment
from support.server import start_server

ROOT = Path(__file__).parent.parent
HOST_SETTINGS = "SPEECHQUEUE_CACHE_DIR", "SPEECHQUEUE_LEDGER_DIR", "XDG_CACHE_HOME"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server with a worker, and with a database of its own."""
    folder = tmp_path_factory.mktemp("server")
    own = {"SPEECHQUEUE_DATABASE_URL": f"sqlite:///{folder}/queue.db", "SPEECHQUEUE_TOKEN": TOKEN}
    with closing(Cli(folder)) as cli:
        environment = remote_environment("", folder, HOME=str(Path.home()), **own)
        environment |= {name: os.environ[name] for name in HOST_SETTINGS if name in os.environ}
        yield start_server(cli, "--worker", "--slots", 1, env=environment)


def commands_of(heading):
    recipe = (ROOT / "docs/recipes.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
    return list(map(shlex.split, re.findall(r"(?m)^speechqueue (.*)", recipe.replace("\\\n", ""))))


def exported(folder):
    """The bytes of each file in a recipe's folders, but for the timings in results.csv."""
    files = (path for path in folder.glob("*/**/[!.]*") if path.is_file())
    own = (path for path in files if not path.is_relative_to(folder / "examples"))
    return {p.relative_to(folder): p.read_bytes() for p in own if p.name != "results.csv"}


@pytest.fixture
def follow(cli, server, tmp_path, tmp_path_factory):
    """Run a recipe's commands here and through the server, and return what they printed."""
    elsewhere = tmp_path_factory.mktemp("producer")
    for folder in (tmp_path, elsewhere):
        (folder / "examples").symlink_to(ROOT / "examples")

    def follow(heading):
        runs = [cli(*command) for command in commands_of(heading)]
        remote = partial(Cli(elsewhere), env=remote_environment(server.url, elsewhere))
        remote_runs = [remote(*command) for command in commands_of(heading)]

        assert not any("warning" in run.stderr for run in (*runs, *remote_runs))
        assert [run.stdout for run in remote_runs] == [run.stdout for run in runs]
        assert exported(elsewhere) == exported(tmp_path) != {}
        return "".join(run.stdout for run in runs)

    return follow


def test_phone_prompts(follow, tmp_path):
    follow("Phone prompts")
    rows = results(tmp_path / "phone")
    assert [row["id"] for row in rows] == ["greeting", "menu/010", "menu/020", "digits/7"]
    assert rows[0]["Approved by"] == "Front desk"
    for row in rows:
        for column, bytes_per_second in {
            "path": 8000,
            "path_g722": 8000,
            "path_sln16": 32_000,
        }.items():
            path = tmp_path / "phone" / row[column]
            size = bytes_per_second * float(row["audio_seconds"])
            assert path.stat().st_size == pytest.approx(size, abs=2)
            assert loudness(path)[0] == pytest.approx(-23, abs=0.5)


def test_an_audiobook(follow, tmp_path):
    printed = follow("An audiobook")
    path = tmp_path / "book/ferry.m4b"
    book = probe(path)
    seconds = [float(row["audio_seconds"]) for row in results(path.parent)]
    starts = [float(chapter["start_time"]) for chapter in book["chapters"]]
    assert [c["tags"]["title"] for c in book["chapters"]] == ["The Quay", "The Crossing", "Home"]
    assert starts == pytest.approx([0, seconds[0] + 2, seconds[0] + seconds[1] + 4], abs=0.002)
    loud = np.flatnonzero(np.abs(decoded(path)) > 300) / 22_050
    assert loud[1:][np.diff(loud) > 2] == pytest.approx(starts[1:], abs=0.15)
    assert book["format"]["tags"]["title"] == "The Last Ferry"
    assert any(stream["disposition"]["attached_pic"] for stream in book["streams"])
    assert loudness(path)[0] == pytest.approx(-18, abs=0.5)

    chapter = tmp_path / "chapters/ferry/002.mp3"
    assert len(decoded(chapter)) / 44_100 == pytest.approx(seconds[1] + 4.5, abs=0.002)
    assert -23 < rms_db(chapter) < -18
    tags = {"title": "The Crossing", "track": "2", "album": "The Last Ferry"}
    assert probe(chapter)["format"]["tags"].items() >= tags.items()
    assert cover_of(chapter) == cover_of(path)
    assert len(re.findall(r"(?m)must be .* passed$", printed)) == 8


def test_a_podcast(follow, tmp_path):
    follow("A podcast")
    path, rows = tmp_path / "podcast/episode.mp3", results(tmp_path / "podcast")
    lufs, peak_db = loudness(path)
    assert lufs == pytest.approx(-16, abs=0.5)
    assert peak_db <= -1
    assert len({row["voice"] for row in rows}) == 2
    start = 0
    for seconds in (float(row["audio_seconds"]) for row in rows):
        assert loudness(path, f"atrim={start}:{start + seconds}")[0] == pytest.approx(-16, abs=1)
        start += seconds + 0.5
    assert len(decoded(path)) / 22_050 == pytest.approx(start - 0.5, abs=0.002)
    assert "And if I miss it?" in path.with_suffix(".vtt").read_text()


def test_narration_with_subtitles(follow, tmp_path):
    spoken = follow("Narration")
    assert "oh pack" in spoken
    assert "fifty cents" in spoken
    path = tmp_path / "video/narration.wav"
    stream = probe(path)["streams"][0]
    assert stream["sample_rate"] == "48000"
    assert loudness(path)[0] == pytest.approx(-20, abs=0.5)
    cues = json.loads(path.with_suffix(".json").read_text())
    shown = read_captions(path.with_suffix(".srt").read_text())
    assert_fit(shown, " ".join(cue["text"] for cue in cues))
    assert len(shown) == len(cues) + 1
    assert shown[3].lines[0] == "or if it is more than a week overdue,"
    [clause] = (word for word in cues[2]["words"] if word["text"] == "or")
    assert shown[3].start_ms == round(1000 * clause["start"])
    assert cues[1]["text"] == "Sign in to the OPAC and open My loans."
    assert cues[-1]["end"] == pytest.approx(float(stream["duration"]), abs=0.002)
    *_, costs, price = cues[-1]["words"]
    assert price["text"] == "$0.50."
    assert costs["end"] <= price["start"] < price["end"] - 0.5


def test_a_training_set(follow, tmp_path):
    follow("A training set")
    for manifest, column in {
        "commands/manifest.json": "audio_filepath",
        "dataset/train/metadata.jsonl": "file_name",
    }.items():
        lines = list(map(json.loads, (tmp_path / manifest).read_text().splitlines()))
        assert lines[0]["text"] == "Set a timer for 10 minutes."
        assert lines[0]["normalized_text"] == "Set a timer for ten minutes."
        clips = {(tmp_path / manifest).parent.joinpath(line[column]).read_bytes() for line in lines}
        assert len(clips) == 12


def test_a_ci_job_keeps_a_folder_of_prompts_current(server, tmp_path):
    def run_job(name, rows, cache=None):
        """Each run is on a fresh machine, whose copy of the folder has new times."""
        (tmp_path / name / "examples").mkdir(parents=True)
        (tmp_path / name / "examples/prompts.csv").write_text("\n".join(rows))
        if cache:
            shutil.copytree(cache, tmp_path / name / "sounds", copy_function=shutil.copyfile)
        [command], link.received_bytes = commands_of("Prompts from a CI job"), 0
        environment = remote_environment(link.url, tmp_path)
        report = Cli(tmp_path / name).json(*command, env=environment)["exported"]
        return report["files"], report["removed"], link.received_bytes

    header, first, *others, last = (ROOT / "examples/prompts.csv").read_text().splitlines()
    changed, gone = first.partition(",")[0], last.partition(",")[0]
    with closing(FlakyLink(server.url)) as link:
        files, _, all_bytes = run_job("first", [header, first, *others, last])
        assert len(files) == len(others) + 2

        edited = [header, first.replace("Thank you", "Thanks"), *others]
        files, removed, some_bytes = run_job("second", edited, tmp_path / "first/sounds")
        assert (files, removed) == ([f"{changed}.ulaw"], 1)
        assert not (tmp_path / "second/sounds" / f"{gone}.ulaw").exists()
        assert some_bytes < all_bytes / 2

        assert run_job("third", edited, tmp_path / "second/sounds")[:2] == ([], 0)
    assert exported(tmp_path / "third") == exported(tmp_path / "second")
    assert list((tmp_path / "home").rglob("*")) == []
