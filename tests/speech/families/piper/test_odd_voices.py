"""Voices whose configs ask for something other than the usual phonemiser."""

import hashlib
import json
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest

import speechqueue
from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.domain.voices import Model
from speechqueue.speech.errors import MissingPackageError, ModelError
from speechqueue.speech.families import check_host
from speechqueue.speech.families.identity import digest_model
from speechqueue.speech.families.piper import requirements
from speechqueue.speech.families.piper.config import read_config
from speechqueue.speech.families.piper.phonemes import Phonemiser
from support.doctor import check_voice
from support.hub import serve_hub
from support.piper_voice import edit_config, make_tiny_voice
from support.slots import HandWorker
from support.speech import route

UPGRADE = "`pip install --upgrade 'piper-tts<2'`"


@pytest.fixture
def voice(tmp_path):
    return lambda **fields: edit_config(make_tiny_voice(tmp_path, espeak=True), **fields)


@pytest.fixture
def lower_case_voice(voice):
    known = config_of(voice()).fields["phoneme_id_map"]
    lower = {symbol: ids for symbol, ids in known.items() if symbol == symbol.casefold()}
    return voice(phoneme_type="text", phoneme_id_map=lower)


@pytest.fixture
def unsupported(voice, monkeypatch, tmp_path):
    """The environment's configuration serves it as `odd`."""
    model = voice(phoneme_type="klingon")
    (path := tmp_path / "worker.toml").write_text(f'voices.odd.model = "{model}"')
    monkeypatch.setenv("SPEECHQUEUE_CONFIG", str(path))
    return model


def config_of(model):
    return read_config(model.with_suffix(".onnx.json"))


def test_a_phoneme_type_may_be_stated_by_its_enums_name(voice):
    usual = Phonemiser(config_of(voice())).read("Hola… mundo.")
    model = voice(phoneme_type="PhonemeType.ESPEAK")
    check_host(Model(str(model)))
    assert Phonemiser(config_of(model)).read("Hola… mundo.") == usual


def test_a_voice_of_lower_case_letters_gets_its_text_case_folded(lower_case_voice):
    read = Phonemiser(config_of(lower_case_voice)).read
    assert read("Привіт, Україно! ЇЖАК") == read("привіт, україно! їжак")
    assert read("Привіт").warnings == ()


def test_a_voice_that_knows_capitals_keeps_them(tiny_model):
    read = Phonemiser(config_of(tiny_model)).read
    assert read("Привіт").phrases != read("привіт").phrases


def test_only_case_folding_sets_a_models_clips_apart(lower_case_voice, tiny_model, tmp_path):
    def is_bare(model):
        files = (model, model.with_suffix(".onnx.json"))
        bare = "".join(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)
        digest = digest_model(Model(str(model)), download=False)
        assert digest == route(model).model_digest
        return digest == hashlib.sha256(bare.encode()).hexdigest()

    assert is_bare(tiny_model)
    assert is_bare(make_tiny_voice(tmp_path, name="espeak", espeak=True))
    assert not is_bare(lower_case_voice)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"phoneme_type": "pinyin"}, "`pip install 'piper-tts[zh]'`"),
        ({"phoneme_type": "PhonemeType.JAPANESE"}, "`pip install 'piper-tts[ja]'`"),
        ({"phoneme_type": "thai"}, "`pip install 'piper-tts[th]' requests`"),
        ({"phoneme_type": "klingon"}, UPGRADE),
        ({"espeak": {"voice": "zzz"}}, UPGRADE),
    ],
)
def test_a_missing_phonemiser_is_told_with_its_remedy(voice, fields, message, monkeypatch):
    monkeypatch.setattr(requirements, "find_spec", lambda n: n == "piper" and find_spec(n))
    with pytest.raises(MissingPackageError) as raised:
        check_host(Model(str(voice(**fields))))
    assert message in str(raised.value)


@pytest.mark.parametrize("fields", [{"phoneme_type": "hebrew"}, {"espeak": {"voice": "en-us+m3"}}])
def test_a_rare_phonemiser_that_piper_has_is_accepted(voice, fields):
    check_host(Model(str(voice(**fields))))


def test_render_refuses_before_it_queues(unsupported):
    with speechqueue.Client() as client:
        with pytest.raises(SpeechQueueError, match=f"'odd' cannot run: .*'klingon'.*{UPGRADE}"):
            client.render("Hello.", voice="odd")
        assert not client.status().batches


def test_the_weights_of_such_a_voice_are_not_downloaded(unsupported, monkeypatch, tmp_path):
    stem, asked = "xx/xx_XX/odd/low/xx_XX-odd-low", set()
    with serve_hub(monkeypatch, tmp_path / "hub") as hub:
        hub.commit({f"{stem}.onnx.json": json.dumps(config_of(unsupported).fields).encode()})
        hub.on_request = asked.add
        with pytest.raises(MissingPackageError):
            digest_model(Model("xx_XX-odd-low"), download=True)
    assert asked == {f"{stem}.onnx.json"}


def test_voices_add_refuses_on_one_host_and_warns_in_a_fleet(unsupported, database_url, caplog):
    with speechqueue.Client() as client:
        if database_url.startswith("sqlite"):
            with pytest.raises(InputError, match=UPGRADE):
                client.add_voice("new", unsupported)
        else:
            client.add_voice("new", unsupported)
            assert UPGRADE in caplog.text


def test_doctor_gives_the_remedy_as_the_fix(unsupported):
    [check] = check_voice(unsupported)
    assert (check.status, "klingon" in check.detail, UPGRADE in check.fix) == ("failed", True, True)


def test_a_worker_leaves_the_job_queued_and_status_gives_the_remedy(unsupported, tmp_path):
    with speechqueue.Client() as client, HandWorker(tmp_path / "worker.toml") as worker:
        client.submit("Hello.", voice="odd")
        worker.drain()
        [batch] = client.status().batches
    assert batch.queued == 1
    assert UPGRADE in batch.waiting[0].reason


def test_the_chinese_model_is_downloaded_whole_into_the_cache(voice, monkeypatch, tmp_path):
    class Chinese:
        """Stands in for Piper's, which needs the real model."""

        def __init__(self, folder):
            assert (folder / "g2pw.onnx").read_bytes() == weights.read_bytes()

        def phonemize(self, text):
            return [list(text)]

    config, weights = config_of(voice(phoneme_type="pinyin")), tmp_path / "tiny.onnx"
    with tarfile.open(archive := tmp_path / "g2pw.tar.gz", "w:gz") as tar:
        tar.add(weights, "g2pw.onnx")
    whole = archive.read_bytes()
    monkeypatch.setattr("piper.phonemize_chinese.G2PW_URL", archive.as_uri())
    monkeypatch.setattr("piper.phonemize_chinese.ChinesePhonemizer", Chinese)
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path / "cache"))

    archive.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ModelError, match="cannot download the Chinese phonemiser"):
        Phonemiser(config)
    archive.write_bytes(whole)
    Phonemiser(config)

    assert len(list((tmp_path / "cache").rglob("g2pw.onnx"))) == 1
    assert not Path("g2pW").exists()
