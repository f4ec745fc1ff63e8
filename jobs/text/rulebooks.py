"""Which rules read a text."""

from functools import cache

from speechqueue.jobs.text import english, locales, marks
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import Rule, Rulebook


@cache
def rulebook(language: Language, *, normalize: bool, heading: bool) -> Rulebook:
    """Build a rulebook of the common rules, around the language's own if it is normalised."""
    own: tuple[Rule, ...] = ()
    if normalize and language.english:
        own = (*english.HEADING_RULES, *english.RULES) if heading else english.RULES
    elif normalize:
        own = locales.rules(language, heading=heading)
    return Rulebook(*marks.OPENING_RULES, *own, *marks.CLOSING_RULES)
