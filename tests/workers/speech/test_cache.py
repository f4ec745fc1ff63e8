import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from speechqueue.workers.speech.cache import UNUSED_DAYS, cache_entry, cached_json, fill_once
from speechqueue.workers.speech.errors import ModelError


def test_of_many_that_want_an_entry_one_builds_it(tmp_path):
    built = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: fill_once(tmp_path / "entry", built.append), range(8)))
    assert (len(built), folders) == (1, {tmp_path / "entry"})


def test_a_build_that_broke_off_leaves_nothing_to_be_trusted(tmp_path):
    def break_off(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fill_once(tmp_path / "entry", break_off)

    assert [path.name for path in tmp_path.iterdir()] == ["entry.lock"]
    folder = fill_once(tmp_path / "entry", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_a_new_entry_removes_those_that_have_long_gone_unused(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path))
    for key in ("unused", "used"):
        cached_json("kind", key, lambda: "old")
    cache_entry("kind", "killed").with_suffix(".draft").mkdir()
    (tmp_path / "kind/not ours").mkdir()
    long_ago = time.time() - (UNUSED_DAYS + 1) * 24 * 3600
    for path in tmp_path.glob("kind/*"):
        os.utime(path, (long_ago, long_ago))
    cached_json("kind", "used", lambda: "new")

    cached_json("kind", "another", lambda: "new")

    kept = {cache_entry("kind", key).name for key in ("used", "another")}
    assert {path.stem for path in tmp_path.glob("kind/*")} == {*kept, "not ours"}
    assert cached_json("kind", "used", lambda: "new") == "old"


def test_a_cache_that_cannot_be_written_says_how_to_move_it(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(ModelError, match="set SPEECHQUEUE_CACHE_DIR"):
        cached_json("kind", "key", lambda: 1)
