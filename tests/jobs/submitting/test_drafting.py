import os
from datetime import date

import pytest

import speechqueue
from speechqueue import InputError, Request
from speechqueue.jobs.inputs import manifest
from support.samples import read_rows


@pytest.fixture
def client():
    with speechqueue.Client() as client:
        yield client


def test_texts_files_rows_and_requests_mix_in_order(client, tmp_path):
    (path := tmp_path / "story.txt").write_text("From a file.")
    inputs = ["A text.", path, {"id": 7, "text": "A row."}, Request(id="r", text="A request.")]
    assert [preview.id for preview in client.dry_run(inputs)] == ["text-1", "story", "7", "r"]


def test_a_rows_own_options_win_over_the_submissions(client):
    client.submit([{"id": "a", "text": "A.", "seed": 0}, {"id": "b", "text": "B."}], seed=5)
    assert [row.seed for row in client.results()] == [0, 5]


def test_every_bad_row_is_reported_at_once_and_nothing_is_queued(client, tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "id,text,voice,speed\nok,Fine.,,\nok,Again.,,\nc,Who?,nobody,\nd,***,,\ne,Fast.,,9\nOK,Loud.,,\n"
    )
    with pytest.raises(InputError) as raised:
        client.submit(path)

    report = str(raised.value)
    in_order = ("5 problems", "row 3: duplicate", "row 4: unknown voice", "row 5:", "row 6: speed")
    assert sorted(in_order, key=report.index) == list(in_order)
    assert "'OK'" in report
    assert list(client.results()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speaker": "bob"}, "only one speaker"),
        ({"voice": "en_GB-vctk-medium", "speaker": "P-239"}, "did you mean 'p239'"),
        ({"voice": "en_GB-vctk-medium", "speaker": 109}, "no speaker '109'"),
        ({"language": "German"}, "speaks en, not 'German'"),
        ({"min_snr_db": 30, "verify": "none"}, "needs a measurement"),
        ({"sentence_pause": 61}, "less than or equal to 60"),
        ({"speed": float("nan")}, "speed"),
        ({"vioce": "x"}, "vioce: unknown field"),
        ({"batch": "a\nb"}, "printable"),
    ],
)
def test_options_are_checked_against_the_voice(client, options, message):
    with pytest.raises(InputError, match=message):
        client.submit("Hello.", **options)


@pytest.mark.parametrize("id", ["", "/etc/x", "a/../../x", "a//b", "a\\b", ".", "x\0", "x" * 201])
def test_an_id_must_be_a_plain_relative_path(client, id):
    with pytest.raises(InputError, match="id: "):
        client.submit({"id": id, "text": "Hello."})


def test_an_id_may_not_collide_with_one_already_in_the_batch(client):
    client.submit({"id": "menu", "text": "One."}, batch="b")
    with pytest.raises(InputError, match="Menu"):
        client.submit({"id": "Menu", "text": "Two."}, batch="b")


def test_an_endless_input_is_refused_at_the_limit(client, monkeypatch):
    monkeypatch.setattr(manifest, "MAX_SUBMISSION_JOBS", 50)
    with pytest.raises(InputError, match="past the limit of 50 jobs"):
        client.submit(iter(lambda: "Again.", None))


def test_a_named_batch_is_idempotent_and_an_unnamed_one_is_always_new(client):
    assert client.submit("Hello.").batch != client.submit("Hello.").batch
    assert client.submit("Hello.", batch="b").added == 1
    assert client.submit("Hello.", batch="b", voice="en_US-ljspeech-medium").unchanged == 1
    assert client.submit("Hello.", batch="b", lexicon={"goodbye": "bye"}).unchanged == 1
    assert client.submit("Hello.", batch="b", lexicon={"hello": "hullo"}).changed == 1


def test_whatever_a_row_holds_can_be_stored(database_url):
    extra = {"when": date(2026, 3, 4), "odd": "\0\ud800", "ratio": float("nan")}
    with speechqueue.Client() as client:
        client.submit(Request(id="50%'; --", text="A\0 b\ud800.", title="\0T", extra=extra))
        [row] = client.results()
    assert (row.id, row.extra) == ("50%'; --", {"when": "2026-03-04", "odd": "\0?", "ratio": None})


def test_texts_and_rows_with_no_id_share_one_count(client):
    previews = client.dry_run([{"text": "A row."}, {"id": "own", "text": "B."}, "A text."])
    assert [preview.id for preview in previews] == ["text-1", "own", "text-2"]


def test_none_leaves_a_keyword_or_a_rows_field_unset(client):
    client.submit({"id": None, "text": "Hello.", "seed": None}, voice=None, seed=5)
    assert [(row.id, row.seed) for row in client.results()] == [("text-1", 5)]


def test_a_bad_request_is_an_input_error_as_soon_as_it_is_made():
    with pytest.raises(InputError, match=r"^speed: input should be a valid number, not 'fast'$"):
        Request(id="a", text="Hello.", speed="fast")


def test_ids_that_are_file_names_get_one_warning(client):
    (warning,) = client.submit([{"id": f"{n}.WAV", "text": "Hi."} for n in range(3)]).warnings
    assert "'0.WAV' will have two" in warning


def test_a_comparison_refuses_an_option_that_it_would_override(client):
    with pytest.raises(InputError, match="sets plan itself"):
        client.compare("Hello.", plan="npu")


def test_a_request_keeps_the_digest_by_which_stored_batches_know_it_as_unchanged(client):
    options = {"mode": "streaming", "speed": 1.3, "seed": 4, "min_snr_db": 60}
    client.submit(Request(id="s", text="Dr. Lee paid $5.50. Go!", **options))
    [job] = read_rows(os.environ["SPEECHQUEUE_DATABASE_URL"], "jobs")
    assert job["request_digest"] == "f985e73391100c3f3af3fb8710e3706e"
