"""Instructions through the API, OpenAI's route and the monitor."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from markupsafe import escape

from speechqueue import Client
from support import qwen
from support.server import MARKUP
from support.slots import HandWorker


@pytest.fixture
def worker(site, tiny_model):
    with Client() as client:
        client.add_voice("piper", tiny_model)
        for kind in ("custom", "custom_small"):
            client.add_voice(kind, qwen.checkpoint(kind))
    with HandWorker(None, threads=1, min_free_memory_mb=0) as worker:
        yield worker


def speak(site, worker, voice, **fields):
    body = {"input": "Hello.", "voice": voice, "response_format": "wav", **fields}
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(site.post, "/v1/audio/speech", json=body)
        while not answer.done():
            worker.wake()
    return answer.result().raise_for_status().content


def test_openais_instructions_reach_a_model_that_takes_them_as_the_apis_own_do(site, worker):
    instructed = speak(site, worker, "custom", instructions=qwen.INSTRUCTIONS)
    site.submit("Hello.", voice="custom", instructions=qwen.INSTRUCTIONS)
    worker.drain()

    assert instructed == site.get("/v1/batches/b/audio/text-1").content
    assert instructed != speak(site, worker, "custom", instructions=None)


@pytest.mark.parametrize("voice", ["piper", "custom_small"])
def test_for_another_model_openais_are_ignored_and_the_apis_refused(site, worker, voice):
    assert speak(site, worker, voice, instructions="Shout! " * 999) == speak(site, worker, voice)

    body = {"jobs": [{"text": "Hello.", "instructions": "Shout!"}], "voice": voice}
    refusal = site.post("/v1/batches", json=body)
    assert refusal.status_code == 400 and "takes no instructions" in refusal.text


def test_the_api_lists_speakers_and_who_takes_instructions(site, worker):
    voices = {voice["name"]: voice for voice in site.json("/v1/voices")}

    assert voices["custom"]["speakers"] == ["serena", "uncle_fu", "eric"]
    assert [name for name in voices if voices[name]["takes_instructions"]] == ["custom"]


def test_the_form_takes_instructions_and_the_pages_show_them_as_text(site, worker):
    form = {"text": "Hello.", "batch": "b", "instructions": f"</textarea>{MARKUP}"}

    refused = site.post("/submit", data=form | {"voice": "piper"})
    site.post("/submit", data=form | {"voice": "custom"})

    assert "takes no instructions" in refused.text
    for page in (refused, site.get("/batches/b/jobs/text-1")):
        assert escape(form["instructions"]) in page.text and "<img src=x" not in page.text
