"""SSML's marks, from a text to the JSON subtitles."""

import io
import json
import re
from contextlib import closing
from dataclasses import replace
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import speechqueue
from speechqueue.jobs.output.archive import zip_batch
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.subtitles import subtitles
from speechqueue.storage.db.database import Database
from support.files import piece, track
from support.slots import HandWorker
from support.text import PIPER, QWEN, script

RATE = 1000


def ssml(text):
    """`{a}` is a mark, and `[2]` a break of so many seconds."""
    text = re.sub(r"\{(\w+)\}", r'<mark name="\1"/>', text)
    return re.sub(r"\[(\d)\]", r'<break time="\1s"/>', f"<speak>{text}</speak>")


def cues_of(text, family=PIPER, **settings):
    """Each spoken word takes a second, and there is no pause but the breaks."""
    pieces = []
    settings |= {"family": family, "sentence_pause": 0, "paragraph_pause": 0}
    for s in script(ssml(text), **settings).segments:
        spans = [(RATE * n, RATE * (n + 1)) for n in range(len(s.spoken.split()))]
        before, after = (round(RATE * p) for p in (s.pause_before_seconds, s.pause_after_seconds))
        pcm, timings = bytes(2 * spans[-1][1]), spans if family == PIPER else None
        pieces.append(
            piece(
                pcm,
                s.text,
                before=before,
                after=after,
                spoken=s.spoken,
                word_spans=timings,
                marks=s.marks,
            )
        )
    return json.loads("".join(subtitles([(0, track(*pieces, rate=RATE))], "json")))


def times(cues):
    return {mark["name"]: mark["time"] for cue in cues for mark in cue.get("marks", ())}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{a}Go {b}on {c} now.{d}", [0, 1, 2, 3]),
        ("Go{a}[1]{b}[2]{c}on", [1, 2, 4]),
        ("{a}[1]{b}[2] {c} Go [1]{d}[1] {e}", [0, 1, 3, 5, 6]),
        ("Go{a}[2]{b}. On", [1, 3]),
        ("Pay {a}$5.50{b} now.", [1, 6]),
        ("$1 {a}$777,777 {b}$2", [2, 10]),
        ('<sub alias="a b c d">X</sub> {a}<sub alias="e">long name</sub>', [4]),
        ('Say "{a}yes" or ab{b}cd', [1, 3.5]),
        ('<prosody rate="slow">Go on</prosody>{a}. {b}Now', [2, 2]),
        ("<s>Go</s><s>{a}+++</s><s>on</s><s>+++{b}</s>", [1, 2]),
        ('Go <bookmark mark="a"/>on', [1]),
    ],
)
def test_a_mark_is_timed_by_the_words_and_breaks_around_it(text, expected):
    assert times(cues_of(text)) == dict(zip("abcde", expected, strict=False))


def test_a_mark_within_a_reading_has_the_time_of_its_written_word():
    [cue] = cues_of("On March {a}4 we go.")
    assert times([cue]) == {"a": cue["words"][2]["start"]} == {"a": 2}


def test_a_mark_keeps_its_word_where_a_sentence_is_cut():
    text = " ".join(f"{{m{n}}}$1," for n in range(30))
    assert list(times(cues_of(text, cap=50)).values()) == list(range(0, 60, 2))


def test_a_mark_is_in_the_cue_of_its_sentence():
    cues = cues_of("One{a}. Two. {b}Three. <s>Four.{c}</s>{d}<s>Five.</s>")
    assert [list(times([cue])) for cue in cues] == [["a"], [], ["b"], ["c"], ["d"]]
    assert "marks" not in cues[1]


def test_without_word_timings_the_time_is_estimated_within_the_sentence():
    first, second = cues_of("{a}Tick tock. {b}Ding {c}dong.{d}", QWEN)
    assert times([first]) == {"a": 0}
    assert times([second]) == {"b": second["start"], "c": pytest.approx(3, abs=0.1), "d": 4}


PARTS = ["{m}", "{m}", " ", " ", "Go", "Dr.", "$5", "million", ".", ",", "…", "[1]", "<s/>", "晴。"]


@given(
    st.lists(st.sampled_from(PARTS), max_size=25).map("".join),
    st.sampled_from([PIPER, QWEN]),
    st.sampled_from([12, 400]),
)
def test_marks_change_no_segment_and_come_out_once_each_in_order(text, family, cap):
    def unmarked(text):
        return [replace(s, marks=()) for s in script(ssml(text), family=family, cap=cap).segments]

    text += " end{m}"
    assert unmarked(text) == unmarked(text.replace("{m}", ""))
    cues = cues_of(text, family, cap=cap)
    assert sum(len(cue.get("marks", ())) for cue in cues) == text.count("{m}")
    found = [mark["time"] for cue in cues for mark in cue.get("marks", ())]
    assert found == sorted(found)


def test_marks_reach_every_export_and_a_change_of_them_renders_nothing(
    database_url, tiny_config, tmp_path
):
    def render(text):
        rows = [{"id": "first", "text": "Hello."}, {"id": "second", "text": ssml(text)}]
        client.submit(rows, voice="tiny", batch="b")
        worker.drain()
        client.export("b", tmp_path / "out", subtitles="json")
        return json.loads((tmp_path / "out" / "second.json").read_bytes())

    with speechqueue.Client() as client, HandWorker(tiny_config) as worker:
        [cue] = render("Go {a}on now.")
        assert times([cue]) == {"a": cue["words"][1]["start"]}
        assert times(render("Go {b}on now.")) == {"b": cue["words"][1]["start"]}
        moved = times(render("Go on {b}now."))
        assert moved == {"b": cue["words"][2]["start"]}
        first, second = client.results("b")
        assert second.segments_reused == second.segments

        client.export("b", tmp_path / "book", format="m4b", subtitles="json")
    in_book = times(json.loads((tmp_path / "book" / "b.json").read_bytes()))
    assert in_book == {"b": pytest.approx(first.audio_seconds + moved["b"], abs=0.002)}
    with closing(Database(database_url)) as db:
        archive = b"".join(zip_batch(db, "b", ExportOptions(subtitles="json")))
    assert times(json.loads(ZipFile(io.BytesIO(archive)).read("second.json"))) == moved
