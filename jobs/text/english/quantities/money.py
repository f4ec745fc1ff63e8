"""Sums of money, with the currency where it is said and not where it is written."""

import re
from typing import NamedTuple

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.quantities.fractions import fraction_words
from speechqueue.jobs.text.english.quantities.units import is_adjective
from speechqueue.jobs.text.english.words import AMOUNT, INTEGER
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.rules import Match, after, any_of, before, rule, word_table


class _Currency(NamedTuple):
    one: str
    many: str
    hundredth: str = ""
    hundredths: str = ""


_DOLLAR = _Currency("dollar", "dollars", "cent", "cents")
_CURRENCIES = {
    sign: currency
    for signs, currency in {
        "$ ＄": _DOLLAR,
        "US$ USD": _Currency("U-S dollar", "U-S dollars", "cent", "cents"),
        "C$ CA$ CAD": _Currency("Canadian dollar", "Canadian dollars", "cent", "cents"),
        "A$ AU$ AUD": _Currency("Australian dollar", "Australian dollars", "cent", "cents"),
        "NZ$ NZD": _Currency("New Zealand dollar", "New Zealand dollars", "cent", "cents"),
        "HK$ HKD": _Currency("Hong Kong dollar", "Hong Kong dollars", "cent", "cents"),
        "S$ SGD": _Currency("Singapore dollar", "Singapore dollars", "cent", "cents"),
        "NT$ TWD": _Currency("Taiwan dollar", "Taiwan dollars", "cent", "cents"),
        "MX$ MXN": _Currency("Mexican peso", "Mexican pesos", "centavo", "centavos"),
        "£ ₤ ￡ GBP": _Currency("pound", "pounds", "penny", "pence"),
        "€ EUR": _Currency("euro", "euros", "cent", "cents"),
        "CHF": _Currency("Swiss franc", "Swiss francs", "centime", "centimes"),
        "₹ ₨ INR Rs Rs.": _Currency("rupee", "rupees", "paisa", "paise"),
        "₽ RUB": _Currency("ruble", "rubles", "kopek", "kopeks"),
        "R$ BRL": _Currency("real", "reais", "centavo", "centavos"),
        "¥ ￥ JP¥ JPY": _Currency("yen", "yen"),
        "CN¥ CNY RMB": _Currency("yuan", "yuan"),
        "₩ KRW": _Currency("won", "won"),
        "₪ ILS": _Currency("shekel", "shekels"),
        "₺": _Currency("lira", "lira"),
        "₴ UAH": _Currency("hryvnia", "hryvnias"),
        "₦ NGN": _Currency("naira", "naira"),
        "₱": _Currency("peso", "pesos"),
        "₫ VND": _Currency("dong", "dong"),
        "฿ THB": _Currency("baht", "baht"),
        "₿ BTC": _Currency("bitcoin", "bitcoin"),
        "PLN": _Currency("zloty", "zlotys"),
        "SEK": _Currency("Swedish krona", "Swedish kronor"),
        "NOK": _Currency("Norwegian krone", "Norwegian kroner"),
        "DKK": _Currency("Danish krone", "Danish kroner"),
        "ZAR": _Currency("rand", "rand"),
    }.items()
    for sign in signs.split()
}
_SCALES = word_table(
    "k thousand, m million, mn million, b billion, bn billion, t trillion, tn trillion"
)

_RARE_SIGNS = "֏؋৳៛" + "".join(map(chr, range(0x20A0, 0x20C1)))
"""Those that the table lacks go by their names in Unicode."""
_SIGNS = {*_CURRENCIES, *_RARE_SIGNS}
_SIGN = any_of(_SIGNS)
_SCALE = rf"(?i:(?P<scale>[ -](?:thousand|[mb]illion|trillion|[mbt]n)|{any_of(_SCALES)})\b)?"
_PENCE = r"(?:\d{1,2}[¼½¾]?|[¼½¾])"
_PRICE_CUE = re.compile(
    r"(?i)\b(?:costs?|pa(?:id|ys?)|price[ds]?|worth|owe[ds]?|fare|rent|wages?|sold|charged?|fined)"
    r"\b\D{0,20}$|\d[sd]\. "
)


@rule(
    rf"(?P<bracket>\()?(?:(?<![A-Za-z])|(?=[$£€]))(?P<sign>{_SIGN})"
    rf"(?: |(?<!\d.)(?<!\d .)(?P<minus>[-−]))?(?P<sum>{AMOUNT})"
    rf"(?:(?:[-–]|[-–—](?P=sign))(?P<upper>{AMOUNT})(?! ?[%=]))?"
    rf"{_SCALE}(?: (?:dollars|USD)\b)?(?(bracket)\))",
    needs=_SIGNS,
)
def sign_first(match: Match, language: Language) -> str:
    """Read `$5.50`, `£2m` or `EUR 10-20`. Brackets make a loss where they cannot hold an aside."""
    said = "minus " * bool(match["minus"]) + _money(match, language)
    if not match["bracket"]:
        return said
    return f"minus {said}" if _is_negative(match) else f"({said})"


@rule(
    rf"(?P<sum>{AMOUNT})(?:[-–](?P<upper>{AMOUNT}))?{_SCALE} ?(?P<sign>{_SIGN})(?<!\.)(?!\w)",
    needs=_SIGNS,
)
def sign_last(match: Match, language: Language) -> str:
    """Read a sum whose currency follows it: `20 €`, `3 million USD`."""
    return _money(match, language)


@rule(r"\(((?:\d{1,3}(?:,\d{3}){1,4}(?:\.\d\d)?|\d{1,9}\.\d\d))\)(?=\.?\s*$)", needs="(")
def accounting_negative(match: Match, language: Language) -> str | None:
    """Read a ledger's `(1,234.00)` as a negative number."""
    return f"minus {words.number(match[1], language)}" if _is_negative(match) else None


def _is_negative(match: Match) -> bool:
    if not before(match):
        return not after(match).strip(". ")
    return bool(re.search(r"(?:[:=]|\b(?:is|was|of)) $", before(match)))


@rule(r"(?<![\w.,])(\d{1,2}|\d{1,6}(?= ?¢))( ?¢|p\b(?!\.m))", needs=["¢", "p"])
def cents_or_pence(match: Match, language: Language) -> str:
    currency = _DOLLAR if "¢" in match[2] else _CURRENCIES["£"]
    return _hundredths(int(match[1]), currency, language)


@rule(
    r"(?<![\w.,])(?=[£\d¼½¾])"
    rf"(?:(?:£ ?|(?=[\d,]{{1,9}}l\.))(?P<pounds>{INTEGER})(?!,?\d|\.\d++(?!s))"
    r"(?:l?\.|,)? ?)?"
    r"(?:(?P<shillings>\d{1,3}) ?(?:s\b\.?|s(?=\d)|/[-–]|/(?=\d\d?d)))?"
    rf"(?:,? ?(?P<pence>{_PENCE}) ?d\b\.?)?"
    r"(?:(?<=[sd–-])|(?<=[sd]\.))",
    needs=["s", "d", "/"],
)
def predecimal_money(match: Match, language: Language) -> str | None:
    """Read `£1 2s. 6d.` as a price. One part alone needs a cue, or it could be seconds."""
    parts = {unit: match[unit] for unit in ("pounds", "shillings", "pence") if match[unit]}
    has_a_stop = match[0].endswith(".")
    goes_on = has_a_stop and re.match(r"[,;)]| [a-z]", after(match)) and " " not in match[0]
    is_price = "/" in match[0] or goes_on or (has_a_stop and _PRICE_CUE.search(before(match)))
    is_a_decade = re.search(r"\b(?:the|his|her|their) $", before(match))
    if not parts or (len(parts) == 1 and (is_a_decade or not is_price)):
        return None
    said = []
    for unit, count in parts.items():
        amount = fraction_words(count, language) if count[-1] in "¼½¾" else None
        amount = amount or words.number(count, language)
        singular = "penny" if unit == "pence" else unit.removesuffix("s")
        said.append(f"{amount} {singular if amount == 'one' else unit}")
    return " ".join(said)


def _money(match: Match, language: Language) -> str:
    sign = match["sign"]
    currency = _CURRENCIES.get(sign) or _Currency(*[words.character_name(sign)] * 2)
    if is_adjective(match):
        currency = currency._replace(many=currency.one, hundredths=currency.hundredth)
    sums = [re.sub(r"(?<=\d)[.,]00$", "", sum_) for sum_ in (match["sum"], match["upper"]) if sum_]
    has_change = any(len(words.whole_and_decimals(sum_)[1]) == 2 for sum_ in sums)
    if not match["scale"] and (has_change or len(sums) == 1):
        return " to ".join(_sum(sum_, currency, language) for sum_ in sums)
    amounts = " to ".join(words.number(sum_, language) for sum_ in sums)
    scale = (match["scale"] or "").strip(" -").lower()
    return " ".join(filter(None, (amounts, _SCALES.get(scale, scale), currency.many)))


def _sum(written: str, currency: _Currency, language: Language) -> str:
    whole, decimals = words.whole_and_decimals(written)
    if decimals and (len(decimals) != 2 or not currency.hundredth):
        return f"{words.number(written, language)} {currency.many}"
    units, hundredths = int(whole or 0), int(decimals or 0)
    said = []
    if units or not hundredths:
        name = currency.one if units == 1 else currency.many
        said.append(f"{words.cardinal(units, language)} {name}")
    if hundredths:
        said.append(_hundredths(hundredths, currency, language))
    return " and ".join(said)


def _hundredths(count: int, currency: _Currency, language: Language) -> str:
    name = currency.hundredth if count == 1 else currency.hundredths
    return f"{words.cardinal(count, language)} {name}"


RULES = (predecimal_money, sign_first, sign_last, accounting_negative, cents_or_pence)
