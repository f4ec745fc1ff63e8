"""URLs, e-mail addresses and file names."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import Match, rule, word_set, word_table

SIGNS = word_table(r"""
    . dot, / slash, \ backslash, @ at, : colon, - dash, _ underscore, + plus, ? question mark,
    = equals, & and, # hash, % percent, ~ tilde
""")
_SPELLED = word_set("http https ftp www edu io ai uk us eu de fr ca au nz tv api faq id en")
_HOST = r"(?:[^\W_][\w-]{0,62}\.){1,8}"
_PATH = r"(?:[/?#](?:[\w./?=&#%~+:@-]{0,2000}[^\W_])?/?)"
_COMMON_ENDINGS = "com|org|net|edu|gov|io|ai|co|dev|app|info|biz|uk|eu|de|fr|ca|au|nz|tv|ly"


@rule(rf"(?<![\w.+%-])[\w.+%-]{{1,64}}@{_HOST}[A-Za-z]{{2,24}}(?![^\W_])", needs="@")
def email_address(match: Match, language: Language) -> str:
    return _address(match[0].lstrip("_"), language)


@rule(
    rf"(?<![^\W_])(?:(?:https?|ftp)://|www\.)[\w.-]{{0,253}}[^\W_](?::\d{{1,5}})?(?:(?=[/?#]\w){_PATH}|/)?",
    needs=[":", "www"],
)
def url(match: Match, language: Language) -> str:
    return _address(match[0], language)


@rule(rf"(?<![\w.-]){_HOST}(?:{_COMMON_ENDINGS})\b(?:(?=/){_PATH})?", needs=".")
def bare_domain(match: Match, language: Language) -> str:
    return _address(match[0], language)


@rule(r"\.(?<=[\w*]\.)(?=[a-z][a-z\d]{1,3}\b)", needs=".")
def file_extension(match: Match, language: Language) -> str:
    return " dot "


def _address(written: str, language: Language) -> str:
    parts = re.findall(r"[^\W\d_]+|\d+|.", written.rstrip("/"))
    return " ".join(_part(part, language) for part in parts)


def _part(part: str, language: Language) -> str:
    if re.fullmatch(r"(?:19|20)\d\d", part):
        return words.in_pairs(int(part), language)
    if part.isdecimal():
        is_pair = len(part) == 2 and part[0] != "0"
        return words.number(part, language) if is_pair else words.digits(part)
    if part.lower() in _SPELLED:
        return words.letters(part)
    return "A-" if part in "aA" else SIGNS.get(part, part)


RULES = (email_address, url, bare_domain)
