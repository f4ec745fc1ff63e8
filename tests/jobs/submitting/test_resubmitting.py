"""What a submission does to a batch that already holds jobs."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

import speechqueue
from speechqueue import InputError, LeftoversError
from speechqueue.jobs.submitting import submitter
from support.files import epub


def rows(*ids):
    return [{"id": id, "text": f"This is {id}."} for id in ids]


def ids(client, batch="b"):
    return [row.id for row in client.results(batch)]


def texts(client, batch="b"):
    return {row.id: row.text for row in client.results(batch)}


def counts(submission):
    names = "added", "changed", "unchanged", "kept", "dropped"
    return {name: getattr(submission, name) for name in names if getattr(submission, name)}


def table(path, *lines):
    path.write_text("\n".join(["text", *lines]))
    return path


def book(path, *chapters):
    path.write_bytes(epub({f"{n}.xhtml": f"<p>{text}</p>" for n, text in enumerate(chapters)}))
    return path


@pytest.mark.parametrize("how", [{}, {"add": True}])
def test_jobs_that_a_submission_lacks_are_kept_and_counted(client, how):
    client.submit(rows("a", "b", "c"), batch="b")
    again = client.submit([*rows("a", "d"), {"id": "b", "text": "New."}], batch="b", **how)

    assert counts(again) == {"added": 1, "changed": 1, "unchanged": 1, "kept": 1}
    assert sorted(ids(client)) == ["a", "b", "c", "d"]


def test_replace_drops_them_and_takes_the_submissions_order(client):
    client.submit(rows("a", "b", "c"), batch="b")
    again = client.submit(rows("d", "c", "a"), batch="b", replace=True)

    assert counts(again) == {"added": 1, "unchanged": 2, "dropped": 1}
    assert ids(client) == ["d", "c", "a"]
    assert client.status("b").batches[0].jobs == 3


def test_asking_names_the_jobs_and_both_flags_and_changes_nothing(client):
    client.submit(rows("a", "b", "c"), batch="b")
    with pytest.raises(LeftoversError, match=r"2 jobs .*'b', 'c'.*--add.*--replace") as raised:
        client.submit(rows("a", "d"), batch="b", ask=True)

    assert list(raised.value.ids) == ["b", "c"]
    assert ids(client) == ["a", "b", "c"]


def test_add_and_replace_together_are_refused(client):
    with pytest.raises(InputError, match="give one"):
        client.submit("Hello.", batch="b", add=True, replace=True)


def test_a_dry_run_of_a_replacement_names_what_would_go_and_drops_nothing(client, caplog):
    client.submit(rows("a", "b"), batch="b")
    client.dry_run(rows("a"), batch="b", replace=True)

    assert "1 job would be dropped: 'b'" in caplog.text
    assert ids(client) == ["a", "b"]


def test_an_id_may_change_its_case_in_a_replacement(client):
    client.submit(rows("menu"), batch="b")
    client.submit(rows("Menu"), batch="b", replace=True)
    assert ids(client) == ["Menu"]


def test_a_numbered_file_replaces_its_own_jobs_and_no_others(client, tmp_path):
    path = table(tmp_path / "p.csv", "One.", "Two.", "Three.")
    client.submit([path, table(tmp_path / "q.csv", "Other."), *rows("p-000009")], batch="b")
    again = client.submit(table(path, "One.", "Three."), batch="b")

    assert counts(again) == {"changed": 1, "unchanged": 1, "kept": 2, "dropped": 1}
    assert list(texts(client).values()) == ["One.", "Three.", "Other.", "This is p-000009."]


def test_a_shorter_book_needs_no_flag_but_with_add_keeps_its_tail(client, tmp_path):
    for batch, how, left in (("b", {"ask": True}, 2), ("c", {"add": True}, 3)):
        client.submit(book(tmp_path / "ferry.epub", "One.", "Two.", "Three."), batch=batch)
        client.submit(book(tmp_path / "ferry.epub", "One.", "Three."), batch=batch, **how)
        assert len(ids(client, batch)) == left


def test_a_renamed_copy_of_a_book_is_not_the_same_file(client, tmp_path):
    client.submit(book(tmp_path / "ferry.epub", "One.", "Two."), batch="b")
    copy = book(tmp_path / "ferry (1).epub", "One.", "Two.")
    with pytest.raises(LeftoversError, match="'ferry/001', 'ferry/002'"):
        client.submit(copy, batch="b", ask=True)

    client.submit(copy, batch="b", replace=True)
    assert ids(client) == ["ferry (1)/001", "ferry (1)/002"]


def test_a_books_new_chapter_goes_behind_its_own_last(client, tmp_path):
    first = book(tmp_path / "a.epub", "One.")
    client.submit([first, book(tmp_path / "z.epub", "Last.")], batch="b")
    client.submit(book(first, "One.", "Two."), batch="b")
    assert ids(client) == ["a/001", "a/002", "z/001"]


def test_a_second_text_takes_the_next_number_and_the_same_one_is_the_same_job(client):
    client.submit("First.", batch="b")
    assert counts(client.submit("Second.", batch="b")) == {"added": 1, "kept": 1}
    assert counts(client.submit({"text": "First."}, batch="b")) == {"unchanged": 1, "kept": 1}
    assert counts(client.submit("Second.", batch="b", seed=1)) == {"changed": 1, "kept": 1}
    assert texts(client) == {"text-1": "First.", "text-2": "Second."}


def test_repeats_in_one_submission_are_separate_jobs_that_a_repeat_finds_again(client):
    assert client.submit(["Yes.", "Yes."], batch="b").added == 2
    assert counts(client.submit(["Yes."] * 3, batch="b")) == {"added": 1, "unchanged": 2}
    assert ids(client) == ["text-1", "text-2", "text-3"]


def test_a_text_never_takes_an_id_that_the_user_gave(client):
    client.submit(rows("Text-1"), batch="b")
    client.submit(["Mine.", *rows("text-2")], batch="b")
    assert texts(client) == {
        "Text-1": "This is Text-1.",
        "text-3": "Mine.",
        "text-2": "This is text-2.",
    }


@pytest.mark.parametrize("layout", ["{}", "text,seed\n{},1", '{{"text": "{}"}}'])
def test_standard_input_has_no_name_so_its_rows_are_texts_with_no_id(
    client, monkeypatch, tmp_path, layout
):
    def pipe(text):
        piped = io.TextIOWrapper(io.BytesIO(layout.format(text).encode()))
        monkeypatch.setattr("sys.stdin", piped)
        return counts(client.submit(type(tmp_path)("-"), batch="b"))

    assert [pipe("First."), pipe("Second."), pipe("First.")] == [
        {"added": 1},
        {"added": 1, "kept": 1},
        {"unchanged": 1, "kept": 1},
    ]
    assert list(texts(client).values()) == ["First.", "Second."]


def test_texts_that_are_sent_at_once_all_get_ids_of_their_own(client):
    client.submit("Warm.", batch="b")
    together = threading.Barrier(6)

    def send(number):
        together.wait()
        client.submit(f"Number {number}.", batch="b")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(send, range(6)))
    assert len(set(texts(client).values())) == 7


def test_unnamed_submissions_get_their_own_batches_though_their_names_collide(client, monkeypatch):
    names = iter(["same", "same", "other"])
    monkeypatch.setattr(submitter, "new_batch_name", lambda *_: next(names))
    assert [client.submit(text).batch for text in ("One.", "Two.")] == ["same", "other"]
    assert list(texts(client, "same").values()) == ["One."]


def test_a_cancelled_job_is_queued_again(client):
    client.submit(rows("a", "b"), batch="b")
    client.cancel("b")
    assert counts(client.submit(rows("a"), batch="b")) == {"changed": 1, "kept": 1}
    assert [row.state for row in client.results("b")] == ["queued", "cancelled"]


def test_stray_spaces_in_a_name_make_no_second_batch_or_job(client):
    client.submit(rows("a"), batch="b", voice=" en_US-ljspeech-medium ")
    assert counts(client.submit(rows("a"), batch=" b ")) == {"unchanged": 1}
    assert [row.id for row in client.results("b ", search=" is a. ")] == ["a"]


@pytest.mark.parametrize("field", ["voice", "speaker", "language"])
def test_each_row_with_the_same_bad_value_is_reported(client, tmp_path, field):
    (path := tmp_path / "p.csv").write_text(f"text,{field}\nOne.,zz\nTwo.,\nThree.,zz\n")
    with pytest.raises(InputError, match=r"(?s)2 problems.*row 2: .*row 4: "):
        client.submit(path)


@pytest.mark.parametrize("job", [{"id": "new", "text": "New."}, "New."])
def test_adding_a_job_takes_no_more_steps_in_a_large_batch(job):
    """SQLite counts the steps of its virtual machine, which a clock could only estimate."""

    def count_steps(batch, size):
        client.submit([f"Text {n}." for n in range(size)] + rows(*range(size)), batch=batch)
        steps.clear()
        assert client.submit(job, batch=batch).kept == 2 * size
        return len(steps)

    steps = []
    with speechqueue.Client() as client:
        with client._db.read() as connection:
            engine = connection.engine

        @event.listens_for(engine, "checkout")
        def count(connection, *_):
            connection.set_progress_handler(lambda: steps.append(1), 1)

        small, large = count_steps("small", 5), count_steps("large", 500)
    assert 0 < large < 1.2 * small
