"""Speakers, descriptions and instructions through `Client`, on Qwen3-TTS's tiny checkpoints."""

import io

import pytest
import soundfile

import speechqueue
from speechqueue import InputError
from support import qwen
from support.qwen import DESCRIPTION, INSTRUCTIONS
from support.slots import HandWorker


def recording():
    soundfile.write(file := io.BytesIO(), qwen.hum(1), 24_000, format="WAV")
    return file.getvalue()


@pytest.fixture
def client(tiny_model):
    with speechqueue.Client() as client:
        for kind in ("custom", "custom_small", "design"):
            client.add_voice(kind, qwen.checkpoint(kind))
        client.add_voice("sailor", "design", description=DESCRIPTION)
        client.add_voice("base", qwen.checkpoint(), recording())
        client.add_voice("piper", tiny_model)
        yield client


@pytest.fixture
def finish(client):
    """Render a submission of one job, and return its row and its audio."""
    with HandWorker(None, threads=1, min_free_memory_mb=0) as worker:

        def finish(submission):
            worker.drain()
            [row] = client.results(submission.batch)
            return row, client.audio(row.batch, row.id)

        yield finish


def test_a_clip_is_reused_only_for_the_same_speaker_and_instructions(client, finish):
    asked = [{}, {"speaker": "Eric"}, {"instructions": "Shout."}, {"instructions": "Sigh."}]
    spoken = [finish(client.submit("Hello.", voice="custom", **options)) for options in asked]

    assert len({audio for _, audio in spoken}) == 4
    for options, same in [({"instructions": " Shout.\r\n"}, 2), ({"instructions": " "}, 0)]:
        row, audio = finish(client.submit("Hello.", voice="custom", **options))
        assert (row.segments_reused, audio) == (1, spoken[same][1])


def test_a_queued_job_keeps_the_description_that_it_was_submitted_with(client, finish):
    queued = client.submit("Hello.", voice="sailor", batch="b")
    client.add_voice("sailor", "design", description="A small child.")

    _, kept = finish(queued)

    assert kept == finish(client.submit("Hello.", voice="design", instructions=DESCRIPTION))[1]
    again = client.submit("Hello.", voice="sailor", batch="b")
    assert again.changed == 1 and finish(again)[1] != kept


def test_an_edit_keeps_the_instructions_and_does_not_repeat_the_description(client):
    client.submit("Helo.", voice="sailor", instructions=INSTRUCTIONS, batch="b")

    client.edit("b", "text-1", "Hello.")

    assert client.submit("Hello.", voice="sailor", instructions=INSTRUCTIONS, batch="b").unchanged
    assert [row.instructions for row in client.results("b")] == [INSTRUCTIONS]


@pytest.mark.parametrize(
    ("voice", "options", "message"),
    [
        ("piper", {"instructions": "Shout."}, "'piper' takes no instructions"),
        ("base", {"instructions": "Shout."}, "'base' takes no instructions"),
        ("custom_small", {"instructions": "Shout."}, "'custom_small' takes no instructions"),
        ("custom", {"speaker": "zed"}, r"no speaker 'zed'; use a name \(serena, uncle_fu, eric\)"),
        ("custom", {"speed": 1.5}, "keeps its own pace"),
        ("custom", {"instructions": "静" * 1366}, "4,098 bytes .* shorten the instructions"),
        ("sailor", {"instructions": "a" * 4090}, "shorten the description or the instructions"),
        ("sailor", {"speaker": "eric"}, "has only one speaker"),
        ("design", {}, "needs a description"),
    ],
)
def test_what_a_voice_cannot_take_is_refused_at_submission(client, voice, options, message):
    with pytest.raises(InputError, match=message):
        client.submit("Hello.", voice=voice, **options)


def test_a_column_that_means_something_else_is_refused_with_its_remedy(client, tmp_path):
    (manifest := tmp_path / "m.csv").write_text("text,Instructions\nOne.,\nTwo.,Check with Ann\n")

    with pytest.raises(InputError, match=r"m.csv, row 3: .* takes no instructions.* rename a col"):
        client.submit(manifest, voice="piper")


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        *((m, {"reference": recording()}, "cannot clone") for m in ("custom", "design")),
        *((m, {"description": "Old."}, "cannot design") for m in ("base", "custom", "piper")),
        ("design", {"description": "a" * 4097}, "shorten the description$"),
        ("base", {"reference": recording(), "transcript": qwen.RUSSIAN}, "too long for a rec"),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_a_wrong_pairing_adds_no_voice(client, model, given, message):
    with pytest.raises(InputError, match=message):
        client.add_voice("new", model, **given)
