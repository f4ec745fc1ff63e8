"""English read as a person would read it. Each module holds the rules for one kind of thing."""

from speechqueue.jobs.text.english import (
    abbreviations,
    codes,
    dates,
    money,
    numbers,
    roman,
    symbols,
    times,
    units,
    web,
    years,
)

RULES = (
    *web.RULES,
    *times.RULES,
    *dates.RULES,
    *money.RULES,
    *codes.RULES,
    *units.RULES,
    *roman.RULES,
    *abbreviations.RULES,
    *numbers.RULES,
    *codes.LABEL_RULES,
    *years.RULES,
    *numbers.LAST_RULES,
    web.file_extension,
    *symbols.RULES,
)
"""From the most particular to the most general, since the first to claim some text keeps it."""

HEADING_RULES = ()
"""These go first, in a heading only."""
