"""What a rule is, and how a list of them is applied to a sentence."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.numerals import SUPERSCRIPT_DIGITS
from speechqueue.jobs.text.passages import Passage, Reading

Match = re.Match[str]
RuleFunction = Callable[[Match, Language], str | None]

DIGITS = frozenset("0123456789")
NOT_ASCII = "not ASCII"

_FEATURE = re.compile("[A-Za-z]+|[^ ]")
_SENTENCE_END = re.compile(rf"""["'”’»)\]*_{SUPERSCRIPT_DIGITS} ]{{0,8}}$""")
_CONTEXT_CHARACTERS = 48
WINDOW_CHARACTERS = 32_768
_LONGEST_MATCH = 4096
_LOOKALIKES = str.maketrans("‐‑‒﹣∕ʹʺ∗＊✱＃", "----⁄′″***#")
"""Rules see the usual character in place of each of these."""


@dataclass
class Rule:
    source: str
    needs: frozenset[str]
    read: RuleFunction

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Compile the pattern on first use, since most commands use few of the rules or none."""
        return re.compile(self.source)


def rule(pattern: str, *, needs: Iterable[str]) -> Callable[[RuleFunction], Rule]:
    """Make a rule of a function that gives the words for a match, or None to pass it by.

    The pattern is tried only on sentences that hold one of `needs`: a whole run of ASCII letters,
    any other character, or `NOT_ASCII`. It must not scan a long run again from each of the run's
    characters, which would take quadratic time, nor repeat a group without bound, which would
    take memory for each repeat, nor match more than `_LONGEST_MATCH` characters.
    """
    return lambda read: Rule(pattern, frozenset(needs), read)


class Rulebook:
    """Rules in order of precedence: where two readings would overlap, the earlier rule's stays."""

    def __init__(self, *rules: Rule) -> None:
        self._rules = rules
        self._places: dict[str, list[int]] = {}
        for place, rule in enumerate(rules):
            for need in rule.needs:
                self._places.setdefault(need, []).append(place)

    def apply(self, sentence: Passage, language: Language) -> Passage:
        text = sentence.text if sentence.text.isascii() else sentence.text.translate(_LOOKALIKES)
        present = self._places.keys() & _features(text)
        if not present:
            return sentence
        covered = sentence.covered()
        readings = []
        for place in sorted({place for need in present for place in self._places[need]}):
            rule = self._rules[place]
            if len(text) <= WINDOW_CHARACTERS and not rule.pattern.search(text):
                continue  # Most rules find nothing, and this is the quickest way to learn that.
            for match in _free_matches(rule.pattern, text, covered):
                start, end = match.span()
                words = rule.read(match, language)
                if words is None:
                    continue
                if text[end - 1] == "." and words[-1:].isalnum() and ends_sentence(match):
                    words += "."  # the full stop of `etc.` was also the sentence's
                covered[start:end] = b"\1" * (end - start)
                readings.append(Reading(start, end, words))
        return sentence.with_readings(readings)


def _free_matches(pattern: re.Pattern[str], text: str, covered: bytearray) -> Iterator[Match]:
    """Yield the matches that overlap no reading.

    A search holds the GIL, so each looks only for a match that starts within one window. It sees
    far enough past the window for the match to be whole.
    """
    position = 0
    while 0 <= position < len(text):
        limit = position + WINDOW_CHARACTERS
        match = pattern.search(text, position, limit + _LONGEST_MATCH)
        if not match or match.start() >= limit:
            position = limit
        elif covered[match.start()]:
            position = covered.find(0, match.start())
        else:
            if match[0] and covered.find(1, *match.span()) < 0:
                yield match
            position = max(match.end(), match.start() + 1)


def _features(text: str) -> set[str]:
    """Collect what rules can need. The last full stop is left out, as every sentence has one."""
    features = set() if text.isascii() else {NOT_ASCII}
    text = text.rstrip().removesuffix(".")
    for start in range(0, len(text), WINDOW_CHARACTERS):
        features.update(_FEATURE.findall(text, start, start + WINDOW_CHARACTERS + _LONGEST_MATCH))
    return features


def ends_sentence(match: Match) -> bool:
    return bool(_SENTENCE_END.match(match.string, match.end()))


def before(match: Match) -> str:
    """The few words that lead up to a match."""
    return match.string[max(0, match.start() - _CONTEXT_CHARACTERS) : match.start()]


def after(match: Match) -> str:
    """The few words that follow a match."""
    return match.string[match.end() : match.end() + _CONTEXT_CHARACTERS]


def word_before(match: Match) -> str:
    """The word just before a match, with any punctuation that follows it."""
    return before(match).rstrip().rpartition(" ")[2].lstrip("\"'“‘([*_")


def word_after(match: Match) -> str:
    """The word that follows a match after one space; empty if anything else follows."""
    word = re.match(r" (\w+)", after(match))
    return word[1] if word else ""


def any_of(words: Iterable[str]) -> str:
    """A pattern for any one of `words`, trying the longest first."""
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))})"


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def word_table(entries: str) -> dict[str, str]:
    """Parse entries such as `Mr Mister, Dr Doctor`, each a key and then its words."""
    return dict(entry.strip().split(" ", 1) for entry in entries.split(","))


def with_capitals(table: dict[str, str]) -> dict[str, str]:
    """Add each entry as it is written at the start of a sentence."""
    return {k[0].upper() + k[1:]: v[0].upper() + v[1:] for k, v in table.items()} | table
