"""Spoken numbers are read back by word lists that owe nothing to CLDR's spelling rules."""

import re
from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal, format_percent
from hypothesis import given, settings
from hypothesis import strategies as st

from support.text import spoken

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

# Each language's words for 0 to 19, for the tens from 20, and for what else it has.
WORDS = {
    "de": (
        "null eine?s? zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn "
        "fünfzehn sechzehn siebzehn achtzehn neunzehn",
        "zwanzig drei(?:ß|ss)ig vierzig fünfzig sechzig siebzig achtzig neunzig",
        {"hundert": 100, "tausend": 10**3, "Million(?:en)?": 10**6, "Milliarden?": 10**9},
    ),
    "fr": (
        "zéro une? deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze "
        "seize",
        "vingt trente quarante cinquante soixante septante quatre-vingts?",
        {"cents?": 100, "mille": 10**3, "millions?": 10**6, "milliards?": 10**9},
    ),
    "es": (
        "cero [uú]no? d[oó]s tr[eé]s cuatro cinco s[eé]is (?:siete|sete) ocho (?:nueve|nove) "
        "(?:diez|dieci) once doce trece catorce quince",
        "veint[ei] treinta cuarenta cincuenta sesenta setenta ochenta noventa",
        {"cien(?:tos?)?": 100, "quinientos": 500, "mil": 10**3, "mill(?:ón|ones)": 10**6},
    ),
    "ru": (
        "ноль од(?:ин|на) дв[ае] три четыре пять шесть семь восемь девять десять одиннадцать "
        "двенадцать тринадцать четырнадцать пятнадцать шестнадцать семнадцать восемнадцать "
        "девятнадцать",
        "двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто",
        {"с(?:т[оиа]|от)": 100, "тысяч[аи]?": 10**3, r"миллион\w*": 10**6, r"миллиард\w*": 10**9},
    ),
    "zh": (
        "零 一 [二两] 三 四 五 六 七 八 九",
        "",
        {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8},
    ),
}
POINTS = "Komma|Punkt|virgule|coma|punto|цел(?:ых|ая)|点"
MINUS = "minus|moins|menos|минус|负"
PERCENT = "Prozent|pour cent|por ciento|процент|百分之"
EURO = "Euro|euro|евро|欧元|歐元"
CENTS = "Cent|centime|céntimo|цент"
LOCALES = ["de_DE", "de_AT", "fr_FR", "fr_CA", "es_ES", "es_MX", "ru_RU", "zh_CN", "zh_TW"]


def terms(words, code):
    """The value of each number word, and whether it multiplies what comes before it."""
    small, tens, large = WORDS[code]
    known = {word: (value, False) for value, word in enumerate(small.split())}
    known |= {word: (10 * value, False) for value, word in enumerate(tens.split(), 2)}
    known |= {word: (value, value != 500) for word, value in large.items()}
    while words:
        found = [(m.end(), term) for word, term in known.items() if (m := re.match(word, words))]
        length, term = max(found, default=(1, None))
        yield from [term] if term else []
        words = words[length:]


def whole(words, code):
    stack = []
    for value, multiplies in terms(words, code):
        factor = 0
        while multiplies and stack and stack[-1] < value:
            factor += stack.pop()
        stack.append(value * (factor or 1))
    return sum(stack)


def value_of(words, code):
    units, *decimals = re.split(POINTS, words)
    value = Decimal(whole(units, code))
    for tail in decimals:
        if code == "ru":
            count, place = re.split(" (?=(?:десят|сот|тысячн)(?:ых|ая))", tail)
            value += Decimal(whole(count, code)) / {"д": 10, "с": 100, "т": 1000}[place[0]]
        else:
            said = [digit for digit, _ in terms(tail, code)]
            by_digit = code in ("de", "zh") or said[0] == 0
            value += Decimal(f"0.{''.join(map(str, said)) if by_digit else whole(tail, code)}")
    return -value if re.search(MINUS, words) else value


def read(text, locale):
    return " ".join(spoken(text, language=locale))


sparse = st.text("00012579", min_size=1, max_size=12).map(int)
integers = st.integers(0, 10**12 - 1) | st.integers(0, 3000) | sparse
decimals = st.builds(
    lambda digits, places, sign: Decimal(sign * digits).scaleb(-places),
    integers,
    st.integers(0, 3),
    st.sampled_from([1, -1]),
)


@pytest.mark.parametrize("locale", LOCALES)
@seeded
@given(decimals)
def test_a_number_keeps_its_value(locale, value):
    assert value_of(read(format_decimal(value, locale=locale), locale), locale[:2]) == value


@pytest.mark.parametrize("locale", LOCALES)
@settings(seeded, max_examples=20)
@given(st.integers(-5000, 5000))
def test_a_percentage_keeps_its_value_and_its_sign(locale, percent):
    words = read(format_percent(Decimal(percent) / 100, locale=locale), locale)
    assert re.search(PERCENT, words)
    assert value_of(re.sub(PERCENT, "", words), locale[:2]) == percent


@pytest.mark.parametrize("locale", LOCALES)
@settings(seeded, max_examples=30)
@given(integers)
def test_a_price_keeps_its_value_and_its_currency(locale, cents):
    code, price = locale[:2], Decimal(cents) / 100
    words = read(format_currency(price, "EUR", locale=locale), locale)
    units, _, rest = re.sub(EURO, "€", re.sub(CENTS, "", words)).partition("€")
    if 0 < cents < 100 and code != "zh":
        assert re.search(CENTS, words)
        assert value_of(units, code) == cents
    else:
        assert re.search(EURO, words)
        assert value_of(units, code) + value_of(rest, code) / 100 == price


# In a jumble there is no one value, but each 3 and 5 must leave its root, if only in a month.
ROOTS = {
    "de": {"3": "drei|dritt|März", "5": "fünf|Mai"},
    "fr": {"3": "trois|treiz|trent|tiers|mars", "5": "cinq|quinz|mai"},
    "es": {"3": "tr[eé]s|trece|treinta|terc|tri[gc]|marzo", "5": "cinc|quin|mayo"},
    "ru": {"3": r"\bтр[иеё](?!лл)|марта", "5": "(?<!за)пят|мая"},
    "zh": {"3": "三", "5": "五"},
}
NAMES = {
    "%": PERCENT,
    "€": f"{EURO}|{CENTS}",
    "+": "plus|más|плюс|加",
    "=": "gleich|égal|igual|равно|等于",
    "×": "mal|fois|por|умножить|乘",
    "−": f"{MINUS}|减|零下",
    "§": "Paragraf|paragraphe|sección|параграф|章节",
    "°": "(?i:grad|degré|градус)|度|[oa]\\b|er\\b",
}
pieces = [*NAMES, *"0135  .,:/-–()", "10", "35", "500", "05", "2013", " km", " h ", ". ", "a"]
jumbles = st.lists(st.sampled_from(pieces), max_size=14).map("".join)


@pytest.mark.parametrize("code", list(ROOTS))
@settings(seeded, max_examples=200)
@given(jumbles)
def test_every_digit_and_symbol_of_a_jumble_is_spoken(code, jumble):
    words = read(f"Go {jumble} on", code)
    assert not re.search(rf"[\d{''.join(NAMES)}]", words)
    for digit, roots in ROOTS[code].items():
        assert len(re.findall(roots, words)) == jumble.count(digit)
    is_for_the_eye = re.search(r"([+=])(?: ?\1){2}|\.\)* +\+( |$)", jumble)  # a rule, or a bullet
    for sign in NAMES.keys() & set(jumble):
        assert re.search(NAMES[sign], words) or is_for_the_eye
