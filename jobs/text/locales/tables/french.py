"""French."""

from speechqueue.jobs.text.locales.tables.table import LocaleTable
from speechqueue.jobs.text.rules import word_table

_MONTH = r"(?:janv|f[ée]vr|mars|avr|mai\b|juin|juil|août|sept|oct|nov|déc(?:embre|\b))"
_FEMININE = (
    r"(?:heure|minute|seconde|semaine|année|nuit|journée|personne|femme|fille|page|fois|place"
    r"|livre sterling|livres sterling|tonne|tasse|cuillère|pièce|chambre|voiture|maison|bouteille"
    r"|couronne|roupie|\w*calorie|\w+[st]ion|\w+ité)s?\b"
)
_KING = (
    r"(?:Louis|Charles|Henri|François|Philippe|Napoléon|Jean|Paul|Pie|Léon|Richard|George|Pierre)"
)
_PART = r"(?i:chapitre|tome|livre|acte|scène|partie|titre|article|annexe|volume|phase|type)"

TABLE = LocaleTable(
    cardinals={
        rf"<1> {_MONTH}": "{ordinal-masculine}",
        rf"> {_FEMININE}|heures? <\d\d?>": "{cardinal-feminine}",
    },
    ordinal_mark=r"(?:ers?|[èe]?res?|i?[èe]mes?|es?|nde?s?|ᵉʳ|ʳᵉ|ᵉ|ᵉ̀?ᵐᵉ)(?!\w)",
    ordinals={
        r"<2>nde": "seconde",
        r"<2>nd": "second",
        r">(?:[èe]?re|ʳᵉ)": "{ordinal-feminine}",
        r">\w+s\b": "{ordinal-masculine-plural}",
        ">": "{ordinal-masculine}",
    },
    ordinal_form="{ordinal-masculine}",
    numerals={
        r"<I>(?:ère|re\b|ʳᵉ)": "{ordinal-feminine}",
        r"<I>(?:er\b|ᵉʳ)|<(?!I>)[IVX]+>(?:e|ème|ᵉ)|<[IVX]+> siècle": "{ordinal-masculine}",
        rf"{_KING} <I>": "{ordinal-masculine}",
        rf"{_PART} <|{_KING} <[VX]>": "{numbering}",
    },
    groups_with_dots=True,
    decimals="number",
    denominator="{ordinal-masculine}|{ordinal-masculine-plural}",
    denominators={2: "demi|demis", 3: "tiers", 4: "quart|quarts"},
    mixed_number="{} et {}",
    not_a_fraction=r"\b(?i:page|p\.|note de|noté|étape) <",
    power="puissance {}",
    signs={
        "-": "moins",
        "–|:": "à",
        "per": "par",
        ",": "virgule",
        ".": "point",
        "/": "sur",
        "+": "plus",
        "±": "plus ou moins",
        "×": "fois",
        "^": "puissance",
        "÷": "divisé par",
        "=": "égale",
        "≠": "différent de",
        "≈|~": "environ",
        "<": "inférieur à",
        ">": "supérieur à",
        "≤": "inférieur ou égal à",
        "≥": "supérieur ou égal à",
        "√": "racine de",
        "∞": "infini",
        "&": "et",
        "§": "paragraphe",
        "№": "numéro",
        "#": "dièse",
        "*": "étoile",
    },
    code_cues=(
        r"(?:t[ée]l|téléphone|fax|PIN|code(?: secret)?|(?:appel|compos)ez le)(?: est(?: le)?)?"
    ),
    currencies={
        "€|EUR|euro|euros": "euro|euros",
        "$|dollar|dollars": "dollar|dollars",
        "¥": "yen|yens",
        "₽": "rouble|roubles",
        "Fr.|fr.": "franc|francs",
        "¢": "cent|cents",
    },
    cents={"euro": "centime|centimes", "franc": "centime|centimes", "dollar": "cent|cents"},
    price="{units} {count}",
    units={"ha": "hectare|hectares", "mn": "minute|minutes"},
    scales={"k|K": "mille", "Mds|Mrd": "milliard|milliards"},
    partitive=(r"lli(?:on|ard)s?$", "de"),
    day_and_month=r"\b(?i:le|du|au|\w+di|dimanche) <\d+/\d\d>",
    clock=("{h} heures", "{h} heures {m}"),
    clock_mark=r" ?[hH] ?",
    clock_word=r" ?(?:h|heures?)\b",
    dotted_time=r"> ?h\b",
    ratio=r"(?:[ée]chelle|ratio|rapport|score|victoire)(?: de)? <",
    titles={
        "M.": "Monsieur",
        "MM.": "Messieurs",
        "Mme|Mme.": "Madame",
        "Mmes": "Mesdames",
        "Mlle|Mlle.": "Mademoiselle",
        "Mlles": "Mesdemoiselles",
        "Dr|Dr.": "Docteur",
        "Pr|Pr.|Prof.": "Professeur",
        "Mgr|Mgr.": "Monseigneur",
        "St|St.": "Saint",
        "Ste|Ste.": "Sainte",
        "av.": "avenue",
        "bd|bd.": "boulevard",
        "p. ex.": "par exemple",
        "c.-à-d.": "c'est-à-dire",
        "cf.": "confer",
    },
    labels=word_table("""
        n°|nº|no numéro, p. page, pp. pages, art. article, chap. chapitre, vol. volume,
        fig. figure, env. environ, tél. téléphone
    """),
    short_forms={
        "etc.": "et cetera",
        "av. J.-C.": "avant Jésus-Christ",
        "av. notre ère": "avant notre ère",
        "apr. J.-C.|ap. J.-C.": "après Jésus-Christ",
        "Cie": "Compagnie",
    },
    opener=r"Ils?|Elles?|On|Je|Tu|Nous|Vous|Ce|Cela|C'est|C’est|Mais|Puis|Et|Une?",
    corrections={
        r"(?<![\w-])(une|zéro) heures": r"\1 heure",
        r"\bde (?=[aeiou]\w)": "d'",
        r"\bet un demi$": "et demi",
        r"^un mille\b": "mille",
    },
)
