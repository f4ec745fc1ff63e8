"""What Unicode's CLDR says of a language, through babel and unicode-rbnf.

Both are imported on first use, so that English jobs and the command's start pay nothing.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING

from speechqueue.jobs.text.language import UNSPACED_CHARACTER, Language
from speechqueue.jobs.text.rules import word_table

if TYPE_CHECKING:
    import babel
    from unicode_rbnf import RbnfEngine

Noun = Callable[[Decimal], str]
"""Gives a noun's form for a count. `{}` places the number, if it does not simply go first."""

# unicode-rbnf drops words from some Irish and Lithuanian numbers, and fails on or misspells
# others in Burmese, Khmer and Sundanese. For Venetian and Zulu we had nothing to check it against.
_UNTRUSTED_SPELLERS = ("ga", "km", "lt", "my", "su", "vec", "zu")

_SPELLER_ALIASES = {"nb": "no"}
"""Languages whose spelling rules go by another name."""

_CURRENCY_CODES = (
    "USD EUR GBP CHF JPY CNY RUB CAD AUD NZD HKD TWD SGD KRW INR BRL MXN ARS CLP COP SEK NOK DKK "
    "PLN CZK HUF RON UAH KZT BYN TRY ILS AED ZAR THB"
)
"""Not every code: `TOP 10` and `CUP 2024` are no sums."""
_CURRENCY_SIGNS = (
    "$ USD, US$ USD, € EUR, £ GBP, ¥ JPY, ₽ RUB, ₴ UAH, ₺ TRY, ₹ INR, ₩ KRW, ₪ ILS, ₫ VND, ฿ THB, "
    "₸ KZT, ₾ GEL, ₦ NGN, ₱ PHP, ₡ CRC, ₲ PYG, ₼ AZN, ֏ AMD, ₮ MNT, zł PLN, Kč CZK, грн UAH"
)
_UNITS = (
    "% percent, ‰ permille, ° angle-degree, ′ arc-minute, ′′ arc-second, ″ length-inch, "
    "m/s² meter-per-square-second, °C celsius, ℃ celsius, "
    "°F fahrenheit, ℉ fahrenheit, km kilometer, m length-meter, cm centimeter, mm millimeter, "
    "µm micrometer, nm nanometer, km² square-kilometer, m² square-meter, cm² square-centimeter, "
    "m³ cubic-meter, cm³ cubic-centimeter, t mass-tonne, kg kilogram, g mass-gram, mg milligram, "
    "µg microgram, l volume-liter, L volume-liter, ml milliliter, cl centiliter, h duration-hour, "
    "min duration-minute, s duration-second, ms millisecond, km/h kilometer-per-hour, "
    "m/s meter-per-second, W power-watt, kW kilowatt, MW megawatt, kWh kilowatt-hour, "
    "V electric-volt, kcal kilocalorie, Hz frequency-hertz, kHz kilohertz, MHz megahertz, "
    "GHz gigahertz, hPa hectopascal, kB kilobyte, KB kilobyte, MB megabyte, GB gigabyte, "
    "TB terabyte"
)
_ALSO_WORDS = ("с", "В", "Bio", "bio")
"""Russian's second and volt are prepositions too, and German's trillion is organic."""
_DIGITS = re.compile(r"\d+")


class Cldr:
    def __init__(self, locale: "babel.Locale", speller: "RbnfEngine | None") -> None:
        self._locale = locale
        self._speller = speller
        self.decimal_mark: str = locale.number_symbols["latn"]["decimal"]
        self.group_mark: str = locale.number_symbols["latn"]["group"]

    def spell(self, value: int, ruleset: str) -> str:
        """Spell a whole number, or leave it in digits for a language that CLDR cannot spell."""
        return _spell(self._speller, value, ruleset) if self._speller else str(value)

    def plural_category(self, count: Decimal) -> str:
        return self._locale.plural_form(count)

    @cached_property
    def signs(self) -> dict[str, str]:
        """The words for the minus and the decimal mark, as far as the spelling rules have them."""
        from unicode_rbnf.engine import RbnfSpecialRule, TextRulePart

        kinds = {
            "-": RbnfSpecialRule.NEGATIVE_NUMBER,
            self.decimal_mark: RbnfSpecialRule.IMPROPER_FRACTION,
        }
        names: dict[str, str] = {}
        for ruleset in self._speller.rulesets.values() if self._speller else ():
            for sign, kind in kinds.items():
                parts = rule.parts if (rule := ruleset.special_rules.get(kind)) else []
                words = "".join(part.text for part in parts if isinstance(part, TextRulePart))
                if words.strip():
                    names.setdefault(sign, words.strip(" \u200b"))
        return names

    @cached_property
    def currencies(self) -> dict[str, Noun]:
        """Map signs and ISO codes to currencies. A region's own has the first claim to `$`."""
        from babel.core import get_global
        from babel.numbers import get_currency_name, get_territory_currencies

        likely = str(get_global("likely_subtags").get(self._locale.language, ""))
        own = get_territory_currencies(self._locale.territory or likely.rpartition("_")[2])
        symbols = self._locale.currency_symbols
        common = _CURRENCY_CODES.split()
        codes = {code: code for code in (*common, *own)} | word_table(_CURRENCY_SIGNS)
        for code in (*common, *own):
            sign = " ".join(symbols.get(code, code).split()).replace("￥", "¥")
            if not sign.isalpha() or (code in own and len(sign) > 1):
                codes[sign] = code
        return {
            sign: partial(get_currency_name, code, locale=self._locale)
            for sign, code in codes.items()
        }

    @cached_property
    def units(self) -> dict[str, Noun]:
        """Map the international symbols, and the language's own, to the units' nouns."""
        nouns: dict[str, Noun] = {}
        for symbol, unit in word_table(_UNITS).items():
            own = self._unit(unit, "short", Decimal(5)).replace("{}", "").strip().replace("⋅", "·")
            nouns[symbol] = partial(self._unit, unit, "long")
            is_word = own in _ALSO_WORDS or UNSPACED_CHARACTER.search(own)
            if not is_word and symbol not in "′′″":
                nouns.setdefault(own, nouns[symbol])
        return nouns

    @cached_property
    def scales(self) -> dict[str, Noun]:
        """Map each short and long form of thousand, million and so on to its noun."""
        short, long = (self._locale.compact_decimal_formats[kind] for kind in ("short", "long"))
        sizes = {"k": "1000", "K": "1000", "M": "1000000"}
        for size, pattern in sorted(short["other"].items(), reverse=True):
            word = _scale_word(pattern.pattern)
            typed = (word.rstrip("."), word.lower(), word.lower().rstrip("."))
            spellings = [other for other in typed if len(other) > 2 and " " not in other]
            sizes |= dict.fromkeys((word, *spellings), size)  # the least size for a word stays
        nouns: dict[str, Noun] = {
            word: partial(self._scale, size)
            for word, size in sizes.items()
            # A million is no `M` in Hindi or Japanese, but ten lakh or a hundred 万.
            if size in long["other"] and re.match("[^0]*0[^0]+$", long["other"][size].pattern)
        }
        for patterns in long.values():
            for word in (_scale_word(pattern.pattern) for pattern in patterns.values()):
                nouns[word] = partial(_invariable, word)
        return {word: noun for word, noun in nouns.items() if word and word not in _ALSO_WORDS}

    @cached_property
    def months(self) -> dict[int, str]:
        """Map the months' numbers to their names, as they are said in a date."""
        return dict(self._locale.months["format"]["wide"])

    @cached_property
    def short_months(self) -> dict[str, int]:
        """Map the months' short names, without their dots, to their numbers."""
        listed = self._locale.months["format"]["abbreviated"]
        prefixes = [name[:3] for name in self.months.values()]
        pairs = zip(prefixes, self.months, strict=True)
        names = {prefix: month for prefix, month in pairs if prefixes.count(prefix) == 1}
        names |= {name.rstrip("."): month for month, name in listed.items()}
        return {name: month for name, month in names.items() if name != self.months[month]}

    @cached_property
    def date_order(self) -> str:
        """Return `dmy` or `mdy` for dates that end with the year; empty if none does."""
        first = {self._locale.date_formats[length].pattern[0] for length in ("short", "long")}
        return "mdy" if "M" in first else "dmy" if "d" in first else ""

    def date(self, year: str, month: int, day: int) -> str:
        """Write a date out in full, with its numbers still in digits."""
        locale = self._locale
        pattern = locale.date_formats["long"] if year else locale.datetime_skeletons["MMMMd"]
        fields = {"y": year, "M": month, "MMMM": self.months[month], "d": day, "dd": day}
        return " ".join(str(pattern.format % fields).split())

    def _unit(self, unit: str, length: str, count: Decimal) -> str:
        from babel.units import format_unit

        words = format_unit(count, unit, length, format="0", locale=self._locale)  # type: ignore[arg-type]
        return " ".join(_DIGITS.sub("{}", words, count=1).split())

    def _scale(self, size: str, count: Decimal) -> str:
        forms = self._locale.compact_decimal_formats["long"]
        patterns = [forms.get(self.plural_category(count), {}), forms["other"]]
        return next(_scale_word(form[size].pattern) for form in patterns if size in form)


@cache
def load(language: Language) -> Cldr | None:
    """Load a language's data, or return None if CLDR lacks it. An unknown region is ignored."""
    import babel
    from unicode_rbnf import RbnfEngine

    if not re.fullmatch("[a-z]{2,3}", language.code):
        return None
    names = (f"{language.code}_{language.region.upper()}".rstrip("_"), language.code)
    spellers = set(RbnfEngine.get_supported_languages()).difference(_UNTRUSTED_SPELLERS)
    candidates = (*names, _SPELLER_ALIASES.get(language.code))
    speller = next((name for name in candidates if name in spellers), None)
    for name in names:
        try:
            locale = babel.Locale.parse(name)
        except babel.UnknownLocaleError:
            continue
        return Cldr(locale, RbnfEngine.for_language(speller) if speller else None)
    return None


@lru_cache(maxsize=4096)
def _spell(speller: "RbnfEngine", value: int, ruleset: str) -> str:
    words = speller.format_number(value, ruleset_names=[f"spellout-{ruleset}"]).text
    return words.replace("\u200b", "")


def _scale_word(pattern: str) -> str:
    return " ".join(re.sub("[0']|;.*", "", pattern).split())


def _invariable(word: str, count: Decimal) -> str:
    return word
