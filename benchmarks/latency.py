"""How soon a command ends, and how soon an idle, warm worker starts on a job."""

import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter, sleep, time

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from renderers import COMMAND, QUIET, environment

from speechqueue import Client
from support.services import PostgreSQL, Redis

_RUNS = 20


def run(folder, sentences, paragraphs, rounds):
    embedded = environment(folder)
    _first_claim("SQLite and no broker", embedded)
    with PostgreSQL(durable=True) as database, Redis() as broker:
        urls = {
            "SPEECHQUEUE_DATABASE_URL": database.new_database(),
            "SPEECHQUEUE_BROKER_URL": broker.url,
        }
        _first_claim("PostgreSQL and Redis", embedded | urls)
    _commands(embedded)


def _commands(env):
    commands = {
        "piper --help": [sys.executable, "-m", "piper", "--help"],
        "--help": [*COMMAND, "--help"],
        "status": [*COMMAND, "status"],
    }
    seconds = defaultdict(list)
    for _ in range(_RUNS):
        for name, command in commands.items():
            started = perf_counter()
            subprocess.check_call(command, env=env, **QUIET)
            seconds[name].append(perf_counter() - started)
    for name, times in seconds.items():
        ratio = median(times) / median(seconds["piper --help"])
        print(f"{name}: {median(times):.2f} s, at most {max(times):.2f} s; {ratio:.2f} of Piper's")


def _first_claim(title, env):
    """From the call of `submit`, not from its commit, until the job's `started_at`."""
    worker, delays = subprocess.Popen([*COMMAND, "worker"], env=env, **QUIET), []
    try:
        with Client(env["SPEECHQUEUE_DATABASE_URL"], env.get("SPEECHQUEUE_BROKER_URL")) as client:
            client.wait(client.submit([{"text": f"Warm {n}."} for n in range(20)]).batch)
            for number in range(_RUNS):
                sleep(random.uniform(1, 2))
                sent_at = time()
                client.wait(batch := client.submit({"text": f"Job {number}."}).batch)
                [job] = client.results(batch)
                delays.append(1000 * (job.started_at.timestamp() - sent_at))
    finally:
        worker.terminate()
        worker.wait()
    print(f"a job starts, on {title}: {median(delays):.0f} ms, at most {max(delays):.0f} ms")
