"""Numerals other than plain digits, which the rules of every language read."""

SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
SUBSCRIPT_DIGITS = "₀₁₂₃₄₅₆₇₈₉"
VULGAR_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
TYPESET_FRACTION = rf"[{VULGAR_FRACTIONS}]|[{SUPERSCRIPT_DIGITS}]{{1,3}}[/⁄][₀-₉]{{1,3}}"

_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_TENS = [ones.translate(str.maketrans("IVX", "XLC")) for ones in _ONES]
ROMAN_NUMERALS = {"C" * (n // 100) + _TENS[n // 10 % 10] + _ONES[n % 10]: n for n in range(1, 400)}
