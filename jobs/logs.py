"""Logging for the processes that speechqueue owns. A library user's logging is left alone."""

import logging
import re
import sys

_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Replace the characters that a terminal would take for commands."""
    return _CONTROLS.sub("\ufffd", text.replace("\t", " "))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.level = record.levelname.lower()
        # Looked up each time, because a progress bar replaces it to keep lines above itself.
        print(printable(self.format(record)), file=sys.stderr, flush=True)


def log_to_stderr(level: int) -> None:
    """Log speechqueue's messages from `level` up, and other libraries' warnings, to stderr."""
    timed = "%(asctime)s " if level < logging.WARNING else ""
    logging.basicConfig(format=f"{timed}%(level)s: %(message)s", handlers=[_Handler()])
    logging.getLogger("speechqueue").setLevel(level)
