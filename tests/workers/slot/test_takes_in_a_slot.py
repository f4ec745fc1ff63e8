"""Takes and listening, through `Client` and a slot."""

from datetime import timedelta

import pytest

import speechqueue
from speechqueue.speech.listening.listener import Listener
from speechqueue.speech.rendering import pipeline
from speechqueue.speech.rendering.loader import Loader
from support.samples import connect, read_rows
from support.slots import HandWorker

VOICE = "en_US-ljspeech-medium"
GOOD = "The ferry leaves at nine."
BAD = "Nobody can say Xqzwrtkly here."


@pytest.fixture
def worker(client, tiny_config):
    tiny_config.write_text(f'{tiny_config.read_text()}[voices.real]\nmodel = "{VOICE}"\n')
    with HandWorker(tiny_config) as worker:
        yield worker


@pytest.fixture
def render(client, worker):
    def render(text, batch, **options):
        client.submit({"id": "a", "text": text}, batch=batch, **{"voice": "tiny"} | options)
        worker.drain()
        return next(client.results(batch))

    return render


def spoil(monkeypatch, *takes):
    def check(segment, clip, phrasing):
        return "it babbles" if segment.take in takes else None

    monkeypatch.setattr(pipeline, "find_misreading", check)


def forbid(monkeypatch, kind, method):
    monkeypatch.setattr(kind, method, lambda *_: pytest.fail(f"{method} was called"))


def test_a_failed_take_is_taken_again_and_then_never_made_again(render, client, monkeypatch):
    render(GOOD, "first")
    spoil(monkeypatch, 1)
    row = render(GOOD, "spoilt", no_reuse=True)
    forbid(monkeypatch, Loader, "load")

    again = render(GOOD, "again")

    assert (row.state, row.takes, again.takes, again.segments_reused) == ("done", 2, 2, 1)
    assert client.audio("again", "a") == client.audio("spoilt", "a") != client.audio("first", "a")


def test_a_segment_with_no_good_take_fails_by_name_and_a_retake_goes_on(
    render, client, worker, monkeypatch
):
    spoil(monkeypatch, 1, 2, 3)

    row = render(f"{GOOD} Fine.", "b", max_takes=2)
    assert (row.state, row.attempts) == ("failed", 1)
    assert row.error.startswith(f"segment 1 of 2: no good take of {GOOD!r} in 2 takes: it babbles")

    client.retake("b", "a", 1, wait=False)
    worker.drain()
    assert client.segment("b", "a", 1).take == 4


@pytest.mark.parametrize(("samples", "reused"), [(9000, 1), (22050 * 30, 0)])
def test_a_clip_from_before_the_free_checks_must_pass_them(samples, reused, render, database_url):
    render(GOOD, "old")
    with connect(database_url) as connection:
        mark = "?" if database_url.startswith("sqlite") else "%s"
        connection.execute(f"UPDATE clips SET take = NULL, samples = {samples}")
        connection.execute(
            f"UPDATE clip_audio SET codec = NULL, data = {mark}", [b"\0\x10\0\xf0" * (samples // 2)]
        )

    assert render(GOOD, "new").segments_reused == reused


def test_a_comparison_shares_the_frames_of_each_take(client, worker, monkeypatch):
    from speechqueue.domain.submissions import Cases, SubmitPolicy
    from speechqueue.jobs.submitting.comparison import draft_comparison

    spoil(monkeypatch, 1)
    draft = draft_comparison(client._db, GOOD, {"voice": "tiny"}, Cases([], [], []))
    client._backend.submit(draft, "b", SubmitPolicy())

    worker.drain()

    rows = list(client.results("b"))
    assert {(row.state, row.takes, row.samples) for row in rows} == {("done", 2, rows[0].samples)}


def test_listening_passes_good_speech_and_marks_what_it_doubts(render, client, database_url):
    row = render(f"{GOOD} {BAD}", "b", voice="real", listen=True)

    good, bad = sorted(read_rows(database_url, "segment_results"), key=lambda row: row["segment"])
    assert (row.state, row.takes, row.suspect_segments) == ("done", 3, 1)
    assert row.suspect == f"segment 2 of 2: {bad['suspect']}"
    assert row.listen_score == bad["listen_score"] < 0.5 < good["listen_score"]
    assert (good["takes"], good["suspect"], "Xqzwrtkly" in str(bad["doubted_words"])) == (
        1,
        None,
        True,
    )
    assert bad["start_seconds"] == pytest.approx(good["audio_seconds"] + 0.2)
    assert row.wall_seconds < row.acoustic_seconds + row.decoder_seconds + row.listen_seconds / 2
    scores = [take.listen_score for take in client.segment("b", "a", 2).stored_takes]
    assert (len(scores), max(scores)) == (3, row.listen_score)


def test_a_second_render_costs_nothing_and_gives_the_same_bytes(render, client, monkeypatch):
    first = render(BAD, "first", voice="real", listen=True)
    client.prune(timedelta(0))
    forbid(monkeypatch, Loader, "load")
    forbid(monkeypatch, Listener, "hear")

    second = render(BAD, "second", voice="real", listen=True)

    assert (second.suspect, second.segments_reused, second.listen_seconds) == (first.suspect, 1, 0)
    assert client.audio("second", "a") == client.audio("first", "a")
    client.delete("first"), client.delete("second")
    assert client.prune(timedelta(0)) == 3


def test_a_stored_clip_is_listened_to_without_its_voice_being_loaded(render, monkeypatch):
    assert render(GOOD, "b", voice="real").listen_score is None
    forbid(monkeypatch, Loader, "load")

    row = render(GOOD, "b", voice="real", listen=True)

    assert (row.segments_reused, row.listen_score > 0.5, row.listen_seconds > 0) == (1, True, True)


def test_a_voices_configuration_turns_listening_on_and_sets_its_threshold(client, tiny_config):
    tiny_config.write_text(f"{tiny_config.read_text()}listen = true\n[listeners.en]\nthreshold = 0")
    with HandWorker(tiny_config) as worker:
        client.submit(GOOD, voice="tiny", batch="b")
        worker.drain()

    [row] = client.results("b")
    assert (row.listen_score < 0.5, row.takes, row.suspect) == (True, 1, None)


def test_a_language_is_refused_until_a_worker_has_its_listener(client, kokoro_model, tmp_path):
    voice = f'[voices.k]\nmodel = "{kokoro_model}"\n'
    (deaf := tmp_path / "deaf.toml").write_text(f"{voice}listen = true")
    (able := tmp_path / "able.toml").write_text(f'{voice}[listeners.French]\nmodel = "a/model"')
    french = {"voice": "k", "speaker": "ff_siwis"}

    with HandWorker(deaf, "deaf") as worker:
        with pytest.raises(speechqueue.InputError, match=r"no listener for French.*listeners\.fr"):
            client.submit("Oui.", listen=True, **french)
        client.submit("Oui.", batch="unasked", **french)
        with HandWorker(able, "able") as other:
            other.sign_off()
        client.submit("Oui.", batch="asked", listen=True, **french)
        worker.drain()

        assert "has no listener for 'fr'" in next(client.results("unasked")).error
        [waiting] = client.status("asked").batches[0].waiting
        assert "on deaf: this worker has no listener for 'fr'" in waiting.reason


def test_kokoros_takes_differ_a_little_in_pace(client, kokoro_model, tmp_path):
    (config := tmp_path / "k.toml").write_text(f'[voices.k]\nmodel = "{kokoro_model}"\n')
    lengths = []
    with HandWorker(config) as worker:
        client.submit({"id": "a", "text": GOOD}, voice="k", batch="b", verify="none")
        for _ in range(3):
            worker.drain()
            lengths.append(len(client.samples("b", "a")))
            client.retake("b", "a", wait=False)

    assert len(set(lengths)) == 3
    assert max(lengths) < 1.2 * min(lengths)
