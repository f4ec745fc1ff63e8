"""Pages of results, review segments and batches, while the queue changes between them."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from speechqueue.domain.errors import InputError
from speechqueue.storage.db.schema import segments, texts
from speechqueue.storage.queue import lanes
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.queue.deletions import Deleter
from speechqueue.storage.reports import paging, results
from speechqueue.storage.reports.cursors import write_cursor
from speechqueue.storage.reports.monitor import Monitor
from speechqueue.storage.review import listing
from speechqueue.storage.submitting import submissions
from support.queue import claim, finish, job, queue, rendered, submit

SORTS = [None, "rtf", "-rtf", "snr_db", "-id", "state", "-finished_at", "-batch", "error", "seed"]
FILTERS = [{}, {}, {"state": "done"}, {"state": "queued"}, {"state": "failed"}, {"search": "1"}]


class Books:
    """Two batches that are submitted whole, again and again. No text is used twice."""

    def __init__(self, db, seed, parts=1):
        self.db, self.draw, self.parts, self.texts = db, random.Random(seed), parts, 0
        self.rows = {f"{seed}-{side}": [self.new() for _ in range(9)] for side in "ab"}
        for batch, rows in self.rows.items():
            submit(db, batch, rows)
            self.render(batch, 6)

    def new(self, name=None):
        self.texts += 1
        return job(name or f"j{self.texts}", [f"{self.texts}/{n}" for n in range(self.parts)])

    def render(self, batch, count):
        if claimed := claim(self.db, lanes.batch_lanes(self.db, batch)[0].id, count):
            finish(self.db, claimed, *(self.outcome() for _ in claimed.segments))

    def outcome(self):
        seconds, snr_db = self.draw.choice([0.1, 0.3]), self.draw.choice([None, 40])
        return Failed("silence") if self.draw.random() < 0.2 else rendered(10, seconds, snr_db)

    def change(self, renders=True):
        """Insert jobs anywhere, change or drop one, and perhaps render some."""
        batch = self.draw.choice(list(self.rows))
        rows, at = self.rows[batch], self.draw.randrange(len(self.rows[batch]))
        rows[at : at + 1] = self.draw.choice([[], [rows[at]], [self.new(rows[at].name)]])
        for _ in range(self.draw.choice([1, 1, 2])):
            rows.insert(self.draw.randint(0, len(rows)), self.new())
        submit(self.db, batch, rows, replace=True)
        if renders and self.draw.random() < 0.4:
            self.render(batch, 2)

    def delete(self):
        Deleter(self.db).delete_batches("*", None)


def walk(read, between=lambda rows: None):
    page = read(None)
    rows = list(page.rows)
    while page.cursor:
        between(page.rows)
        rows += (page := read(page.cursor)).rows
    return rows


def walk_results(db, batch=None, which=None, sort=None, limit=2, offset=0, **how):
    def read(cursor):
        return paging.read_page(
            db, batch, which or {}, sort, limit, 0 if cursor else offset, cursor
        )

    return walk(read, **how)


def test_at_rest_the_pages_are_the_list_in_every_sort_and_from_any_offset(db):
    draw = Books(db, 0).draw
    for sort in [None, *(sign + name for name in results._SORTABLE for sign in ("", "-"))]:
        batch, which = draw.choice([None, "0-b"]), draw.choice(FILTERS)
        offset = draw.choice([0, 0, 1, 7, 99])
        whole = list(results.read(db, batch, which, sort, None, offset))
        assert walk_results(db, batch, which, sort, draw.randint(2, 7), offset) == whole, sort


def check_history(db, seed):
    books = Books(db, seed)
    draw, sort = books.draw, SORTS[seed % len(SORTS)] if seed % 3 else None
    batch, which = draw.choice([None, f"{seed}-a"]), draw.choice(FILTERS)
    # For each moment, the value that each job is sorted by, or "out" if the filter rules it out.
    moments, seen = [], []

    def keys_of(rows):
        with db.read() as connection:
            query = select(texts.c.text, texts.c.job_id)
            keys = dict(connection.execute(query).all())
        return [keys[row.text] for row in rows]

    def read(cursor):
        rows, name = list(results.read(db, batch, {}, sort)), (sort or "batch").removeprefix("-")
        matching = set(keys_of(results.read(db, batch, which)))
        pairs = zip(keys_of(rows), rows, strict=True)
        moments.append({k: getattr(row, name) if k in matching else "out" for k, row in pairs})
        page = paging.read_page(db, batch, which, sort, draw.randint(1, 3), 0, cursor)
        seen.extend(keys_of(page.rows))
        return page

    walk(read, lambda _: len(moments) < 12 and books.change())
    values = {key: {at[key] for at in moments if key in at} for at in moments for key in at}
    steady = {key for key, had in values.items() if len(had) == 1 and "out" not in had}
    lasting = steady & moments[-1].keys()

    assert lasting <= set(seen), seed
    assert all(seen.count(key) <= 1 for key in (steady if sort else values)), seed
    from_the_start = [key for key in moments[0] if key in lasting]
    assert [key for key in seen if key in from_the_start] == from_the_start, seed
    books.delete()


def test_each_job_comes_once_while_others_are_inserted_changed_dropped_and_rendered(db):
    for seed in range(15):
        check_history(db, seed)


@pytest.mark.parametrize("sort", [None, "-seed"])
def test_a_script_may_delete_each_page_while_jobs_are_put_before_it(db, sort):
    rows = [job(f"j{n}") for n in range(7)]
    submit(db, "b", rows)
    names = [row.id for row in results.read(db, "b", {}, sort)]
    added = []

    def between(page):
        rows[:] = [row for row in rows if row.name not in {gone.id for gone in page}]
        if len(added) < 4:
            added.extend(fresh := [f"new{len(added)}", f"new{len(added) + 1}"])
            rows[:0] = map(job, fresh)
        submit(db, "b", rows, replace=True)

    assert [row.id for row in walk_results(db, "b", sort=sort, between=between)] == names + added


def test_the_walk_goes_on_when_the_jobs_on_both_sides_of_the_cursor_are_gone(db):
    queue(db, *map(job, "abcdef"))
    queue(db, job("z"), batch="later")
    steps = iter([["b", "c"], None])

    rows = walk_results(db, between=lambda _: Deleter(db).delete("b", next(steps)))
    assert "".join(row.id for row in rows) == "abdez"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("batch", [None, "slow"])
def test_a_submission_that_commits_after_one_with_higher_keys_is_not_missed(db, batch, monkeypatch):
    old = [job(name) for name in "abc"]
    submit(db, "slow", old)
    inserted, may_commit = threading.Event(), threading.Event()

    def pause(_, new):
        if new[0].name == "late":
            inserted.set()
            assert may_commit.wait(60)

    monkeypatch.setattr(submissions, "_refresh_statistics", pause)
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(submit, db, "slow", [job("late"), *old])
        assert inserted.wait(60)
        submit(db, "quick", [job("early")])
        assert paging.read_page(db, batch, {}, None, 10).cursor is None  # This one need not wait.
        threading.Timer(0.3, may_commit.set).start()
        rows = walk_results(db, batch, between=lambda _: slow.result())

    assert sorted(row.id for row in rows if row.batch == "slow") == ["a", "b", "c", "late"]


def test_a_cursor_that_was_changed_made_up_or_given_by_another_list_is_refused(db):
    queue(db, *map(job, "abc"))
    good = paging.read_page(db, None, {}, "id", 1).cursor
    scope, place = ("results", None, "id", {}), [1, 2, 2, [1]]
    made_up = [[], [3], ["3", "b", *place], [2**63, "b", *place], [True, "b", *place]]
    made_up += [[3, "b", 1, 2, 2, before] for before in (1, ["1"], [[1]], [2**63])]
    made_up += [[3, value, *place] for value in (7, "\0", "\ud800", [], {}, datetime.now(UTC))]
    changed = [good[:-2], good[1:], good + "AAAA", "é", "x"]

    assert paging.read_page(db, None, {}, "id", 1, 0, write_cursor(scope, [3, "b", *place])).rows
    far = write_cursor(scope, [2**63 - 1, "b", *[2**63 - 1] * 3, [2**63 - 1]])
    assert [row.id for row in paging.read_page(db, None, {}, "id", 5, 0, far).rows] == ["c"]
    for cursor in (*changed, *(write_cursor(scope, values) for values in made_up)):
        with pytest.raises(InputError, match="cursor"):
            paging.read_page(db, None, {}, "id", 1, 0, cursor)
    for other in [("b", {}, "id"), (None, {"state": "done"}, "id"), (None, {}, "-id")]:
        with pytest.raises(InputError, match="cursor"):
            paging.read_page(db, *other, 1, 0, good)


def check_review(db, seed):
    books = Books(db, seed, parts=2)
    with db.write() as connection:
        for key in connection.scalars(select(segments.c.id).order_by(segments.c.id)).all():
            score, take = books.draw.choice([(None, None), (0.1, None), (0.1, None), (0.3, 2)])
            doubted = {"suspect": "doubted", "listen_score": score, "chosen_take": take}
            connection.execute(segments.update().where(segments.c.id == key), doubted)
    before = [row.text for row in listing.list_segments(db, None, None, 0)]

    def read(cursor):
        return listing.page_segments(db, None, 1 + seed % 4, 0, cursor)

    def between(page):
        settled = segments.update().where(segments.c.text == page[0].text)
        with db.write() as connection:
            connection.execute(settled, {"suspect": None, "chosen_take": None})
        books.change(renders=False)

    assert [row.text for row in walk(read)] == before
    seen = [row.text for row in walk(read, between)]
    assert seen == [text for text in before if text in seen], seed
    assert {row.text for row in listing.list_segments(db, None, None, 0)} <= set(seen), seed
    books.delete()


def test_each_segment_comes_once_while_others_are_settled_and_jobs_move(db):
    for seed in range(3):
        check_review(db, seed)


def test_each_batch_comes_once_while_others_are_made_and_deleted(db):
    for name in "abcdefg":
        queue(db, job("j"), batch=name)

    def between(page):
        Deleter(db).delete(page[-1].name, None)
        for name in "xy":
            queue(db, job("j"), batch=name + page[-1].name)

    rows = walk(
        lambda cursor: Monitor(db).page_batches(None, 2, 0 if cursor else 1, cursor), between
    )
    assert "".join(row.name for row in rows) == "fedcba"
