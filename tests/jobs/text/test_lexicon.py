import pytest

from speechqueue.domain.errors import InputError
from speechqueue.jobs.inputs.lexicons import read_lexicon
from speechqueue.jobs.text.lexicon import Lexicon
from support.files import xlsx
from support.text import PIPER, QWEN, script, spoken, written


@pytest.mark.parametrize(
    ("entries", "text", "said"),
    [
        ({"sql": "sequel"}, "SQL, Sql, _sql_, MySQL", "sequel, sequel, sequel, MySQL"),
        ({"US": "you ess"}, "The US told us", "The you ess told us"),
        ({"Ng": "Ing"}, "NG and Ng's ring", "Ing and Ing's ring"),
        ({"don": "dawn"}, "Don, don’t", "dawn, don’t"),
        ({"new": "noo", "New York": "the city"}, "a new New\nYork", "a noo the city"),
        ({"C++": "see plus plus", ".NET": "dot net"}, "C++ or .NET", "see plus plus or dot net"),
        ({"km": "clicks"}, "Go 5 km", "Go five clicks"),
        ({"a": "b", "b": "c"}, "a b", "b c"),
        ({"cafe\u0301": "caffay"}, "the café", "the caffay"),
        ({"東京": "とうきょう"}, "私は東京へ", "私はとうきょうへ"),
        ({"कम": "x"}, "कमी कम", "कमी x"),
        ({"Ng": "/ɪŋ/", "Kit": "[[kɪt]]"}, "Ng met Kit's cat", "[[ɪŋ]] met [[kɪts]] cat"),
    ],
)
def test_whole_words_are_replaced(entries, text, said):
    assert spoken(text, lexicon=entries) == [said]


def test_subtitles_keep_the_written_word():
    assert written("Ask Ng.", lexicon={"Ng": "/ɪŋ/"}) == ["Ask Ng."]


@pytest.mark.parametrize("family", [PIPER, QWEN])
@pytest.mark.parametrize("respelling", ["N", "a very much longer way to say it"])
def test_an_entry_changes_only_the_segments_that_hold_its_word(family, respelling):
    text = "We met Nguyen at noon. It was hot. We sat. " + "and on we went " * 12 + "to Nguyen."
    plain = script(text, family=family, cap=40).segments
    changed = spoken(text, family=family, cap=40, lexicon={"Nguyen": respelling})
    untouched = [segment.spoken for segment in plain if "Nguyen" not in segment.text]
    assert len(untouched) > 3
    assert set(untouched) <= set(changed)
    assert "Nguyen" not in " ".join(changed)


def test_qwen_refuses_phonemes_by_name_where_they_are_used():
    assert spoken("Hello.", family=QWEN, lexicon={"Ng": "/ɪŋ/"}) == ["Hello."]
    with pytest.raises(InputError, match=r"qwen3_tts voice takes no phonemes.*'Ng'"):
        script("Ask Ng.", family=QWEN, lexicon={"Ng": "/ɪŋ/"})


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({" ": "x"}, "empty word"),
        ({"x": ""}, "no respelling or phonemes for 'x'"),
        ({"x": "[[a"}, "stray bracket"),
        ({"x": "y" * 201}, "limit of 200"),
    ],
)
def test_a_bad_entry_is_refused(entries, message):
    with pytest.raises(InputError, match=message):
        Lexicon(entries)


@pytest.mark.parametrize(
    "data",
    [
        "café,caffay\nNg,/ing/\n".encode(),
        "Word;Respelling\r\n\r\ncafé;caffay\r\nNg;/ing/\r\n".encode("cp1252"),
        "word\tsay as\tnote\ncafé\tcaffay\tFrench\nNg\t[[ing]]\n".encode("utf-16"),
        "# our names\ncafé, caffay\nNg, /ing/\nNg, /ing/".encode("utf-8-sig"),
        "note,respelling,word\nFrench,caffay,café\n,/ing/,Ng\n".encode(),
        "Our names;\n;\nword;IPA\ncafé;caffay\nNg;/ing/\n".encode(),
        pytest.param(xlsx(A=[[], [None, "café", "caffay"], [None, "Ng", "/ing/"]]), id="offset"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "words.csv").write_bytes(data)
    assert read_lexicon(tmp_path / "words.csv") == {"café": "caffay", "Ng": "[[ing]]"}


def test_a_sheet_of_notes_is_skipped_with_a_warning(tmp_path, caplog):
    path = tmp_path / "words.xlsx"
    path.write_bytes(xlsx(Notes=[["Status", "draft"]], Words=[["word", "say"], ["SQL", "sequel"]]))
    assert read_lexicon(path) == {"SQL": "sequel"}
    assert "sheet 'Notes': skipped" in caplog.text


def test_every_bad_row_of_a_file_is_reported(tmp_path):
    (tmp_path / "words.csv").write_text("a,b\nlonely\na,c\nd,e,f\ng,h\n")
    with pytest.raises(
        InputError, match=r"(?s)row 2: needs two.*row 3: 'a' is listed.*row 4: has 3"
    ):
        read_lexicon(tmp_path / "words.csv")


def test_a_file_with_no_entries_is_refused(tmp_path):
    (tmp_path / "words.csv").write_text("word,respelling\n")
    with pytest.raises(InputError, match="has no entries"):
        read_lexicon(tmp_path / "words.csv")
