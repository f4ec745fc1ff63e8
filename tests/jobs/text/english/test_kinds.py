"""Kinds of input that are easy to misread, with model-labelled readings. `|` parts segments."""

import re

import pytest

from support.text import spoken

KINDS = {
    "star": """
        Dial *72 to forward calls, or *73 to stop.
        > Dial star seven two to forward calls, or star seven three to stop.
        To check messages, use *98. > To check messages, use star nine eight.
        Send *123*1# today. > Send star one two three star one pound today.
        Use *72/*73. > Use star seven two / star seven three.
        It took *72 hours* flat. > It took seventy-two hours flat.
        Delete *.txt > Delete star dot txt
    """,
    "pound": """
        Press #9. > Press pound nine.
        Use #90 to repeat. > Use pound nine zero to repeat.
        We are #1 for value. > We are number one for value.
        # of items > number of items
    """,
    "lone letter": """
        I > I
        V > V
        X. > X.
        XIV > fourteen
    """,
    "secret": """
        The password is '1234'. > The password is 'one two three four'.
        The code for the door was “1999”. > The code for the door was “one nine nine nine”.
        2020 is your PIN. > two zero two zero is your PIN.
        I read '1984' twice. > I read 'nineteen eighty-four' twice.
    """,
    "fraction or date": """
        Odds of 1/2000 > Odds of one two-thousandth
        a 3/2010 chance > a three over two thousand ten chance
        built on 1/2 acre > built on one half acre
        10/2024 > ten slash twenty twenty-four
        expires 12/2027 > expires December twenty twenty-seven
    """,
    "leading point": """
        r = .1665 > r equals point one six six five
        from -.1200 to .1999 > from minus point one two zero zero to point one nine nine nine
    """,
    "word or short form": """
        He said no. 5 people left. > He said no. | five people left.
        I love art. 20 people came. > I love art. | twenty people came.
        We met in Jan. 5 people came. > We met in January. | five people came.
        Take the no. 5 bus. > Take the number five bus.
        Trust me. I know. > Trust me. | I know.
        Thanks, Pa. I will. > Thanks, Pa. | I will.
        At 5 p.m. I left. > At five P-M I left.
    """,
    "phone": """
        (555)-123-4567 > five five five, one two three, four five six seven
        +1 (555) – 123‑4567 > plus one, five five five, one two three, four five six seven
        (555) 123-4567 > five five five, one two three, four five six seven
        125-1500 mg > one hundred twenty-five to one thousand five hundred milligrams
        +12.345678 > plus twelve point three four five six seven eight
    """,
    "primes": """
        41° 24′ 12″ N > forty-one degrees, twenty-four minutes, twelve seconds north
        2º1'26.5"E > two degrees, one minute, twenty-six point five seconds east
        10′6″ > ten foot six
        'I am 12' he said > 'I am twelve' he said
    """,
    "length of time": """
        She finished in 2:05:33. > She finished in two hours, five minutes and thirty-three seconds.
        31:00:01.5 > thirty-one hours and one point five seconds
        at 14:30:15 > at fourteen thirty and fifteen seconds
        26:30 > twenty-six thirty
        a 1:50 scale > a one to fifty scale
    """,
    "note mark": """
        It ended.¹² Then > It ended. | Then
        “It was 5 km.”³ He said,⁴ go. > “It was five kilometers.” | He said, go.
        20 looms⁵ stood > twenty looms stood
        sin²x > sin squared x
    """,
    "grouped number": """
        0,25 mg > zero point two five milligrams
        12 500 km > twelve thousand five hundred kilometers
        3\u202f100,5 litres > three thousand one hundred point five litres
        1,5-2,5\xa0kg > one point five to two point five kilograms
        3,14 > three comma fourteen
        Room 12 500 guests > Room twelve, five hundred guests
    """,
    "money": """
        $10.00-$15.00 > ten to fifteen dollars
        £1.50–£2.00 > one pound and fifty pence to two pounds
        10€-15€ > ten euros to fifteen euros
        ₸500 or ₪5 > five hundred tenge or five shekels
        ($1,234.00) > minus one thousand two hundred thirty-four dollars
        It was cheap. ($5.00) > It was cheap. (five dollars)
    """,
    "date": """
        15-Jan-2024 > January fifteenth, twenty twenty-four
        JAN 15, 2020 > January fifteenth, twenty twenty
        15-Jan-24 > January fifteenth, twenty-four
        03sep1999 > September third, nineteen ninety-nine
        MON, 2 DEC 2019 > Monday, the second of December twenty nineteen
        March 2026 > March twenty twenty-six
        In March 5 people left. > In March five people left.
    """,
    "fraction with an ending": """
        1/4th cup > one fourth cup
        2/3rds of it > two thirds of it
    """,
    "padded number": """
        Chapter 07 > Chapter seven
        EPISODES 01-03 > EPISODES one to three
        Agent 007 > Agent zero zero seven
    """,
    "old money": """
        lunch 2s. 6d. > lunch two shillings six pence.
        £1 1s. 6½d. for it > one pound one shilling six and a half pence for it
        10s. a week > ten shillings a week
        It took 5s. > It took five seconds.
    """,
    "formula": """
        10⁻³ > ten to the power of minus three
        2ⁿ > two to the power of n
        10^1.5 > ten to the power of one point five
        x^(n+1) > x to the power of the quantity n plus one
        H₂O, xₙ > H two O, x sub n
        7⁄3, 9⁄10, 24⁄7 > seven thirds, nine tenths, twenty-four over seven
        3 1⁄2 > three and a half
        (a + b)⁄2 > the quantity A plus b, over two
        √(x + 1) ≠ 2π > the square root of the quantity x plus one, is not equal to two pi
        2x - 1 = 7 > two x minus one equals seven
        1.23E+06 > one point two three times ten to the power of six
    """,
    "sign": """
        x<y > x less than y
        P(x|y) > P(x vertical bar y)
        jo_smith > jo underscore smith
        Press ← or ^ > Press left arrow or caret
        B ∪ C > B union C
        She got a B-. > She got a B minus.
    """,
    "no guess": """
        5m people > five m people
        10 - 3 > ten dash three
        Step 1 - 20 minutes > Step one, twenty minutes
        Psalm 23:1 > Psalm twenty-three one
        1000/25 > one thousand slash twenty-five
    """,
}


def words(text):
    return re.findall(r"[^\s.,-]+", text.replace("/", " / "))


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        pytest.param(*row.strip().split(" > "), id=kind)
        for kind, rows in KINDS.items()
        for row in re.sub(r"\n +>", " >", rows).strip().split("\n")
    ],
)
def test_each_kind_is_read_as_labelled(text, reading):
    assert words(" | ".join(spoken(text))) == words(reading)
