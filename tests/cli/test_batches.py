"""The commands' side of changing a batch: flags, exit codes and what they print."""

import re
import shlex
import shutil
import stat
from pathlib import Path

import pytest

from support.files import probe

ROOT = Path(__file__).parents[2]
TINY = "--voice", "tiny", "--slots", 1


def test_a_renamed_copy_never_gives_the_book_twice(cli, tiny_config, tmp_path):
    def render(name, *flags, code=0):
        shutil.copy(ROOT / "examples/recipes/ferry.epub", tmp_path / name)
        how = "--batch", "ferry", "--format", "m4b", "--out", "out", *TINY
        return cli("render", name, *how, *flags, code=code)

    render("ferry.epub")
    refusal = render("copy.epub", code=2).stderr
    assert re.search(r"'ferry/001'.*--add.*--replace", refusal)

    replaced = render("copy.epub", "--replace").stdout
    assert "3 jobs added, 0 changed, 0 unchanged, 0 kept, 3 dropped" in replaced
    assert len(probe(tmp_path / "out/ferry.m4b")["chapters"]) == 3


def test_submit_adds_and_says_how_many_it_kept(cli):
    cli("submit", "--text", "One.", "--batch", "b")
    assert "1 kept" in cli("submit", "-", "--batch", "b", input="Two.").stdout
    assert [row["text"] for row in cli.json("results", "b")] == ["One.", "Two."]


def test_render_exits_2_at_a_users_file_and_replaces_it_only_when_told(cli, tiny_config, tmp_path):
    (mine := tmp_path / "text-1.wav").write_text("mine")
    command = "render", "--text", "Hello.", "--out", ".", *TINY
    assert "'text-1.wav'" in cli(*command, code=2).stderr
    assert mine.read_text() == "mine"

    cli(*command, "--overwrite")
    assert mine.read_bytes().startswith(b"RIFF")


def test_edit_keeps_the_jobs_options_and_place(cli):
    cli("submit", "--text", "One.", "--text", "Two.", "--batch", "b", "--seed", 7)
    assert cli.json("edit", "b", "text-1", "--text", "Won.")["changed"] == 1
    assert [(row["text"], row["seed"]) for row in cli.json("results", "b")] == [
        ("Won.", 7),
        ("Two.", 7),
    ]
    assert "no job 'x'" in cli("edit", "b", "x", "--text", "Hm.", code=2).stderr


def test_the_manuals_way_to_clear_speech_requests_spares_named_batches(cli):
    [command] = re.findall(r"speechqueue (delete .*)7d", (ROOT / "docs/server.md").read_text())
    for batch in ("book", "speech-20260101-09"):
        cli("submit", "--text", "One.", "--batch", batch)
        cli("cancel", batch)

    clear = shlex.split(f"{command}0s")
    assert "batch speech-20260101-09 would be deleted" in cli(*clear, "--dry-run").stdout
    assert "batch speech-20260101-09 deleted" in cli(*clear).stdout
    assert [row["batch"] for row in cli.json("results")] == ["book"]


@pytest.mark.parametrize("was_open_to_all", [False, True])
def test_the_default_database_is_private(cli, monkeypatch, tmp_path, was_open_to_all):
    monkeypatch.delenv("SPEECHQUEUE_DATABASE_URL")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    folder = tmp_path / "data/speechqueue"
    cli("submit", "--text", "Secret.", umask=0o022)
    if was_open_to_all:
        folder.chmod(0o755)
        (folder / "speechqueue.db").chmod(0o644)
        cli("status")

    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "speechqueue.db").stat().st_mode) == 0o600
