"""Rewords a submission's messages, which name the command line's flags, to name a request's fields.

Only the phrases listed here change, each where it ends a line or follows a quoted name. So a file,
a column or an id that looks like a flag stays as its user wrote it.
"""

import re
from collections.abc import Callable

Naming = Callable[[str], str]
"""Gives what a message calls a field, such as `text_column`."""

LABELS = {
    "text": "Text",
    "voice": "Voice",
    "batch": "Batch name",
    "id": "The text's id",
    "plan": "Plan",
    "mode": "Mode",
    "speed": "Speed",
    "seed": "Seed",
    "noise_scale": "Piper's noise scale",
    "noise_w": "Piper's noise w",
    "priority": "Priority",
    "speaker": "Speaker",
    "language": "Language",
    "instructions": "Instructions",
    "verify": "Measure SNR of",
    "min_snr_db": "Fail below SNR (dB)",
    "listen": "Listen",
    "max_takes": "Takes at most",
    "text_column": "Text column",
    "id_column": "Id column",
    "sheet": "Sheet",
    "only": "Only these jobs",
    "skip": "Skip these jobs",
    "each": "A job for each value",
    "notify": "Notify when it ends",
    "expire": "Delete after",
    "skip_empty": "Skip rows with no text",
    "all_pages": "Read all pages",
}
"""The fields of the monitor's form."""

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_PHRASES = [
    re.compile(phrase, re.MULTILINE)
    for phrase in (
        r"; add a header or key with that name, or choose another with "
        r"(?P<text_column>--text-column)$",
        r", add a 'text' header or name its column with (?P<text_column>--text-column)$",
        rf": no column is named {_QUOTED}; give (?P<id_column>--id-column) one of ",
        rf": jobs are numbered; to name them by {_QUOTED}, use (?P<id_column>--id-column)$",
        r", or pass over such rows with (?P<skip_empty>--skip-empty)$",
        r" by its id with (?P<only>--only), or for all with (?P<all_pages>--all-pages)$",
        r"listening needs to know the language; give (?P<language>--language)$",
        r" in (?P<only>--only); the ids are ",
        r" in (?P<skip>--skip); the ids are ",
        r"^(?P<only>--only) and (?P<skip>--skip) keep a batch's other jobs, and "
        r"(?P<replace>--replace) drops them; ",
        r"^(?P<add>--add) keeps a batch's other jobs, and (?P<replace>--replace) drops them; ",
        r"^(?P<min_snr_db>min_snr_db) needs a measurement; drop it, or drop "
        r"(?P<verify>verify)=none$",
    )
]


def by_key(field: str) -> str:
    """Name a field as the API does."""
    return field


def by_label(field: str) -> str:
    """Name a field as the monitor's form does."""
    return f"“{LABELS[field]}”" if field in LABELS else field


def name_fields(message: str, naming: Naming) -> str:
    def reword(match: re.Match[str]) -> str:
        phrase = match[0]
        for field in reversed(match.groupdict()):
            start, end = (place - match.start() for place in match.span(field))
            phrase = phrase[:start] + naming(field) + phrase[end:]
        return phrase

    for phrase in _PHRASES:
        message = phrase.sub(reword, message)
    return message
