"""Check a Qwen3-TTS checkpoint against the official package: parity, and Whisper's word error.

    python benchmarks/qwen_real.py Qwen/Qwen3-TTS-12Hz-0.6B-Base clip.wav --transcript "..."
    python benchmarks/qwen_real.py Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice --speaker ryan
    python benchmarks/qwen_real.py Qwen/Qwen3-TTS-12Hz-1.7B-VoiceDesign --instructions "..."

Run `make test-tools` first. It exits with 1 if a check fails, and leaves the audio in `--out`.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from renderers import environment, speechqueue
from word_error import word_error

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speechqueue import Client, InputError
from speechqueue.domain.voices import Model
from speechqueue.jobs.voices.cloning import read_recording
from speechqueue.jobs.voices.speakers import find_speaker
from speechqueue.speech.decoding.functions import Stateful, decode
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.families.qwen3 import describe, open_weights
from speechqueue.speech.families.qwen3.cloning.clone import encode_recording
from speechqueue.speech.families.qwen3.config import LANGUAGES
from speechqueue.speech.families.qwen3.talker import frame_cap
from speechqueue.speech.memory.parts import LoadOptions
from speechqueue.workers.config import locate
from support import qwen
from support.qwen import snr_db
from support.speech import saying

TEXTS = [
    "The ferry leaves the harbour as soon as the fog has lifted.",
    "Please keep your ticket until you reach the other side.",
    "Hot drinks and sandwiches are sold on the upper deck.",
    "Would the owner of a small brown dog come to the front desk?",
    "We are sorry for the delay, which was caused by a low tide.",
    "Children must stay with an adult while the ship is moving.",
    "The last bus into town waits for every passenger.",
    "Thank you for sailing with us, and have a pleasant evening.",
]
WORD_ERROR_MARGIN = 5
"""Points by which ours may exceed the official package's, since both draw at random."""
MOST_WORD_ERROR = 50
"""Past this, in percent, it is not speech, however the official package fares."""
SPACED_LANGUAGES = [code for code in LANGUAGES if code not in ("ja", "zh")]
"""Those whose words can be counted."""


def parity(model, segment, official):
    """Yield each stage's name, figure, unit and floor. Later stages get the official codes.

    A tie that rounding breaks the other way changes all later codes, so those are compared on
    the same inputs, and one in a hundred may differ.
    """
    weights = open_weights(Model(model, "fp32"))
    exact, codes = weights.acoustic()[-1].load(LoadOptions()), official["codes"].T

    if segment.recording:
        clone = encode_recording(exact.checkpoint, segment.recording)
        yield "speaker embedding", snr_db(official["speaker"], clone.speaker), "dB", 80
        if clone.transcript:
            equal = official["reference_codes"] == clone.frames.T
            yield "reference codes", 100 * np.mean(equal), "%", 99
    yield "prompt", snr_db(official["prompt"], qwen.prompt_for(exact, segment)), "dB", 80
    yield (
        "talker",
        snr_db(official["hidden"], qwen.talker_states(exact, segment, codes)),
        "dB",
        80,
    )
    _, logits = qwen.predictor_outputs(exact, official["hidden"], codes)
    yield "predictor's codes", 100 * np.mean(logits.argmax(-1) == codes.T[1:]), "%", 99

    offline = Stateful(weights.layout, weights.decoder().load(LoadOptions()))
    audio = decode(offline, codes, official["reference_codes"].T)
    yield "decoder", snr_db(official["audio"], audio), "dB", 90

    rounded = open_weights(Model(model, "int8")).acoustic()[-1].load(LoadOptions())
    talker_db, predictor_db = qwen.forced_snr_db(exact, rounded, segment, codes)
    yield "8-bit talker", talker_db, "dB", 35
    yield "8-bit predictor", predictor_db, "dB", 35


def speak(folder, cases, options, out):
    """Both speak every case with their defaults. Returns each one's folder of WAVs."""
    ours, theirs = out / "speechqueue", out / "official"
    theirs.mkdir(parents=True, exist_ok=True)
    qwen.run_official("speak.py", qwen.write_cases(cases, folder), theirs, all_cores=True)

    manifest = folder / "texts.jsonl"
    rows = [{"id": case["name"], "text": case["text"], **options} for case in cases]
    manifest.write_text("\n".join(map(json.dumps, rows)))
    speechqueue(folder, "render", manifest, "--out", ours)
    return ours, theirs


def report(name, figure, unit, rule, passed):
    print(f"{'ok' if passed else 'FAILED':7}{name:18}{figure:7.1f} {unit:3}({rule})", flush=True)
    return passed


def main(folder, model, clip, transcript, speaker, instructions, language, texts, out):
    model, texts = locate(model, Path.cwd()), texts or TEXTS
    options = {"voice": "v", "language": language, "speaker": speaker, "instructions": instructions}
    # A bad request or checkpoint gets our message, not the official traceback.
    with Client(environment(folder)["SPEECHQUEUE_DATABASE_URL"]) as client:
        client.add_voice("v", model, clip, transcript)
        client.dry_run(texts, **options)
    open_weights(Model(model))

    voice, reference = describe(Model(model)), clip and read_recording(clip, transcript)
    speaker = find_speaker(voice, speaker) or next(iter(voice.speakers), None)
    cases = [
        {"name": str(number), "model": model, "text": text, "max_frames": frame_cap(text)}
        | {"language": LANGUAGES[language], "speaker": speaker, "instructions": instructions}
        | {"transcript": reference and reference.transcript}
        for number, text in enumerate(texts, 1)
    ]

    qwen.record_official(cases[:1], np.frombuffer(reference.pcm if clip else b"", "<i2"), folder)
    style = {"speaker": speaker, "style_prompt": instructions}
    segment = saying(texts[0], language=language, greedy=True, recording=reference, **style)
    stages = parity(model, segment, qwen.read_official(folder)["1"])
    passed = [
        report(name, figure, unit, f"{floor} or more", figure >= floor)
        for name, figure, unit, floor in stages
    ]

    ours, theirs = (
        word_error(texts, [wavs / f"{case['name']}.wav" for case in cases], language)
        for wavs in speak(folder, cases, options, out)
    )
    most = min(theirs + WORD_ERROR_MARGIN, MOST_WORD_ERROR)
    rule = f"{most:.1f} or less; the official package has {theirs:.1f}"
    return report("word error", ours, "%", rule, ours <= most) and all(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub name or a folder")
    parser.add_argument("clip", type=Path, nargs="?", help="a recording to clone, for a Base")
    parser.add_argument("--transcript", help="the recording's words")
    parser.add_argument("--speaker", help="for a CustomVoice (default: its first)")
    parser.add_argument("--instructions", help="for a VoiceDesign, or the 1.7B CustomVoice")
    parser.add_argument("--language", choices=SPACED_LANGUAGES, default="en")
    parser.add_argument(
        "--text", dest="texts", action="append", help="in place of the English ones"
    )
    parser.add_argument("--out", type=Path, default=Path("out/qwen-real"))
    arguments = parser.parse_args()
    if arguments.language != "en" and not arguments.texts:
        parser.error("give a few sentences in that language, each with --text")
    try:
        with TemporaryDirectory() as scratch:
            sys.exit(not main(Path(scratch), **vars(arguments)))
    except (InputError, SpeechError) as error:
        sys.exit(f"error: {error}")
