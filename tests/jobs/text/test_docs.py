import re
from pathlib import Path

from speechqueue.jobs.inputs.lexicons import read_lexicon
from support.text import spoken

PAGE = (Path(__file__).parents[3] / "docs" / "text.md").read_text(encoding="utf-8")


def example(kind):
    return re.search(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_table_of_readings_is_true():
    table = PAGE.partition("## English")[2].partition("\n## ")[0]
    rows = re.findall(r"\| `(.+)` \| `(.+)` \|", table)
    assert len(rows) > 10
    assert [spoken(text) for text, _ in rows] == [[reading] for _, reading in rows]


def test_the_table_of_other_languages_is_true():
    rows = re.findall(r"\| ([a-z]{2}\w*) \| `(.+)` \| `(.+)` \|", PAGE)
    assert len(rows) > 10
    assert [spoken(text, language=code) for code, text, _ in rows] == [[row[2]] for row in rows]


def test_the_example_lexicon_works(tmp_path):
    (tmp_path / "words.csv").write_text(example("csv"), encoding="utf-8")
    lexicon = read_lexicon(tmp_path / "words.csv")
    assert spoken("Nguyen runs Nginx.", lexicon=lexicon) == ["[[wɪn]] runs engine ex."]


def test_the_example_ssml_works():
    assert spoken(example("xml")) == ["Your code is K seven Q.", "Please tell the help desk."]
