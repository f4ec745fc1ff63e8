"""What `render` spends on anything but rendering, and what a second slot gains."""

import os
from contextlib import suppress
from datetime import datetime
from statistics import median
from time import perf_counter, sleep, time

import psutil
import texts
from renderers import COMMAND, CORES, QUIET, environment, ours, speechqueue

VOICE = "en_US-ljspeech-medium"
_SCALING_SENTENCES = 200


def run(folder, sentences, paragraphs, rounds):
    ours(VOICE, texts.write_rows(folder / "first.csv", sentences[:1]), folder / "first")
    _share(texts.write_rows(folder / "all.csv", sentences), folder / "all")
    _scaling(texts.write_rows(folder / "some.csv", sentences[:_SCALING_SENTENCES]), rounds)


def _share(manifest, out):
    """The queue, the database and export, as a share of all cores' time.

    From the first claim on, that is every moment at which a slot neither loads nor renders, and all
    CPU time of the command and the worker's parent. Nothing is verified, as that would count too.
    """
    command = [*COMMAND, "render", manifest, "--out", out, "--no-reuse", "--verify", "none"]
    began, cpu = time(), []
    process = psutil.Popen(command, env=environment(out), **QUIET)
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        with suppress(psutil.NoSuchProcess, ValueError):
            [parent] = process.children()
            cpu.append((time(), _cpu_seconds(process), _cpu_seconds(parent)))
        sleep(0.1)
    ended, command_cpu, parent_cpu = time(), _cpu_seconds(process), cpu[-1][2]
    assert process.wait() == 0

    rows = speechqueue(out, "results")
    claimed = min(datetime.fromisoformat(row["started_at"]).timestamp() for row in rows)
    _, command_before, parent_before = max(sample for sample in cpu if sample[0] <= claimed)
    rendering = sum(row["wall_seconds"] + row["load_seconds"] for row in rows)
    costs = {
        "slots not rendering": CORES * (ended - claimed) - rendering,
        "the command": command_cpu - command_before,
        "the parent": parent_cpu - parent_before,
    }
    total = CORES * (ended - began)
    each = ", ".join(f"{name} {seconds / total:.1%}" for name, seconds in costs.items())
    print(f"{len(rows)} sentences: {ended - began:.1f} s, the first claim at {claimed - began:.2f}")
    print(f"  queue, database and export: {sum(costs.values()) / total:.1%} ({each})")


def _cpu_seconds(process):
    return sum(process.cpu_times()[:2])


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
