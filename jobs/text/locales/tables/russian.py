"""Russian."""

import re

from speechqueue.jobs.text.locales.tables.table import LocaleTable, Speller
from speechqueue.jobs.text.rules import word_table

_MONTH = (
    r"(?:января|февраля|марта|апреля|мая|июня|июля|августа|сентября|октября|ноября|декабря"
    r"|янв|февр?|мар|апр|июн|июл|авг|сент?|окт|нояб?|дек)\b"
)
_DAY = rf"<\d\d?>(?:(?: ?[-–—] ?| по | и | до )\d\d?)? {_MONTH}"
_YEAR = r"<(?:\d{3}|[12]\d{3})>(?:(?: ?[-–—] ?| по | и | до )\d{4})? ?"
_SHORT_YEAR = rf"(?=<[12]\d{{3}}>){_YEAR}гг?\b"
_NO_WEIGHT = "".join(rf"(?<!{cue} \d{{4}})" for cue in ("вес", "весит", "весом", "масса", "массой"))
_CENTURY = r"<[IVX]+>(?: ?[-–—] ?[IVXХ]+)? "
_OF = r"\b(?i:от|до|из|около|более|менее|свыше|больше|меньше|без|для|после|порядка|течение) "
_FEMININE = (
    r"> (?:(?:чайн|столов)\w+ )?"
    r"(?:тысяч|минут|секунд|недел|копе[ей]к|тонн|штук|книг|страниц|строк|машин|комнат|ноч|част"
    r"|женщин|девоч|ложк|чашк|бутылк|гривн|иен|\w*калори|\w+ци)[аыиьяу]\b"
)
_PART = r"\b(?i:глава|часть|книга|сцена)"
_KING = r"(?:П[её]тр|Иван|Николай|Александр|Павел|Карл|Людовик|Генрих|Наполеон|Фридрих|Василий)"


def _respell(spell: Speller, value: int, ruleset: str) -> str:
    """Add the ordinals CLDR lacks (round hundreds, past 20,000), and drop `одна` from `тысяча`."""
    rest = value % 1000
    if not ruleset.startswith("ordinal") or value < 200 or (not rest and value < 20_000):
        words = spell(value, ruleset)
    elif not rest:
        words = spell(value, "numbering")
    elif value > 1000:
        words = f"{spell(value - rest, 'numbering')} {_respell(spell, rest, ruleset)}"
    elif rest % 100:
        words = spell(rest, ruleset)
    else:
        words = spell(rest // 100, "cardinal-masculine-genitive") + spell(100, ruleset)
    return re.sub(r"^одн\w+ (?=тысяч)", "", words)


TABLE = LocaleTable(
    cardinals={
        rf"\b[Кк] {_DAY}": "{ordinal-neuter-dative}",
        rf"\b(?i:по|на|за) {_DAY}": "{ordinal-neuter}",
        _DAY: "{ordinal-neuter-genitive}",
        rf"\b[Кк] (?:{_YEAR}году|{_SHORT_YEAR})": "{ordinal-masculine-dative}",
        rf"{_YEAR}году|\b[Вв] {_SHORT_YEAR}|<\d\d?> веке": "{ordinal-masculine-locative}",
        r"\b[Вв] (?:\d{4}[-–—])?<\d{3,4}>(?:[-–—]\d{4})? ?(?:гг?\.|годах)": (
            "{ordinal-masculine-locative}"
        ),
        rf"<[12]\d{{3}}>(?: ?[-–—] ?\d{{4}})? годы?\b|\b(?i:на|за|по) {_SHORT_YEAR}": (
            "{ordinal-masculine}"
        ),
        rf"\b[Сс] (?=<\d{{4}}>){_YEAR}год": "{ordinal-masculine-genitive}",
        rf"{_YEAR}г(?:\.|ода) (?:до )?н(?:\.|ашей)": "{ordinal-masculine-genitive}",
        r"<[12]\d{3}> годом": "{ordinal-masculine-ablative}",
        rf"(?=<\d{{4}}>){_YEAR}год(?:а|ов)|{_SHORT_YEAR}|{_MONTH} <(?:\d{{4}}>|\d+> года)": (
            "{ordinal-masculine-genitive}"
        ),
        rf"(?:{_OF}|\b[Сс] (?=<\d+> до ))<\d+{_FEMININE}": "{cardinal-feminine-genitive}",
        rf"(?:{_OF}|\b[Сс] (?=<\d+> до ))<": "{cardinal-masculine-genitive}",
        rf"(?={_FEMININE})> \w+у\b": "{cardinal-feminine-accusative}",
        r"<(?!90>)(?:\d*[2-9]|[1-8]\d)>-[а-я]{4}": "{cardinal-masculine-genitive}",
        r"\d:<": "{cardinal-masculine-dative}",
        _FEMININE: "{cardinal-feminine}",
        r"<1> (?:окно|место|слово|яйцо|письмо|яблоко|очко|\w+ние)\b": "{cardinal-neuter}",
    },
    ordinal_mark=r"-(?:[ыои]?й|[оеы]?е|[аь]?я|[ую]?ю|[ое]?го|[ое]?му|[оыеи]?м|ы?ми|[ыуе]?х|ти)\b",
    ordinals={
        r"<\d*[234]>.[уе]?х|>.ти|<\d*[78]>.ми": "{cardinal-masculine-genitive}",
        r">.\w*х": "{ordinal-plural-genitive}",
        r">.\w*ми": "{ordinal-plural-ablative}",
        r">.\w*го": "{ordinal-masculine-genitive}",
        r">.\w*му": "{ordinal-masculine-dative}",
        r"\b(?i:во?|на|об?|при) <\d+>.\w*м|>.ом": "{ordinal-masculine-locative}",
        r">.\w*м": "{ordinal-masculine-ablative}",
        r">.\w*я": "{ordinal-feminine}",
        r">.\w*ю": "{ordinal-feminine-accusative}",
        r">.ые|0>.е(?! (?:мест|числ))": "{ordinal-plural}",
        r">.\w*е": "{ordinal-neuter}",
        r">.о?й \w+(?:[еиы]|ой)\b": "{ordinal-feminine-genitive}",
        ">": "{ordinal-masculine}",
    },
    ordinal_form="{ordinal-masculine}",
    numerals={
        rf"\b[Вв]о? (?:[IVXХ]+[-–—])?{_CENTURY}(?:вв?\.|век[еа])": "{ordinal-masculine-locative}",
        rf"{_CENTURY}(?:веке|столетии|квартале)": "{ordinal-masculine-locative}",
        rf"{_CENTURY}веку": "{ordinal-masculine-dative}",
        rf"{_CENTURY}(?:вв?\.|века|веков|столетия|квартала)": "{ordinal-masculine-genitive}",
        rf"{_CENTURY}(?:век|съезд|квартал|том)": "{ordinal-masculine}",
        rf"{_KING} <|\b(?i:том|раздел) <": "{ordinal-masculine}",
        rf"{_PART} <|(?:Екатерина|Елизавета) <": "{ordinal-feminine}",
        r"(?:Екатерин|Елизавет)(?:[ые]|ой) <": "{ordinal-feminine-genitive}",
        r"[А-Я][а-яё]+[ая] <[IVX]+>": "{ordinal-masculine-genitive}",
        r"[А-Я][а-яё]+[ое]м <[IVX]+>": "{ordinal-masculine-ablative}",
        r"[А-Я][а-яё]+е <[IVX]+>": "{ordinal-masculine-locative}",
        r"[А-Я][а-яё]+[ую] <[IVX]+>": "{ordinal-masculine-dative}",
    },
    decimals="fraction",
    numerator="{cardinal-feminine}",
    denominator="{ordinal-feminine}|{ordinal-plural-genitive}",
    mixed_number="{} целых {}",
    not_a_fraction=r"(?:\b(?:д\.|дом[еа]?|кв\.|стр\.)|№) ?<",
    power="в степени {}",
    signs={
        "-": "минус",
        "–": "тире",
        "per": "за",
        ",": "запятая",
        ".": "точка",
        ":": "к",
        "/": "дробь",
        "+": "плюс",
        "±": "плюс-минус",
        "×": "умножить на",
        "^": "в степени",
        "÷": "разделить на",
        "=": "равно",
        "≠": "не равно",
        "≈|~": "примерно",
        "<": "меньше",
        ">": "больше",
        "≤": "меньше или равно",
        "≥": "больше или равно",
        "√": "корень из",
        "∞": "бесконечность",
        "&": "и",
        "§": "параграф",
        "№": "номер",
        "#": "решётка",
        "*": "звёздочка",
    },
    code_cues=r"тел|телефон[ау]?|факс|код(?: подтверждения)?|пароль|ПИН|почтовый индекс|ИНН",
    currencies={
        "₽|RUB|руб.|руб|р.|рубля|рублей": "рубль|рубля|рублей",
        "коп.|коп": "копейка|копейки|копеек",
        "$|долл.": "доллар|доллара|долларов",
        "€|EUR": "евро",
        "£": "фунт|фунта|фунтов",
        "₴|грн.|грн": "гривна|гривны|гривен",
    },
    cents={
        "рубль": "копейка|копейки|копеек",
        "доллар": "цент|цента|центов",
        "евро": "цент|цента|центов",
    },
    units={
        "кв. м|кв.м": "квадратный метр|квадратных метра|квадратных метров",
        "га": "гектар|гектара|гектаров",
        "сек|сек.": "секунда|секунды|секунд",
        "мин.": "минута|минуты|минут",
        "ч.": "час|часа|часов",
        "ч. л.|ч.л.": "чайная ложка|чайные ложки|чайных ложек",
        "ст. л.|ст.л.": "столовая ложка|столовые ложки|столовых ложек",
        "шт.|шт": "штука|штуки|штук",
        "чел.": "человек|человека|человек",
    },
    scales={"млн.": "миллион|миллиона|миллионов", "млрд.": "миллиард|миллиарда|миллиардов"},
    year_word=r" ?(?:года\b|г\b\.?)",
    clock=("{h} 00", "{h} {m:02}"),
    dotted_time=r"\b[Вв] <\d+\.[0-5][05]>(?! ?(?:раз|%))",
    ratio=r"(?:[Сс]ч[её]т|[Мм]асштаб|[Сс]оотношени)\w* <",
    titles={
        "г-н": "господин",
        "г-жа": "госпожа",
        "проф.": "профессор",
        "акад.": "академик",
        "тов.": "товарищ",
        "ул.": "улица",
        "просп.|пр-т": "проспект",
        "т. е.": "то есть",
        "т. к.": "так как",
        "в т. ч.": "в том числе",
        "напр.": "например",
    },
    labels=word_table("""
        д. дом, кв. квартира, корп. корпус, стр. страница, ст. статья, п. пункт, гл. глава,
        рис. рисунок, табл. таблица, тел. телефон, ок. около
    """),
    short_forms={
        "и т. д.": "и так далее",
        "и т. п.": "и тому подобное",
        "и др.": "и другие",
        "до н. э.": "до нашей эры",
        "н. э.": "нашей эры",
    },
    phrases={
        r"(?<=\b[ВвКк] [12]\d{3}) ?г(?:\.|\b(?<!00 г))|(?<=\b[Вв] \d{3})(?<!00) ?г\.": "году",
        r"(?<=\b[Вв] \d00) ?г\.(?= (?:до )?н\.)": "году",
        r"(?<=\b(?:[Нн]а|[Зз]а|[Пп]о) (?:1\d|20)\d\d) ?г\.": "год",
        rf"(?<=\b(?:1\d|20)\d\d){_NO_WEIGHT} ?г\.|(?<=\b(?:19|20)\d\d)(?<!00) ?г\b": "года",
        r"(?<=\b\d{3}) ?г\.(?= (?:до )?н\.)": "года",
        r"(?<=\b[Вв] \d{4}[-–—]\d{4}) ?гг\b\.?": "годах",
        r"\bгг\b\.?": "годов",
        r"(?<=[IVXХ] )вв\.": "веков",
        "|".join(rf"(?<=\b[Вв] [IVXХ]{{{length}}} )в\." for length in range(1, 6)): "веке",
        r"(?<=[IVXХ] )в\.": "века",
        r"(?<=\b[Вв] )г\.(?= [А-Я])": "городе",
        r"(?<!\d )(?<!\d)\bг\.(?= [А-Я])": "город",
        r"(?<!\d )(?<!\d)\b[Сс]м\.": "смотри",
    },
    inner_stop=(
        r"(?<!\d )(?<!\d)\b(?:г|[Сс]м)\.|\b[А-Я]\.|\b(?:В|С|К|До) (?:\w+ )?[\d–-]{3,9} ?гг?\."
    ),
    corrections={
        r"(?<= )г\.": "года",
        r"\bодна целых": "одна целая",
        r"четверт(?=[аоуы])": "четвёрт",
        r"\b(тр|четыр)ех\b": r"\1ёх",
    },
    respell=_respell,
)
