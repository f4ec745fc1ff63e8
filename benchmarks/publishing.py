"""Peak memory and time to publish a model to PostgreSQL and to fetch it, by the model's size.

    python benchmarks/publishing.py

The models are Qwen3-TTS checkpoints with random weights: a miniature, and one of the 0.6B's size.
The peer is `cp`, `sync` and `sha256sum` of the same files, on this host's disk.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import qwen
from support.commands import COMMAND
from support.services import PostgreSQL

FETCH = """
import speechqueue
from speechqueue.workers.published.copies import Copies

client = speechqueue.Client()
Copies(client._db, 8192).fetch_model(client.publications()[0])
"""
PEER = 'cp -rL "$0" "$1" && sync && find "$1" -type f -exec sha256sum {} +'


def measure(*command, **environment):
    """Run a command, and return its seconds and its peak memory in MiB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


if __name__ == "__main__":
    for kind in ("tiny", "full"):
        model = qwen.checkpoint(kind)
        size_mib = sum(path.stat().st_size for path in model.rglob("*")) / 2**20
        with TemporaryDirectory() as folder, PostgreSQL(durable=True) as server:
            os.environ["SPEECHQUEUE_DATABASE_URL"] = server.new_database()
            measure(*COMMAND, "status")  # It makes the tables.
            peer_seconds, _ = measure("sh", "-c", PEER, model, f"{folder}/copy")
            commands = {
                "publish": [*COMMAND, "publish", "qwen", "--model", model],
                "fetch": [sys.executable, "-c", FETCH],
            }
            for name, command in commands.items():
                seconds, peak_mib = measure(*command, SPEECHQUEUE_CACHE_DIR=f"{folder}/{name}")
                print(
                    f"{name} {size_mib:,.0f} MiB: peak {peak_mib:.0f} MiB, {seconds:.1f} s, "
                    f"{seconds / peer_seconds:.1f} times the peer's {peer_seconds:.1f} s"
                )
