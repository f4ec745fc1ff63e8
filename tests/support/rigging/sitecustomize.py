"""Rigs a real worker for tests. Python imports this at start-up when its folder is on the path.

Each variable `RIG_*` turns on one stand-in: see `support.fleet.rigged`. With `RIG_FOLDER`, a
segment's first word may be an order to the Piper voice that speaks it:

    Crash   the slot is killed, as the kernel does when memory runs out
    Hang    the first slot to meet it blocks in C code, holding the GIL
    Glitch  the runtime fails, the first two times
    Hold    the slot works on it until the file `go` appears in the folder
"""

import ctypes
import itertools
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

from speechqueue.jobs import processes
from speechqueue.speech.errors import EngineRunError
from speechqueue.speech.families.piper.acoustic import PiperAcoustic
from speechqueue.storage.queue import commits
from speechqueue.workers import host
from speechqueue.workers.slot.slot import Slot

del os.environ["PYTHONPATH"]  # The worker's own helper programs stay as they are.


def rig(owner, name, stand_in):
    """Python only prints an error here, so a name that has gone must end the process."""
    if not hasattr(owner, name):
        sys.exit(f"{owner} has no {name} to rig")
    setattr(owner, name, stand_in)


def before_each_segment(action):
    speak = PiperAcoustic.speak

    def rigged(self, segment):
        action(segment.spoken)
        return speak(self, segment)

    rig(PiperAcoustic, "speak", rigged)


def obey(text):
    folder = Path(os.environ["RIG_FOLDER"])
    with (folder / "begun").open("a") as log:
        print(text, file=log)
    tries = (folder / "begun").read_text().splitlines().count(text)
    match text.split()[0]:
        case "Crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "Hang" if tries == 1:
            while True:
                ctypes.PyDLL(None).pause()
        case "Glitch" if tries <= 2:
            raise EngineRunError("the NPU failed to run")
        case "Hold":
            while not (folder / "go").exists():
                time.sleep(0.02)


def let_the_clock_jump():
    """At each SIGURG the wall clock jumps: to an hour ahead, then to an hour behind, and so on."""
    import time_machine

    clock = time_machine.travel(time.time()).start()
    jumps = itertools.chain([3600], itertools.cycle([-7200, 7200]))
    signal.signal(signal.SIGURG, lambda *_: clock.shift(next(jumps)))


def spring(trap):
    """Whether this slot is the first to reach the trap. If so, it leaves its process id."""
    folder = Path(os.environ["RIG_TRAPS"])
    try:
        (folder / trap).rename(folder / f"{trap}.sprung")
    except FileNotFoundError:
        return False
    (folder / f"{trap}.sprung").write_text(str(os.getpid()))
    return True


def lay_traps():
    """`worker` freezes a worker in a segment, and `slot` a slot in a commit, with its lock."""
    held = commits.read_held

    def held_with_trap(connection, claim):
        if spring("slot"):
            signal.raise_signal(signal.SIGSTOP)
        return held(connection, claim)

    rig(commits, "read_held", held_with_trap)
    before_each_segment(lambda _: spring("worker") and os.killpg(0, signal.SIGSTOP))


def remove_the_fence():
    """A claim may end its segments whoever holds them now."""

    def all_claimed(connection, claim):
        ids = [segment.id for segment in claim.segments]
        query = commits.segments.select().where(commits.segments.c.id.in_(ids))
        return {row.id: row for row in connection.execute(query)}

    rig(commits, "read_held", all_claimed)


if "RIG_FOLDER" in os.environ:
    before_each_segment(obey)
if "RIG_SECONDS" in os.environ:
    before_each_segment(lambda _: time.sleep(float(os.environ["RIG_SECONDS"])))
if "RIG_SLOW_UNTIL" in os.environ:
    before_each_segment(lambda _: Path(os.environ["RIG_SLOW_UNTIL"]).exists() or time.sleep(0.5))
if "RIG_BUNDLE" in os.environ:
    rig(
        Slot,
        "segments_per_bundle",
        property(lambda _: int(os.environ["RIG_BUNDLE"]), lambda *_: None),
    )
if "RIG_HOST" in os.environ:
    rig(processes, "host_id", lambda: os.environ["RIG_HOST"])
if "RIG_BOARD" in os.environ:
    rig(host, "read_sensors", partial(host.read_sensors, Path(os.environ["RIG_BOARD"])))
if "RIG_CLOCK" in os.environ:
    let_the_clock_jump()
if "RIG_UNFENCED" in os.environ:
    remove_the_fence()
if "RIG_TRAPS" in os.environ:
    lay_traps()
