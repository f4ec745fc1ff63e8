"""Random Qwen3-TTS checkpoints, a recording, and the official package's results on them.

The official package runs in its own environment, which `.ci/install-qwen-oracle` makes. What it
writes is kept under `build/` until one of the scripts that wrote it changes.
"""

import functools
import hashlib
import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from speechqueue.domain.voices import Model, Recording
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.families.acoustic import End, Frames, Start
from speechqueue.speech.families.qwen3 import open_weights
from speechqueue.speech.families.qwen3.cloning.clone import encode_recording
from speechqueue.speech.files.cache import read_entry
from speechqueue.speech.memory.parts import LoadOptions
from support.speech import saying

SCRIPTS = Path(__file__).with_name("qwen_oracle")
BUILD = Path(__file__).parents[2] / "build"
ORACLE_PYTHON = BUILD / "qwen-oracle/bin/python"

TRANSCRIPT = "The ferry leaves at nine, and the other one follows it an hour later."
ENGLISH = "There's a café by the iPhone shop; it sold 1,204 buns."
RUSSIAN = (
    "На столе стоит старая лампа, и она светит всю ночь, пока за окном идёт тихий дождь, по "
    "пустой улице изредка проезжает трамвай, а сонный сторож обходит двор с фонарём, проверяет "
    "замки на воротах, считает мокрые ступени и думает о том, что утром придёт паром и привезёт "
    "ему письмо от младшей сестрёнки."
)

DESCRIPTION = "A hoarse old sailor, with a low voice."
INSTRUCTIONS = "Whisper, and slow down at the end."


class Case(NamedTuple):
    kind: str
    text: str
    language: str
    transcript: str | None = None
    speaker: str | None = None
    instructions: str | None = None


CLONE_CASES = {
    f"{case.kind}-{case.language}-{name}": case._replace(transcript=transcript)
    for case in [
        Case("tiny", ENGLISH, "english"),
        Case("tiny", RUSSIAN[:48], "russian"),
        Case("projected", "Yes.", "auto"),
    ]
    for name, transcript in {"transcript": TRANSCRIPT, "speaker": None}.items()
}
CASES = CLONE_CASES | {
    "custom-first": Case("custom", "Mind the gap.", "auto", None, "serena"),
    "custom-plain": Case("custom", "小心空隙。", "chinese", None, "uncle_fu"),
    "custom-instructed": Case("custom", "Mind the gap.", "english", None, "uncle_fu", INSTRUCTIONS),
    "dialect-auto": Case("custom", "小心空隙。", "auto", None, "eric"),
    "dialect-chinese": Case("custom", "小心空隙。", "chinese", None, "eric", "小声说。"),
    "dialect-english": Case("custom", "Mind the gap.", "english", None, "eric"),
    "small-instructed": Case("custom_small", "Mind the gap.", "auto", None, "serena", INSTRUCTIONS),
    "design": Case("design", "Mind the gap.", "english", instructions=DESCRIPTION),
    "design-instructed": Case(
        "design", "Mind the gap.", "auto", instructions=f"{DESCRIPTION}\n{INSTRUCTIONS}"
    ),
}


def run_official(script, *arguments, all_cores=False):
    """Run one of the oracle's scripts in its environment, and return what it printed."""
    assert ORACLE_PYTHON.exists(), "run .ci/install-qwen-oracle first"
    # Without kept bytecode, each run would compile torch and transformers again.
    # librosa would compile functions that the package never calls.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "NUMBA_DISABLE_JIT": "1"}
    if not all_cores:  # On a busy machine, torch's threads spin for minutes over a tiny model.
        environment["OMP_NUM_THREADS"] = "1"
    command = [ORACLE_PYTHON, SCRIPTS / script, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def kept(name, build, script, *inputs):
    digest = hashlib.sha256((SCRIPTS / script).read_bytes() + repr(inputs).encode())
    entry = BUILD / "qwen-fixtures" / f"{name}-{digest.hexdigest()[:12]}"
    return read_entry(entry, build, Path)[0]


def checkpoint(kind="tiny"):
    """The folder of one of the kinds in `qwen_oracle/checkpoints.py`."""
    tiny = ["tiny", "projected", "custom", "custom_small", "design", "endless"]
    kinds = ["full"] if kind == "full" else tiny
    script = "checkpoints.py"
    return kept(kinds[0], lambda folder: run_official(script, folder, *kinds), script) / kind


def hum(seconds=5.63, pitch_hz=140):
    """A gliding, pulsing tone with some breath, as 16-bit samples at 24 kHz."""
    time = np.arange(round(seconds * 24_000)) / 24_000
    phase = 2 * np.pi * pitch_hz * (time + 0.02 * np.sin(5 * time))
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 9))
    breath = np.random.default_rng(0).normal(0, 0.1, len(time))
    return ((tone * (1.1 + np.sin(9 * time)) + breath) * 3000).astype("<i2")


def clip(transcript=TRANSCRIPT, samples=None):
    pcm = (hum() if samples is None else samples).tobytes()
    return Recording(
        hashlib.sha256(pcm + repr(transcript).encode()).hexdigest(), pcm, 24_000, transcript
    )


def write_cases(cases, folder):
    """The oracle's input, in which every case of a Base clones the folder's `clip.wav`."""
    path = folder / "cases.json"
    path.write_text(json.dumps([case | {"clip": str(folder / "clip.wav")} for case in cases]))
    return path


def record_official(cases, samples, folder):
    """Have the official package speak `cases` into `folder`. A Base clones `samples`."""
    soundfile.write(folder / "clip.wav", samples, 24_000)
    run_official("record.py", write_cases(cases, folder), folder / "official.npz")


def read_official(folder):
    """Each case's arrays, by name."""
    records = defaultdict(dict)
    for key, array in np.load(folder / "official.npz").items():
        case, name = key.split("/")
        records[case][name] = array
    return dict(records)


@functools.cache
def official():
    cases = [
        {"name": name, "model": str(checkpoint(case.kind)), "max_frames": 200} | case._asdict()
        for name, case in CASES.items()
    ]
    record = functools.partial(record_official, cases, hum())
    return read_official(kept("official", record, "record.py", cases, clip().digest))


def segment(name):
    """The case as a worker gets it. Instructions that the package drops never get that far."""
    case = CASES[name]
    return saying(
        case.text,
        language=case.language,
        greedy=True,
        recording=clip(case.transcript) if name in CLONE_CASES else None,
        speaker=case.speaker,
        style_prompt=None if case.kind == "custom_small" else case.instructions,
    )


@functools.cache
def weights(kind="tiny", precision="fp32"):
    return open_weights(Model(str(checkpoint(kind)), precision))


@functools.cache
def talker(kind="tiny", precision="fp32", choice=0):
    """The acoustic model, with the largest bundle size or a later `choice`."""
    return weights(kind, precision).acoustic()[choice].load(LoadOptions())


@dataclass
class Outcome:
    starts: list[Start] = field(default_factory=list)
    frames: list[list[int]] = field(default_factory=list)
    ending: End | SpeechError | None = None


def generate(acoustic, segments):
    outcomes = [Outcome() for _ in segments]
    for tick in acoustic.generate(segments):
        for index, event in tick:
            outcome = outcomes[index]
            assert outcome.ending is None
            if isinstance(event, Start):
                outcome.starts.append(event)
                outcome.frames.clear()
            elif isinstance(event, Frames):
                outcome.frames += event.frames.tolist()
            else:
                outcome.ending = event
    return outcomes


def snr_db(reference, other):
    assert reference.shape == other.shape
    noise = np.square(reference - other, dtype=np.float64).sum()
    return 10 * np.log10(np.square(reference, dtype=np.float64).sum() / max(noise, 1e-30))


def prompt_for(acoustic, segment):
    """The segment's prompt, embedded."""
    clone = segment.recording and encode_recording(acoustic.checkpoint, segment.recording)
    return acoustic.embedder.prompt(acoustic.prompter.prompt(segment, clone))


def talker_states(acoustic, segment, frames):
    """The talker's hidden states when it is made to say `frames`."""
    prompt = prompt_for(acoustic, segment)
    cache = acoustic.talker.cache(1, len(prompt) + len(frames))
    states = [cache.feed(prompt[None])[0]]
    states += [cache.feed(step[None, None])[0] for step in acoustic.embedder.frames(frames[:-1])]
    return np.concatenate(states)


def predictor_outputs(acoustic, hidden, frames):
    """The predictor's hidden states and logits on `frames`, each as [pass, frame, width]."""
    embedder = acoustic.embedder
    cache = acoustic.predictor.cache(len(frames), 16)
    cache.feed(hidden[:, None])
    later = [cache.feed(embedder.codes(i, frames[:, i])[:, None], head=i) for i in range(15)]
    return tuple(map(np.stack, zip(*later, strict=True)))


def forced_snr_db(exact, rounded, segment, frames):
    """The SNR of one model's talker and predictor against another's, on the same inputs."""
    hidden = [talker_states(model, segment, frames) for model in (exact, rounded)]
    later = [predictor_outputs(model, hidden[0], frames)[0] for model in (exact, rounded)]
    return snr_db(*hidden), snr_db(*later)
