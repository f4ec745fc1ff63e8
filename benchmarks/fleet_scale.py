"""The queue on PostgreSQL and Redis, each figure beside its peer.

    python benchmarks/fleet_scale.py [submit] [carry] [boards] [million] [speech] [memory]
                                     [--scale 0.01]

With no part it runs them all. It starts servers of its own, with fsync on.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import psycopg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import speechqueue
from speechqueue.domain.jobs import Ending
from speechqueue.jobs.live import LiveJob
from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import claims, lanes, states
from speechqueue.workers.slot import slot
from support import queue
from support.commands import Cli
from support.piper_voice import make_tiny_voice
from support.services import PostgreSQL, Redis, eventually
from support.slots import HandWorker

SLOTS = len(os.sched_getaffinity(0))
SAMPLES = 300


class Bench:
    """A folder, the servers, and a tiny voice that the environment's configuration serves."""

    def __init__(self, folder, postgresql, options):
        self.folder, self.postgresql, self.options = folder, postgresql, options
        self.cli = Cli(folder)
        (folder / "worker.toml").write_text(f'voices.tiny.model = "{make_tiny_voice(folder)}"')
        os.environ["SPEECHQUEUE_CONFIG"] = str(folder / "worker.toml")

    def scaled(self, count):
        return round(count * self.options.scale)

    def new_queue(self):
        """Point the environment at an empty database that knows the voice, and return its URL."""
        url = os.environ["SPEECHQUEUE_DATABASE_URL"] = self.postgresql.new_database()
        self.cli("render", "--text", "Warm.", "--voice", "tiny", "--out", "warm", env=unbrokered())
        self.cli("delete", "--finished", "--older-than", "0s")
        return url

    def submit_rows(self, count):
        """Submit short jobs of one segment each, and return the command's seconds."""
        rows = "".join(f"row-{n},Gate {n} is now open.\n" for n in range(count))
        (self.folder / "rows.csv").write_text(f"id,text\n{rows}")
        return timed(self.cli, "submit", "rows.csv", "--voice", "tiny", "--batch", "rows")


def unbrokered():
    return os.environ | {"SPEECHQUEUE_BROKER_URL": ""}


def timed(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def ask(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()


def submit(bench):
    """`speechqueue submit`, start to exit, beside a COPY of the very rows that it stored."""
    count, bare, url = bench.scaled(100_000), bench.new_queue(), bench.new_queue()
    seconds = bench.submit_rows(count)
    rows = {}
    with psycopg.connect(url) as source:
        for table in ("batches", "lanes", "jobs", "texts", "segments"):
            with source.cursor().copy(f"COPY {table} TO STDOUT") as copy:
                rows[table] = b"".join(copy)

    def insert():
        with psycopg.connect(bare) as target:
            for table, data in rows.items():
                with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    copy.write(data)

    bare_seconds = timed(insert)
    assert ask(url, "SELECT count(*) FROM jobs") == (count,)
    print(f"  {count:,} jobs: {seconds:.1f} s; bare {bare_seconds:.1f} s")


def carry(bench):
    """Segments a second with the tiny voice, beside Celery tasks that each write one row."""
    count, url = bench.scaled(10_000), bench.new_queue()
    bench.submit_rows(count)
    bench.cli("worker", "--until-empty", "--slots", SLOTS)
    done, span, rendering = ask(
        url,
        "SELECT count(*), max(finished_at) - min(started_at), sum(wall_seconds) "
        "FROM results WHERE state = 'done' AND segments_reused = 0",
    )
    assert done == count
    ours, seconds = count / span.total_seconds(), SLOTS * span.total_seconds()
    print(f"  speechqueue {ours:.0f}/s on {SLOTS} slots, rendering {rendering / seconds:.0%} of it")

    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE plain (number int, at timestamptz DEFAULT now())")
    peer = [sys.executable, str(Path(__file__).with_name("plain_celery.py"))]
    subprocess.run([*peer, "send", str(count)], check=True)
    with subprocess.Popen([*peer, "work", str(SLOTS)], stdout=subprocess.DEVNULL) as worker:
        while ask(url, "SELECT count(*) FROM plain") < (count,) and worker.poll() is None:
            time.sleep(1)
        worker.terminate()
    done, span = ask(url, "SELECT count(*), max(at) - min(at) FROM plain")
    theirs = done / span.total_seconds()
    print(f"  plain Celery {theirs:.0f}/s; speechqueue carries {ours / theirs:.2f} times that")


def boards(bench):
    """What PostgreSQL spends on a segment of a real size, with a claim and a commit of its own."""
    count, url = bench.scaled(1500), bench.new_queue()
    filler = "and so the sentence goes on " * 13  # Long enough for about 5 s of the tiny voice.
    with speechqueue.Client() as client:
        client.submit([f"Row {n} {filler}" for n in range(count)], voice="tiny")
    with (
        patch.object(slot, "MAX_BUNDLE_SEGMENTS", 1),
        HandWorker(bench.folder / "worker.toml") as worker,
    ):
        before = cpu_seconds(bench.postgresql)
        worker.drain()
        spent = cpu_seconds(bench.postgresql) - before
    segments, audio, size = ask(
        url,
        "SELECT count(*), avg(audio_seconds), pg_database_size(current_database()) "
        "FROM segment_results WHERE state = 'done'",
    )
    print(f"  {segments:,} segments of {audio:.1f} s, {size / segments / 1000:.0f} kB each")
    print(f"  server CPU {1000 * spent / segments:.1f} ms a segment")

    bench.cli.start("worker", "--name", "idle", "--slots", 3)
    eventually(lambda: ask(url, "SELECT count(*) FROM workers WHERE name = 'idle'")[0])
    time.sleep(3)
    before = cpu_seconds(bench.postgresql)
    time.sleep(15)
    spent = cpu_seconds(bench.postgresql) - before
    print(f"  a worker's heartbeat: server CPU {1000 * spent / 15:.1f} ms a second")


def cpu_seconds(server):
    """Of the server's processes, also those that have ended."""
    parent = psutil.Process(server.process.pid)
    return sum(sum(process.cpu_times()[:4]) for process in [parent, *parent.children()])


def million(bench):
    """Median times at 1,000,000 jobs and at 10,000, taken in turns."""
    compare(*(fill(bench.postgresql, bench.scaled(n)) for n in (10_000, 1_000_000)))


def fill(postgresql, count):
    """Ten batches, each with its first half marked as done. Returns the database's URL."""
    url, size = postgresql.new_database(), count // 10
    with closing(queue.open_database(url)) as db:
        jobs = [queue.job(f"row-{n}", [f"Gate {n} is now open."]) for n in range(size)]
        for number in range(10):
            queue.submit(db, f"batch-{number}", jobs)
        with db.write() as connection, states.recounting(connection, range(1, 10 * size + 1)):
            connection.exec_driver_sql(f"""
                WITH ended AS (
                    UPDATE jobs SET state = 'done', finished_at = now(), rtf = random()
                    WHERE position <= {size // 2} RETURNING id)
                UPDATE segments SET state = 'done' FROM ended WHERE job_id = ended.id""")
        with db.read() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")  # As autovacuum would have, along the way.
    return url


def compare(small_url, large_url):
    def claim(db, _):
        started = time.perf_counter()
        taken = queue.claim(db, lanes.open_lanes(db)[-1], limit=4)
        seconds = time.perf_counter() - started
        claims.release(db, taken.token)
        return seconds

    def page(*batch, **which):
        return lambda _, client: timed(lambda: list(client.results(*batch, limit=50, **which)))

    queries = {
        "claim": claim,
        "status": lambda _, client: timed(client.status),
        "results, first 50": page(),
        "results of one batch": page("batch-9"),
        "results --state queued": page(state="queued"),
        "results of one batch --sort -rtf": page("batch-9", sort="-rtf"),
    }
    sides = [(Database(url), speechqueue.Client(url)) for url in (small_url, large_url)]
    print("  jobs:", " and ".join(f"{sum(c.status().counts.values()):,}" for _, c in sides))
    for name, query in queries.items():
        turns = [[query(*side) for side in sides] for _ in range(SAMPLES)]
        small, large = (1000 * median(times) for times in zip(*turns, strict=True))
        print(f"  {name}: {small:.2f} ms and {large:.2f} ms, {large / small:.2f} times")


def speech(bench):
    """A speech request, from submission to audio, with 30,000 jobs in the hour's batch and 30."""
    os.environ["SPEECHQUEUE_BROKER_URL"] = ""
    for name, new_url in (
        ("SQLite", lambda size: f"sqlite:///{bench.folder}/{size}.db"),
        ("PostgreSQL", lambda _: bench.postgresql.new_database()),
    ):
        sides = [speaker(bench, new_url(size), size) for size in (30, bench.scaled(30_000))]
        turns = [[timed(speak, f"Number {n}.") for speak in sides] for n in range(SAMPLES)]
        small, large = (1000 * median(times) for times in zip(*turns, strict=True))
        print(f"  {name}: {small:.1f} ms and {large:.1f} ms, {large / small:.2f} times")


def speaker(bench, url, size):
    """Fill the hour's batch with jobs that have ended. Returns a function that speaks a text."""
    os.environ["SPEECHQUEUE_DATABASE_URL"] = url
    worker, client = HandWorker(bench.folder / "worker.toml"), speechqueue.Client()

    def speak(text):
        job = LiveJob(client._backend.submitter, client._db, text, {"voice": "tiny"}, Ending())
        worker.drain()
        assert b"".join(job.audio("wav"))
        return job.batch

    batch = speak("Warm.")
    earlier = [{"id": f"earlier-{n}", "text": "Hello."} for n in range(size)]
    client.submit(earlier, voice="tiny", batch=batch)
    client.cancel(batch)
    return speak


def memory(bench):
    """Resident memory of a worker's parent and its one slot, as segments go by."""
    count = bench.scaled(11_000)
    bench.new_queue()
    bench.submit_rows(count)
    parent = psutil.Process(bench.cli.start("worker", "--slots", 1).pid)
    with speechqueue.Client() as client:
        for mark in range(count // 11, count + 1, 2 * count // 11):
            eventually(lambda mark=mark: client.status().counts["done"] >= mark, seconds=600)
            sizes = [p.memory_info().rss / 2**20 for p in (parent, *parent.children())]
            print(f"  after {mark:,}: " + " + ".join(f"{size:.1f}" for size in sizes) + " MiB")


def main():
    parts = {part.__name__: part for part in (submit, carry, boards, million, speech, memory)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    names = options.parts or list(parts)
    if set(names) - set(parts):
        parser.error("name parts from the list")
    for name in names:
        print(f"{name}: {parts[name].__doc__}")
        with TemporaryDirectory() as folder, PostgreSQL(durable=True) as server, Redis() as broker:
            os.environ["SPEECHQUEUE_BROKER_URL"] = broker.url
            bench = Bench(Path(folder), server, options)
            with closing(bench.cli):
                parts[name](bench)


if __name__ == "__main__":
    main()
