import subprocess
import sys
from pathlib import Path

import pytest

from speechqueue.jobs.text import locales
from speechqueue.jobs.text.language import Language, parse_language
from speechqueue.jobs.text.passages import Passage
from speechqueue.jobs.text.rulebooks import rulebook
from support.text import QWEN, spoken


def labelled():
    language = None
    for line in Path(__file__).with_name("readings.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("@ "):
            language = line[2:]
        elif line and not line.startswith("#"):
            text, reading = line.split(" => ")
            yield pytest.param(language, text, reading.split(" || "), id=f"{language} {text}")


@pytest.mark.parametrize(("language", "text", "segments"), list(labelled()))
def test_a_text_is_read_as_labelled(language, text, segments):
    assert spoken(text, language=language) == segments


@pytest.mark.parametrize("space", [" ", "\xa0", "\u2009", "\u202f"])
def test_any_space_groups_thousands(space):
    assert spoken(f"12{space}500{space}€", language="fr") == ["douze mille cinq cents euros"]


def test_a_voice_of_many_languages_gets_the_same_rules():
    assert spoken("27,50 €", language="German", family=QWEN) == ["siebenundzwanzig Euro fünfzig"]


@pytest.mark.parametrize(
    "how",
    [
        {"language": None},
        {"language": "und"},
        {"language": "xx_YY"},
        {"language": "../de"},
        {"language": "de", "no_normalize": True},
    ],
)
def test_no_words_go_in_without_a_known_language_to_normalise(how):
    assert spoken("1.500 € + 5 %", **how) == ["1.500 € + 5 %"]


def test_an_unknown_region_has_its_languages_rules():
    assert spoken("1.500", language="de_QQ") == ["eintausendfünfhundert"]


@pytest.mark.parametrize(
    ("language", "heading", "words"), [("de", "V", "fünf"), ("fr", "XL. Fin", "quarante. Fin")]
)
def test_a_lone_numeral_is_a_number_only_in_a_heading(language, heading, words):
    def read(*, is_heading):
        rules = rulebook(parse_language(language), normalize=True, heading=is_heading)
        return rules.apply(Passage(heading), parse_language(language)).spoken()

    assert (read(is_heading=True), read(is_heading=False)) == (words, heading)


@pytest.mark.parametrize(
    ("language", "ordinal", "date"),
    [
        ("de", "dreihundertste", "erster Mai neunzehnhundertvierundachtzig"),
        ("fr", "trois centième", "premier mai mille neuf cent quatre-vingt-quatre"),
        ("ru", "трехсотый", "первого мая тысяча девятьсот восемьдесят четвёртого года"),
        ("zh", "第三百", "一九八四年五月一日"),
        ("it", None, None),
        ("", None, None),
    ],
)
def test_ordinals_and_dates_are_said_where_there_is_a_table(language, ordinal, date):
    assert locales.say_ordinal(300, parse_language(language)) == ordinal
    assert locales.say_date(1984, 5, 1, parse_language(language)) == date


def test_only_a_day_that_exists_is_said():
    spanish = parse_language("es")
    assert locales.say_date(None, 2, 29, spanish) == "veintinueve de febrero"
    assert locales.say_date(2023, 2, 29, spanish) is None


@pytest.mark.parametrize(
    ("tag", "code", "region"),
    [
        ("de-DE", "de", "de"),
        ("ger", "de", ""),
        ("deu", "de", ""),
        ("zh-Hans-CN", "zh", "cn"),
        ("zh-Hant", "zh", ""),
        ("es-419", "es", "419"),
        ("en-gb-x-rp", "en", "gb"),
        ("fil", "fil", ""),
        ("und", "", ""),
        ("mul", "", ""),
    ],
)
def test_a_language_tag_is_understood(tag, code, region):
    assert parse_language(tag) == Language(code, region)


def test_english_loads_no_other_languages_data():
    program = (
        "import sys; from speechqueue.jobs.text import rulebooks, language;"
        "rulebooks.rulebook(language.parse_language('en_US'), normalize=True, heading=False);"
        "assert not {'babel', 'unicode_rbnf'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("language", ["de", "zh", "pl"])
@pytest.mark.parametrize("unit", ["7", "1.", "1 ", "1-", "X", "€", "²", "0,"])
def test_a_long_run_of_one_thing_is_read(language, unit):
    assert spoken(f"Go {unit * 500} on", language=language)
