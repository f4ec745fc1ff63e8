"""Spanish."""

from speechqueue.jobs.text.locales.tables.table import LocaleTable
from speechqueue.jobs.text.rules import word_table

_NO_NOUN = (
    r"(?:del?|al?|y|e|o|u|en|es|el|l[aeo]s?|por|para|con|sin|contra|hasta|hacia|entre|sobre|tras"
    r"|que|se|sus?|era|fue|más|menos|coma|punto\b(?! de)|no|ya|ha|una?|está|son)\b"
)
_MASCULINE = (
    r"(?:día|mapa|problema|sistema|tema|programa|idioma|planeta|\w+ista|avi[oó]n|cami[oó]n)"
)
_FEMININE = r"(?:\w+(?:a|[cs]i[oó]n|dad)|noche|parte|calle|clase|llave|mujer|ve[zc]|mano|foto)"
_UP_TO_TEN = r"<(?:I{1,3}|I?V|VI{1,3}|I?X)>"
_KING = (
    r"(?:Carlos|Felipe|Fernando|Alfonso|Enrique|Luis|Juan|Pedro|Pablo|Jaime|Jorge|Pío|León"
    r"|Napoleón|Ricardo|Guillermo|Francisco|Alejandro|Ramsés|(?i:rey|papa|emperador) \w+)"
)
_PART = r"(?i:siglos?|s\.|capítulo|tomo|libro|acto|escena|parte|título|artículo|anexo|fase|tipo)"

TABLE = LocaleTable(
    cardinals={
        r"<1> de (?:ene|feb|mar|abr|may|ju[nl]|ago|sep|oct|nov|dic)[a-z]*(?:o|re|il)\b": "primero",
        r"\b[Ll]as? <\d\d?>": "{cardinal-feminine}",
        rf"> {_NO_NOUN}|\b(?i:en|año|de|desde) <(?:1\d|20)\d\d>(?! \w+s\b)": "{numbering}",
        rf"> {_MASCULINE}(?:e?s)?\b": "{cardinal-masculine}",
        rf"<1> {_FEMININE}\b|> {_FEMININE}e?s\b": "{cardinal-feminine}",
        r"<1> [a-záéíóúñ]{2}|> (?:[a-záéíóúñ]+s|mil)\b": "{cardinal-masculine}",
    },
    ordinal_mark=r"\.?(?:[ºª°]|ᵉʳ|er\b)(?! ?[CF]\b)|(?:e?r|d|t|m|v|n)[oa]\b",
    ordinals={
        r"(?<!\b[Ee]l )(?<!\b[Dd]el )(?<!\b[Aa]l )(?<!\b[Ss]u )<(?:\d+>°|\d\d+>º)": "",
        r">\.?(?:ª|\w+a\b)": "{ordinal-feminine}",
        r">\.?(?:er\b|ᵉʳ)|>\.?[º°] (?!de\b|y\b)[a-z]{3}": "{ordinal-masculine-adjective}",
        ">": "{ordinal-masculine}",
    },
    ordinal_form="{ordinal-masculine}",
    numerals={
        rf"{_PART} <": "{numbering}",
        rf"(?:Isabel|Juana|Catalina|María|(?i:reina) \w+) {_UP_TO_TEN}": "{ordinal-feminine}",
        rf"{_KING} {_UP_TO_TEN}": "{ordinal-masculine}",
        r"\b(?i:la) <[IVX]+> [A-Z]": "{ordinal-feminine}",
        r"\b(?i:el|del|al) <[IVX]+> [A-Z]": "{ordinal-masculine-adjective}",
    },
    decimals="number",
    numerator="{cardinal-masculine}",
    denominator="{numbering}avo|{numbering}avos",
    denominators={
        2: "medio|medios",
        3: "tercio|tercios",
        **dict.fromkeys(
            (*range(4, 11), 100, 1000), "{ordinal-masculine}|{ordinal-masculine-plural}"
        ),
    },
    mixed_number="{} y {}",
    not_a_fraction=r"\b(?i:página|pág\.|paso) <",
    power="elevado a {}",
    signs={
        "-": "menos",
        "–|:": "a",
        "per|×": "por",
        ",": "coma",
        ".": "punto",
        "/": "barra",
        "+": "más",
        "±": "más menos",
        "^": "elevado a",
        "÷": "dividido entre",
        "=": "igual a",
        "≠": "distinto de",
        "≈|~": "aproximadamente",
        "<": "menor que",
        ">": "mayor que",
        "≤": "menor o igual que",
        "≥": "mayor o igual que",
        "√": "raíz de",
        "∞": "infinito",
        "&": "y",
        "§": "sección",
        "№": "número",
        "#": "numeral",
        "*": "asterisco",
    },
    code_cues=(
        r"(?:tel|tfno|teléfono|móvil|celular|fax|PIN|código(?: postal)?|clave|DNI|ll[aá]m\w+ al)"
        r"(?: es(?: el)?)?"
    ),
    currencies={
        "€|EUR|euro|euros|de euros": "euro|euros",
        "dólar|dólares|de dólares": "dólar|dólares",
        "peso|pesos|de pesos": "peso|pesos",
        "£": "libra|libras",
        "¥": "yen|yenes",
        "₽": "rublo|rublos",
        "S/|S/.": "sol|soles",
        "¢": "centavo|centavos",
    },
    cents={"euro": "céntimo|céntimos", "dólar": "centavo|centavos", "peso": "centavo|centavos"},
    price="{units} con {cents}",
    units={"º": "grado|grados", "hrs|hs": "hora|horas"},
    scales={"mill.|Mill.": "millón|millones"},
    partitive=(r"ll(?:ón|ones)$", "de"),
    day_and_month=r"\b(?i:el|del|al|día) <\d+/\d\d>",
    clock=("{h} en punto", "{h} {m:02}"),
    clock_word=r" ?(?:h|hrs?|hs|horas|en punto)\b",
    dotted_time=r"\b[Ll]as? <[\d.]+>(?! ?[%€$])|> ?h\b",
    ratio=r"(?:escala|proporción|relación|marcador|ganó|perdió)(?: de| por)? <",
    titles={
        "Sr.": "señor",
        "Sra.": "señora",
        "Srta.": "señorita",
        "Sres.": "señores",
        "Dr.": "doctor",
        "Dra.": "doctora",
        "Dña.|Dª|D.ª": "doña",
        "Prof.": "profesor",
        "Lic.": "licenciado",
        "Ing.": "ingeniero",
        "Sto.": "santo",
        "Sta.": "santa",
        "av.|avda.": "avenida",
        "p. ej.": "por ejemplo",
        "aprox.": "aproximadamente",
    },
    labels=word_table("""
        n.º|nº|n.°|n°|núm. número, pág.|p. página, págs.|pp. páginas, art. artículo,
        cap. capítulo, vol. volumen, tel.|tfno. teléfono
    """),
    short_forms={
        "etc.": "etcétera",
        "Ud.|Vd.|ud.": "usted",
        "Uds.|Vds.|uds.": "ustedes",
        "EE. UU.": "Estados Unidos",
        "a. C.": "antes de Cristo",
        "d. C.": "después de Cristo",
        "a. m.": "a eme",
        "p. m.": "pe eme",
    },
    phrases={
        r"(?<=\d)['’](?=\d\d?(?![\d\"″]))": "coma",
        r"\bs\.(?= [IVX]+\b)": "siglo",
        r"(?<=[a-zé] )D\.(?= [A-Z][a-zé]+ [A-Z])|\bD\.(?= \w+ y D(?:ña\.|\.?ª))": "don",
    },
    inner_stop=r"\bs\.",
    corrections={
        r"\by un medio$": "y medio",
        r"^un mil\b": "mil",
        "aavo": "avo",
        "séisavo": "seisavo",
    },
)
