"""Each layout is read back by the tool that it is for, or as that tool reads it."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import soundfile

from speechqueue import InputError
from speechqueue.jobs.inputs.reader import read_inputs
from support.exports import export, listing, results
from support.files import piece, track, voiced

SOUND = voiced(0.5)
TEXTS = {
    "007": ("It costs $5.", "It costs five dollars."),
    "test/dev-1": ('"Yes," he said.', '"Yes," he said.'),
    "a b/é::[1]": ("NA", "NA"),
    "train": ("Line\u2028two", "Line two"),
}
TRACKS = [track(piece(SOUND, text, spoken=spoken), id=id) for id, (text, spoken) in TEXTS.items()]
ONE_LINE = {id: tuple(" ".join(text.split()) for text in both) for id, both in TEXTS.items()}

# Without PyTorch, `datasets` can give audio only as Arrow's paths.
LOAD = """if True:
    import datasets, json, sys
    splits = datasets.load_dataset("audiofolder", data_dir=sys.argv[1], streaming=True)
    [(name, split)] = splits.items()
    assert name == "train" and isinstance(split.features["audio"], datasets.Audio)
    print(json.dumps([row for rows in split.with_format("arrow") for row in rows.to_pylist()]))"""


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_our_reader_takes_the_ljspeech_layout_back(tmp_path):
    export(tmp_path, *TRACKS, layout="ljspeech")
    assert (tmp_path / "metadata.csv").read_text().startswith("007|It costs $5.|It costs five")
    manifest = read_inputs(tmp_path / "metadata.csv")
    assert manifest.problems == []
    assert {r.id: (r.extra["transcription"], r.text) for r in manifest.requests} == ONE_LINE
    assert all((tmp_path / f"wavs/{id}.wav").is_file() for id in TEXTS)
    assert [row["path"] for row in results(tmp_path)] == [f"wavs/{id}.wav" for id in TEXTS]


def test_ljspeech_text_never_breaks_its_line(tmp_path):
    export(tmp_path, track(piece(SOUND, '"A | b\n""c"""')), layout="ljspeech")
    [request] = read_inputs(tmp_path / "metadata.csv").requests
    assert request.text == '"A b " "c" " "'


def test_datasets_loads_the_audiofolder(tmp_path):
    rows = [{"id": id, "voice": "v", "speaker": None} for id in TEXTS]
    export(out := tmp_path / "set", *TRACKS, rows=rows, layout="audiofolder", format="flac")
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", LOAD, out], env=os.environ | offline)
    loaded = json.loads(printed)
    assert {row["id"]: (row["text"], row["normalized_text"]) for row in loaded} == ONE_LINE
    for row, result in zip(loaded, results(out), strict=True):
        assert Path(row["audio"]["path"]) == out / result["path"]
        assert soundfile.read(row["audio"]["path"], dtype="int16")[0].tobytes() == SOUND


def test_nemo_gets_paths_from_the_manifest_true_durations_and_numbered_speakers(tmp_path):
    rows = [{"id": id, "voice": "v", "speaker": "xyx"[n % 3]} for n, id in enumerate(TEXTS)]
    export(tmp_path, *TRACKS, rows=rows, layout="nemo", sample_rate=16_000, tail_silence=0.25)
    lines = json_lines(tmp_path / "manifest.json")
    assert [(line["text"], line["normalized_text"]) for line in lines] == list(ONE_LINE.values())
    assert [line["speaker"] for line in lines] == [0, 1, 0, 0]
    for line in lines:
        assert (
            soundfile.info(tmp_path / line["audio_filepath"]).duration == line["duration"] == 0.75
        )


def test_words_that_were_spoken_from_phonemes_are_listed_as_written(tmp_path):
    said = piece(SOUND, "Ask Siobhan, for $5.", spoken="Ask [[ʃɪ vˈɔːn]], for five dollars.")
    export(tmp_path, track(said, piece(SOUND, "Go.")), layout="nemo")
    [line] = json_lines(tmp_path / "manifest.json")
    assert line["normalized_text"] == "Ask Siobhan, for five dollars. Go."


def test_a_current_set_is_not_read_again(tmp_path):
    export(tmp_path, *TRACKS, layout="nemo")
    unread = [replace(each, read=lambda: pytest.fail("it was read")) for each in TRACKS]
    assert export(tmp_path, *unread, layout="nemo").written == 0


def test_a_suspect_is_left_out_and_loses_its_files_and_its_place_in_other_manifests(tmp_path):
    a, b = (replace(TRACKS[0], id=id) for id in "ab")
    export(tmp_path, a, b, layout="nemo", format="flac")
    export(tmp_path, a, b, layout="ljspeech")
    rows = [{"id": "a", "suspect": None}, {"id": "b", "suspect": "a word is missing"}]
    exported = export(tmp_path, a, b, rows=rows, layout="ljspeech")
    assert (exported.suspects_left_out, exported.removed, exported.is_complete) == (1, 3, True)
    assert listing(tmp_path) == ["metadata.csv", "results.csv", "wavs/a.flac", "wavs/a.wav"]
    assert [each.id for each in read_inputs(tmp_path / "metadata.csv").requests] == ["a"]
    assert [row["path"] for row in results(tmp_path)] == ["wavs/a.wav", ""]


def test_a_set_of_two_rates_gets_a_warning(tmp_path):
    other = track(piece(SOUND), id="b", rate=24_000)
    [warning] = export(tmp_path, TRACKS[0], other, layout="nemo").warnings
    assert "mixes 22050 and 24000 Hz" in warning


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"layout": "ljspeech", "format": "flac"}, "ljspeech takes one format: wav"),
        ({"layout": "nemo", "format": ["wav", "flac"]}, "nemo takes one format"),
        ({"layout": "nemo", "join": True}, "a file for each job"),
        ({"layout": "kaldi"}, "layout: .*'ljspeech'"),
    ],
)
def test_what_a_layout_cannot_hold_is_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        export(tmp_path, *TRACKS, **values)
