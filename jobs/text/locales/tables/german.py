"""German."""

from speechqueue.jobs.text.locales.tables.table import LocaleTable
from speechqueue.jobs.text.rules import word_table

_MONTH = (
    r"(?:Januar|Jänner|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November"
    r"|Dezember|Jan|Feb|Mär|Apr|Jun|Jul|Aug|Sept?|Okt|Nov|Dez)\b"
)
_FEMININE = (
    r"(?:(?:Milli(?:on|arde)|Person|Frau|Nacht|Zahl|Mark|Liga|Auflage|Etage|Klasse|Runde|Reihe)"
    r"|(?i:\w*(?:stunde|minute|sekunde|woche|tonne|seite|tasse|flasche|prise|dose|karte|meile"
    r"|kalorie|krone|rupie|[^r]ung|heit|keit|schaft|tion)))\b"
)
_RANKED = (
    rf"(?:{_MONTH}|(?:Platz|Rang|Stock|Geburtstag|Spieltag|Advent|Weltkrieg|Versuch|Teil|Preis|Tag"
    r"|Akt|Satz|Bezirk|Titel|Sieg|Jahrestag|FC|OG)\b)"
)
"""Masculine nouns that are often numbered."""
_RANKED_NEUTER = r"(?:Jahrhundert|Jh|Jahrtausend|Kapitel|Quartal|Semester|Mal|Lebensjahr|Buch)\b"
_EARLIER = r"(?:\d{1,3}\.,? ?(?:und |oder |bis |[-–/] ?)?){0,3}"
_LATER = r"(?:,? ?(?:und |oder |bis |[-–/] ?)?\d{1,3}\.){0,3}"
_ORDINAL = rf"{_EARLIER}<\d{{1,4}}>\."
_POSSESSIVE = r"(?:[mdsk]?ein|ihr|unser|eur|jed|dies)"
_KING = (
    r"(?:Karl|Friedrich|Wilhelm|Ludwig|Heinrich|Otto|Franz|Joseph|Leopold|Maximilian|Georg|Peter"
    r"|Napoleon|Paul|Philipp|Richard|Alexander|Nikolaus|Pius|Leo|Benedikt|Johannes|Charles"
    r"|Ramses|Gregor|(?:König|Kaiser|Papst|Zar) \w+)"
)
_QUEEN = r"(?:Elisabeth|Elizabeth|Katharina|Maria|Margrethe|Isabella|(?:Königin|Zarin) \w+)"
_PART = r"(?:Kapitel|Band|Teil|Buch|Akt|Abschnitt|Artikel|Anhang|Klasse|Stufe|Phase|Typ|Szene)"
_OPENER = (
    r"Der|Die|Das|De[mn]|Eine?|Er|Sie|Es|Ich|Du|Wir|Ihr|Man|Dann|Danach|Da|Dort|Hier|Aber|Doch"
    r"|Und|Oder|So|Nun|Jetzt|Heute|Als|Wenn|Wer|Was|Wie|Im|In|Am|An|Auf|Mit|Nach|Bei|Für|Von"
    r"|Zu[mr]?|Bitte|Diese?[rs]?|Seine?|Ihre|Alle|Auch|Damit|Deshalb|Später|Bis|Ab|Um|Noch|Nur"
)

TABLE = LocaleTable(
    cardinals={
        rf"<\d\d?>\.? {_MONTH}": "{ordinal-r}",
        r"<1[1-9]\d\d>(?! [A-ZÄÖÜ])": "{numbering-year}",
        r"(?:\b(?i:im Jahre?|seit|anno)|^Ab) <1[1-9]\d\d>": "{numbering-year}",
        rf"(?:{_PART}|Seite|Nummer|Nr\.|Platz|Gleis|Linie|Absatz|Abs\.|§) <": "{numbering}",
        rf"<1> (?=[A-ZÄÖÜ]){_FEMININE}": "{cardinal-feminine}",
        r"<1>(?: [A-ZÄÖÜ]\w|-?[a-zäöü]{3}|-[A-ZÄÖÜ])": "{cardinal-masculine}",
    },
    ordinal_mark=r"\.(?!\d)|(?:s?te[nr]?|ern?)\b",
    ordinals={
        r">s?ten": "{ordinal-n}",
        r">s?ter": "{ordinal-r}",
        r">s?te": "{ordinal}",
        r"<\d+>ern": "{numbering-year}ern",
        r"<\d+>er": "{numbering-year}er",
        r"\b(?i:die|das|eine?) <\d+>\.\W*$": "",
        r"\b(?i:in|an|auf|bei|mit|nach|von|vor|zu|seit|aus|ab) der " + _ORDINAL: "{ordinal-n}",
        rf"\b(?i:[aiv]o?m|zu[mr]|beim|de[mns]|{_POSSESSIVE}e[mnrs]) {_ORDINAL}": "{ordinal-n}",
        rf"\b(?i:der|die|das|ins|ans|aufs|{_POSSESSIVE}e) {_ORDINAL}": "{ordinal}",
        rf"\b(?i:bis|ab|seit) {_ORDINAL}{_LATER} {_MONTH}": "{ordinal-n}",
        rf"{_ORDINAL}{_LATER} ?{_RANKED_NEUTER}": "{ordinal-s}",
        rf"{_ORDINAL}{_LATER} ?{_RANKED}": "{ordinal-r}",
        rf"{_ORDINAL}{_LATER} {_FEMININE}": "{ordinal}",
        rf"\b(?i:{_POSSESSIVE}) {_ORDINAL} \w|\bals {_ORDINAL} [a-zäöü]": "{ordinal-r}",
        rf"\b[A-ZÄÖÜ]\w+s <\d{{1,3}}>\. (?!(?:{_OPENER})\b)[A-ZÄÖÜ]": "{ordinal-r}",
        r"^\W*<\d\d?>\. ": "{ordinal-n}s",
        r"<\d{1,3}>\.(?:,| [a-zäöü]| ?[-–/] ?\d)": "{ordinal}",
    },
    ordinal_form="{ordinal}",
    numerals={
        r"\b(?i:[aiv]o?m|zu[mr]|de[mns]) <[IVX]+>\.": "{ordinal-n}",
        rf"\b(?i:der|die|das) <[IVX]+>\. \w|<[IVX]+>\. {_RANKED_NEUTER}": "{ordinal}",
        rf"{_PART} <": "{numbering}",
        rf"{_QUEEN} <[IVX]+>": "die {ordinal}",
        rf"\b(?i:von|mit|unter|nach|bei|zu) {_KING} <[IVX]+>": "dem {ordinal-n}",
        rf"{_KING} <[IVX]+>|[A-Z]\w+ <[IVX]{{2,}}>\. [a-zäöü(]": "der {ordinal}",
    },
    numerator="{cardinal-masculine}",
    denominator="{ordinal}l",
    denominators={2: "halb|halbe"},
    not_a_fraction=r"(?:Seite|S\.|Gleis|Nr\.|Folie|[Ss]traße|[Ss]tr\.) <",
    power="hoch {}",
    signs={
        "-": "minus",
        "–": "bis",
        "per": "pro",
        ",": "Komma",
        ".": "Punkt",
        ":": "zu",
        "/": "Schrägstrich",
        "+": "plus",
        "±": "plus minus",
        "×": "mal",
        "^": "hoch",
        "÷": "geteilt durch",
        "=": "gleich",
        "≠": "ungleich",
        "≈|~": "ungefähr",
        "<": "kleiner als",
        ">": "größer als",
        "≤": "kleiner oder gleich",
        "≥": "größer oder gleich",
        "√": "Wurzel aus",
        "∞": "unendlich",
        "&": "und",
        "§": "Paragraf",
        "№": "Nummer",
        "#": "Raute",
        "*": "Stern",
    },
    code_cues=(
        r"(?:Tel|Telefon|\w*(?:telefon|ruf|konto|kunden)nummer|Fax|Handy|PIN|TAN|\w*code|PLZ)"
        r"(?: ist| lautet)?"
    ),
    currencies={
        "€|EUR|Euro": "Euro",
        "$|Dollar": "Dollar",
        "£": "Pfund",
        "¥": "Yen",
        "₽": "Rubel",
        "CHF|Fr.|SFr.|sFr.|Franken": "Franken",
        "DM": "Mark",
        "¢|ct|Ct": "Cent",
    },
    cents={"Euro": "Cent", "Dollar": "Cent", "Franken": "Rappen", "Mark": "Pfennig"},
    price="{units} {count}",
    units={
        "qm": "Quadratmeter",
        "ha": "Hektar",
        "min.|Min": "Minute|Minuten",
        "Std": "Stunde|Stunden",
    },
    scales={"Tsd.|Tsd": "tausend", "Mill.": "Million|Millionen", "Mia.": "Milliarde|Milliarden"},
    day_and_month=r"(?:\b(?i:am|vom|zum|de[mnr]|bis|ab|seit)|tag,?|woch,?|[-–]) ?<\d+\.\d+>\.",
    clock=("{h} Uhr", "{h} Uhr {m}"),
    clock_word=r" ?(?:Uhr|h)\b",
    dotted_time=r">(?: ?(?:[-–]|bis|und) ?\d\d?[.:]\d\d)? ?Uhr|\b[Uu]m <[\d.]+>(?! ?[A-Z%€$])",
    ratio=(
        r"(?:[Mm]a(?:ß|ss)stab|[Vv]erhältnis|Ergebnis|[Ss]ieg|gewann|verlor|Spiel endete|\bmit <)"
        r"(?!.*\b(?:um|ab|bis|gegen) <)(?:.*<|\d)|(?<![Uu]m )(?<!bis )(?<!ab )(?<!gegen )<1:"
    ),
    titles={
        "Dr.": "Doktor",
        "Prof.": "Professor",
        "Hr.": "Herr",
        "Hrn.": "Herrn",
        "Frl.": "Fräulein",
        "St.": "Sankt",
        "Dipl.-Ing.": "Diplom-Ingenieur",
        "z. B.": "zum Beispiel",
        "d. h.": "das heißt",
        "u. a.": "unter anderem",
        "z. T.": "zum Teil",
        "i. d. R.": "in der Regel",
        "bzw.": "beziehungsweise",
        "ca.": "circa",
        "ggf.": "gegebenenfalls",
        "evtl.": "eventuell",
        "inkl.": "inklusive",
        "exkl.": "exklusive",
        "zzgl.": "zuzüglich",
        "vgl.": "vergleiche",
        "sog.": "sogenannte",
        "geb.": "geboren",
    },
    labels=word_table("""
        Nr. Nummer, S. Seite, Abs. Absatz, Art. Artikel, Abb. Abbildung, Bd. Band, Kap. Kapitel,
        Tel. Telefon, max. maximal, mind. mindestens, §§ Paragrafen
    """),
    short_forms={
        "usw.": "und so weiter",
        "etc.": "et cetera",
        "v. Chr.": "vor Christus",
        "n. Chr.": "nach Christus",
        "Jh.": "Jahrhundert",
        "Str.": "Straße",
        "MwSt.": "Mehrwertsteuer",
    },
    phrases={
        r"(?<=[a-zß])str\.(?= \d)": "straße",
        r"(?<![\d-] )(?<![.o][-–])(?<![.o] [-–] )(?<!bis )\bFr\.(?= [A-ZÄÖÜ])": "Frau",
        r"(?:(?<=[.o][-–])|(?<=[.o] [-–] ))Fr\.": "Freitag",
        r"\bFr\.(?=,? \d\d?(?:\.\d\d?\.|\. [A-Z]|:\d))": "Freitag",
        r"\bFr\.(?=,? \d\d?[-–\d.: ]{0,12}(?:bis [\d.:]{1,5} )?Uhr)": "Freitag",
    },
    opener=_OPENER,
    capital_nouns=True,
    inner_stop=r"\b(?:Mo|Di|Mi|Do|Fr|Sa|med|phil|jur|rer|nat)\.|[a-zß]str\.|(?<![\d.])\d\d?\.\d\d?\.",
    corrections={r"\bein(?=(?:hundert|tausend)stel)": ""},
)
