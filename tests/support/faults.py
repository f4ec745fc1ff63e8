"""The fault harness: real workers, Redis and PostgreSQL or SQLite, struck by seeded faults.

The seed fixes the jobs, and each fault's kind, victim and length. Where in a worker's code it
lands is left to the scheduler, but for the two faults that lay a trap. Every wait has a deadline,
so a run always ends.
"""

import hashlib
import os
import random
import re
import signal
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field

import psutil
import redis

import speechqueue
from speechqueue.jobs.processes import pid_of
from support.commands import Cli
from support.fleet import Cable, ask, rigged
from support.piper_voice import make_tiny_voice
from support.services import PostgreSQL, Redis, eventually

LEASE_SECONDS = 2
STALL_SECONDS = 8
WORKERS = 3
SEGMENT_SECONDS = 0.1
PATIENCE_SECONDS = 120

# The database itself keeps the record, in the very transactions that it judges.
_AUDIT = """
    CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO times_done VALUES (TG_TABLE_NAME, NEW.id); RETURN NULL; END';
    CREATE TRIGGER audit AFTER UPDATE OF state ON segments
        FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION note_ending();
    CREATE TRIGGER audit AFTER UPDATE OF state ON jobs
        FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION note_ending();
"""
_SQLITE_AUDIT = """
    CREATE TRIGGER audit_{0} AFTER UPDATE OF state ON {0} WHEN NEW.state = 'done'
        BEGIN INSERT INTO times_done VALUES ('{0}', NEW.id); END
"""
_REPEATS = "SELECT 1 FROM times_done WHERE kind = '{}' GROUP BY id HAVING count(*) > 1"
_BREACHES = {
    "jobs not done": "SELECT 1 FROM jobs WHERE state <> 'done'",
    "jobs done more than once": _REPEATS.format("jobs"),
    "segments stored more than once": _REPEATS.format("segments"),
    "clips of no segment": "SELECT id FROM clips EXCEPT SELECT clip_id FROM segments",
    "lanes with a wrong count": """
        SELECT 1 FROM lanes WHERE segments_left <> 0
            OR done <> (SELECT count(*) FROM jobs WHERE lane_id = lanes.id AND state = 'done')""",
    "times from a worker's clock": """
        SELECT 1 FROM segment_results WHERE NOT
            (submitted_at <= started_at AND started_at <= finished_at AND finished_at <= now())""",
}


@dataclass
class Verdict:
    faults: Counter = field(default_factory=Counter)
    jobs: int = 0
    segments: int = 0
    retried_segments: int = 0
    most_attempts: int = 0
    hung_slots: int = 0
    """How many slots their workers killed."""
    breaches: dict = field(default_factory=dict)
    """How often each promise was broken. Empty if all were kept."""


def run_harness(
    folder, seed, jobs, faults, *, kinds=None, sqlite=False, fenced=True, say=lambda _: None
):
    """Render `jobs` through `faults` of those `kinds`, and judge by an undisturbed run."""
    dice = random.Random(seed)
    requests = [_make_request(dice, number) for number in range(jobs)]
    rounds = _plan(dice, faults, kinds or (_SQLITE_FAULTS if sqlite else _FAULTS))
    config = folder / "worker.toml"
    config.write_text(f'voices.tiny.model = "{make_tiny_voice(folder)}"')
    expected = _render_undisturbed(folder, config, requests)
    config.write_text(f"stall_seconds = {STALL_SECONDS}\n{config.read_text()}")

    verdict = Verdict()
    with ExitStack() as stack:
        fleet = _Fleet(stack, folder, config, sqlite, fenced)
        try:
            for number, strikes in enumerate(rounds):
                names = ", ".join(fault.__name__ for fault, _, _ in strikes)
                say(f"{fleet.client.status().counts['done']} jobs done; next: {names}")
                fleet.strike(requests[number :: len(rounds)], strikes)
                verdict.faults.update(fault.__name__ for fault, _, _ in strikes)
            fleet.drain()
        except AssertionError:
            say(f"{traceback.format_exc()}\n{fleet.client.status()}")
            verdict.breaches["stalls"] = 1
        fleet.judge(expected, verdict)
    return verdict


def _make_request(dice, number):
    sentences = (f"Job {number} says line {line}." for line in range(dice.randint(1, 5)))
    return {"id": f"job-{number}", "text": " ".join(sentences), "priority": dice.randint(0, 1)}


def _plan(dice, count, choice):
    """Rounds of up to three overlapping faults, each with its victim's number and its length."""
    kinds = []
    while len(kinds) < count:
        kinds += dice.sample(choice, len(choice))
    del kinds[count:]
    rounds = []
    while kinds:
        chosen = sorted(dict.fromkeys(kinds[: dice.randint(1, WORKERS)]), key=_FAULTS.index)
        for fault in chosen:
            kinds.remove(fault)
        victims = dice.sample(range(WORKERS), len(chosen))
        lengths = [dice.uniform(0.1, 1.5 * LEASE_SECONDS) for _ in chosen]
        rounds.append(list(zip(chosen, victims, lengths, strict=True)))
    return rounds


def _render_undisturbed(folder, config, requests):
    url = f"sqlite:///{folder}/undisturbed.db"
    with speechqueue.Client(url, broker_url="") as client:
        client.render(requests, voice="tiny", config=config)
        return _digests(client)


def _digests(client):
    return {
        row.id: hashlib.sha256(client.audio(row.batch, row.id)).hexdigest()
        for row in client.results(state="done")
    }


class _Board:
    """A worker of two slots, with cables of its own to the servers."""

    def __init__(self, stack, fleet, name, fenced):
        self.name, self._fleet = name, fleet
        self.cables = []
        self._env = rigged(
            host=name, seconds=SEGMENT_SECONDS, clock=True, traps=fleet.traps, unfenced=not fenced
        ) | {
            "SPEECHQUEUE_DATABASE_URL": self._lay_cable(stack, fleet.postgresql, fleet.url),
            "SPEECHQUEUE_BROKER_URL": self._lay_cable(stack, fleet.redis, fleet.redis.url),
            "SPEECHQUEUE_LEASE_SECONDS": str(LEASE_SECONDS),
        }
        self.boot()

    def _lay_cable(self, stack, server, url):
        if server is None:
            return url
        self.cables.append(cable := stack.enter_context(closing(Cable(server))))
        return cable.reroute(url)

    def boot(self):
        flags = "--name", self.name, "--slots", 2, "--config", self._fleet.config
        self.process = self._fleet.cli.start("worker", *flags, env=self._env)

    def send(self, number):
        os.killpg(self.process.pid, number)

    def is_up(self):
        assert self.process.poll() is None, f"{self.name} ended: {self.process.log.read_text()}"
        if len(psutil.Process(self.process.pid).children()) < 2:  # It signs on before it forks.
            return False
        beating = "SELECT process FROM workers WHERE name = %s AND expires_at > now()"
        return any(pid_of(p) == self.process.pid for (p,) in self._fleet.ask(beating, self.name))

    def leases(self):
        """The process behind each of its leases that holds a segment, by token."""
        query = (
            "SELECT l.id, slot_process FROM leases l JOIN segments ON token = l.id "
            "WHERE l.worker = %s"
        )
        return dict(self._fleet.ask(query, self.name))


class _Fleet:
    def __init__(self, stack, folder, config, sqlite, fenced):
        self.config, self.traps = config, folder
        self.postgresql = None if sqlite else stack.enter_context(PostgreSQL())
        self.redis = stack.enter_context(Redis())
        self.url = f"sqlite:///{folder}/fleet.db" if sqlite else self.postgresql.new_database()
        self.client = stack.enter_context(speechqueue.Client(self.url, self.redis.url))
        self.client.status()  # The first use makes the tables.
        self.ask("CREATE TABLE times_done (kind text, id bigint)")
        for audit in map(_SQLITE_AUDIT.format, ["jobs", "segments"]) if sqlite else [_AUDIT]:
            self.ask(audit)
        self.cli = stack.enter_context(closing(Cli(folder)))
        self.boards = [_Board(stack, self, f"board-{n}", fenced) for n in range(WORKERS)]

    def ask(self, query, *values):
        return ask(self.url, query, *values)

    def strike(self, requests, strikes):
        """Queue more jobs, and strike while they are being rendered. Faults end in reverse."""
        eventually(lambda: all(board.is_up() for board in self.boards), PATIENCE_SECONDS)
        # Keeping pace with the workers spreads the faults over all of the jobs.
        eventually(lambda: self.client.status().counts["queued"] < len(requests), PATIENCE_SECONDS)
        traps = sum(fault in _TRAPS for fault, _, _ in strikes)
        self._bait = requests[:traps]
        self.client.submit(requests[traps:], voice="tiny")
        self.catch_at_work(*self.boards)
        with ExitStack() as stack:
            for fault, victim, seconds in strikes:
                if fault in _BOARD_FAULTS:
                    self.catch_at_work(self.boards[victim])
                stack.enter_context(fault(self, self.boards[victim], seconds))

    def trap(self, name):
        """The slot that springs that trap. A job is kept back for it, so that one is sure to."""
        (sprung := self.traps / f"{name}.sprung").unlink(missing_ok=True)
        (self.traps / name).touch()
        self.client.submit([self._bait.pop()], voice="tiny")
        pid = int(eventually(sprung.read_text, PATIENCE_SECONDS, ignoring=FileNotFoundError))
        eventually(lambda: _is_frozen(pid) or not psutil.pid_exists(pid), PATIENCE_SECONDS)
        return pid

    def catch_at_work(self, *boards):
        eventually(lambda: any(b.leases() for b in boards) or self.is_idle(), PATIENCE_SECONDS)

    def is_idle(self):
        return not self.ask("SELECT 1 FROM lanes WHERE segments_left > 0")

    def drain(self):
        eventually(self.is_idle, PATIENCE_SECONDS)
        eventually(lambda: all(board.is_up() for board in self.boards), PATIENCE_SECONDS)
        eventually(lambda: not self.ask("SELECT 1 FROM leases"), PATIENCE_SECONDS)
        # A slot that lost its lease still commits its segment before it stops.
        for board in self.boards:
            board.send(signal.SIGTERM)
        eventually(lambda: all(b.process.poll() == 0 for b in self.boards), PATIENCE_SECONDS)

    def judge(self, expected, verdict):
        found = {name: len(self.ask(query)) for name, query in _BREACHES.items()}
        digests = _digests(self.client)
        found["jobs with other bytes, or none"] = len(expected.items() - digests.items())
        verdict.breaches |= {name: count for name, count in found.items() if count}
        verdict.jobs = len(digests)
        logs = "".join(log.read_text() for log in self.cli.folder.glob("command-*.log"))
        verdict.hung_slots = len(re.findall(r"slot \d+ hung", logs))
        [(verdict.segments, verdict.retried_segments, verdict.most_attempts)] = self.ask(
            "SELECT count(*), count(*) FILTER (WHERE attempts > 1), max(attempts) FROM segments"
        )


def _is_frozen(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


@contextmanager
def freeze_slot_with_lock(fleet, board, seconds):
    """SIGSTOP of some slot in a commit, with all of its locks. Nothing resumes it."""
    slot = fleet.trap("slot")
    yield
    eventually(lambda: not _is_frozen(slot), PATIENCE_SECONDS)


@contextmanager
def freeze_worker_in_segment(fleet, board, seconds):
    """SIGSTOP of some worker until others have done its segment, which it then tries to commit."""
    group = os.getpgid(fleet.trap("worker"))
    try:
        yield
        eventually(fleet.is_idle, PATIENCE_SECONDS)
    finally:
        with suppress(ProcessLookupError):  # Another fault has killed it.
            os.killpg(group, signal.SIGCONT)


@contextmanager
def freeze_worker(fleet, board, seconds):
    """SIGSTOP until its leases have expired and others have done its segments, then SIGCONT."""
    held = "SELECT s.id FROM segments s JOIN leases l ON token = l.id WHERE l.worker = %s"
    unfinished = "SELECT 1 FROM segments WHERE id = ANY(%s) AND state IN ('queued', 'running')"
    board.send(signal.SIGSTOP)
    try:
        ids = [id for (id,) in fleet.ask(held, board.name)]
        yield
        time.sleep(LEASE_SECONDS)
        eventually(lambda: not fleet.ask(unfinished, ids), PATIENCE_SECONDS)
    finally:
        board.send(signal.SIGCONT)


@contextmanager
def kill_slot(fleet, board, seconds):
    slots = psutil.Process(board.process.pid).children()
    holders = {pid_of(process) for process in board.leases().values()}
    max(slots, key=lambda slot: slot.pid in holders).kill()
    yield


@contextmanager
def kill_worker(fleet, board, seconds):
    board.send(signal.SIGKILL)
    board.process.wait()
    yield
    board.boot()


@contextmanager
def shift_clock(fleet, board, seconds):
    """It stays an hour off until the worker is killed."""
    board.send(signal.SIGURG)
    yield


@contextmanager
def cut_cables(fleet, board, seconds):
    for cable in board.cables:
        cable.cut()
    yield
    time.sleep(seconds)
    for cable in board.cables:
        cable.mend()


@contextmanager
def drop_bytes(fleet, board, seconds):
    """Its sockets stay open, for two beats at least."""
    for cable in board.cables:
        cable.silence()
    yield
    time.sleep(max(seconds, LEASE_SECONDS / 2))
    for cable in board.cables:
        cable.mend()


@contextmanager
def flush_redis(fleet, board, seconds):
    with redis.Redis.from_url(fleet.redis.url) as client:
        client.flushall()
    yield


@contextmanager
def restart_redis(fleet, board, seconds):
    fleet.redis.stop()
    yield
    time.sleep(seconds)
    fleet.redis.start()


@contextmanager
def crash_postgresql(fleet, board, seconds):
    fleet.postgresql.stop()
    yield
    time.sleep(seconds)
    fleet.postgresql.start()


# In the order that a round begins them. The harness needs PostgreSQL to see what it is striking,
# and a frozen worker waits for the rest of the fleet to be well again.
_TRAPS = (freeze_slot_with_lock, freeze_worker_in_segment)
_BOARD_FAULTS = (freeze_worker, kill_slot, kill_worker, shift_clock, cut_cables, drop_bytes)
_FAULTS = (*_TRAPS, *_BOARD_FAULTS, flush_redis, restart_redis, crash_postgresql)
# A whole worker that froze with SQLite's lock would stop the rest, and SQLite's clock is theirs.
_SQLITE_FAULTS = (
    *(freeze_slot_with_lock, kill_slot, kill_worker),
    *(cut_cables, drop_bytes, flush_redis, restart_redis),
)
