"""A person's decisions about segments, and how they outlast further submissions."""

import pytest

import speechqueue
from support.slots import HandWorker

A, B, C, D = "The tide turned.", "Nobody spoke.", "A bell rang out.", "Then it rained."


@pytest.fixture
def worker(client, tiny_config):
    with HandWorker(tiny_config) as worker:
        yield worker


@pytest.fixture
def render(client, worker):
    def render(*sentences, id="one", batch="book", **options):
        """Return each segment's take."""
        client.submit({"id": id, "text": " ".join(sentences)}, voice="tiny", batch=batch, **options)
        worker.drain()
        return [client.segment(batch, id, n + 1).take for n in range(len(sentences))]

    return render


@pytest.fixture
def retake(client, worker):
    def retake(number, **options):
        client.retake("book", "one", number, wait=False, **options)
        worker.drain()
        return client.segment("book", "one", number)

    return retake


def test_a_retake_changes_one_sentence_and_going_back_restores_it(render, retake, client, tmp_path):
    render(A, B, A, no_reuse=True)
    whole, parts = (
        client.audio("book", "one"),
        [client.audio("book", "one", segment=n) for n in (1, 3)],
    )
    client.export("book", tmp_path / "out")

    assert [retake(1).take, retake(1).take] == [2, 3]
    assert client.audio("book", "one", segment=1) != parts[0]
    assert client.audio("book", "one", segment=1, take=1) == parts[0]
    assert client.audio("book", "one", segment=3) == parts[1]
    assert client.export("book", tmp_path / "out").written == 1

    assert retake(1, take=1).take == 1
    assert client.audio("book", "one") == whole
    assert retake(1).take == 4
    status = client.status("book").batches[0]
    assert (status.done, status.segments_left, next(client.results("book")).takes) == (1, 0, 4)


def test_a_choice_outlasts_edits_renumbering_and_a_new_batch(render, retake, client):
    render(A, B, C, B)
    retake(2)

    assert render(A, B, C, B) == [1, 2, 1, 1]
    assert render(D, A, B, C, B) == [1, 1, 2, 1, 1]
    assert render(A, C) == [1, 1]
    assert render(A, B, C, B) == [1, 2, 1, 1]
    assert render(A, B, C, id="two") == [1, 2, 1]
    assert render(A, B, C, B, batch="again") == [1, 2, 1, 1]
    client.delete("book")
    assert render(A, B, C, B, batch="once more") == [1, 2, 1, 1]


def test_a_choice_stays_with_its_own_sentence(render, retake):
    render(A, B, C)
    retake(2)

    assert render(B, id="other") == [1]
    assert render(D, B, C, id="other") == [1, 1, 1]
    assert render(A, B, C, seed=1) == [1, 1, 1]


def test_an_accepted_segment_is_suspect_no_more(render, retake, client):
    render(A, B, listen=True, max_takes=1)  # The tiny voice says no word.
    assert [row.suspect_segments for row in client.results(suspect=True)] == [2]
    assert [(each.segment, each.take) for each in (retake(2), *client.review())] == [
        (2, 2),
        (2, 2),
        (1, 1),
    ]

    assert [client.accept("book", "one", number).accepted for number in (1, 2)] == [True, True]
    assert (client.review(), list(client.results(suspect=True))) == ([], [])

    assert render(A, B, C, listen=True, max_takes=1) == [1, 2, 1]
    assert [each.text for each in client.review("book")] == [C]
    assert retake(1).suspect


def test_suspect_jobs_are_listed_worst_first(render, client):
    for id, text in {"mild": "Stop.", "bad": "Christmas twelfths.", "fair": "Splendid."}.items():
        render(text, id=id, listen=True, max_takes=1)
    render(A, id="unheard")

    assert [row.id for row in client.results(suspect=True)] == ["bad", "fair", "mild"]
    assert [each.id for each in client.review(limit=2, offset=1)] == ["fair", "mild"]


def test_a_retry_keeps_marks_and_choices(render, retake, client, worker, tmp_path):
    render(f'<speak>{A} <mark name="here"/>', f"{B}</speak>")
    client.retake("book", "one", 2, wait=False)
    client.cancel("book")

    client.retry("book")
    worker.drain()

    client.export("book", tmp_path / "out", subtitles="json")
    assert '"here"' in (tmp_path / "out/one.json").read_text()
    assert client.segment("book", "one", 2).take == 2


def test_mistakes_are_named(render, client):
    render(A, B)
    for act, message in (
        (lambda: client.retake("book", "one"), "has 2 segments; say which"),
        (lambda: client.retake("book", "one", 3), "only segments 1 to 2"),
        (lambda: client.accept("book", "one", 10**30), "only segments 1 to 2"),
        (lambda: client.accept("book", "none", 1), "has no job 'none'"),
        (lambda: client.retake("book", "one", 1, take=0, wait=False), "no take 0"),
        (lambda: client.audio("book", "one", segment=1, take=2), "no stored take 2"),
        (lambda: client.edit("book", "one", "Hm.", segment=0), "only segments 1 to 2"),
    ):
        with pytest.raises(speechqueue.InputError, match=message):
            act()
    client.retake("book", "one", 1, wait=False)
    with pytest.raises(speechqueue.NotReadyError, match="no take to accept"):
        client.accept("book", "one", 1)


@pytest.mark.parametrize(
    ("text", "number", "expected"),
    [
        ("Go on.\n\nGo on, then. Go\non.", 3, "Go on.\n\nGo on, then. Salt & ice."),
        ("Oh, Go on. Go on. End.", 2, "Oh, Go on. Salt & ice. End."),
        (
            "<speak>A &amp; B. <break/>End.</speak>",
            1,
            "<speak>Salt &amp; ice. <break/>End.</speak>",
        ),
    ],
)
def test_one_segment_is_edited_where_it_stands(text, number, expected, client, worker):
    client.submit({"id": "one", "text": text}, voice="tiny", batch="book")

    client.edit("book", "one", "Salt & ice.", segment=number)

    assert next(client.results("book")).text == expected


def test_a_segment_with_markup_inside_is_not_edited_alone(client, worker):
    text = '<speak>Go <sub alias="west">W</sub> now.</speak>'
    client.submit({"id": "one", "text": text}, voice="tiny", batch="book")

    with pytest.raises(speechqueue.InputError, match="edit the job's whole text"):
        client.edit("book", "one", "Stay.", segment=1)
