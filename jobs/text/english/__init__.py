"""English read as a person would read it. Each module holds the rules for one kind of thing."""

from speechqueue.jobs.text.english import abbreviations, codes, keypad, numbers, roman, symbols, web
from speechqueue.jobs.text.english.calendar import dates, times, years
from speechqueue.jobs.text.english.quantities import fractions, maths, money, primes, units

RULES = (
    *web.RULES,
    keypad.key_sequence,
    *times.RULES,
    *dates.RULES,
    numbers.labelled,
    *money.RULES,
    *maths.POWER_RULES,
    *codes.RULES,
    *primes.RULES,
    *units.RULES,
    *roman.RULES,
    *abbreviations.RULES,
    *fractions.RULES,
    symbols.arrow,
    *numbers.RULES,
    *maths.RULES,
    *codes.LABEL_RULES,
    *years.RULES,
    *numbers.LAST_RULES,
    web.file_extension,
    *keypad.RULES,
    *symbols.RULES,
)
"""From the most particular to the most general, since the first to claim some text keeps it."""

HEADING_RULES = (roman.heading_numeral, numbers.padded_heading)
"""These go first, in a heading only."""
