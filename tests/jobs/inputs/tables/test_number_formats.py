from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechqueue.jobs.inputs.tables.workbooks.number_formats import (
    EPOCH_1904,
    format_number,
    format_text,
)

ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'
PHONE = r"[<=9999999]###\-####;\(###\)\ ###\-####"
SCALED = '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0'
MARCH_4 = 46085
"""A Wednesday in 2026."""


def shown(number, code, *epoch):
    return format_number(Decimal(str(number)), code, *epoch)


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (5551234, PHONE, "555-1234"),
        (2025550143, PHONE, "(202) 555-0143"),
        (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        (21340001, "00000-0000", "02134-0001"),
        (123456, "000", "123456"),
        (3042026, "00/00/0000", "03/04/2026"),
        (42, '"No. "000', "No. 042"),
        (5, "0.0 kg", "5.0 kg"),
        (5, '0";"', "5;"),
        (0.5, "#.##", ".5"),
        (5, "#.##", "5"),
        (1.5, "0.00#", "1.50"),
        (7, "0,000", "0,007"),
        (999999.995, "#,##0.00", "1,000,000.00"),
        (-0.004, "0.00", "0.00"),
        (0.125, "0.0%", "12.5%"),
        (12, '0"%"', "12%"),
        (1234567, "#,##0,", "1,235"),
        (1234.5, "[$€-407] #,##0.00", "€ 1,234.50"),
        (-3, "[$USD] 0", "-USD 3"),
        (1234.5, ACCOUNTING, "$1,234.50"),
        (12345678901234567, "General", "12345678901234567"),
        (1.5e-7, "General", "0.00000015"),
        (6.02e23, "General", "6.02E+23"),
        (-2.5, 'General" units"', "-2.5 units"),
        (10, "@", "10"),
    ],
)
def test_digits_fill_their_places(number, code, expected):
    assert shown(number, code) == expected


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (2.5, "# ?/?", "2 1/2"),
        (-0.25, "# ?/?", "-1/4"),
        (0.999, "# ?/?", "1"),
        (0, "# ?/?", "0"),
        (3.14159, "# ???/???", "3 16/113"),
        (1.25, "?/?", "5/4"),
        (0.5, '# ??/16" in"', "8/16 in"),
        (0.3, "# ?/10", "3/10"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.00012, "0.0E-0", "1.2E-4"),
        (9.999, "0.0E+0", "1.0E+1"),
        (12345, "##0.0E+0", "12.3E+3"),
        (999999, "##0.0E+0", "1.0E+6"),
    ],
)
def test_fractions_and_exponents(number, code, expected):
    assert shown(number, code) == expected


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (2500000, SCALED, "2.5M"),
        (2500, SCALED, "2.5K"),
        (-25, SCALED, "-25"),
        (0, '0;-0;"none"', "none"),
        (-4, '0" up";0" down"', "4 down"),
        (-4, '[<0]"minus "0;0', "minus 4"),
        (-4, '[=1]"one";0', "-4"),
        (-4, "0;[Red]-0", "-4"),
        (3, '[=1]"one";[=2]"two"', "3"),
        (3, ";;;", ""),
    ],
)
def test_a_number_takes_its_section(number, code, expected):
    assert shown(number, code) == expected


@pytest.mark.parametrize(
    ("number", "code", "expected"),
    [
        (-5, ACCOUNTING, "-$5.00"),
        (0, ACCOUNTING, "$0.00"),
        (-1200, "#,##0;(#,##0)", "-1,200"),
        (-5, "0.00;[Red]0.00", "-5.00"),
    ],
)
def test_a_value_that_only_the_eye_would_catch_is_written_out(number, code, expected):
    assert shown(number, code) == expected


@pytest.mark.parametrize(
    ("days", "code", "expected"),
    [
        (MARCH_4, "dddd, mmmm d, yyyy", "Wednesday, March 4, 2026"),
        (MARCH_4, "DDD D-MMM-YY", "Wed 4-Mar-26"),
        (MARCH_4, "d.m.yy", "4.3.26"),
        (MARCH_4, 'yyyy"年"m"月"d"日"', "2026年3月4日"),
        (MARCH_4, r"[$-407]dddd\,\ d\.\ mmmm;@", "Mittwoch, 4. März"),
        (MARCH_4, '[$-C0A]d "de" mmmm', "4 de marzo"),
        (MARCH_4, "[$-fr-FR]d mmmm", "4 mars"),
        (MARCH_4, "[$-419]d mmmm", "4 марта"),
        (MARCH_4, "[$-419]mmmm", "март"),
        (MARCH_4 + 0.875, "mm/dd hh:mm", "03/04 21:00"),
        (0.5, "h:mm AM/PM", "12:00 PM"),
        (0.1041666666667, "h AM/PM", "2 AM"),
        (0.020659722, "mm:ss", "29:45"),
        (0.0013963, "m:ss.00", "2:00.64"),
        (2.5, "[h]:mm:ss", "60:00:00"),
        (0.0625, '[m]" min"', "90 min"),
        (-0.0625, "[h]:mm", "-1:30"),
        (0.5, 'd" days "h" hours"', "0 days 12 hours"),
        (59, "yyyy-mm-dd", "1900-02-28"),
        (61, "yyyy-mm-dd", "1900-03-01"),
        (5551234567, "yyyy", "#VALUE!"),
    ],
)
def test_dates_and_times(days, code, expected):
    assert shown(days, code) == expected


@pytest.mark.parametrize(
    "code",
    ["[$-F800]dddd, mmmm dd, yyyy", "[$-x-sysdate]m/d/yy", "[$-1060401]d/m/yyyy", "[$-411]ggge"],
)
def test_a_date_in_the_viewers_locale_or_another_calendar_is_iso(code):
    assert shown(MARCH_4, code) == "2026-03-04"


def test_dates_may_count_from_1904():
    assert shown(MARCH_4 - 1462, "d mmm yyyy", EPOCH_1904) == "4 Mar 2026"


@pytest.mark.parametrize(
    ("code", "expected"),
    [('"Gate "@', "Gate B"), ('0;0;0;@" wing"', "B wing"), ("0.00", "B"), (";;;", "")],
)
def test_text_takes_the_section_for_text(code, expected):
    assert format_text("B", code) == expected


PARTS = [*'0#?.,/%;"\\_*@[]-() 1ymdhseb', "E+", "General", "AM/PM", "[h]", "[<5]", "[Red]", "[$-"]


@given(
    st.floats(allow_nan=False, allow_infinity=False),
    st.lists(st.sampled_from(PARTS), max_size=12).map("".join),
)
def test_no_format_gives_a_traceback(number, code):
    with suppress(ValueError):  # Which is reported as damage.
        shown(number, code)
