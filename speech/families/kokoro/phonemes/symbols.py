"""From IPA, as espeak or a user writes it, to the symbols that Kokoro was trained on.

Those are misaki's. They give a diphthong or an affricate one letter, so that it is one token.
"""

import re
import unicodedata

from speechqueue.speech.families.kokoro.phonemes.espeak import TIE

VOWELS = "AIOQWYaeiouyæøœɐɑɒɔəɛɜɨɪʊʌᵊᵻ"

_PAIRS = {"tʃ": "ʧ", "dʒ": "ʤ", "aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "ɔɪ": "Y"}
_TIED_PAIRS = {
    TIE.join(pair): symbol
    for pair, symbol in (_PAIRS | {"əʊ": "Q", "ts": "ʦ", "dz": "ʣ", "ss": "S"}).items()
}
"""Outside English, a pair has one letter only where espeak takes it for one sound."""
_ENGLISH = {
    **_PAIRS,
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
_ACCENTS = {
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
}
_EARLY_STRESS = re.compile(f"([ˈˌ])([^{VOWELS}ɚɝˈˌ ]+)(?=[{VOWELS}ɚɝ])")
_LAST_CHANGES = str.maketrans("ɾʔ", "Tt")


def from_ipa(ipa: str, language: str) -> str:
    """Respell one word. A stress mark moves from the start of its syllable to the vowel."""
    sounds = unicodedata.normalize("NFD", ipa).replace("c\u0327", "ç").replace("g", "ɡ")
    # A dot parts syllables, but espeak writes Hindi's retroflex flap as `r.`, and Kokoro learnt so.
    sounds = re.sub(r"-|(?<!r)\." if language == "hi_IN" else "[-.]", "", sounds)
    sounds = _EARLY_STRESS.sub(r"\2\1", sounds.replace("\u035c", TIE))
    if language not in _ACCENTS:
        return _apply(_TIED_PAIRS, sounds).replace(TIE, "")
    return from_misaki(_apply(_ACCENTS[language], sounds.replace(TIE, "")))


def from_misaki(sounds: str) -> str:
    """Respell an entry of misaki's dictionaries, whose flap and glottal stop are newer."""
    return sounds.translate(_LAST_CHANGES)


def _apply(rules: dict[str, str], sounds: str) -> str:
    for pattern, symbols in rules.items():
        sounds = re.sub(pattern, symbols, sounds)
    return sounds
