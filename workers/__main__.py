"""The process behind `LocalWorker`. Its arguments are one line of JSON on standard input."""

import gc
import json
import os
import signal
import sys
import threading
from queue import Empty, SimpleQueue

_STOP_SECONDS = 2


def main() -> None:
    # Ctrl-C during the imports is for the command to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # Imports make little garbage, and looking for it takes a quarter of their time.
    from speechqueue.domain.errors import SpeechQueueError
    from speechqueue.jobs.logs import log_to_stderr
    from speechqueue.jobs.settings import Settings
    from speechqueue.workers.config import WorkerConfig
    from speechqueue.workers.supervisor.worker import Worker

    gc.freeze()
    gc.enable()
    if not (line := sys.stdin.readline()):
        return
    arguments = json.loads(line)
    log_to_stderr(arguments["log_level"])
    settings, config = Settings.load(**arguments["settings"]), WorkerConfig(**arguments["config"])
    batch = arguments["batch"]
    started: SimpleQueue[Worker] = SimpleQueue()

    def stop_when_stdin_closes() -> None:
        os.read(0, 1)  # Not `sys.stdin`, whose lock the slots would inherit.
        try:
            started.get(timeout=_STOP_SECONDS).stop(_STOP_SECONDS)
        except Empty:  # It is still starting, perhaps waiting for the database, and holds nothing.
            os._exit(0)

    threading.Thread(target=stop_when_stdin_closes, daemon=True).start()
    try:
        worker = Worker(settings, config, batch=batch, until_empty=bool(batch), attended=True)
        started.put(worker)
        worker.run()
    except SpeechQueueError as error:
        sys.exit(f"the worker cannot start: {error}")


if __name__ == "__main__":
    main()
