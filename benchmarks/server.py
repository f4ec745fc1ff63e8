"""How `speechqueue serve` scales: each page and list route at two sizes, and an hour of audio.

    python benchmarks/server.py [sqlite] [postgresql] [audio] [--jobs 100000]

With no argument it runs all three. The queues are filled through the workers' own claims and
commits, with made-up timings and no model. Both servers run at once and are asked in turn.
"""

import argparse
import os
import random
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue.storage import workers
from speechqueue.storage.queue.commits import Failed
from support.commands import Cli
from support.queue import HOLDER, claim, finish, job, open_database, queue, rendered
from support.server import Site, start_server
from support.services import PostgreSQL

BASELINE_JOBS = 1000
ROUNDS = 9
BOARDS = 8
ROUTES = """
    /  /batches  /workers  /engines  /submit  /metrics
    /batches/big  /batches/big?page={last_page}  /batches/big?state=failed
    /batches/big?sort=id  /batches/big?sort=-rtf  /batches/big?sort=snr_db
    /batches/big?sort=-audio_seconds  /batches/big?state=done&sort=-rtf
    /batches/big?state=failed&sort=-rtf  /batches/big?state=queued&sort=-rtf
    /batches/big?search=ferry  /batches/big?search=nowhere  /batches/big/jobs/line-000007
    /v1/status  /v1/batches  /v1/batches/big  /v1/voices  /v1/workers
    /v1/results  /v1/results?batch=big&sort=-rtf  /v1/results?state=queued
    /v1/results?batch=big&worker=board-1  /v1/results?batch=big&snr_below=40
    /v1/results?batch=big&offset={last_offset}  /v1/results?sort=-rtf  /v1/results?search=nowhere
    {late_cursor}  /v1/groups?by=voice&batch=big
""".split()  # noqa: SIM905


def fill(url, jobs):
    """One batch holds nine tenths of the jobs, and a hundred or more small ones the rest.

    Of the large one, seven tenths have ended, one in ten of those by failing.
    """
    draw = random.Random(0)

    def lines(count):
        text = "The ferry to pier {} leaves at nine, whatever the weather.".format
        return [job(f"line-{n:06}", [text(n)]) for n in range(count)]

    def outcome():
        snr_db = draw.uniform(30, 60)
        if draw.random() < 0.1:
            return Failed(f"SNR {snr_db:.1f} dB is below the 60 dB asked for")
        seconds = draw.uniform(0.001, 0.01)
        return rendered(draw.randrange(20, 60), seconds, snr_db)

    def render(lane, count, at_once):
        for turn in range(count // at_once):
            holder = replace(HOLDER, worker=f"board-{turn % BOARDS}")
            finish(
                db, claim(db, lane, at_once, holder=holder), *(outcome() for _ in range(at_once))
            )

    with closing(open_database(url)) as db:
        small = max(100, jobs // 200)
        for number in range(small):
            size = jobs // 10 // small
            render(queue(db, *lines(size), batch=f"small-{number}"), size, size)
        big = jobs * 9 // 10
        render(queue(db, *lines(big), batch="big"), big * 7 // 10, min(big // 30, 300))
        for name in map("board-{}".format, range(BOARDS)):
            workers.beat(db, name, name, "elsewhere/1/1", {"slots": [{}] * 3}, 3600)
        if not db.is_local:  # As autovacuum would have done by now.
            with db.read() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")


def serve(stack, folder, url):
    cli = stack.enter_context(closing(Cli(folder)))
    environment = os.environ | {"SPEECHQUEUE_DATABASE_URL": url, "HF_HUB_OFFLINE": "1"}
    process = start_server(cli, env=environment)
    return process, stack.enter_context(Site(process.url))


def milliseconds(site, route, jobs):
    big = jobs * 9 // 10
    if route == "{late_cursor}":
        route = site.json("/v1/results", batch="big", offset=big - 200)["next"]
    started = perf_counter()
    site.get(route.format(last_page=big // 50, last_offset=big - 100)).raise_for_status()
    return 1000 * (perf_counter() - started)


def routes(database, jobs):
    with ExitStack() as stack:
        postgresql = stack.enter_context(PostgreSQL()) if database == "postgresql" else None
        sites = []
        for size in (BASELINE_JOBS, jobs):
            folder = Path(stack.enter_context(TemporaryDirectory()))
            url = postgresql.new_database() if postgresql else f"sqlite:///{folder}/queue.db"
            fill(url, size)
            sites.append((serve(stack, folder, url)[1], size))
        print(f"\n{database + ', median ms':48}{BASELINE_JOBS:9,}{jobs:9,}    ratio")
        for route in ROUTES:
            rounds = [
                [milliseconds(s, route, size) for s, size in sites] for _ in range(ROUNDS + 1)
            ]
            few, many = map(median, zip(*rounds[1:], strict=True))
            print(f"{route:48}{few:9.1f}{many:9.1f}{many / few:9.2f}", flush=True)


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def audio():
    """The server's peak memory, after a job of six seconds and then one of an hour."""
    made = rendered()
    pcm = random.Random(0).randbytes(2 * 6 * 22_050)
    six_seconds = replace(made, pcm=pcm, sample_rate=22_050)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = f"sqlite:///{folder}/queue.db"
        with closing(open_database(url)) as db:
            for batch, segments in {"short": 1, "hour": 600}.items():
                lane = queue(db, job("j", ["words"] * segments), batch=batch)
                while held := claim(db, lane):
                    finish(db, held, *[six_seconds] * len(held.segments))
        print(f"\n{'audio, MiB':32}{'sent':>9}{'peak, 6 s':>12}{'peak, 1 h':>12}")
        for path in ("audio/j", "audio/j?format=mp3", "zip", "audiobook"):
            process, site = serve(stack, folder, url)
            peaks = []
            for batch in ("short", "hour"):
                with site.stream("GET", f"/v1/batches/{batch}/{path}", timeout=600) as answer:
                    sent = sum(map(len, answer.raise_for_status().iter_raw()))
                peaks.append(peak_mib(process))
            print(f"{path:32}{sent / 2**20:9.0f}{peaks[0]:12.0f}{peaks[1]:12.0f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="sqlite|postgresql|audio")
    parser.add_argument("--jobs", type=int, default=100_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {"sqlite", "postgresql", "audio"}:
        parser.error(f"there is no part {min(unknown)!r}")
    for part in arguments.parts or ("sqlite", "postgresql", "audio"):
        audio() if part == "audio" else routes(part, arguments.jobs)
