"""Cloned voices through `Client` and a slot: identity, bundles across jobs, and runaways."""

import io
import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from time import perf_counter

import pytest
import soundfile

import speechqueue
from speechqueue.speech import route
from speechqueue.speech.families import FAMILIES
from speechqueue.speech.families.qwen3 import talker
from speechqueue.speech.memory import usage
from speechqueue.workers import scheduling
from speechqueue.workers.slot import bundle
from support import qwen
from support.slots import HandWorker

LINES = [f"This is line {word}." for word in ("one", "seven", "eleven", "six")]


def recording(pitch_hz=140):
    file = io.BytesIO()
    soundfile.write(file, qwen.hum(2.1, pitch_hz), 24_000, format="WAV")
    return file.getvalue()


@pytest.fixture
def client(isolated_queue):
    with speechqueue.Client() as client:
        client.add_voice("anna", qwen.checkpoint(), recording(), "Ah.")
        yield client


@pytest.fixture
def worker(client):
    with HandWorker(None, threads=1, min_free_memory_mb=0) as worker:
        yield worker


@pytest.fixture
def segments(tmp_path):
    def read():
        with closing(sqlite3.connect(tmp_path / "queue.db")) as connection:
            connection.row_factory = sqlite3.Row
            return connection.execute("SELECT * FROM segment_results").fetchall()

    return read


@pytest.fixture
def steps(monkeypatch):
    """Call `on_step` with the number of rows before each step of the talker."""

    def watch(on_step):
        step = talker.Talker.step

        def watched(acoustic, cache, rows):
            on_step(len(rows))
            return step(acoustic, cache, rows)

        monkeypatch.setattr(talker.Talker, "step", watched)

    return watch


def speak(client, worker, text=LINES[0], **options):
    """The job's row and its samples."""
    batch = client.submit(text, **{"voice": "anna"} | options).batch
    worker.drain()
    [row] = client.results(batch)
    return row, client.samples(batch, row.id).tolist()


def test_qwen_a_clip_is_reused_until_the_recording_or_its_transcript_changes(client, worker):
    _, original = speak(client, worker)
    changes = [(recording(220), "Ah."), (recording(), "Oh no."), (recording(), None)]

    for change in changes:
        client.add_voice("anna", qwen.checkpoint(), *change)
        row, samples = speak(client, worker)
        assert row.segments_reused == 0 and samples != original

    client.add_voice("twin", qwen.checkpoint(), recording(), "Ah.")
    row, samples = speak(client, worker, voice="twin")
    assert row.segments_reused == 1 and samples == original


def test_qwen_a_named_batch_is_rendered_again_when_its_voice_changes(client):
    client.submit(LINES, voice="anna", batch="b")
    assert client.submit(LINES, voice="anna", batch="b").changed == 0

    client.add_voice("anna", qwen.checkpoint(), recording(220), "Ah.")

    assert client.submit(LINES, voice="anna", batch="b").changed == len(LINES)


@pytest.fixture
def begun_the_old_way(client, monkeypatch):
    """The batches `finished` and `begun`, as a release that prompted differently left them."""
    with monkeypatch.context() as earlier:
        earlier.setitem(FAMILIES, "qwen3_tts", replace(FAMILIES["qwen3_tts"], method=0))
        earlier.setattr(route, "_routes", {})
        with HandWorker(None, "old", threads=1, min_free_memory_mb=0) as old:
            client.submit(LINES[0], voice="anna", batch="finished")
            old.drain()
            client.submit("\n\n".join(["Again."] * 17), voice="anna", batch="begun", no_reuse=True)
            old.wake()  # A bundle holds 16.
            old.sign_off()


def test_qwen_clips_made_the_old_way_stay_in_their_jobs_and_are_not_reused(
    begun_the_old_way, client, worker
):
    [old], audio = client.results("finished"), client.audio("finished", "text-1")

    new, _ = speak(client, worker, LINES[0])

    assert new.segments_reused == 0
    assert list(client.results("finished")) == [old]
    assert client.audio("finished", "text-1") == audio


def test_qwen_a_job_begun_the_old_way_goes_on_and_keeps_its_clips(
    begun_the_old_way, client, worker, segments
):
    worker.drain()

    workers = Counter(row["worker"] for row in segments() if row["batch"] == "begun")
    assert workers == {"old": 16, "hand": 1}
    assert [job.state for job in client.results("begun")] == ["done"]


def test_qwen_one_bundle_spans_batches_and_voices_and_its_time_is_shared(client, worker, steps):
    client.add_voice("boris", qwen.checkpoint(), recording(90))
    speak(client, worker, "Load the model.")
    client.submit(LINES, voice="anna", batch="a", verify="none")
    client.submit(LINES, voice="boris", batch="b", verify="none", seed=7, language="de")
    widths = []
    steps(widths.append)

    began = perf_counter()
    worker.wake()
    seconds = perf_counter() - began

    rows = [*client.results("a"), *client.results("b")]
    assert [row.state for row in rows] == ["done"] * 8 and max(widths) == 8
    assert 0 < sum(row.acoustic_seconds for row in rows) <= sum(row.wall_seconds for row in rows)
    assert sum(row.wall_seconds for row in rows) <= seconds
    assert all(row.rtf == pytest.approx(row.wall_seconds / row.audio_seconds) for row in rows)


def test_qwen_a_short_segment_is_committed_while_a_long_one_goes_on(
    client, worker, steps, monkeypatch
):
    monkeypatch.setattr(bundle, "_UNSAVED_SECONDS", 0)  # However quickly the short one ends.
    client.submit(["Hi.", qwen.RUSSIAN], voice="anna", batch="b", verify="none")
    seen = set()
    steps(lambda _: seen.add(tuple(row.state for row in client.results("b"))))

    worker.wake()

    assert ("done", "running") in seen


def test_qwen_only_the_first_segment_decodes_the_references_whole_groups(client, worker):
    first, samples = speak(client, worker, no_reuse=True)
    second, again = speak(client, worker, no_reuse=True)

    assert again == samples
    assert first.decoder_steps - second.decoder_steps == 33 // 8


def test_qwen_the_guard_narrows_the_bundle_to_what_fits(client, steps, monkeypatch, tmp_path):
    monkeypatch.setattr(usage, "rss_bytes", lambda: 0)
    with HandWorker(None, "roomy", threads=1) as roomy:
        widest_bytes = speak(client, roomy)[0].estimated_bytes
    monkeypatch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path))
    monkeypatch.setattr(usage, "pools", lambda: [usage.Pool(usage.HOST, widest_bytes - 1)])
    client.submit([f"Line {letter}." for letter in "abcdefghij"], voice="anna", batch="b")
    widths = []
    steps(widths.append)

    with HandWorker(None, "tight", threads=1, min_free_memory_mb=0) as tight:
        tight.drain()

    assert [row.state for row in client.results("b")] == ["done"] * 10
    assert max(widths) == 8


def test_qwen_one_bad_segment_does_not_fail_its_bundle(client, worker, monkeypatch):
    monkeypatch.setattr(talker, "frame_cap", lambda text: 1 if "seven" in text else 100)
    client.submit(LINES, voice="anna", batch="b")

    worker.wake()

    rows = list(client.results("b"))
    assert [row.state for row in rows] == ["done", "failed", "done", "done"]
    assert "runaway" in rows[1].error


def test_qwen_a_runaway_fails_by_name_and_is_not_attempted_again(client, worker):
    client.add_voice("endless", qwen.checkpoint("endless"), recording())
    client.submit("Hi.", voice="endless", batch="b", seed=5)

    worker.drain()

    [row] = client.results("b")
    assert (row.state, row.attempts, row.samples) == ("failed", 1, None)
    assert "'Hi.' in 3 takes: runaway: the speech had not ended after 46 frames" in row.error


def test_qwen_a_greedy_runaway_has_one_take_and_its_error_names_the_transcript(client, worker):
    client.add_voice("endless", qwen.checkpoint("endless"), recording(), "Ah.")
    client.submit("Hi.", voice="endless", batch="b", greedy=True)

    worker.drain()

    [row] = client.results("b")
    assert all(part in row.error for part in ("in 1 take: runaway", "greedy off", "transcript"))
    with pytest.raises(speechqueue.InputError, match="only one take"):
        client.retake("b", row.id, wait=False)


def test_qwen_listening_times_its_words_and_needs_its_language(client, worker, tmp_path):
    def words(**options):
        client.submit(
            "Go on. Stop.", voice="anna", batch="b", language="en", max_takes=1, **options
        )
        worker.drain()
        client.export("b", tmp_path / "out", subtitles="json")
        cues = json.loads((tmp_path / "out/text-1.json").read_text())
        return [[word["text"] for word in cue.get("words", ())] for cue in cues]

    assert (words(), words(listen=True)) == ([[], []], [["Go", "on."], ["Stop."]])
    with pytest.raises(speechqueue.InputError, match="give --language"):
        client.submit("Hi.", voice="anna", listen=True)


def test_qwen_the_take_that_ended_is_recorded_and_repeats(client, worker, segments, tmp_path):
    # At this temperature the end token is one of 50 even chances, so many tries miss it.
    model = shutil.copytree(qwen.checkpoint(), tmp_path / "hot")
    (model / "generation_config.json").write_text(json.dumps({"temperature": 1e9}))
    client.add_voice("hot", model, recording())
    client.submit([f"{letter}." for letter in "abcdefghijkl"], voice="hot", batch="b", seed=10)

    worker.drain()

    done = [segment for segment in segments() if segment["state"] == "done"]
    assert {1, 2} <= {segment["take"] for segment in done} <= {1, 2, 3}
    retried = next(segment for segment in done if segment["take"] == 2)
    _, samples = speak(client, worker, retried["text"], voice="hot", seed=10, no_reuse=True)
    assert samples == client.samples("b", retried["id"]).tolist()


@pytest.fixture
def arrives_midway(client, worker, steps, monkeypatch):
    """Start a bundle of the batch `book`, and submit the batch `late` at its first step."""
    monkeypatch.setattr(scheduling, "URGENT_CHECK_SECONDS", 0)

    def run(**options):
        client.submit(LINES, voice="anna", batch="book", verify="none")
        widths = []

        def on_step(width):
            if not widths:
                client.submit("Now.", batch="late", **{"voice": "anna"} | options)
            widths.append(width)

        steps(on_step)
        worker.wake()
        return widths

    return run


def states(client, batch):
    return {(row.state, row.attempts) for row in client.results(batch)}


def test_qwen_a_bundle_gives_way_to_urgent_work_at_no_attempts_cost(client, worker, arrives_midway):
    widths = arrives_midway(priority=1)
    assert (widths, states(client, "book")) == ([4], {("queued", 0)})

    worker.wake()
    assert (states(client, "late"), states(client, "book")) == ({("done", 1)}, {("queued", 0)})
    worker.drain()
    assert states(client, "book") == {("done", 1)}


def test_qwen_a_bundle_goes_on_past_work_of_its_own_priority(client, arrives_midway):
    arrives_midway()
    assert (states(client, "book"), states(client, "late")) == ({("done", 1)}, {("queued", 0)})


def test_qwen_urgent_work_that_cannot_run_costs_one_bundle_only(
    client, worker, arrives_midway, tmp_path
):
    broken = shutil.copytree(qwen.checkpoint(), tmp_path / "broken")
    client.add_voice("mute", broken, recording())
    (broken / "model.safetensors").unlink()
    arrives_midway(voice="mute", priority=1)

    worker.wake()

    assert (states(client, "book"), states(client, "late")) == ({("done", 1)}, {("queued", 0)})
