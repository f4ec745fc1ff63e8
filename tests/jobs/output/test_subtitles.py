import json
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.domain.jobs import Book
from speechqueue.jobs.output.exporter import Exporter
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.subtitles import subtitles
from support.files import RATE, decoded, piece, track, voiced


def written(format, *pieces, rate=RATE):
    return "".join(subtitles([(0, track(*pieces, rate=rate))], format))


def word_times(text, spoken):
    """Each written word's times, where each spoken word takes one second."""
    count = len(spoken.split())
    spans = [(10 * n, 10 * n + 10) for n in range(count)]
    timed = piece(bytes(20 * count), text, spoken=spoken, word_spans=spans)
    (cue,) = json.loads(written("json", timed, rate=10))
    return [(word["text"], word["start"], word["end"]) for word in cue["words"]]


def test_cues_hold_the_users_words_and_leave_out_the_pauses():
    first = piece(voiced(1), "It is\n$5.", spoken="It is five dollars.", after=RATE // 2)
    pieces = first, piece(voiced(2), "Go {on}.", before=3600 * RATE)
    assert written("srt", *pieces) == (
        "1\n00:00:00,000 --> 00:00:01,000\nIt is $5.\n\n"
        "2\n01:00:01,500 --> 01:00:03,500\nGo {on}.\n\n"
    )
    assert written("vtt", *pieces).startswith("WEBVTT\n\n00:00:00.000 --> 00:00:01.000\nIt is $5.")
    assert json.loads(written("json", *pieces))[1] == {
        "text": "Go {on}.",
        "start": 3601.5,
        "end": 3603.5,
    }


def test_text_that_looks_like_markup_stays_text():
    text = "<b>A</b> & {\\an8} --> 1 < 2"
    marked = piece(voiced(1), text)
    assert "&lt;b&gt;A&lt;/b&gt; &amp; {\\an8} --&gt; 1 &lt; 2" in written("vtt", marked)
    line = written("srt", marked).splitlines()[2]
    assert line.replace("\u2060", "") == text
    assert not any(mark in line for mark in ("<b", "</", "{\\", "-->"))


def test_a_piece_of_several_sentences_is_parted_at_its_pauses():
    def pause(seconds):
        return bytes(2 * round(seconds * RATE))

    pcm = voiced(0.6) + pause(0.15) + voiced(1.25) + pause(0.4) + voiced(1) + pause(0.3) + voiced(2)
    text = "Well, Dr. Lee came. It cost $5. Then we all went home again."
    cues = json.loads(written("json", piece(pcm, text)))
    assert [cue["text"] for cue in cues][:2] == ["Well, Dr. Lee came.", "It cost $5."]
    times = [time for cue in cues for time in (cue["start"], cue["end"])]
    assert times == pytest.approx([0, 2, 2.4, 3.4, 3.7, 5.7], abs=0.02)


@pytest.mark.parametrize(
    ("text", "spoken", "times"),
    [
        ("Pay $5.50 and go.", "Pay five dollars and fifty cents and go.", [0, 1, 6, 7, 8]),
        ("Dr. Lee, 9:05 pm", "Doctor Lee, nine oh five P M", [0, 1, 2, 6, 7]),
        ("2026-03-04, 9:05", "March fourth, twenty twenty-six, nine oh five", [0, 4, 7]),
        ("A $5 million deal", "A five million dollar deal", [0, 1, 2, 4, 5]),
        ("**Hi** 😀 there", "Hi there", [0, 1, 1, 2]),
    ],
)
def test_word_timings_are_those_of_the_written_words(text, spoken, times):
    expected = [(word, *span) for word, span in zip(text.split(), pairwise(times), strict=True)]
    assert word_times(text, spoken) == expected


WORDS = st.lists(st.sampled_from(["a", "b", "c", "$5", "—"]), min_size=1).map(" ".join)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(WORDS, WORDS)
def test_every_written_word_is_timed_once_and_in_order(text, spoken):
    words = word_times(text, spoken)
    times = [time for _, *span in words for time in span]
    assert [word for word, *_ in words] == text.split()
    assert times == sorted(times)
    assert (times[0], times[-1]) == (0, len(spoken.split()))


def test_cues_stay_with_their_audio_for_an_hour(tmp_path):
    """Odd lengths and a changed rate would show any rounding that adds up."""
    hour = track(*[piece(voiced(2.7183), before=19_997)] * 1000)
    assert hour.samples > 3600 * RATE
    Exporter(
        tmp_path, FolderOptions.from_values({"format": "ulaw", "subtitles": "srt"}), "b", Book()
    ).add(hour)
    starts = subprocess.check_output(
        ["ffprobe", "-v", "error", "-show_entries", "packet=pts_time", "-of", "csv=p=0", "a.srt"],
        cwd=tmp_path,
    )
    sounding = np.flatnonzero(np.abs(decoded(tmp_path / "a.ulaw")) > 500)
    onsets = sounding[np.diff(sounding, prepend=-8000) > 4000] / 8000
    assert onsets[-1] > 3600
    assert onsets == pytest.approx(list(map(float, starts.split())), abs=0.01)


def test_a_packed_segment_is_split_into_sentences_by_its_jobs_language():
    sentences = ["Am 3. Oktober kommt Prof. Weber.", "Er bleibt z. B. zwei Tage."]
    german = track(piece(voiced(4), " ".join(sentences)), language="de")
    assert [
        cue["text"] for cue in json.loads("".join(subtitles([(0, german)], "json")))
    ] == sentences
