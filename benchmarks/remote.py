"""Commands through a server on loopback, beside the same commands on the database.

    python benchmarks/remote.py [sqlite] [postgresql] [--jobs 100000] [--hours 10] [--rounds 3]

Each figure is a whole command's time, as the median of rounds in which the two take turns. The book
is real speech from the default voice, repeated to fill 30 chapters. It needs about 3 GB of disk.
"""

import argparse
import filecmp
import os
import shutil
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from server import peak_mib

from speechqueue import Client
from support.commands import Cli
from support.queue import claim, finish, job, open_database, queue, rendered
from support.remote import TOKEN, remote_environment
from support.server import start_server
from support.services import PostgreSQL

CHAPTERS = 30
SENTENCES = (
    "The last ferry of the evening left the quay at nine, with forty people and a dog aboard.",
    "Nobody spoke of the weather, though the glass had been falling since the middle of the day.",
)


def speak(folder):
    with Client(f"sqlite:///{folder}/speech.db") as client:
        client.render(SENTENCES, batch="b")
        return [
            replace(rendered(), pcm=client.samples("b", row.id).tobytes(), sample_rate=22_050)
            for row in client.results("b")
        ]


def store_book(url, name, hours, speech):
    seconds = 0.25 + sum(clip.samples / clip.sample_rate for clip in speech) / len(speech)
    parts, clips = ["words"] * round(hours * 3600 / CHAPTERS / seconds), cycle(speech)
    with closing(open_database(url)) as db:
        lane = queue(db, *(job(f"{n:02}", parts) for n in range(CHAPTERS)), batch=name)
        while held := claim(db, lane):
            finish(db, held, *(next(clips) for _ in held.segments))


def compare(name, rounds, run):
    """`run` gets `local` or `remote`, and returns the seconds that it took."""
    times = [[run(side) for side in ("local", "remote")] for _ in range(rounds)]
    here, there = map(median, zip(*times, strict=True))
    ratios = ", ".join(f"{b / a:.2f}" for a, b in times)
    print(f"{name:36}{here:9.1f}{there:9.1f}{there / here:9.2f}   ({ratios})", flush=True)


def measure(database, jobs, hours, rounds):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        url = f"sqlite:///{folder}/queue.db"
        if database == "postgresql":
            url = stack.enter_context(PostgreSQL()).new_database()
        speech = speak(folder)
        store_book(url, "short", hours / 10, speech)
        store_book(url, "long", hours, speech)
        cli = stack.enter_context(closing(Cli(folder)))
        own = os.environ | {"SPEECHQUEUE_DATABASE_URL": url, "SPEECHQUEUE_TOKEN": TOKEN}
        server = start_server(cli, env=own)
        environments = {"local": own, "remote": remote_environment(server.url, folder)}
        del environments["remote"]["HOME"]

        def timed(side, *arguments):
            started = perf_counter()
            cli(*arguments, env=environments[side])
            return perf_counter() - started

        def export(side, book="long"):
            shutil.rmtree(folder / side, ignore_errors=True)
            return timed(side, "export", book, "--out", side)

        def submit(side, batches=count()):  # noqa: B008
            batch = f"prompts-{next(batches)}"
            seconds = timed(side, "submit", "prompts.csv", "--voice", "v", "--batch", batch)
            cli("delete", batch, env=own)
            return seconds

        print(f"\n{database + ', seconds':36}{'local':>9}{'remote':>9}{'ratio':>9}")
        export("remote", "short")
        short_mib = peak_mib(server)
        compare(f"export {hours:g} hours as WAV", rounds, export)
        names = sorted(path.name for path in (folder / "local").glob("[!.]*"))
        assert filecmp.cmpfiles(folder / "local", folder / "remote", names, False)[0] == names
        long_mib = peak_mib(server)
        lines = (f"line-{n},The ferry to pier {n} leaves at nine.\n" for n in range(jobs))
        (folder / "prompts.csv").write_text("id,text\n" + "".join(lines))
        compare(f"submit {jobs:,} jobs", rounds, submit)
        print(
            f"the server's peak MiB: {short_mib:.0f} after a tenth, {long_mib:.0f} after the book"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("databases", nargs="*", metavar="sqlite|postgresql")
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    asked = parser.parse_args()
    if unknown := set(asked.databases) - {"sqlite", "postgresql"}:
        parser.error(f"there is no database {min(unknown)!r}")
    for each in asked.databases or ("sqlite", "postgresql"):
        measure(each, asked.jobs, asked.hours, asked.rounds)
