"""Whether the words are right: short texts, the free checks, the listener and its retakes.

    python benchmarks/listening.py MANIFEST [--book FILE] [--only short|limits|damage|retakes]

The manifest has `id|text` rows. Run `make test-tools` first, for Whisper and Kokoro's speakers.
"""

import argparse
import random
import resource
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from renderers import CORES, ours, piper_tts, speechqueue
from texts import short_texts
from word_error import ROOT, as_typed, percent_wrong, transcribe, write_rows

sys.path.insert(0, str(ROOT / "tests"))

from speechqueue.domain.takes import DEFAULT_THRESHOLD
from speechqueue.speech.rendering import free_checks, pipeline
from support.kokoro import make_folder
from support.misreadings import MISREADINGS, misread
from support.speech import new_listener, new_loader, route, samples, say

PIPER = "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"
KOKORO = "af_heart", "am_michael", "bf_emma"
CLIPS_A_VOICE = 48
SLOW_VOICES_SHARE = 8
"""The limits are tried on all sentences in the medium voices, and on one in this many in others."""


def short(folder):
    """Count the short texts that Whisper mishears, beside piper-tts's."""
    texts = short_texts()
    manifest = write_rows(folder, list(enumerate(texts)))
    for voice in PIPER:
        outs = {name: folder / f"{voice}-{name}" for name in ("speechqueue", "piper-tts")}
        ours(voice, manifest, outs["speechqueue"])
        piper_tts(voice)(as_typed(manifest), outs["piper-tts"])
        for name, out in outs.items():
            paths = [out / f"{number}.wav" for number in range(len(texts))]
            pairs = transcribe(texts, paths)
            wrong = [a.replace(" ", "") != b.replace(" ", "") for a, b in pairs]
            longest = max(soundfile.info(path).duration for path in paths)
            print(
                f"{voice}, {name}: {sum(wrong)} of {len(texts)} misheard, {sum(wrong[:60])} of "
                f"them single words; the longest clip lasts {longest:.1f} s",
                flush=True,
            )


def _speaker(folder, voice):
    """A function that renders one text in this process."""
    model, options = (voice, {}) if voice in PIPER else (folder / "kokoro", {"speaker": voice})
    return partial(say, new_loader(), route(model), verify="none", **options)


def _nearest_to_limits(folder, texts, voice):
    nearest, speak = defaultdict(float), _speaker(folder, voice)

    def measure(*take):
        for what, seconds, most_seconds in free_checks.measure_take(*take):
            nearest[what] = max(nearest[what], seconds / most_seconds)
        return free_checks.find_misreading(*take)

    pipeline.find_misreading = measure
    texts = texts if voice.endswith("medium") else texts[::SLOW_VOICES_SHARE]
    failed = [(text, fault) for text in texts if (fault := speak(text).fault)]
    shares = ", ".join(f"{what} {share:.0%}" for what, share in nearest.items())
    return f"{voice}: {len(failed)} of {len(texts)} fail; nearest to its limit: {shares} {failed}"


def limits(folder, texts):
    """Print how near the first takes of real sentences come to each free check's limit."""
    with ProcessPoolExecutor(CORES) as pool:
        for line in pool.map(partial(_nearest_to_limits, folder, texts), (KOKORO[0], *PIPER)):
            print(line, flush=True)


def _listen_to_damage(folder, texts, weights, voice):
    listener, speak = new_listener(weights=weights), _speaker(folder, voice)
    rng, kinds, found = np.random.default_rng(0), list(MISREADINGS), []
    for number, text in enumerate(random.Random(voice).sample(texts, CLIPS_A_VOICE)):
        clip, kind, path = speak(text), kinds[number % len(kinds)], folder / f"{voice}{number}.wav"
        soundfile.write(path, samples(clip), clip.sample_rate)
        scores = (listener.hear(c, text).score for c in (clip, misread(kind, clip, text, rng)))
        found.append((text, path, kind, *scores))
    return found


def damage(folder, texts, weights):
    """Print what the listener catches, and how many undamaged clips it doubts."""
    texts = [text for text in texts if len(text.split()) > 3]
    with ProcessPoolExecutor(CORES) as pool:
        found = pool.map(
            partial(_listen_to_damage, folder, texts, weights), (*KOKORO, *PIPER[::-1])
        )
        texts, paths, kinds, whole, damaged = zip(*(r for rows in found for r in rows), strict=True)
    kinds, whole, damaged = map(np.array, (kinds, whole, damaged))
    pairs = transcribe(texts, paths)
    is_clean = np.array([a.replace(" ", "") == b.replace(" ", "") for a, b in pairs])
    print(f"{len(texts)} clips, of which Whisper hears {is_clean.sum()} without an error")
    for threshold in (0.4, 0.45, DEFAULT_THRESHOLD, 0.55, 0.6):
        print(
            f"  threshold {threshold}: {np.mean(damaged < threshold):.1%} caught; doubted are "
            f"{np.mean(whole < threshold):.1%} of the undamaged, and "
            f"{np.mean(whole[is_clean] < threshold):.1%} of those that Whisper hears right"
        )
    for kind in MISREADINGS:
        print(f"  {kind}: {np.mean(damaged[kinds == kind] < DEFAULT_THRESHOLD):.0%} caught")


def _cpu_seconds(run, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def retakes(folder, manifest):
    """Print the word error with and without `--listen`, and what listening costs."""
    rows = [line.split("|", 1) for line in manifest.read_text().splitlines()]
    render = partial(speechqueue, folder, "render", "--out")
    render(folder / "warm", "--text", "The first use builds the graphs.", "--listen")
    plain = _cpu_seconds(render, folder / "plain", manifest)
    # It finds the first takes stored, so all its time goes to listening and to retakes.
    heard = _cpu_seconds(render, folder / "heard", manifest, "--listen", "--batch", "heard")
    peer = _cpu_seconds(piper_tts(PIPER[0]), as_typed(write_rows(folder, rows)), folder / "peer")
    results = speechqueue(folder, "results", "heard")
    print(
        f"CPU seconds: rendering {plain:.0f}, listening and retakes {heard:.0f}, piper-tts "
        f"{peer:.0f}, which is {heard / peer:.2f} times; listen_seconds add up to "
        f"{sum(row['listen_seconds'] for row in results):.0f}\n"
        f"{sum(row['takes'] > 1 for row in results)} of {len(rows)} jobs were taken again, and "
        f"{sum(bool(row['suspect']) for row in results)} are suspect",
        flush=True,
    )

    def hear(name, its):
        paths = [folder / name / f"{id}.wav" for id, _ in its]
        pairs = transcribe([text for _, text in its], paths)
        return {id: pair for (id, _), pair in zip(its, pairs, strict=True)}

    def differs(id):
        return len({(folder / name / f"{id}.wav").read_bytes() for name in ("plain", "heard")}) > 1

    before, changed = hear("plain", rows), [row for row in rows if differs(row[0])]
    for name, pairs in {"without": before, "with": before | hear("heard", changed)}.items():
        whole, part = (percent_wrong(pairs[id] for id, _ in its) for its in (rows, changed))
        print(f"{name} --listen: {whole:.2f}%; in the {len(changed)} that change, {part:.1f}%")


def main(folder, manifest, book, only, weights):
    def sentences(source, jobs=slice(None)):
        listed = speechqueue(folder, "submit", source, "--dry-run")
        return [text for job in listed[jobs] for text in job["segments"]]

    make_folder(folder / "kokoro", KOKORO)
    if only in (None, "short"):
        short(folder)
    if only in (None, "limits"):
        limits(folder, sentences(manifest) + (sentences(book) if book else []))
    if only in (None, "damage"):  # The scores were fitted on the other rows.
        damage(folder, sentences(manifest, slice(1, None, 2)), weights)
    if only in (None, "retakes"):
        retakes(folder, manifest)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--book", type=Path)
    parser.add_argument("--only", choices=["short", "limits", "damage", "retakes"])
    parser.add_argument("--weights", choices=["int8", "fp32"], help="the listener's, for damage")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
