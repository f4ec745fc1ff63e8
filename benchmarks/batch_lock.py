"""How long a segment keeps the other boards of its batch waiting, on PostgreSQL with fsync on.

    python benchmarks/batch_lock.py [--segments 900]

Each board is a process that claims segments of one batch and commits them one by one. It renders
nothing: every clip is the same sentence, which Kokoro speaks once. There are three runs of each
shape of batch and size of claim:

held      8 boards at the pace of an RK3588. The time and statements from the reply to the first
          statement that takes a lock which other boards need, to the reply to COMMIT. `commit` is
          COMMIT's part of that. `asked` adds the first statement, with any wait for the lock.
flat out  8 boards with no pause. On a small machine this is the limit of its CPU.
far       32 boards with no pause, whose replies each take 10 ms longer. CPU is then to spare, so
          this shows the round trips that cannot overlap, whichever lock they are made under.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from sqlalchemy import Connection, Engine, event

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.storage.db.database import Database
from speechqueue.storage.queue import lanes
from support import queue
from support.fleet import Cable, ask
from support.services import PostgreSQL

SENTENCE = "The ferry leaves at nine, if the fog has lifted and the tide is high enough by then."
SHAPES = {"prompts": 1, "book": 300}
"""Segments to a job."""
BOARD_SEGMENTS_PER_SECOND = 8.7
DELAY_SECONDS = 0.01
_LOCKING = re.compile(
    r"(?:UPDATE|DELETE FROM) (\w+)|SELECT (\w+)\..*(?:FOR (?:NO KEY )?UPDATE|_xact_lock\()", re.S
)


@dataclass(frozen=True)
class Run:
    segments: int
    job_segments: int
    claim_segments: int
    boards: int = 8
    pause_seconds: float = 0
    delay_seconds: float = 0


def speak():
    from support import kokoro, speech

    with TemporaryDirectory() as folder:
        route = speech.route(kokoro.make_folder(Path(folder), ["af_heart"]))
        return speech.say(speech.new_loader(), route, SENTENCE, verify="none")


@contextmanager
def lock_meter(own_tables):
    """Add up how long transactions hold any lock but those on the board's rows in `own_tables`."""
    totals, began = Counter(), {}

    def before(_connection, _cursor, statement, *_):
        locking = _LOCKING.match(statement)
        if not began and locking and locking[locking.lastindex] not in own_tables:
            began["asked"] = time.perf_counter()

    def after(*_):
        if began:
            totals["statements"] += 1  # The first stands in for COMMIT, which has no such event.
            began.setdefault("held", time.perf_counter())

    def metered(end):
        def end_transaction(connection):
            if began:
                began["commit"] = time.perf_counter()
            end(connection)
            totals.update({name: time.perf_counter() - since for name, since in began.items()})
            began.clear()

        return patch.object(Connection, end.__name__, end_transaction)

    event.listen(Engine, "before_cursor_execute", before)
    event.listen(Engine, "after_cursor_execute", after)
    with metered(Connection.commit), metered(Connection.rollback):
        yield totals


def board(url, name, run, clip):
    """Work until the batch has nothing left to claim, and return the meter's totals."""
    holder, dice = replace(queue.HOLDER, worker=name, worker_id=name), random.Random(name)
    own_tables = {"segments", "leases", "meters"} | ({"jobs"} if run.job_segments == 1 else set())
    with closing(Database(url)) as db, lock_meter(own_tables) as totals:
        queue.beat(db, name)
        while (found := lanes.open_lanes(db)) and (
            claim := queue.claim(db, found[0], run.claim_segments, holder=holder)
        ):
            queue.stored_takes(db, claim)
            for segment in claim.segments:
                time.sleep(run.pause_seconds * dice.uniform(0.5, 1.5))
                queue.finish(db, replace(claim, segments=[segment]), clip)
    return totals


def measure(server, run, clip):
    """Return the meters' totals for a segment, and segments a second while all boards work."""
    url = server.new_database()
    texts = [f"Sentence {number}." for number in range(run.segments)]
    starts = range(0, run.segments, run.job_segments)
    with closing(queue.open_database(url)) as db:
        queue.queue(db, *(queue.job(f"job-{n}", texts[n : n + run.job_segments]) for n in starts))
    ask(url, "ANALYZE")
    ask(url, "CHECKPOINT")  # The last run's log files are then reused, as on a server at work.
    with (
        closing(Cable(server, reply_seconds=run.delay_seconds)) as cable,
        ProcessPoolExecutor(run.boards, get_context("fork")) as pool,
    ):
        way = cable.reroute(url) if run.delay_seconds else url
        boards = [pool.submit(board, way, f"board-{n}", run, clip) for n in range(run.boards)]
        totals = sum((each.result() for each in boards), Counter())
    assert ask(url, "SELECT done, segments_left FROM lanes") == [(len(starts), 0)]
    times = ask(url, "SELECT finished_at FROM segments ORDER BY 1")
    middle = times[run.segments // 5 : -run.segments // 5]
    pace = (len(middle) - 1) / (middle[-1][0] - middle[0][0]).total_seconds()
    ask(url, "TRUNCATE clip_audio")
    return {name: total / run.segments for name, total in totals.items()}, pace


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--segments", type=int, default=900)
    segments = parser.parse_args().segments
    with ProcessPoolExecutor(1) as pool:  # The boards are forked, so no runtime is loaded here.
        clip = pool.submit(speak).result()
    print(f"clips of {clip.samples / clip.sample_rate:.1f} s and {len(clip.pcm) / 1000:.0f} kB")
    print(
        "batch    claim  held ms  statements  commit ms  asked ms  flat out /s  far /s  round trips"
    )
    with PostgreSQL(durable=True) as server:
        for shape, job_segments in SHAPES.items():
            for claim_segments in (1, 10):
                run = Run(segments, job_segments, claim_segments)
                paced = replace(run, pause_seconds=1 / BOARD_SEGMENTS_PER_SECOND)
                far = replace(run, boards=32, delay_seconds=DELAY_SECONDS)
                (_, pace), (_, far_pace) = measure(server, run, clip), measure(server, far, clip)
                lock, _ = measure(server, paced, clip)
                print(
                    f"{shape:8} {claim_segments:5} {1000 * lock['held']:8.2f} "
                    f"{lock['statements']:11.1f} {1000 * lock['commit']:10.2f} "
                    f"{1000 * lock['asked']:9.2f} {pace:12.0f} {far_pace:7.1f} "
                    f"{1 / far_pace / DELAY_SECONDS:12.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
