import json

import huggingface_hub
import pytest

from speechqueue import Client, InputError


@pytest.fixture(autouse=True)
def broken_download(monkeypatch, tmp_path):
    def download(*_):
        raise RuntimeError("the connection broke")  # httpx's errors are not OSErrors either.

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))


def test_a_cached_catalogue_needs_no_download(tmp_path):
    (snapshot := tmp_path / "models--rhasspy--piper-voices/snapshots/abc").mkdir(parents=True)
    entry = {"speaker_id_map": {}, "language": {"code": "en_US"}}
    (snapshot / "voices.json").write_text(json.dumps({"en_US-some-low": entry}))
    with Client() as client:
        assert client.submit("Hello.", voice="en_US-some-low").added == 1


def test_a_failed_download_is_named_with_the_unknown_voice():
    with Client() as client, pytest.raises(InputError, match=r"unknown voice.*not be downloaded"):
        client.submit("Hello.")
