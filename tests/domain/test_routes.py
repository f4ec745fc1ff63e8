"""The keys under which databases of format 0001 hold their clips."""

from support.queue import route
from support.speech import saying


def key(speed, **options):
    return route().clip_key(saying("Hello.", speed, **options), plan_named=False)


def test_a_stored_clip_at_the_voices_own_pace_is_still_found():
    assert key(1.0) == "c269468ea67bb5b8065f17fa77cccf40"


def test_one_whose_length_did_not_follow_its_speed_is_not():
    assert key(2.0) != "3c77a677120f6c285308d588ba4f14e2"


def test_each_noise_scale_has_a_key_of_its_own_even_at_zero():
    given = [{}, {"noise_scale": 0.0}, {"noise_w": 0.0}, {"noise_w": 1.0}]
    assert len({key(1.0, **noise) for noise in given}) == 4
    assert key(1.0, noise_w=1) == key(1.0, noise_w=1.0)
