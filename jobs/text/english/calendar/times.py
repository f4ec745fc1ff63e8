"""Times of day, and lengths of time."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.words import END, START
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import DIGITS, Match, after, before, rule, word_after, word_before

_HALF_DAY = r"(?: ?(?P<half>[AaPp])(?:[Mm]\b|\. ?[Mm]\b\.?))"
_CLOCK_CUE = re.compile(r"(?i)(?:\b(?:at|until|till|since)|[-/.]\d\d(?:\d\d)?,?) $|\dT$")
_ZONE = re.compile(r" ?(?:[A-Z]{1,2}[SD]T|UTC|GMT|CET|Z)\b")
_LENGTH_CUE = re.compile(r"(?i)\b(?:in|took|takes|last(?:s|ed)|ran|runs|duration|length):? $")
_RATIO_CUE = re.compile(r"(?i)\b(?:ratios?|odds|scale|dilut\w+|split|mix(?:ed)?)\b")


@rule(rf"{START}(?<!\d:)(1[0-2]|0?[1-9])(?:[:.]([0-5]\d)(?::([0-5]\d))?)?{_HALF_DAY}", needs=DIGITS)
def twelve_hour_time(match: Match, language: Language) -> str:
    hour, half_day = words.number(match[1], language), words.letters(f"{match['half']}m")
    minutes = f" {words.two_digits(int(match[2]))}" if int(match[2] or 0) else ""
    return f"{hour}{minutes} {half_day}{_and_seconds(match[3], language)}"


@rule(rf"{START}(?<!\d:)(\d{{1,4}}):([0-5]\d):([0-5]\d(?:\.\d{{1,9}})?)(?![:.]?\d)", needs=":")
def hours_minutes_seconds(match: Match, language: Language) -> str:
    """Read `2:05:33` as a time of day if it plainly is one, or else to suit a duration too."""
    hours, minutes, seconds = match.groups()
    if int(hours) < 24 and (_CLOCK_CUE.search(before(match)) or _ZONE.match(after(match))):
        return _clock(int(hours), int(minutes), language) + _and_seconds(seconds, language)
    counts = zip(match.groups(), ("hour", "minute", "second"), strict=True)
    said = [words.counted(count, unit, language) for count, unit in counts if float(count)]
    *larger, last = said or ["zero seconds"]
    return f"{', '.join(larger)} and {last}" if larger else last


@rule(rf"{START}(?<!\d:)(\d{{1,3}}):([0-5]\d)(?:\.(\d{{1,3}}))?(?![:.,]?\d)", needs=":")
def clock_time(match: Match, language: Language) -> str | None:
    """Read `9:05` or `14:00`, in a way that also suits `26:30`, `3:59.4` and `John 3:16`."""
    first, second = int(match[1]), int(match[2])
    is_ratio = _RATIO_CUE.search(f"{' '.join(before(match).split()[-3:])} {word_after(match)}")
    is_a_share = first + second == 100 and first % 10 == 0 and not _LENGTH_CUE.search(before(match))
    if is_a_share or (is_ratio and word_before(match) != "at"):
        return None
    said = words.cardinal(first, language)
    if match[3]:
        return f"{said} {words.two_digits(second)} point {words.digits(match[3])}"
    if second == 0 and (first > 24 or _LENGTH_CUE.search(before(match))):
        return f"{said} oh oh"
    if second == 0 and word_after(match) in ("o", "noon", "midnight"):
        return said
    return _clock(first, second, language)


def _clock(hour: int, minutes: int, language: Language) -> str:
    on_the_hour = "o'clock" if 1 <= hour <= 12 else "hundred"
    ending = words.two_digits(minutes) if minutes else on_the_hour
    return f"{words.cardinal(hour, language)} {ending}"


def _and_seconds(seconds: str | None, language: Language) -> str:
    if not seconds or not float(seconds):
        return ""
    return f" and {words.counted(seconds, 'second', language)}"


@rule(rf"{START}([01]\d|2[0-3])([0-5]\d) ?(?:hours|hrs)\b", needs=["hours", "hrs"])
def military_time(match: Match, language: Language) -> str | None:
    """Read a 24-hour time that has no colon: `at 0600 hours`."""
    if match[1][0] != "0" and word_before(match).lower() not in ("at", "by", "until"):
        return None
    hour = words.digits(match[1]) if match[1][0] == "0" else words.number(match[1], language)
    return f"{hour} {words.two_digits(int(match[2])) if match[2] != '00' else 'hundred'} hours"


@rule(
    rf"(?<![\w.,])(?:(\d\d?) ?h ?([0-5]?\d){END}(?: ?m(?:in)?)?|(\d\d?) ?m(?:in)?(?= ?\d\d? ?s\b))"
    r"(?: ?([0-5]?\d) ?s)?\b",
    needs=["h", "m", "min"],
)
def duration(match: Match, language: Language) -> str:
    """Read `2h 30m` and `5m 20s` as durations, so that `m` is not taken for meters."""
    counts = {"hour": match[1], "minute": match[2] or match[3], "second": match[4]}
    return " ".join(words.counted(count, unit, language) for unit, count in counts.items() if count)


RULES = (twelve_hour_time, hours_minutes_seconds, clock_time, military_time, duration)
