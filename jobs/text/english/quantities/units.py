"""Measures and percentages."""

import re

from speechqueue.jobs.text.english import words
from speechqueue.jobs.text.english.quantities.fractions import FRACTION, fraction_words
from speechqueue.jobs.text.english.words import AMOUNT
from speechqueue.jobs.text.language import Language
from speechqueue.jobs.text.numerals import SUPERSCRIPT_DIGITS, VULGAR_FRACTIONS
from speechqueue.jobs.text.rules import (
    DIGITS,
    Match,
    after,
    any_of,
    before,
    ends_sentence,
    rule,
    word_after,
    word_before,
    word_set,
)

# Signs, then a name, with `_` for a space. The plural adds `s` at the `+`, or follows a `/`.
_TABLE = """
    nm nanometer+, µm μm micrometer+, mm millimeter+, cm centimeter+, m meter+, km kilometer+,
    in inch/inches, ft foot/feet, yd yds yard+, mi mile+, nmi nautical_mile+, ha hectare+,
    AU astronomical_unit+, ly light-year+, Å angstrom+,

    µg μg mcg microgram+, mg milligram+, g gram+, kg kilogram+, oz ounce+, lb lbs pound+, st stone,
    ng nanogram+, mol mole+, mmol millimole+, µmol μmol micromole+, IU international_unit+,

    ml mL milliliter+, cl centiliter+, dl dL deciliter+, l L liter+, cc cubic_centimeter+,
    fl_oz fl._oz fluid_ounce+, qt quart+, gal gallon+, tsp teaspoon+, tbsp Tbsp tbs Tbs tablespoon+,
    µL μL microliter+, bbl barrel+, bu bushel+, doz dozen, pkg package+, ct count,
    c cup+, ga gauge,

    ns nanosecond+, µs μs microsecond+, ms millisecond+, s sec secs second+, min mins minute+,
    h hr hrs hour+, wk wks week+, mo mos month+, yr yrs year+,

    mph MPH mile+_per_hour, kph kmh kilometer+_per_hour, kt kts knot+, mpg MPG mile+_per_gallon,
    wpm word+_per_minute, gpm gallon+_per_minute, cfm cubic_foot_per_minute/cubic_feet_per_minute,
    rpm RPM revolution+_per_minute, bpm beat+_per_minute, fps frame+_per_second,
    Hz hertz, kHz kilohertz, MHz megahertz, GHz gigahertz, dB decibel+,

    A amp+, mV millivolt+, V volt+, kV kilovolt+, mA milliamp+, mAh milliamp_hour+,
    Ah amp_hour+,
    Ω ohm+, kΩ kilohm+, MΩ megohm+, µF μF microfarad+, pF picofarad+, lm lumen+, mSv millisievert+,
    VAC volt+_A-C, VDC volt+_D-C,
    eV electron_volt+, MeV mega-electron_volt+, GeV giga-electron_volt+,
    mW milliwatt+, W watt+, kW kilowatt+, MW megawatt+, GW gigawatt+, hp horsepower,
    Wh watt_hour+, kWh kilowatt_hour+, MWh megawatt_hour+, kJ kilojoule+, Nm N·m N-m newton_meter+,
    GWh gigawatt_hour+, TWh terawatt_hour+, MJ megajoule+, kN kilonewton+,
    ft-lb ft-lbs ft·lb ft.-lb foot-pound+, lb-ft pound-foot/pound-feet, in-lb in-lbs inch-pound+,
    cal calorie+, kcal kilocalorie+, Pa pascal+, hPa hectopascal+, kPa kilopascal+,
    psi PSI pound+_per_square_inch, MPa megapascal+, atm atmosphere+, mbar millibar+,
    mmHg mm_Hg millimeter+_of_mercury, inHg inch_of_mercury/inches_of_mercury,

    kB KB kb kilobyte+, MB megabyte+, GB gigabyte+, TB terabyte+, Mb megabit+, Gb gigabit+,
    KiB kibibyte+, MiB mebibyte+, GiB gibibyte+, px pixel+, MP megapixel+, dpi dot+_per_inch,
    kbps kilobit+_per_second, Mbps megabit+_per_second, Gbps gigabit+_per_second,

    % percent, ‰ per_mille, ppm part+_per_million, ppb part+_per_billion, pts point+, pcs piece+,
    bps B-P-S, pct percent,

    ° º ˚ degree+, °C ºC ˚C ℃ °_C degree+_Celsius, °F ºF ˚F ℉ °_F degree+_Fahrenheit,
    K kelvin,
    °N °_N degree+_north, °S °_S degree+_south, °E °_E degree+_east, °W °_W degree+_west
"""


def _parse(table: str) -> dict[str, tuple[str, str]]:
    units: dict[str, tuple[str, str]] = {}
    for entry in table.split(","):
        *signs, name = (cell.replace("_", " ") for cell in entry.split())
        one, _, many = name.partition("/")
        units |= dict.fromkeys(signs, (one.replace("+", ""), many or one.replace("+", "s")))
    return units


_UNITS = _parse(_TABLE)
TAKES_A_STOP = word_set(
    "in ft yd yds mi oz lb lbs qt gal tsp tbsp Tbsp tbs Tbs doz pkg ct bu sec min mins hr hrs "
    "c ga secs yr yrs mo mos wk wks"
)
_PERIODS = word_set(
    "second minute hour day night week month year person user head gallon mile pound share barrel "
    "ounce ton acre unit"
)
_UNIT = any_of(_UNITS)
_SHAPES = dict.fromkeys(("sq", "²", "2"), "square ") | dict.fromkeys(("cu", "³", "3"), "cubic ")
_SECONDS_CUE = re.compile(
    r"(?i)\b(?:for|in|after|every|within|took|takes|wait|last(?:s|ed)"
    r"|(?:timeout|delay|duration|interval|latency|time)(?: is| of| to| was|:| =)?) $"
)
_DETERMINERS = word_set("the this each its his her our their your my")
_NO_NOUN = re.compile(
    r"\w+(?:ed|ing|ly)|I|you|s?he|it|they|has|had|would|went|took|left|spent|paid|lost|due|back"
    r"|between|into|over|down|up|ahead|away|must|can|could|should|may|might|goes|came|comes"
)
_ELECTRIC = re.compile(r"(?i)\b(?:fuse|breaker|circuit|current|outlet|charg|draws?|volt)|\d ?V\b")


def is_adjective(match: Match) -> bool:
    """Whether a sum or measure describes a noun, as in `a $5 bill`, and so takes no plural."""
    lead, noun = word_before(match).lower(), word_after(match)
    # After `the`, a verb may follow as well: `the $5 remaining`, `the 5 km took an hour`.
    is_clear = lead in ("a", "an") or (lead in _DETERMINERS and not _NO_NOUN.fullmatch(noun))
    is_clear |= bool(re.fullmatch(r"(?:bill|note|coin|stamp)s?", noun))
    return (is_clear or bool(re.fullmatch(r"\d[x×]", lead))) and words.may_be_noun(noun)


def is_measured(match: Match) -> bool:
    """Whether a unit or a plural follows a number."""
    is_unit = re.match(rf" ?(?!in\b|[AcK]\b){_UNIT}(?!\w)", after(match))
    return bool(is_unit) or words.is_plural(word_after(match))


@rule(
    rf"(?<![A-Za-wyz$£€])(?:(?P<fraction>{FRACTION})|(?P<number>{AMOUNT}))"
    r"(?P<scale> (?:thousand|million|billion|trillion))?(?P<gap>[ -]?)"
    rf"(?:(?P<shape>sq|cu)\.?[ -]?)?(?P<unit>{_UNIT})"
    r"(?:(?<=in|ft)\.(?=[²³]))?(?P<power>[²³]|(?<=m)[23])?"
    r"(?:(?<=[%°])|(?![\w'’&]|\.[A-Za-z\d]|-[a-z]{1,2}\b|(?<=in)-\w))(?P<stop>\.(?!\.))?",
    needs=[*DIGITS, *VULGAR_FRACTIONS],
)
def measure(match: Match, language: Language) -> str | None:
    """Read a number with its unit: `5 km`, `1/2 tsp.`, `20 sq ft`, `a 10-lb bag`."""
    if _is_not_a_unit(match):
        return None
    fraction, number = match["fraction"], match["number"]
    amount = fraction_words(fraction, language) if fraction else words.number(number, language)
    if amount is None:
        return None
    amount += match["scale"] or ""
    one, many = _UNITS[match["unit"]]
    is_part = fraction and " and " not in amount
    singular = amount == "one" or is_part or match["gap"] == "-" or is_adjective(match)
    shape = _SHAPES.get(match["shape"] or match["power"], "")
    stop = "." if match["stop"] and match["unit"] not in TAKES_A_STOP else ""
    return f"{amount} {shape}{one if singular else many}{stop}"


def _is_not_a_unit(match: Match) -> bool:
    unit, rest = match["unit"], after(match)
    if unit.isalpha() and len(unit) == 1 and word_before(match).lower() in words.LABELS:
        return not match["gap"] and word_before(match).lower() != "order"  # `Figure 2g`
    if unit == "m" and not match["gap"]:  # millions in `5m people`, and minutes in `5m ago`
        return words.is_plural(word_after(match)) or word_after(match) in ("ago", "later")
    if unit == "in":  # `1 in 5`, `put 3 in.`
        is_inches = (match["stop"] and not ends_sentence(match)) or before(match).endswith("ft ")
        return match["gap"] == " " and not (is_inches or match["shape"] or match["power"])
    if unit == "K":  # thousands in `10K` and `10 K run`
        return match["gap"] != " " or words.may_be_noun(word_after(match))
    if unit == "A":  # `seat 12A`
        return not _ELECTRIC.search(before(match) + rest)
    if unit == "c":  # cents in `5c`, and light's speed in `0.5 c`
        return not (match["gap"] == " " and match["stop"] and re.match(" [a-z]", rest))
    if unit == "st":  # `21st`
        return match["gap"] != " "
    if unit == "s":  # `the 1990s`, `in her 30s`
        is_seconds = match["gap"] or "." in (match["number"] or "")
        return not is_seconds and not _SECONDS_CUE.search(before(match))
    # `12 W Main St`, and an oil's `5W-30`
    return unit in ("W", "V", "L") and bool(
        re.match(rf" (?:[A-Z][a-z]|\d)|-\d++(?! ?{unit})", rest)
    )


@rule(rf"/({_UNIT}|{any_of(_PERIODS)})([²³]?)(?![\w/])", needs="/")
def per(match: Match, language: Language) -> str | None:
    """Read the slash and the unit that end a rate: `60 km/h`, `$9/month`."""
    if not re.search(r"\d ?[^\W\d]{0,7}$|\b(?:km|m|mg)$", before(match)):
        return None
    if match[1] in ("A", "c", "K"):
        return None
    name = _UNITS[match[1]][0] if match[1] in _UNITS else match[1]
    if name == "second":
        return " per second" + " squared" * bool(match[2])
    return f" per {_SHAPES.get(match[2], '')}{name}"


@rule(
    rf"(?<=[\d{SUPERSCRIPT_DIGITS}] )(?!in\b|[AcK]\b){_UNIT}(?![\w'’])",
    needs=[*SUPERSCRIPT_DIGITS, "/"],
)
def unit_after_a_term(match: Match, language: Language) -> str | None:
    """Expand a unit that follows a power or a pair of numbers: `3 × 10⁸ m`, `50/60 Hz`."""
    is_a_pair = len(match[0]) > 1 and re.search(r"\d/\d+ $", before(match))
    return _UNITS[match[0]][1] if is_a_pair or re.search(r"\b10\D{1,4} $", before(match)) else None


@rule(rf"(?<= per )(?!in\b){_UNIT}(?![\w'’])", needs=["per"])
def unit_after_per(match: Match, language: Language) -> str | None:
    return _UNITS[match[0]][0] if len(match[0]) > 1 else None


RULES = (measure, unit_after_a_term, unit_after_per, per)
