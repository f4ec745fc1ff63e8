"""A text's language, from any of the ways in which voices and users name it."""

import re
from dataclasses import dataclass
from functools import lru_cache

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
"""For a character class: the scripts that put no space between words, such as Thai and Chinese."""
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")

_CODES = {
    "chinese": "zh",
    "english": "en",
    "french": "fr",
    "german": "de",
    "italian": "it",
    "japanese": "ja",
    "korean": "ko",
    "portuguese": "pt",
    "russian": "ru",
    "spanish": "es",
}
_UNDETERMINED_CODES = ("und", "mul", "mis", "zxx")
_TAG = re.compile(
    r"(?P<code>[^-_]*)(?:[-_][a-z]{4}(?![a-z]))?(?:[-_](?P<region>[a-z]{2}|\d{3})(?![a-z]))?"
)
"""A language, any script, and any region."""


@dataclass(frozen=True)
class Language:
    code: str
    """ISO 639, of two letters where there is such a code, or empty where the model is to guess."""
    region: str

    @property
    def english(self) -> bool:
        return self.code == "en"

    @property
    def british(self) -> bool:
        """Whether dates put the day first, and numbers say "and", as most places but the US do."""
        return self.region not in ("", "us", "ca")


@lru_cache(maxsize=256)
def parse_language(name: str | None) -> Language:
    """Parse a name such as `en_US`, `en-gb`, `ru`, `Russian`, `ger` or `zh-Hans-CN`."""
    tag = _TAG.match((name or "").strip().lower())
    assert tag, "every part of the pattern is optional"
    return Language(_code(tag["code"]), tag["region"] or "")


def _code(written: str) -> str:
    if written in _UNDETERMINED_CODES:
        return ""
    if len(written) != 3:
        return _CODES.get(written, written)
    from babel.core import get_global  # few tags are of this kind, and only they pay for it

    alias = str(get_global("language_aliases").get(written, written)).partition("_")[0]
    return alias if len(alias) == 2 else written
