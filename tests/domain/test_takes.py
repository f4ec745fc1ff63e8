"""The rule that chooses among a segment's takes."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from speechqueue.domain.segments import Choice
from speechqueue.domain.takes import Hearing, Need, Standard, Take, Takes
from support.queue import rendered
from support.speech import saying

STANDARD = Standard("ear", 0.5)
FAULT = None


def settle(scores, stored=(), standard=STANDARD, choice=None, **options):
    """Work until there is a verdict. Take N scores `scores[N - 1]`, or has a `FAULT`."""
    takes, work = (
        Takes(replace(saying("Go, now!", **options), choice=choice), stored, standard, True),
        [],
    )
    while isinstance(step := takes.judge(), Need):
        work.append(step)
        score = scores[step.number - 1]
        if step.work == "render":
            takes.add(Take(step.number, rendered(), fault="babble" if score is FAULT else None))
        else:
            hearing = Hearing(standard.listener, [1, score], seconds=0.25)
            takes.add(replace(takes.known[step.number], hearing=hearing))
    return step, work


def test_the_first_take_that_passes_is_chosen_and_all_are_paid_for():
    verdict, _ = settle([FAULT, 0.2, 0.6, 1], max_takes=4)

    assert (verdict.chosen.number, verdict.listen_score, verdict.suspect) == (3, 0.6, None)
    assert (verdict.cost.wall_seconds, verdict.listen_seconds) == (1.5, 0.5)


def test_if_none_passes_the_best_is_suspect():
    verdict, _ = settle([0.1, 0.4, 0.3])

    assert (verdict.chosen.number, verdict.doubted) == (2, [1])
    assert verdict.suspect == "the listener doubts 'now' (score 0.40, below 0.5)"


def test_if_all_have_a_fault_the_segment_is_named():
    verdict, _ = settle([FAULT] * 3, standard=None)

    assert verdict.error.startswith("no good take of 'Go, now!' in 3 takes: babble; ")
    assert "transcript" not in verdict.error


def test_a_persons_choice_gives_way_to_a_fault_but_not_to_the_listener():
    verdict, _ = settle([1, FAULT, 0.1, 1], choice=Choice(2))

    assert (verdict.chosen.number, bool(verdict.suspect)) == (3, True)


def test_another_listener_hears_a_stored_take_again():
    stored = [Take(1, clip_id=7, hearing=Hearing("old ear", [0, 0]))]

    verdict, work = settle([1], stored)

    assert (work, verdict.cost, verdict.suspect) == ([Need("listen", 1)], None, None)


scores = st.lists(st.sampled_from([FAULT, 0.1, 0.3, 0.5, 0.9]), min_size=5, max_size=5)
requests = st.fixed_dictionaries(
    {"max_takes": st.integers(1, 5), "standard": st.sampled_from([None, STANDARD])}
)


@given(scores, requests, requests)
def test_what_is_stored_saves_work_and_never_changes_the_choice(scores, earlier, request):
    fresh, _ = settle(scores, **request)

    after_another, _ = settle(scores, settle(scores, **earlier)[0].takes, **request)
    again, work = settle(scores, fresh.takes, **request)

    chosen = [v.chosen and (v.chosen.number, v.suspect) for v in (fresh, after_another, again)]
    assert (chosen, work) == ([chosen[0]] * 3, [])
