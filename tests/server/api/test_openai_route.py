"""OpenAI's speech route, with the official client."""

import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import av
import httpx
import numpy as np
import openai
import pytest
import soxr

from speechqueue.storage import workers
from speechqueue.storage.queue import lanes
from speechqueue.storage.queue.commits import Failed
from support.piper_voice import SAMPLE_RATE
from support.queue import claim, finish, rendered
from support.server import serving, start_server
from support.services import eventually
from support.slots import HandWorker

TEXT = "The ferry leaves at nine, whatever the weather. Please have your ticket ready."
CODECS = {"mp3": "mp3", "opus": "opus", "aac": "aac", "flac": "flac", "wav": "pcm_s16le"}


def speaker(url, key="none"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0).audio.speech


def decode(data, format):
    if format == "pcm":
        return np.frombuffer(data, "<i2").astype(np.float32), 24_000
    with av.open(io.BytesIO(data)) as file:
        [stream] = file.streams
        assert stream.codec_context.codec.canonical_name == CODECS[format]
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(stream)])
        return samples.astype(np.float32), stream.rate


def likeness(samples, rate, reference):
    """The correlation at the best lag, below 3 kHz, where every codec keeps the waveform."""
    one, other = soxr.resample(samples, rate, 6000), soxr.resample(reference, SAMPLE_RATE, 6000)
    one, other = (soxr.resample(x - x.mean(), 6000, 24_000) for x in (one, other))
    size = len(one) + len(other)
    lags = np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size).conj())
    return lags.max() / np.linalg.norm(one) / np.linalg.norm(other)


def test_the_official_client_gets_playable_audio_in_each_format(cli, tiny_config, monkeypatch):
    monkeypatch.setenv("SPEECHQUEUE_TOKEN", "sesame")
    url = start_server(cli, "--worker", "--slots", 1).url
    speech = speaker(url, "sesame")

    def say(**options):
        return speech.create(**{"model": "tts-1", "voice": "alloy", "input": TEXT, **options})

    reference, _ = decode(say(voice="tiny", response_format="wav").content, "wav")
    for format in (*CODECS, "pcm"):
        samples, rate = decode(say(response_format=format).content, format)
        assert len(samples) / rate == pytest.approx(len(reference) / SAMPLE_RATE, abs=0.15), format
        assert likeness(samples, rate, reference) > 0.8, format
    assert say(voice={"id": "tiny"}).response.headers["content-type"] == "audio/mpeg"
    assert len(decode(say(speed=0.5, response_format="wav").content, "wav")[0]) > 1.4 * len(
        reference
    )
    with pytest.raises(openai.AuthenticationError):
        speaker(url, "wrong").create(model="tts-1", voice="tiny", input=TEXT)


def test_mistakes_come_in_openais_shape(site):
    for options, param, words in [
        ({"speed": 5}, "speed", "less than or equal to 4"),
        ({"response_format": "midi"}, "response_format", "'mp3'"),
        ({"stream_format": "morse"}, "stream_format", "'sse'"),
        ({"voice": "nobody"}, None, "unknown voice 'nobody'"),
        ({"voice": "nobody", "input": "."}, None, "unknown voice 'nobody'"),
        ({"input": "<speak>"}, None, "SSML"),
        ({"input": None}, "input", "required"),
    ]:
        with pytest.raises(openai.BadRequestError) as caught:
            speaker(site.url).create(**{"model": "m", "voice": "v", "input": "Hi.", **options})
        assert (caught.value.type, caught.value.param) == ("invalid_request_error", param)
        assert words in caught.value.body["message"]


@pytest.mark.parametrize("format", [*CODECS, "pcm"])
def test_input_with_no_words_is_a_short_silence_that_needs_no_worker(site, format):
    def say(text, **more):
        fields = {"model": "m", "voice": "v", "input": text, "response_format": format}
        return speech.create(**fields, **more).content

    speech = speaker(site.url)
    [audio] = {say(text) for text in (".", "🙂", "", " \n", "… —", "<speak><break/></speak>")}
    samples, rate = decode(audio, format)
    *deltas, last = (json.loads(x[6:]) for x in say(".", stream_format="sse").splitlines() if x)

    assert 0.24 < len(samples) / rate < 0.4 and np.abs(samples).max() < 1e-4
    assert b"".join(base64.b64decode(event["audio"]) for event in deltas) == audio
    assert last == {"type": "speech.audio.done"}
    assert site.json("/v1/batches")["batches"] == []


def test_null_is_the_default(site, board):
    optional = ("model", "instructions", "response_format", "speed", "stream_format")
    with ThreadPoolExecutor() as threads:
        threads.submit(lambda: finish(site.db, claim(site.db, board().id)))
        body = {"input": "Hi.", "voice": "v", **dict.fromkeys(optional)}
        answer = site.post("/v1/audio/speech", json=body).raise_for_status()

    assert answer.headers["content-type"] == "audio/mpeg"
    assert [row.speed for row in site.service.results()] == [1]


def test_the_lists_are_in_the_shapes_that_clients_read(site, worker):
    client = openai.OpenAI(
        base_url=f"{site.url}/v1",
        api_key="none",
        default_query={"api-version": "preview"},
        _strict_response_validation=True,
    )
    models = [model.id for model in client.models.list()]
    voices = {voice["id"]: voice["name"] for voice in site.json("/v1/audio/voices")["voices"]}

    assert "tts-1" in models
    assert [model["id"] for model in site.json("/v1/audio/models")["models"]] == models
    assert (len(voices), voices["alloy"], voices["tiny"]) == (14, "alloy (tiny)", "tiny")
    for voice in voices:
        assert client.audio.speech.create(model=models[0], voice=voice, input=".").content


def test_openais_names_are_different_speakers_of_the_real_kokoro(site, kokoro_model, tmp_path):
    (config := tmp_path / "worker.toml").write_text(f'[voices.k]\nmodel = "{kokoro_model}"\n')

    def say(voice):
        body = {"input": "Hello.", "voice": voice, "response_format": "wav"}
        answer = threads.submit(site.post, "/v1/audio/speech", json=body)
        while not answer.done():
            worker.wake()
        return answer.result().raise_for_status().content

    with HandWorker(config, min_free_memory_mb=0) as worker, ThreadPoolExecutor(1) as threads:
        listed = site.json("/v1/audio/voices")["voices"][:13]
        nova, fable, by_its_own_name = map(say, ("nova", "fable", "bm_fable"))

    assert len({voice["name"].split()[1] for voice in listed}) == 13
    assert nova != fable == by_its_own_name
    assert [(row.voice, row.speaker, row.language) for row in site.service.results()][:2] == [
        ("k", "af_nova", "en_US"),
        ("k", "bm_fable", "en_GB"),
    ]


def test_with_no_worker_for_the_voice_it_answers_503_and_leaves_nothing_queued(site, worker):
    with (
        serving(aliases={"nova": "v"}) as aliased,
        pytest.raises(
            openai.InternalServerError, match="no running worker serves voice 'v'"
        ) as caught,
    ):
        speaker(aliased.url).create(model="tts-1", voice="nova", input=TEXT)

    assert caught.value.status_code == 503
    assert [row.state for row in site.service.results()] == ["cancelled"]


def test_an_alias_or_a_voice_matches_despite_a_stray_space(site):
    with serving(aliases={"nova ": " v"}) as aliased:
        for voice in ("nova", " nova", {"id": "v "}):
            aliased.post("/v1/audio/speech", json={"input": "Hi.", "voice": voice})
    assert [row.voice for row in site.service.results()] == ["v"] * 3


@pytest.fixture
def board(site):
    """A live worker that renders only when the test does it for it. Gives the call's lane."""
    workers.beat(site.db, "board-id", "board", "elsewhere/1/1", {"slots": [{}]}, 600)
    return lambda: eventually(lambda: lanes.open_lanes(site.db))[0]


def call(site, format="mp3"):
    connection = HTTPConnection(site.base_url.host, site.base_url.port, timeout=60)
    body = json.dumps({"input": TEXT, "voice": "v", "response_format": format})
    connection.request("POST", "/v1/audio/speech", body, {"Content-Type": "application/json"})
    return connection


def states(site):
    return [row.state for row in site.service.results()]


@pytest.mark.parametrize("format", ["mp3", "opus", "aac", "pcm"])
def test_a_segment_is_heard_before_the_next_is_rendered(site, board, format):
    connection = call(site, format)
    lane = board()
    finish(site.db, claim(site.db, lane.id, 1), rendered(samples=9000))

    answer = connection.getresponse()
    assert len(answer.read(1500)) == 1500
    assert (lane.priority, states(site)) == (100, ["queued"])
    finish(site.db, claim(site.db, lane.id))
    assert answer.read() and states(site) == ["done"]
    connection.close()


def test_events_carry_each_segment_as_it_finishes_and_then_say_done(site, board):
    fields = {"input": TEXT, "voice": "v", "response_format": "pcm", "stream_format": "sse"}
    with ThreadPoolExecutor() as threads:
        threads.submit(
            lambda: finish(site.db, claim(site.db, board().id, 1), rendered(samples=9000))
        )
        with speaker(site.url).with_streaming_response.create(model="m", **fields) as answer:
            assert answer.headers["content-type"].startswith("text/event-stream")
            stream = (json.loads(x.removeprefix("data: ")) for x in answer.iter_lines() if x)
            first = next(stream)
            assert states(site) == ["queued"]
            finish(site.db, claim(site.db, board().id))
            *deltas, last = first, *stream

    assert {event["type"] for event in deltas} == {"speech.audio.delta"}
    assert last == {"type": "speech.audio.done"}
    [row] = site.service.results()
    pcm = b"".join(base64.b64decode(event["audio"]) for event in deltas)
    assert len(pcm) / 2 / 24_000 == pytest.approx(row.audio_seconds, abs=0.01)


@pytest.mark.parametrize("segments_heard", [0, 1])
def test_leaving_cancels_the_job(site, board, segments_heard):
    connection = call(site, "pcm")
    lane = board()
    if segments_heard:
        finish(site.db, claim(site.db, lane.id, 1))
        connection.getresponse().close()
    connection.close()
    eventually(lambda: states(site) == ["cancelled"])


def test_a_failure_is_an_error_at_first_and_later_a_cut_connection(site, board):
    body = {"input": TEXT, "voice": "v", "response_format": "pcm"}
    with ThreadPoolExecutor() as threads:
        early = threads.submit(site.post, "/v1/audio/speech", json=body)
        finish(site.db, claim(site.db, board().id), Failed("silence"))
        assert early.result().status_code == 500
        assert "silence" in early.result().json()["error"]["message"]

        threads.submit(lambda: finish(site.db, claim(site.db, board().id, 1)))
        with site.stream("POST", "/v1/audio/speech", json=body) as late:
            finish(site.db, claim(site.db, board().id), Failed("silence"))
            with pytest.raises(httpx.RemoteProtocolError):
                late.read()


def test_losing_the_only_worker_ends_the_call(site, board):
    connection = call(site)
    claim(site.db, board().id)
    workers.sign_off(site.db, "board-id")
    assert connection.getresponse().status == 503
    connection.close()


def test_a_crowd_of_waiting_calls_leaves_the_monitor_answering(site, board):
    crowd = [call(site) for _ in range(45)]  # FastAPI has 40 threads.
    eventually(lambda: site.json("/v1/status")["counts"]["queued"] == len(crowd))
    for connection in crowd:
        connection.close()
    eventually(lambda: site.json("/v1/status")["counts"]["cancelled"] == len(crowd))
