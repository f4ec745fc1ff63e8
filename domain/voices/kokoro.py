"""Kokoro's speakers: their names, the languages that those stand for, and blends of them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from speechqueue.domain.voices import Voice

FAMILY = "kokoro_tts"
REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
DEFAULT_SPEAKER = "af_heart"

_HUB_NAMES = {
    "af": "alloy aoede bella heart jessica kore nicole nova river sarah sky",
    "am": "adam echo eric fenrir liam michael onyx puck santa",
    "bf": "alice emma isabella lily",
    "bm": "daniel fable george lewis",
    "ef": "dora",
    "em": "alex santa",
    "ff": "siwis",
    "hf": "alpha beta",
    "hm": "omega psi",
    "if": "sara",
    "im": "nicola",
    "jf": "alpha gongitsune nezumi tebukuro",
    "jm": "kumo",
    "pf": "dora",
    "pm": "alex santa",
    "zf": "xiaobei xiaoni xiaoxiao xiaoyi",
    "zm": "yunjian yunxi yunxia yunyang",
}
HUB_SPEAKERS = tuple(
    f"{kind}_{name}" for kind, names in _HUB_NAMES.items() for name in names.split()
)

_LANGUAGES = {
    "a": "en_US",
    "b": "en_GB",
    "e": "es_ES",
    "f": "fr_FR",
    "h": "hi_IN",
    "i": "it_IT",
    "p": "pt_BR",
}
_UNSUPPORTED = {"j": "Japanese", "z": "Chinese"}
_LANGUAGE_LETTER = re.compile(r"([a-z])[fm](?![^\W_])")
_TERM = re.compile(r"\s*(\w+)\s*(?:\(\s*(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20})\s*\)\s*)?")
_PATH = re.compile(r"/|\.[a-z]")
_MOST_TERMS = len(HUB_SPEAKERS)


class Term(NamedTuple):
    """One speaker of a blend."""

    name: str
    weight: float = 1.0
    """Negative for one that is subtracted."""


def parse_blend(text: str, speakers: Collection[str] = ()) -> list[Term]:
    """Read `af_bella(2)+af_sky`, or one of `speakers` as it stands. Raises `ValueError`."""
    if text in speakers:
        return [Term(text)]
    parts = re.split("([-+])", f"+{text}", maxsplit=_MOST_TERMS)[1:]
    terms = []
    for sign, part in zip(parts[::2], parts[1::2], strict=True):
        if not (found := _TERM.fullmatch(part)):
            raise ValueError(
                f"{text!r:.80} is not a blend; write af_bella+af_sky, or af_bella(2)+af_sky(1)"
            )
        terms.append(Term(found[1], round(float(sign + (found[2] or "1")), 6)))
    if sum(term.weight for term in terms) <= 0:
        raise ValueError(
            f"the blend {text!r:.80} leaves no voice; add more weight than it takes away"
        )
    return terms


def format_blend(terms: Sequence[Term]) -> str:
    """Spell a blend in the one way that is stored."""
    if len(terms) == 1:
        return terms[0].name
    spelt = "".join(
        f"{'-' if weight < 0 else '+'}{name}({abs(weight):.6f}".rstrip("0").rstrip(".") + ")"
        for name, weight in terms
    )
    return spelt.replace("(1)", "").removeprefix("+")


def find_language(speaker: str) -> str | None:
    """The language that a name's first letter stands for. A blend has its first speaker's."""
    letter = _LANGUAGE_LETTER.match(speaker)
    return _LANGUAGES.get(letter[1]) if letter else None


def explain_no_language(speaker: str) -> str:
    letter = _LANGUAGE_LETTER.match(speaker)
    if language := letter and _UNSUPPORTED.get(letter[1]):
        return (
            f"Kokoro's {speaker!r} speaks {language}, whose phonemes speechqueue cannot make; "
            f"`speechqueue voices --language {language}` lists the voices that can"
        )
    return (
        f"the name of Kokoro's speaker {speaker!r} gives no language; rename its file as "
        "Kokoro's own are, such as af_NAME.bin for American English"
    )


def names_hub_speaker(text: str) -> bool:
    """Whether this is a speaker on the hub, or is meant for a blend that has one."""
    return any(name in HUB_SPEAKERS for name in re.split(r"\W+", text)) and not _PATH.search(text)


def hub_voice(text: str) -> Voice:
    """Describe the voice that is one of the hub's speakers, or a blend. Raises `ValueError`."""
    terms = parse_blend(text)
    if unknown := [term.name for term in terms if term.name not in HUB_SPEAKERS]:
        raise ValueError(f"Kokoro has no speaker {unknown[0]!r} (`speechqueue voices` lists them)")
    name = format_blend(terms)
    if not (language := find_language(name)):
        raise ValueError(explain_no_language(terms[0].name))
    return Voice(name, FAMILY, language, speakers=[name], model=name)


def hub_voices() -> dict[str, Voice]:
    """The hub's speakers whose language we have phonemes for."""
    return {name: hub_voice(name) for name in HUB_SPEAKERS if find_language(name)}
