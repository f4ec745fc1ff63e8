import json

import numpy as np
import pytest

from speechqueue import InputError
from speechqueue.jobs.inputs.each import list_values
from speechqueue.jobs.submitting.options import check_options


@pytest.mark.parametrize(
    ("each", "values"),
    [
        ("seed=0..3", [0, 1, 2, 3]),
        ("seed = 7, 1..2, 100..90..-10, 7", [7, 1, 2, 100, 90]),
        ("speed=0.8..1.2..0.1", [0.8, 0.9, 1, 1.1, 1.2]),
        ("noise-w=0,.5,0.50", [0, 0.5]),
        ("priority=-1..1", [-1, 0, 1]),
        ("speaker=0..1,Ann,all", ["index:0", "index:1", "Ann", "all"]),
        ("no_normalize=true,false", [True, False]),
        ('instructions=Count 1..3, "Slowly, sadly.", a=b', ["Count 1..3", "Slowly, sadly.", "a=b"]),
        ({"instructions": ["Slowly, sadly."]}, ["Slowly, sadly."]),
        ({"seed": range(0, 10, 4)}, [0, 4, 8]),
        ({"seed": np.arange(2)}, [0, 1]),
        ({"speed": (1, "1.5")}, [1, 1.5]),
    ],
)
def test_values_are_the_same_here_and_after_a_journey_as_json(each, values):
    checked = check_options({"each": each})
    [(option, written)] = checked.reading.each.items()
    assert list_values(option, written) == values
    assert check_options(json.loads(json.dumps(checked.as_json()))) == checked


def test_a_range_travels_as_a_range():
    each = {"seed": range(200_000)}
    assert check_options({"each": each}).as_json() == {"each": {"seed": "0..199999..1"}}


@pytest.mark.parametrize(
    ("each", "message"),
    [
        ("seed", "write OPTION=VALUES"),
        (3, "write OPTION=VALUES"),
        ("text=a,b", "'text' is no request option; choose from voice,"),
        (["seed=1", "seed=2"], "seed is named twice"),
        ("seed=", "seed has no values"),
        ({"seed": range(0)}, "seed has no values"),
        ({"seed": 3}, "needs a list, a range or a string, not 3"),
        ({"speaker": [None]}, "speaker has an empty value"),
        ("instructions=a,,b", "instructions has an empty value"),
        ('instructions="a', "double quotes"),
        ("seed=0-9", "write the range 0-9 as 0..9"),
        ("priority=0-9", "write the range 0-9 as 0..9"),
        ("seed=9..0", "never reaches its end"),
        ("seed=0..9..0", "never reaches its end"),
        ("seed=0..2..0.5", "seed: input should be a valid integer"),
        ("speed=0.9..1.1", "needs a step, as in 0.9..1.1..0.1"),
        ("speed=1..5", "speed: input should be less than or equal to 4"),
        ("mode=offline,fast", "mode: input should be"),
        ("seed=0..4000000000", "4,000,000,001 values, past the limit of 200,000 jobs"),
        ({"seed": range(10**11)}, "past the limit"),
        ({"seed": range(10**30)}, "seed: input should be a valid integer"),
    ],
)
def test_mistakes_are_named(each, message):
    with pytest.raises(InputError, match=r"^each: ") as raised:
        check_options({"each": each})
    assert message in str(raised.value)


def test_an_option_is_either_fixed_or_varied():
    with pytest.raises(InputError, match="seed is given both by itself and in each"):
        check_options({"seed": 1, "each": "seed=0..9"})
