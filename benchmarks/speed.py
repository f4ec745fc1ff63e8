"""Piper's and Kokoro's speed: beside peers, by stage, the queue's share, and the time to start.

Run it on an idle machine. On two cores it takes about an hour.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import beside_peers
import latency
import overhead
import stages
import texts

PARTS = {"peers": beside_peers, "stages": stages, "overhead": overhead, "latency": latency}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path, help="id|text rows, in place of made-up ones")
    parser.add_argument("--book", type=Path, help="a text file, in place of a made-up one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    sentences, paragraphs = texts.sentences(options.sentences), texts.paragraphs(options.book)
    for name in options.only or PARTS:
        with TemporaryDirectory() as folder:
            PARTS[name].run(Path(folder), sentences, paragraphs, options.rounds)
