"""A worker in a command's own process tree, which ends when the command does, however that is."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING, Self, cast

from speechqueue.jobs import processes
from speechqueue.jobs.remote import url_in_environment

if TYPE_CHECKING:
    from speechqueue.jobs.settings import Settings
    from speechqueue.workers.config import WorkerConfig

_started_early: list["subprocess.Popen[str]"] = []


@contextmanager
def head_start() -> Iterator[None]:
    """Start the next `LocalWorker`'s process now, so that its imports run beside the caller's.

    With a broker or a server, other workers do the work and nothing is started.
    """
    if not (os.environ.get("SPEECHQUEUE_BROKER_URL") or url_in_environment()):
        _started_early.append(_spawn())
    try:
        yield
    finally:
        if _started_early:
            with _started_early.pop() as unused:
                unused.kill()


def _spawn() -> "subprocess.Popen[str]":
    command = [sys.executable, "-P", "-m", "speechqueue.workers"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=2, text=True)


class LocalWorker:
    """A worker process, started at once so that it imports while the caller reads and queues."""

    def __init__(self) -> None:
        self._process = _started_early.pop() if _started_early else _spawn()
        self.process_name = processes.name_of(self._process.pid)
        self._stdin = cast(IO[str], self._process.stdin)
        self._begun = False
        # With a timeout `Popen.wait` only polls, and would notice the end up to 50 ms late.
        self._reaper = threading.Thread(target=self._process.wait, daemon=True)
        self._reaper.start()
        self.exit_code: int | None = None
        """As of the last `wait`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self, settings: "Settings", config: "WorkerConfig", batch: str | None = None) -> None:
        """Set it to work: on one batch until that is empty, or on the whole queue."""
        arguments = {
            "settings": vars(settings),
            "config": config.model_dump(mode="json"),
            "batch": batch,
            "log_level": logging.getLogger("speechqueue").getEffectiveLevel(),
        }
        with suppress(BrokenPipeError):  # It has ended, which `wait` will show.
            print(json.dumps(arguments, default=str), file=self._stdin, flush=True)
        self._begun = True

    @property
    def ended(self) -> bool:
        return self.exit_code is not None

    def wait(self, seconds: float) -> None:
        """Sleep that long, or until it ends."""
        self._reaper.join(seconds)
        self.exit_code = self._process.returncode

    def close(self) -> None:
        """Close its standard input, which has it hand back its segments, and wait for its end."""
        if not self._begun:
            self._process.kill()
        with suppress(BrokenPipeError):
            self._stdin.close()
        self._process.wait()
