"""Whatever happens to a voice's cached graphs, its audio stays the same."""

import shutil

import pytest

from speechqueue.speech.errors import RefusalError
from speechqueue.speech.memory import usage
from speechqueue.speech.memory.parts import MIB
from support.damage import delete, flip_bytes
from support.piper_voice import make_tiny_voice
from support.speech import new_loader, route, say, saying


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A voice with a cache of its own, a copy of that cache, and the voice's audio."""
    folder = tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEECHQUEUE_CACHE_DIR", str(folder / "cache"))
        voice = route(make_tiny_voice(folder, channels=32))
        pcm = say(new_loader(), voice).pcm
    shutil.copytree(folder / "cache", folder / "copy")
    return folder, voice, pcm


@pytest.fixture
def entry(built):
    folder, _, _ = built
    shutil.rmtree(folder / "cache", ignore_errors=True)
    shutil.copytree(folder / "copy", folder / "cache")
    return next(folder.glob("cache/piper/*/"))


@pytest.mark.parametrize(
    ("harm", "name"),
    [
        (flip_bytes, "encoder.weights"),
        (flip_bytes, "fused_decoder.arrays"),
        (delete, "stages.json"),
    ],
)
def test_a_damaged_graph_is_rebuilt(built, entry, loader, caplog, harm, name):
    _, voice, pcm = built
    harm(entry / name)

    rendering = say(loader, voice)

    assert rendering.pcm == pcm
    assert rendering.fidelity.snr_db >= 90
    assert f"rebuilding the cache entry {entry}: {name}" in caplog.text


def test_a_graph_that_is_damaged_while_it_is_loaded_is_not_used_again(built, entry, loader):
    _, voice, pcm = built
    say(loader, voice)
    flip_bytes(entry / "fused_flow.arrays")
    assert say(loader, voice).pcm == pcm


def test_a_slot_goes_on_when_the_cache_is_deleted(built, entry, loader, caplog):
    _, voice, pcm = built
    say(loader, voice, verify="none")
    shutil.rmtree(entry.parents[1])

    assert say(loader, voice, verify="all").pcm == pcm
    assert f"the cache entry {entry} has changed or gone" in caplog.text


@pytest.mark.parametrize("name", ["flow.weights", "reference.weights"])
def test_a_rebuild_waits_for_the_memory_that_it_needs(built, entry, host, loader, name):
    _, voice, _ = built
    host(loader.price_bytes(voice) - usage.rss_bytes() + 50 * MIB)
    flip_bytes(entry / name)

    with pytest.raises(RefusalError):
        list(loader.load(voice, verify=True).render([saying("Go.")]))
