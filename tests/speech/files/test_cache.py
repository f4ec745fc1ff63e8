import errno
import multiprocessing
import os
import shutil
import time
from pathlib import Path

import pytest

from speechqueue.speech.errors import ModelError
from speechqueue.speech.files.cache import UNUSED_DAYS, cache_entry, cached_json
from speechqueue.speech.files.file import File
from support.damage import delete, flip_bytes, truncate

VALUE = "the value that was computed"


@pytest.fixture(autouse=True)
def entry(monkeypatch, tmp_path):
    """Where `read` keeps its value, in a cache of the test's own."""
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path / "cache"))
    return cache_entry("kind", "key")


def read(compute=lambda: VALUE):
    return cached_json("kind", "key", compute)


@pytest.mark.parametrize("damaged", [False, True])
def test_of_many_processes_that_want_an_entry_one_builds_it(entry, tmp_path, damaged):
    if damaged:
        read()
        flip_bytes(entry / "value.json")
    context = multiprocessing.get_context("fork")
    together = context.Barrier(6)

    def compute():
        (tmp_path / f"built by {os.getpid()}").touch()
        return VALUE

    def want():
        together.wait()
        assert read(compute) == VALUE

    processes = [context.Process(target=want) for _ in range(together.parties)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()

    assert {process.exitcode for process in processes} == {0}
    assert len(list(tmp_path.glob("built by *"))) == 1


def test_a_build_that_broke_off_leaves_nothing_to_be_trusted(entry):
    def break_off():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read(break_off)

    assert list(entry.parent.iterdir()) == [entry.with_suffix(".lock")]
    assert read() == VALUE


@pytest.mark.parametrize("name", ["value.json", "checksums.json"])
@pytest.mark.parametrize("harm", [flip_bytes, truncate, delete])
def test_a_damaged_entry_is_rebuilt_once_and_the_log_says_why(entry, caplog, name, harm):
    read()
    assert not caplog.messages
    harm(entry / name)

    assert read() == read(lambda: "built again") == VALUE

    [message] = caplog.messages
    assert message.startswith(f"rebuilding the cache entry {entry}: {name} ")


def test_an_entry_without_checksums_is_not_trusted(entry):
    entry.mkdir(parents=True)
    (entry / "value.json").write_text('"anything"')
    assert read() == VALUE


def test_a_files_damaged_digest_is_taken_again(tmp_path):
    (path := tmp_path / "model").write_text("weights")
    digest = File.open(path).digest
    flip_bytes(next(tmp_path.glob("cache/digests/*/value.json")))
    assert File.open(path).digest == digest


@pytest.mark.parametrize("harm", [lambda entry: truncate(entry / "value.json"), shutil.rmtree])
def test_an_entry_that_changes_between_its_check_and_its_use_is_read_again(
    entry, monkeypatch, harm
):
    read()
    read_text = Path.read_text

    def harm_and_read(path):
        monkeypatch.setattr(Path, "read_text", read_text)
        harm(entry)
        return read_text(path)

    monkeypatch.setattr(Path, "read_text", harm_and_read)
    assert read() == VALUE


def test_an_entry_is_on_the_disk_before_it_has_its_name_and_then_so_is_the_name(entry, monkeypatch):
    synced = {False: set(), True: set()}
    monkeypatch.setattr(os, "fsync", lambda file: synced[entry.exists()].add(os.fstat(file).st_ino))

    read()

    before = [*entry.iterdir(), entry, *entry.parents[1:3]]
    assert synced[False] == {path.stat().st_ino for path in before}
    assert synced[True] == {entry.parent.stat().st_ino}


class TestAReadOnlyCache:
    @pytest.fixture(autouse=True)
    def filled(self, entry):
        read()

    def forbid_writing(self, monkeypatch):
        """Permissions would not stop root."""

        def refuse(*arguments, **keywords):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))

        monkeypatch.setattr("filelock.FileLock.acquire", refuse)
        monkeypatch.setattr(os, "utime", refuse)

    def test_a_sound_entry_is_used(self, monkeypatch):
        self.forbid_writing(monkeypatch)
        assert read(lambda: "built again") == VALUE

    def test_a_damaged_one_is_refused_with_the_way_out(self, entry, monkeypatch):
        flip_bytes(entry / "value.json")
        self.forbid_writing(monkeypatch)
        with pytest.raises(ModelError, match=r"json does not match.*Read-only.*set SPEECHQUEUE_CA"):
            read()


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
