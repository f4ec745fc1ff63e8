"""Export's peak memory at ten times the length, with the limiter and `--join`.

    python benchmarks/export_memory.py BOOK.txt [--characters N]

The book's opening is spoken by the default voice, a job a paragraph, and as one job. The ten copies
share its audio. Each export runs in a fresh process. It needs Linux.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import texts
from long_job import TIMES, compare, export

from speechqueue import Client

JOINED = {"join": True, "loudness": -16, "subtitles": "srt"}
OF_JOBS = {f"joined {format}": JOINED | {"format": format} for format in ("wav", "mp3", "m4b")}
OF_ONE_JOB = {"one job as wav": {"loudness": -16}, "one job for ACX": {"preset": "acx"}}


def render(small, book, long):
    with Client() as client:
        for batch, jobs in {"small": small, "book": book, "long": long}.items():
            rows = [{"id": str(number), "text": text} for number, text in enumerate(jobs)]
            client.render(rows, batch=batch, replace=True, verify="none")
            minutes = sum(row.audio_seconds for row in client.results(batch)) / 60
            print(f"{batch}: {len(jobs)} jobs, {minutes:.1f} minutes", flush=True)


def main(paragraphs, characters):
    os.environ.pop("SPEECHQUEUE_BROKER_URL", None)
    os.environ["SPEECHQUEUE_DATABASE_URL"] = f"sqlite:///{Path.cwd()}/queue.db"
    whole = texts.write_book(Path("book.txt"), paragraphs, characters).read_text()
    jobs = [each for each in whole.split("\n\n") if any(map(str.isalpha, each))]
    render(jobs[:2], jobs, jobs * TIMES)
    for name, options in OF_JOBS.items():
        compare(name, export, **options)
    render(jobs[:1], [whole], [f"{whole}\n\n" * TIMES])
    for name, options in OF_ONE_JOB.items():
        compare(name, export, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--characters", type=int, default=4000)
    arguments = parser.parse_args()
    paragraphs = texts.paragraphs(arguments.book)
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        main(paragraphs, arguments.characters)
