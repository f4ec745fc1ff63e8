"""A language's table and its CLDR data together: how it writes numbers, and how it says them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import cache, cached_property, partial
from typing import NamedTuple, TypeVar

from speechqueue.jobs.text.language import UNSPACED, Language
from speechqueue.jobs.text.locales import cldr
from speechqueue.jobs.text.locales.cldr import Cldr, Noun
from speechqueue.jobs.text.locales.tables import TABLES
from speechqueue.jobs.text.locales.tables.table import LocaleTable
from speechqueue.jobs.text.rules import Match, Rule, after, before

LETTER = rf"[^\W\d_{UNSPACED}]"
"""A pattern for a letter that would join its neighbour into one word."""
START = r"(?<!\d)(?<!\d[.,．])"
"""A pattern for not being in the middle of a number."""
END = r"(?![.,．]?\d)"

_MAX_DIGITS = 15
"""A longer number is said digit by digit."""
_SPACES = r"[ \xa0\u2009\u202f'’٬]|(?<=[０-９])，"
"""What groups thousands in any language, and is never a decimal mark."""
_IP_ADDRESS = r"(?:(?:1\d\d|2[0-5]\d|10)\.)(?:[12]\d\d\.){2}[12]\d\d(?![.,]?\d)"
_NO_ANGLES = str.maketrans("<>\xa0\u2009\u202f", "‹›   ")
_NEEDLESS_SPACE = f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])"

_ReadingT = TypeVar("_ReadingT")


class Number(NamedTuple):
    """A written number, in ASCII digits and without its grouping."""

    whole: str
    mark: str = ""
    decimals: str = ""
    is_grouped: bool = False

    @property
    def value(self) -> Decimal:
        return Decimal(f"{self.whole}.{self.decimals}")


class NumberContext(NamedTuple):
    """The words on either side of a number."""

    before: str = ""
    after: str = ""

    @classmethod
    def of(cls, match: Match, group: int | str = 0) -> "NumberContext":
        start, end = (offset - match.start() for offset in match.span(group))
        return cls(before(match) + match[0][:start], match[0][end:] + after(match))

    def around(self, number: str) -> str:
        """The text in which a table's contexts are searched for."""
        return f"{self.before.translate(_NO_ANGLES)}<{number}>{self.after.translate(_NO_ANGLES)}"

    def fits(self, pattern: str, number: str) -> bool:
        return bool(compiled(pattern).search(self.around(number)))

    def choose(self, forms: Mapping[str, str], number: str) -> str:
        """The form for the first of the contexts that fits; empty if none does."""
        text = self.around(number)
        return next((form for cue, form in forms.items() if compiled(cue).search(text)), "")


class Locale:
    def __init__(self, data: Cldr, table: LocaleTable | None) -> None:
        self.cldr = data
        self.has_table = table is not None
        self.table = table or LocaleTable()
        self.signs = spellings(table.signs) if table else data.signs

    @cached_property
    def number_pattern(self) -> str:
        """Return a pattern for a number however it is typed. `parse` interprets its marks."""
        marks = "[.,．]" if "," in self.signs or self.cldr.decimal_mark == "," else "[.．٫]"
        head, tail = r"(?![0０])\d{1,3}", r"\d{1,20}"
        groups_with_commas = self.cldr.group_mark == ","
        lakhs = r"|[1-9]\d?(?:,\d\d){1,5},\d{3}(?:\.\d{1,20})?" if groups_with_commas else ""
        # Spaces group nothing after the `3:` of a score or the `A` of a size.
        return (
            rf"{START}(?!{_IP_ADDRESS})(?:(?!(?<=\d[:/])(?!\d{{1,3}} 000))(?<![A-Z])"
            rf"{head}(?:(?:{_SPACES})\d{{3}}){{1,5}}(?:[.,．٫]{tail})?"
            rf"|{head}(?:\.\d{{3}}){{1,5}}(?:,{tail})?"
            rf"|{head}(?:,\d{{3}}){{1,5}}(?:[.．]{tail})?"
            rf"{lakhs}|{tail}(?:{marks}{tail})?){END}"
        )

    def parse(self, written: str, *, is_money: bool = False) -> Number:
        """Parse a number. The ambiguous `1.500` and `1,500` are thousands if the locale says so."""
        plain = in_ascii(compiled(_SPACES).sub("", written)).replace("٫", ".")
        marks = re.findall("[.,]", plain)
        if not marks or marks.count(marks[-1]) > 1:
            return Number(re.sub("[.,]", "", plain), is_grouped=not written.isdecimal())
        whole, mark, decimals = plain.rpartition(marks[-1])
        groups = (
            mark == self.cldr.group_mark
            or (mark == "." and self.table.groups_with_dots)
            or (is_money and mark != self.cldr.decimal_mark)
        )
        if groups and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", plain):
            return Number(whole + decimals, is_grouped=True)
        if len(marks) > 1 or len(plain) < len(written):  # grouped, so this mark is in no doubt
            mark = self.cldr.decimal_mark
        return Number(re.sub("[.,]", "", whole), mark, decimals)

    def say(self, number: Number, context: NumberContext) -> str:
        """Say a number in the form that its context calls for."""
        whole, mark, decimals, is_grouped = number
        if not mark:
            shown = whole.zfill(5) if is_grouped else whole  # no context takes `1.500` for a year
            return self.spell(whole, context.choose(self.table.cardinals, shown))
        if mark not in self.signs:
            return f"{whole}{mark}{decimals}"
        style, is_short = self.table.decimals, len(decimals) <= 3
        if style == "fraction" and is_short and mark == ",":
            parts = self.fraction(int(decimals), 10 ** len(decimals))
            return self.table.mixed_number.format(self.spell(whole, self.table.numerator), parts)
        tail = self.spell(decimals) if style != "digits" and is_short else self.digits(decimals)
        return f"{self.spell(whole)} {self.signs[mark]} {tail}"

    def say_all(self, text: str, context: NumberContext) -> str:
        """Replace each whole number in `text` with its words."""

        def words(digits: Match) -> str:
            own = NumberContext.of(digits)
            around = NumberContext(context.before + own.before, own.after + context.after)
            return self.say(Number(in_ascii(digits[0])), around)

        return re.sub(r"\d+", words, text)

    def spell(self, digits: str, form: str = "") -> str:
        """Spell a whole number in a table's form, or digit by digit if it starts with a zero."""
        is_padded = digits[0] == "0" and len(digits) > (2 if "ordinal" in form else 1)
        if is_padded or len(digits) > _MAX_DIGITS:
            return self.digits(digits)

        def words(ruleset: Match) -> str:
            name = ruleset[1]
            return self.digits(digits) if name == "digits" else self._spell(int(digits), name)

        return re.sub(r"\{(.+?)\}", words, form or self.table.default_form)

    def digits(self, digits: str) -> str:
        return " ".join(self.spell(digit) for digit in in_ascii(digits))

    def fraction(self, numerator: int, denominator: int) -> str:
        table = self.table
        noun = table.denominators.get(denominator, table.denominator)
        return table.fraction.format(
            numerator=self.spell(str(numerator), table.numerator),
            denominator=self.spell(str(denominator), self.inflect(noun, Decimal(numerator))),
        )

    def inflect(self, noun: str, count: Decimal) -> str:
        """The form of a table's noun for a count."""
        forms = noun.split("|")
        place = {"one": 0, "many": 2}.get(self.cldr.plural_category(count), 1)
        return forms[min(place, len(forms) - 1)]

    def nouns(self, nouns: Mapping[str, str]) -> dict[str, Noun]:
        return {sign: partial(self.inflect, noun) for sign, noun in spellings(nouns).items()}

    def corrected(self, words: str) -> str:
        for pattern, replacement in (*self.table.corrections.items(), (_NEEDLESS_SPACE, "")):
            words = compiled(pattern).sub(replacement, words)
        return words

    def _spell(self, value: int, ruleset: str) -> str:
        spell, respell = self.cldr.spell, self.table.respell
        return respell(spell, value, ruleset) if respell else spell(value, ruleset)


@cache
def locale_of(language: Language) -> Locale | None:
    """Return a language's locale: None if no language is named, or CLDR does not know it."""
    data = cldr.load(language) if language.code else None
    return Locale(data, TABLES.get(language.code)) if data else None


LocaleRule = Callable[[Locale], Rule]


def rule(
    pattern: Callable[[Locale], str], *, needs: Callable[[Locale], Iterable[str]] | None = None
) -> Callable[[Callable[[Match, Locale], str | None]], LocaleRule]:
    """Make a rule like `rules.rule`, with a pattern for each locale. `needs` defaults to digits."""

    def bind(read: Callable[[Match, Locale], str | None], locale: Locale) -> Rule:
        def corrected(match: Match, language: Language) -> str | None:
            words = read(match, locale)
            return words and locale.corrected(words)

        return Rule(pattern(locale), frozenset(needs(locale) if needs else _digits()), corrected)

    return lambda read: partial(bind, read)


def spellings(entries: Mapping[str, _ReadingT]) -> dict[str, _ReadingT]:
    """Expand a table's mapping to one key for each spelling."""
    return {key: value for keys, value in entries.items() for key in keys.split("|")}


def in_ascii(written: str) -> str:
    """Convert the digits of any script, and full-width or raised signs, to their plain forms."""
    plain = unicodedata.normalize("NFKC", written)
    return "".join(str(unicodedata.decimal(character, character)) for character in plain)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile a pattern and cache it, since the tables have more patterns than `re` keeps."""
    return re.compile(pattern)


@cache
def _digits() -> frozenset[str]:
    return frozenset(filter(str.isdecimal, map(chr, range(0x10000))))
