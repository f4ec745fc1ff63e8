"""A book as one job: a slot's memory, the cost of one edit, and a SIGKILL midway.

    python benchmarks/book.py BOOK.txt OLD NEW [OPTION...]

The edit replaces OLD, which must stand once in the book, with NEW. The options go to `render`.
"""

import filecmp
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from renderers import COMMAND, environment, speechqueue

from speechqueue import Client


def render(folder, book, options):
    speechqueue(folder, "render", book, "--batch", "book", "--out", folder, *options)
    [row] = speechqueue(folder, "results")
    return row


def kill_halfway(folder, book, options):
    """Returns how many segments were stored by then."""
    command = [*COMMAND, "render", book, "--batch", "book", "--out", folder, *options]
    process = subprocess.Popen(command, env=environment(folder), start_new_session=True)
    with Client(environment(folder)["SPEECHQUEUE_DATABASE_URL"]) as client:
        while process.poll() is None:
            for batch in client.status().batches:
                if batch.segments_left < batch.segments / 2:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
                    return batch.segments - batch.segments_left
            time.sleep(1)
    sys.exit("the render ended before it could be killed")


def main(folder, book, old, new, *options):
    original = book.read_bytes()
    assert original.count(old.encode()) == 1
    whole, killed, wav = folder / "whole", folder / "killed", f"{book.stem}.wav"

    row = render(whole, book, options)
    print(f"{row['segments']:,} segments, {row['audio_seconds'] / 3600:.2f} hours of audio")
    print(f"a slot's peak: {row['peak_rss_bytes'] / 1e6:.0f} MB; SNR {row['snr_db']:.1f} dB")
    print(f"the guard's estimate: {row['estimated_bytes'] / 1e6:.0f} MB")

    stored = kill_halfway(killed, book, options)
    render(killed, book, options)
    same = filecmp.cmp(whole / wav, killed / wav, shallow=False)
    print(
        f"killed after {stored:,} segments and run again: {'the same' if same else 'OTHER'} bytes"
    )

    (edited := folder / book.name).write_bytes(original.replace(old.encode(), new.encode()))
    row = render(whole, edited, options)
    print(f"after the edit, segments rendered: {row['segments'] - row['segments_reused']}")

    options = "--out", folder / "m4b", "--format", "m4b", "--subtitles", "srt"
    speechqueue(whole, "export", "book", *options)
    [m4b], [srt] = (folder.glob(f"m4b/*.{suffix}") for suffix in ("m4b", "srt"))
    print(f"an M4B of {m4b.stat().st_size / 1e6:.1f} MB, {srt.read_text().count('-->'):,} cues")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), Path(sys.argv[1]), *sys.argv[2:])
