"""The keys under which databases of format 0001 hold their clips."""

from support.queue import route
from support.speech import saying


def key(speed):
    return route().clip_key(saying("Hello.", speed), plan_named=False)


def test_a_stored_clip_at_the_voices_own_pace_is_still_found():
    assert key(1.0) == "c269468ea67bb5b8065f17fa77cccf40"


def test_one_whose_length_did_not_follow_its_speed_is_not():
    assert key(2.0) != "3c77a677120f6c285308d588ba4f14e2"
