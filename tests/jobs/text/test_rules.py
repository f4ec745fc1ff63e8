import pytest

from speechqueue.jobs.text import rules
from support.text import spoken


@pytest.mark.parametrize("window", [1, 7, 50])
def test_readings_do_not_depend_on_where_a_window_falls(monkeypatch, window):
    text = "Henry VIII paid $1,250.50 on 15-Jan-2024 for 12 500 km, see www.example.com/a, " * 3
    whole = spoken(text)
    monkeypatch.setattr(rules, "WINDOW_CHARACTERS", window)
    assert spoken(text) == whole


def test_a_rule_is_tried_again_after_an_earlier_rules_reading():
    assert spoken("on May 12 500 came") == ["on May twelfth five hundred came"]
