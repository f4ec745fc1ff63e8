"""What the rules need to know of a language, beyond what CLDR says of it.

Three notations keep the tables short:

- A *noun* lists its forms: `Euro`, `euro|euros`, or Russian's `рубль|рубля|рублей`.
- A *form* says how to spell a number. It names CLDR's rulesets in braces, less their `spellout-`:
  `der {ordinal}`. `{digits}` is each digit by itself.
- A *context* is a pattern that is searched for in the words around a number, which itself stands
  between `<` and `>`: `am <\\d+>`. In a mapping, the first context that is found wins.

Where a key stands for several spellings, `|` parts them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

NEVER = "(?!)"
"""A pattern that matches nothing."""

Speller = Callable[[int, str], str]
"""Spells a number by one of CLDR's rulesets."""


@dataclass(frozen=True, kw_only=True)
class LocaleTable:
    """A language's words and patterns. The defaults serve a language that has no table."""

    cardinals: Mapping[str, str] = field(default_factory=dict)
    """A number's form by its context: the gender of its noun, a year, the day of a month."""
    default_form: str = "{numbering}"
    ordinal_mark: str = NEVER
    """A pattern for what makes an ordinal of the number before it."""
    ordinals: Mapping[str, str] = field(default_factory=dict)
    """The form of a number with that mark, by its context. With none, it is no ordinal."""
    ordinal_form: str = ""
    """The form of an ordinal that has no context."""
    numerals: Mapping[str, str] = field(default_factory=dict)
    """A Roman numeral's form by its context."""

    groups_with_dots: bool = False
    """Whether `1.500` is a whole number, although CLDR parts the thousands otherwise."""
    decimals: Literal["digits", "number", "fraction"] = "digits"
    """How the `25` of `3,25` is said."""
    fraction: str = "{numerator} {denominator}"
    numerator: str = "{numbering}"
    denominator: str = ""
    """A noun whose forms are a number's forms."""
    denominators: Mapping[int, str] = field(default_factory=dict)
    """The nouns for halves and other irregular parts."""
    not_a_fraction: str = NEVER
    """The context in which `3/4` is two numbers, as in an address."""
    mixed_number: str = "{} {}"
    power: str = ""
    """What is said after the base, with a place for the exponent."""

    signs: Mapping[str, str] = field(default_factory=dict)
    """Names of signs. `-` is the minus, `–` a range's dash, and `per` the slash of a rate."""
    code_cues: str = NEVER
    """A pattern for the words after which a number is a code."""

    currencies: Mapping[str, str] = field(default_factory=dict)
    """Nouns for the signs that CLDR lacks, or names at more length than people do."""
    cents: Mapping[str, str] = field(default_factory=dict)
    """The noun for a hundredth, by the first form of the currency's noun."""
    price: str = "{units} {cents}"
    """`count` is the cents without their noun, where they have two digits."""
    units: Mapping[str, str] = field(default_factory=dict)
    """Nouns for the units that CLDR lacks. `{}` places the number, if not first."""
    scales: Mapping[str, str] = field(default_factory=dict)
    """Nouns for the short forms of thousand and million that CLDR lacks."""
    partitive: tuple[str, str] = (NEVER, "")
    """The end of a number that needs a word before its noun, and the word: `million de`."""

    day_and_month: str = NEVER
    """The context in which two numbers are a date with no year."""
    year_word: str = NEVER
    """A pattern for what may follow a date, and is said as a part of it in any case."""
    clock: tuple[str, str] = ("", "")
    """A time of day on the hour, and past it. `h` and `m` are the hours and the minutes."""
    clock_mark: str = NEVER
    """A pattern for what parts hours from minutes, as a colon does."""
    clock_word: str = NEVER
    """A pattern for what may follow a time of day, and is then not said again."""
    dotted_time: str = NEVER
    """The context in which `14.30` is a time."""
    ratio: str = NEVER
    """The context in which `21:19` is not a time."""

    titles: Mapping[str, str] = field(default_factory=dict)
    """Short forms that lead up to something, and so end no sentence."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Those that are short forms only before a number."""
    short_forms: Mapping[str, str] = field(default_factory=dict)
    """Those that may end a sentence."""
    phrases: Mapping[str, str] = field(default_factory=dict)
    """Words by pattern, for short forms whose neighbours decide what they stand for."""
    opener: str = NEVER
    """A pattern for words that open a sentence, whatever short form comes before them."""
    capital_nouns: bool = False
    """Whether a capital is no sign of a new sentence."""
    inner_stop: str = NEVER
    """A pattern for any other text whose closing dot ends no sentence."""

    corrections: Mapping[str, str] = field(default_factory=dict)
    """Substitutions, by pattern, that are made in every reading."""
    respell: Callable[[Speller, int, str], str] | None = None
    """Stands before CLDR's spelling rules, to mend what they get wrong."""
