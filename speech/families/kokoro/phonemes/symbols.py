"""From IPA, as espeak or a user writes it, to the symbols that Kokoro was trained on.

Those are misaki's. They give a diphthong or an affricate one letter, so that it is one token.
"""

import re
import unicodedata

VOWELS = "AIOQWYaeiouyæøœɐɑɒɔəɛɜɨɪʊʌᵊᵻ"

_AFFRICATES = {"tʃ": "ʧ", "dʒ": "ʤ"}
_DIPHTHONGS = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "ɔɪ": "Y"}
_ENGLISH = {
    **_AFFRICATES,
    **_DIPHTHONGS,
    "ʔˌ?n\u0329": "tn",
    "(.)\u0329": r"ᵊ\1",
    f"(?<=[^{VOWELS}ːˈˌ])əl(?![ˈˌ]?[{VOWELS}])": "ᵊl",
    "eː|e$": "A",
    "e": "ɛ",
    "o": "ɔ",
    "ɐ": "ə",
    "r": "ɹ",
    "[xç]": "k",
    "[ɬɫ]": "l",
    "[ʲ\u0303]": "",
}
_RULES = {
    "en_US": {
        "əʊ": "O",
        **_ENGLISH,
        "ɚɹ?": "əɹ",
        "ɝ|ɜː?ɹ?": "ɜɹ",
        "ɒ": "ɑ",
        "ɪə": "iə",
        "ː": "",
        "ɹɹ": "ɹ",
    },
    "en_GB": {
        "əʊ|oʊ": "Q",
        "[eɛ]ə": "ɛː",
        **_ENGLISH,
        "ɚ": "ə",
        "ɝ": "ɜː",
        "æ": "a",
        "iə": "ɪə",
        "(?<![ˈˌ])ɪ$": "i",
    },
    # Only what espeak takes for one sound in a language has one letter there.
    "es_ES": {**_AFFRICATES, "aɪ": "I", "aʊ": "W", "eɪ": "A", "ts": "ʦ"},
    "fr_FR": {},
    "hi_IN": {},
    "it_IT": {**_AFFRICATES, "ts": "ʦ", "dz": "ʣ", "ss": "S"},
    "pt_BR": {**_AFFRICATES, **_DIPHTHONGS},
}
_EARLY_STRESS = re.compile(f"([ˈˌ])([^{VOWELS}ɚɝˈˌ ]+)(?=[{VOWELS}ɚɝ])")
_LAST_CHANGES = str.maketrans("ɾʔ", "Tt")


def from_ipa(ipa: str, language: str) -> str:
    """Respell one word. A stress mark moves from the start of its syllable to the vowel."""
    sounds = unicodedata.normalize("NFD", ipa).replace("c\u0327", "ç").replace("g", "ɡ")
    sounds = _EARLY_STRESS.sub(r"\2\1", re.sub("[-.\u035c\u0361]", "", sounds))
    for pattern, symbols in _RULES[language].items():
        sounds = re.sub(pattern, symbols, sounds)
    return from_misaki(sounds) if language.startswith("en") else sounds


def from_misaki(sounds: str) -> str:
    """Respell an entry of misaki's dictionaries, whose flap and glottal stop are newer."""
    return sounds.translate(_LAST_CHANGES)
