import json
import subprocess
import unicodedata
from itertools import accumulate, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechqueue.domain.jobs import Book
from speechqueue.jobs.output import exporter, outputs
from speechqueue.jobs.output.options import FolderOptions
from speechqueue.jobs.output.subtitles import subtitles
from support.captions import assert_fit, read_captions
from support.files import RATE, piece, track, voiced

URL = "https://www.example.com/reports/2026/annual/ferry-costs-and-benefits.html"
LONG = (
    "When the last ferry of the evening pulled away from the quay, Dr. Lee stood at the rail with "
    "her coat buttoned to the chin, and watched the lights sink into the fog."
)


def said(text, word_ms=300, timed=True, **pauses_ms):
    """A segment at 1 kHz, so that a sample is a millisecond. `word_ms` may be one for each word."""
    lengths = word_ms if isinstance(word_ms, list) else [word_ms] * len(text.split())
    edges = list(accumulate(lengths, initial=0))
    spans = list(pairwise(edges)) if timed else None
    return piece(b"\0\x10" * edges[-1], text, word_spans=spans, **pauses_ms)


def shown(*pieces, format="srt", rate=1000, language="en"):
    whole = track(*pieces, rate=rate, language=language)
    return read_captions("".join(subtitles([(0, whole)], format)))


def texts(captions):
    return ["\n".join(caption.lines) for caption in captions]


def test_a_long_sentence_is_cut_at_its_clauses_when_they_are_heard():
    assert shown(said(LONG)) == [
        (["When the last ferry of the evening", "pulled away from the quay,"], 0, 3600),
        (["Dr. Lee stood at the rail", "with her coat buttoned to the chin,"], 3600, 7500),
        (["and watched the lights sink into the fog."], 7500, 9900),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["x" * 20 + " " + "y" * 21],
        ["x" * 42, "y" * 42],
        ["Nobody aboard could remember", "seeing such dreadful weather"],
        ["She gave the parcel and the letters", "to Dr. Lee before the boat left."],
        ["It was the mayor's own brother—", "a small man with a moustache."],
        ["e\u0301" * 20 + " " + "o\u0308" * 21],
        ["<b> & <i> & <u> & --> & {\\an8} & <s> &amp;"],
    ],
)
@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_lines_are_balanced_by_what_is_seen_and_keep_phrases_whole(lines, format):
    text = " ".join(lines).replace("— ", "—")
    assert [caption.lines for caption in shown(said(text), format=format)] == [lines]


def test_french_marks_stay_with_their_words():
    text = "Il demanda encore au vieux capitaine : « Pourquoi partons-nous si tard ce soir ? »"
    lines = [line for caption in shown(said(text), language="fr") for line in caption.lines]
    assert len(lines) > 1
    assert not any(line[0] in ":?»" or line[-1] == "«" for line in lines)


@pytest.mark.parametrize("words", range(15, 40))
def test_no_word_is_left_over_to_flash_alone(words):
    captions = shown(said(" ".join(["ferry"] * words)))
    assert min(len(text.split()) for text in texts(captions)) >= 6


def test_slow_speech_is_cut_by_its_time():
    captions = shown(said("Please hold the line, and we will call you.", word_ms=1300))
    assert texts(captions) == ["Please hold the line,", "and we will call you."]


def test_a_url_is_broken_at_its_slashes():
    captions = shown(said(f"See {URL} today.", [300, 16_000, 400]))
    assert_fit(captions, f"See {URL} today.")
    assert all(line[-1] in "/-" for c in captions[:-1] for line in c.lines)


def test_a_word_that_outlasts_a_caption_is_shown_whole_from_its_start():
    captions = shown(said("It cost $1,234,567.89 in all.", [500, 500, 9000, 500, 500]))
    assert captions[1:] == [(["$1,234,567.89"], 1000, 8000), (["in all."], 10_000, 11_000)]


def test_chinese_is_cut_at_its_commas_into_lines_of_21():
    clauses = ["傍晚最后一班渡轮缓缓离开码头的时候，", "李医生独自站在船尾的栏杆旁边，"]
    clauses += ["看着小镇的灯光一点一点沉入浓雾之中，", "心里想着明天还要去看望的病人。"]
    captions = shown(said("".join(clauses), 13_000), language="zh")
    assert [caption.lines for caption in captions] == [clauses[:2], clauses[2:]]


def test_thai_keeps_its_vowels_and_marks_with_their_consonants():
    text = "เรือข้ามฟากเที่ยวสุดท้ายแล่นออกจากท่าไปในสายหมอก" * 5
    captions = shown(said(text, 20_000), language="th")
    assert_fit(captions, text)
    for line in (line for caption in captions for line in caption.lines):
        assert unicodedata.category(line[0]) != "Mn"
        assert line[0] not in "าะ"
        assert line[-1] not in "เแโใไ"


def test_without_word_timings_a_clause_starts_when_its_pause_ends():
    pause = bytes(2 * RATE * 3 // 10)
    pcm = voiced(4.2) + pause + voiced(3) + pause + voiced(2.5)
    captions = shown(piece(pcm, LONG), rate=RATE)
    assert texts(captions) == texts(shown(said(LONG)))
    assert [caption.start_ms for caption in captions] == pytest.approx([0, 4500, 7800], abs=20)


def test_a_brief_sentence_stays_up_into_its_pause_or_else_joins_the_next():
    yes, rest = said("Yes."), "We sail at nine."
    assert shown(yes, said(rest, before=900)) == [(["Yes."], 0, 800), ([rest], 1200, 2400)]
    assert shown(yes, said(rest, before=200)) == [([f"Yes. {rest}"], 0, 1700)]


def test_a_sentence_that_ssml_divides_is_one_caption_but_for_a_long_break():
    parts = said("This is a boat that goes"), said("very"), said("slowly.")
    assert texts(shown(*parts)) == ["This is a boat that goes very slowly."]
    assert shown(parts[0], said("slowly.", before=5000))[1] == (["slowly."], 6800, 7100)


def test_two_jobs_never_share_a_caption():
    brief = track(said("Yes."), rate=1000)
    captions = read_captions("".join(subtitles([(0, brief), (0.4, brief)], "vtt")))
    assert captions == [(["Yes."], 0, 300), (["Yes."], 400, 700)]


PLAIN = ["a", "the", "and", "ferry", "Dr.", "quay,", "gone.", "Why?", "$5.50", "well-known", "1984"]
PLAIN += ["<b>", "&amp;", "-->", "—", "«", "😀", "cafe\u0301", "x" * 42, "안녕하세요"]
BREAKABLE = [URL, "y" * 130, "so—then", "他说：“你好，世界。”然后走了", "渡" * 50, "ที่นี่" * 30]


def segments(vocabulary):
    lengths_ms = st.sampled_from([0, 1, 80, 300, 300, 300, 1500, 6999, 9000])
    words = st.lists(st.tuples(st.sampled_from(vocabulary), lengths_ms), min_size=1, max_size=40)
    return st.lists(st.tuples(words, st.booleans(), st.sampled_from([0, 200, 8000])), max_size=4)


@settings(max_examples=300)
@given(segments(PLAIN) | segments(PLAIN + BREAKABLE), st.sampled_from(["srt", "vtt"]))
def test_captions_keep_every_word_in_order_within_the_limits(drawn, format):
    words = [word for timed, *_ in drawn for word, _ in timed]
    pieces = [
        said(" ".join(w for w, _ in timed), [ms for _, ms in timed], is_timed, before=before)
        for timed, is_timed, before in drawn
    ]
    captions = shown(*pieces, format=format) if pieces else []
    assert_fit(captions, " ".join(words))
    if set(words) <= set(PLAIN):
        assert " ".join(texts(captions)).split() == words


@settings(max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(PLAIN), st.integers(50, 3000)), min_size=1, max_size=60))
def test_a_word_is_on_the_screen_all_the_while_that_it_is_spoken(timed):
    lengths = [ms for _, ms in timed]
    captions = shown(said(" ".join(word for word, _ in timed), lengths))
    holders = [caption for caption in captions for _ in " ".join(caption.lines).split()]
    for caption, end, length in zip(holders, accumulate(lengths), lengths, strict=True):
        assert caption.start_ms <= end - length < end <= caption.end_ms


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_ffmpeg_reads_the_same_lines_at_the_same_times(tmp_path, format):
    year = "z" * 42 + " 1984"  # A line of digits looks like the next cue's number.
    pieces = (
        said(LONG),
        said(year, 900),
        said(f"1 < 2 & <b> --> {URL}", 2000),
        said("渡" * 50, 9000),
    )
    text = "".join(subtitles([(0, track(*pieces, rate=1000))], format))
    (path := tmp_path / f"a.{format}").write_text(text)
    command = ["ffmpeg", "-v", "warning", "-i", path, "-c:s", "text", "-f", "srt", "-"]
    read = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not read.stderr
    assert read_captions(read.stdout) == read_captions(text)


def test_json_keeps_its_sentences():
    [cue] = json.loads("".join(subtitles([(0, track(said(LONG), rate=1000))], "json")))
    assert (cue["text"], cue["start"], cue["end"]) == (LONG, 0, 9.9)


@pytest.mark.parametrize(("format", "written"), [("srt", 1), ("vtt", 1), ("json", 0)])
def test_export_replaces_the_uncut_cues_of_an_earlier_version(
    tmp_path, monkeypatch, format, written
):
    job = track(piece(voiced(9), LONG))

    def export():
        options = FolderOptions.from_values({"subtitles": format})
        return exporter.Exporter(tmp_path, options, "b", Book()).finish([job], [{"id": "a"}])

    with monkeypatch.context() as earlier:
        earlier.setattr(outputs, "subtitles_made_from", lambda *_: [(0, job.digest)])
        export()
    assert [export().written, export().written] == [written, 0]
