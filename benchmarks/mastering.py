"""A chapter as it is delivered: what FFmpeg's meters read, and what limiting costs in word error.

    python benchmarks/mastering.py CHAPTER.txt [OPTION...]

The options go to `render`. Run `.ci/install-qwen-oracle` first: Whisper runs there.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile
from renderers import speechqueue
from word_error import percent_wrong, transcribe

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.files import loudness, packet_sizes, probe, rms_db, sound_span

TARGETS_LUFS = -16, -14
HEARD_LUFS = -16
FORMATS = "wav", "mp3", "opus", "m4b", "ulaw", "g722"
WHISPER_SECONDS = 28  # It hears 30 at most.


def export(folder, name, *options):
    exported = speechqueue(folder, "export", "chapter", "--out", folder / name, *options)
    return [folder / name / file for file in exported["files"]]


def passages(cues):
    """Join sentences into passages that Whisper can hear whole. One that is too long is cut."""
    found = []
    for cue in cues:
        for part in cue["words"] if cue["end"] - cue["start"] > WHISPER_SECONDS else [cue]:
            if found and part["end"] - found[-1]["start"] <= WHISPER_SECONDS:
                found[-1].update(text=f"{found[-1]['text']} {part['text']}", end=part["end"])
            else:
                found.append(dict(part))
    return found


def report_word_error(path, parts):
    audio, rate = soundfile.read(path, dtype="int16")
    clips = [path.with_name(f"part-{number}.wav") for number in range(len(parts))]
    for clip, part in zip(clips, parts, strict=True):
        soundfile.write(clip, audio[round(part["start"] * rate) : round(part["end"] * rate)], rate)
    # Whisper's normal form knows only the straight apostrophe, and drops what is in brackets.
    plain = str.maketrans("’()[]", "'    ")
    pairs = transcribe([part["text"].translate(plain) for part in parts], clips)
    words = sum(len(written.split()) for written, _ in pairs)
    print(f"  word error: {percent_wrong(pairs):.2f}% of {words:,} words", flush=True)


def report_level(path):
    lufs, peak_db = loudness(path)
    print(f"  {path.suffix[1:]}: {lufs} LUFS, peak {peak_db} dB", flush=True)


def report_acx(path):
    stream, (head, tail) = probe(path)["streams"][0], sound_span(path)
    noise_db = max(rms_db(path, *turn, "atrim=end=0.5") for turn in ((), ("areverse",)))
    print(
        f"  {stream['sample_rate']} Hz, {stream['bit_rate']} bit/s in frames of "
        f"{sorted(packet_sizes(path))} bytes, RMS {rms_db(path):.1f} dB, "
        f"peak {loudness(path)[1]} dB, noise {noise_db:.1f} dB, room tone {head:.1f} s and "
        f"{tail:.1f} s, {float(stream['duration']) / 60:.1f} minutes",
        flush=True,
    )


def main(folder, chapter, *options):
    speechqueue(folder, "render", chapter, "--batch", "chapter", "--out", folder, *options)
    plain, cues = export(folder, "plain", "--subtitles", "json")
    parts = passages(json.loads(cues.read_text()))
    print("as rendered")
    report_level(plain)
    report_word_error(plain, parts)
    for lufs in TARGETS_LUFS:
        print(f"--loudness {lufs}")
        formats = (word for format in FORMATS for word in ("--format", format))
        paths = export(folder, f"at{lufs}", "--loudness", lufs, *formats)
        for path in paths:
            report_level(path)
        if lufs == HEARD_LUFS:
            report_word_error(paths[0], parts)
    print("--preset acx")
    report_acx(*export(folder, "acx", "--preset", "acx"))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
