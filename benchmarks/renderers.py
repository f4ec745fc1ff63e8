"""Our command and its peers, each run from its start until the WAV files are in a new folder."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from speechqueue.speech.families.piper.config import locate

COMMAND = [sys.executable, "-m", "speechqueue"]
CORES = len(os.sched_getaffinity(0))
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_PEERS = Path(__file__).with_name("peers")


def environment(folder):
    """None of the user's settings, and a database in `folder`."""
    others = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHQUEUE_")}
    return others | {"SPEECHQUEUE_DATABASE_URL": f"sqlite:///{folder}/queue.db"}


def speechqueue(folder, *arguments):
    """Run the command, and return what it printed."""
    command = [*COMMAND, *map(str, arguments), "--json"]
    done = subprocess.run(command, env=environment(folder), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def ours(voice, source, out, *options):
    """The database goes into `out`, so each new folder starts from nothing."""
    speechqueue(out, "render", source, "--voice", voice, "--out", out, "--no-reuse", *options)


def list_segments(voice, source):
    """Write what a peer is to speak beside the source, and return that file."""
    jobs = speechqueue(source.parent, "submit", source, "--voice", voice, "--dry-run")
    (listing := source.with_suffix(".json")).write_text(json.dumps(jobs))
    return listing


@dataclass(frozen=True)
class Peer:
    name: str
    script: str
    model: Path
    threads: int = 1
    """Each process's. There are as many processes as fill the cores."""

    def __call__(self, listing, out):
        shape = map(str, (CORES // self.threads, self.threads))
        command = [sys.executable, _PEERS / self.script, self.model, listing, out, *shape]
        subprocess.check_call(command)


def piper_tts(voice):
    return Peer("piper-tts", "run_piper.py", locate(voice, ".onnx"))


def piper_peers(voice, folder):
    copy = folder / "voice.onnx"
    subprocess.check_call([sys.executable, _PEERS / "to_sherpa.py", locate(voice, ".onnx"), copy])
    return piper_tts(voice), Peer("sherpa-onnx", "run_sherpa.py", copy)


def kokoro_peers(model, speaker, folder):
    """`model` is the folder of the hub's files."""
    copy = folder / "voice.onnx"
    subprocess.check_call([sys.executable, _PEERS / "copy_kokoro.py", model, speaker, copy])
    return Peer("kokoro-onnx", "run_kokoro_onnx.py", copy), Peer(
        "sherpa-onnx", "run_sherpa.py", copy
    )
