"""Piper's noise scales, from a submission to its audio and results."""

import pytest

import speechqueue
from speechqueue import InputError
from support.slots import HandWorker

TEXT = "The tide turned at last. Nobody on the quay said a word."


@pytest.fixture
def client():
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def render(client, tiny_config):
    with HandWorker(tiny_config) as worker:

        def render(inputs=None, **options):
            inputs = inputs or {"id": "a", "text": TEXT}
            submission = client.submit(inputs, voice="tiny", batch="b", **options)
            worker.drain()
            return submission

        render.drain = worker.drain
        yield render


def test_another_value_changes_the_job_and_reuses_no_clip(client, render):
    sounds = set()
    for noise in ({}, {"noise_scale": 0}, {"noise_w": 0}, {"noise_scale": 0, "noise_w": 0.3}):
        assert render(**noise).unchanged == 0
        assert render(**noise).unchanged == 1
        [row] = client.results("b")
        assert (row.extra, row.segments_reused) == (noise, 0)
        sounds.add(client.audio("b", "a"))
    assert len(sounds) == 4


def test_a_column_sets_it_for_its_row(client, render, tmp_path):
    (path := tmp_path / "rows.csv").write_text("id;text;Noise W;by\na;One.;0,25;Ann\nb;Two.;;Bo\n")
    render(path, noise_w=1)
    extras = [{"by": "Ann", "noise_w": 0.25}, {"by": "Bo", "noise_w": 1}]
    assert [row.extra for row in client.results("b")] == extras


def test_an_edit_keeps_the_values(client, render):
    render(noise_scale=0, noise_w=0.3)
    client.edit("b", "a", "It rained.", segment=2)
    render.drain()
    assert next(client.results("b")).segments_reused == 1
    edited = {"id": "a", "text": "The tide turned at last. It rained."}
    assert render(edited, noise_scale=0, noise_w=0.3).unchanged == 1


def test_a_chosen_take_belongs_to_the_values_that_it_was_heard_with(client, render):
    render(noise_w=0.3)
    client.retake("b", "a", 1, wait=False)
    render.drain()
    for noise, take in (({}, 1), ({"noise_w": 0.4}, 1), ({"noise_w": 0.3}, 2)):
        render(**noise)
        assert client.segment("b", "a", 1).take == take


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"voice": "af_heart", "noise_w": 0},
            "'af_heart' is not one of Piper's; leave out noise_w",
        ),
        ({"noise_scale": -0.1}, "noise_scale: input should be greater than or equal to 0"),
        ({"noise_w": 2.1}, "noise_w: input should be less than or equal to 2"),
    ],
)
def test_what_cannot_be_honoured_is_refused(client, options, message):
    with pytest.raises(InputError, match=message):
        client.submit("Hello.", **options)
