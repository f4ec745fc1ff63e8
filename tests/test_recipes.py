"""Runs the commands in docs/recipes.md as they stand, with the real default voice."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from support.captions import assert_fit, read_captions
from support.exports import results
from support.files import cover_of, decoded, loudness, probe, rms_db

ROOT = Path(__file__).parent.parent


@pytest.fixture
def follow(cli, tmp_path):
    """Run a recipe's commands, and return what they printed."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def follow(heading):
        recipe = (ROOT / "docs/recipes.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
        commands = re.findall(r"(?m)^speechqueue (.*)", recipe.replace("\\\n", ""))
        runs = [cli(*shlex.split(command)) for command in commands]
        assert not any("warning" in run.stderr for run in runs)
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
