"""What `render` spends on anything but rendering, and what a second slot gains."""

import os
import subprocess
from contextlib import suppress
from statistics import median
from time import perf_counter, sleep

import psutil
import texts
from renderers import COMMAND, CORES, environment, ours, speechqueue

VOICE = "en_US-ljspeech-medium"
_SCALING_SENTENCES = 200


def run(folder, sentences, paragraphs, rounds):
    ours(VOICE, texts.write_rows(folder / "first.csv", sentences[:1]), folder / "first")
    _share(texts.write_rows(folder / "all.csv", sentences), folder / "all")
    _scaling(texts.write_rows(folder / "some.csv", sentences[:_SCALING_SENTENCES]), rounds)


def _share(manifest, out):
    """An upper bound for the queue, the database and export, as a share of all cores' time.

    It counts every moment at which a slot neither loads nor renders, and all the CPU time of the
    command and the worker's parent on top. Nothing is verified, as that would count too.
    """
    command = [*COMMAND, "render", manifest, "--out", out, "--no-reuse", "--verify", "none"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started, parents = perf_counter(), {}
    process = psutil.Popen(command, env=environment(out), **quiet)
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(psutil.NoSuchProcess):
            parents |= {child.pid: sum(child.cpu_times()[:2]) for child in process.children()}
        sleep(0.1)
    total = CORES * (perf_counter() - started)
    own = sum(process.cpu_times()[:2])
    assert process.wait() == 0

    rows = speechqueue(out, "results")
    between = total - sum(row["wall_seconds"] + row["load_seconds"] for row in rows)
    costs = {"slots not rendering": between, "command": own, "parent": sum(parents.values())}
    each = ", ".join(f"{name} {seconds / total:.1%}" for name, seconds in costs.items())
    print(f"{len(rows)} sentences in {total / CORES:.1f} s")
    print(f"  all but rendering: {sum(costs.values()) / total:.1%} ({each})")


def _scaling(manifest, rounds):
    seconds, order = {1: [], 2: []}, [1, 2]
    for number in range(rounds):
        for slots in order:
            out, started = manifest.with_name(f"{number}-{slots}"), perf_counter()
            ours(VOICE, manifest, out, "--slots", slots, "--threads", 1)
            seconds[slots].append(perf_counter() - started)
        order.reverse()
    pairs = list(zip(seconds[1], seconds[2], strict=True))
    each = ", ".join(f"{one:.1f} / {two:.1f} s" for one, two in pairs)
    print(f"two slots: {median(one / two for one, two in pairs):.2f} times one slot ({each})")
