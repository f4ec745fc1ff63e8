"""An RK3588 under qemu: arm64 Python and Rockchip's real wheel, and a stand-in librknnrt.so."""

import pickle
import shlex
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

from support.npu import make_board

REPOSITORY = Path(__file__).parents[2]
AARCH64 = REPOSITORY / "build/aarch64"
PACKAGES = AARCH64 / "usr/local/lib/python3.11/dist-packages"
STAND_IN = Path(__file__).with_name("rknn_stand_in")


class RelayClient:
    """Uses our `rknn` engine on a board, for a process that runs at full speed off it."""

    def __init__(self, python):
        self.python = python
        self._relay, self._replies, self._writing = None, [], threading.Lock()

    def open_engine(self, file):
        """`rknn.open_engine`, run on the board."""
        engine = self.ask("open", file)

        def load(slot):
            handle, versions = self.ask("load", file, slot.npu_core)
            engine.runtime_versions.update(versions)
            return SimpleNamespace(
                run=lambda inputs: self.ask("run", handle, inputs),
                close=lambda: self.ask("close", handle),
            )

        return replace(engine, load=load)

    def ask(self, *request):
        """Call a method of `rknn_stand_in/relay.py`, in one lasting process on the board."""
        with self._writing:
            if not self._relay:
                command, pipe = [self.python, STAND_IN / "relay.py"], subprocess.PIPE
                self._relay = subprocess.Popen(command, stdin=pipe, stdout=pipe)
                threading.Thread(target=self._read_replies, daemon=True).start()
            self._replies.append(answer := SimpleQueue())
            pickle.dump((len(self._replies) - 1, *request), self._relay.stdin)
            self._relay.stdin.flush()
        if isinstance(reply := answer.get(), Exception):
            raise reply
        return reply

    def close(self):
        if self._relay:
            self._relay.stdin.close()
            self._relay.wait()

    def _read_replies(self):
        with self._relay.stdout as replies:
            while replies.peek(1):
                number, reply = pickle.load(replies)
                self._replies[number].put(reply)
        for answer in self._replies:
            answer.put(EOFError("the board's process has ended"))


class EmulatedBoard(RelayClient):
    def __init__(self, root, site=None):
        """`site` is a folder of installed packages; by default, this checkout and `PACKAGES`."""
        assert PACKAGES.exists(), "run .ci/setup-aarch64 first"
        self.root = make_board(root)
        super().__init__(root / "python")
        (root / "engines").mkdir()
        self._install_libraries()
        self._install_python([site] if site else [self._link_checkout(), PACKAGES])
        self.reset()

    def install(self, engine):
        """Copy an engine to the board, with the graph that the stand-in runs in its place."""
        for path in (engine, engine.with_suffix(".onnx")):
            (self.root / "engines" / path.name).write_bytes(path.read_bytes())
        return self.root / "engines" / engine.name

    def reset(self):
        self.fail("")
        self.set_run_seconds(0)
        (self.root / "calls").write_text("")

    def fail(self, fault):
        """See `rknn_stand_in/npu.py` for the faults."""
        (self.root / "fault").write_text(fault)

    def set_run_seconds(self, seconds):
        """Have each run hold its core for that long, and note when it did."""
        (self.root / "seconds").write_text(str(seconds))

    @property
    def calls(self):
        return (self.root / "calls").read_text().splitlines()

    def _install_libraries(self):
        (self.root / "usr/lib").mkdir(parents=True)
        for folder in ("lib", "usr/lib/aarch64-linux-gnu"):
            (self.root / folder).symlink_to(AARCH64 / folder)
        library, source = self.root / "usr/lib/librknnrt.so", STAND_IN / "librknnrt.c"
        command = ["aarch64-linux-gnu-gcc", "-shared", "-fPIC", "-o", library, source]
        subprocess.run(command, check=True)

    def _link_checkout(self):
        (site := self.root / "site").mkdir()
        (site / "speechqueue").symlink_to(REPOSITORY / "speechqueue")
        return site

    def _install_python(self, sites):
        """A script that is also `sys.executable`, so child processes need no binfmt."""
        npu = ["env", "-i", sys.executable, STAND_IN / "npu.py", self.root]
        command = [
            *("env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONEXECUTABLE={self.python}"),
            f"PYTHONHOME={AARCH64 / 'usr'}",
            f"PYTHONPATH={':'.join(map(str, sites))}",
            f"STAND_IN_NPU=exec {shlex.join(map(str, npu))}",
            # qemu looks for each absolute path under `root` first, and then on the host.
            *("qemu-aarch64-static", "-cpu", "cortex-a76", "-L", self.root),
            *(AARCH64 / "usr/bin/python3", "-S"),
        ]
        self.python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        self.python.chmod(0o755)
