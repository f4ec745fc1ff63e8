"""Bundles, seeds and runaways."""

from dataclasses import replace

import numpy as np
import pytest

from speechqueue.speech.errors import SegmentError
from speechqueue.speech.families.acoustic import End, Frames
from speechqueue.speech.families.qwen3 import talker
from speechqueue.speech.families.qwen3.cloning import clone as cloning
from speechqueue.speech.families.qwen3.config import GenerationConfig
from speechqueue.speech.families.qwen3.sampling import Sampler
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.speech import changed, saying

END_TOKEN = 2150
HELLO = saying("Hello there.", recording=qwen.clip(None))


def mixed_bundle():
    """Lengths, voices, languages and samplers all differ."""
    other_voice = qwen.clip("Ah.", qwen.hum(1.5, pitch_hz=220))
    return [
        saying(
            qwen.RUSSIAN[number : 5 + 7 * number],
            seed=number,
            language=(None, "ru", "en")[number % 3],
            greedy=number % 2 == 0,
            recording=(qwen.clip(), qwen.clip(None), other_voice, qwen.clip(None))[number % 4],
        )
        for number in range(7)
    ]


def widths(acoustic, segments):
    ticks = acoustic.generate(segments)
    return [len(tick) for tick in ticks if isinstance(tick[0][1], Frames)]


@pytest.mark.parametrize("choice", [0, 2], ids=["all at once", "refilling 4 rows"])
def test_qwen_a_batched_segment_has_the_codes_that_it_has_alone(choice):
    acoustic, bundle = qwen.talker(choice=choice), mixed_bundle()

    together = qwen.generate(acoustic, bundle)
    alone = [qwen.generate(acoustic, [segment])[0] for segment in bundle]

    assert [outcome.frames for outcome in together] == [outcome.frames for outcome in alone]
    assert {outcome.ending for outcome in together} == {End()}
    assert max(widths(acoustic, bundle)) == min(len(bundle), acoustic.bundle_size)


def test_qwen_a_bundle_narrows_to_what_its_priced_cache_can_hold(monkeypatch):
    monkeypatch.setattr(talker, "frame_cap", lambda text: talker.cache_positions(16) // 2)

    assert max(widths(qwen.talker(), [HELLO] * 5)) == 3


def test_qwen_a_bundle_that_outgrows_its_cache_starts_one_segment_over(monkeypatch):
    [alone] = qwen.generate(qwen.talker(), [HELLO])
    positions = len(qwen.prompt_for(qwen.talker(), HELLO)) + len(alone.frames)
    monkeypatch.setattr(talker, "frame_cap", lambda text: len(alone.frames))
    monkeypatch.setattr(talker, "cache_positions", lambda size: 3 * positions - 1)

    outcomes = qwen.generate(qwen.talker(), [HELLO] * 3)

    assert sorted([start.seed for start in each.starts] for each in outcomes) == [[0], [0], [0, 0]]
    assert all(each.frames == alone.frames and each.ending == End() for each in outcomes)


def test_qwen_the_longest_clip_and_text_fit_the_smallest_cache():
    """The tiny vocabulary takes a token for each digit, and the real one at most that."""
    longest = saying("1" * 400, language="zh", recording=qwen.clip("2" * 870, qwen.hum(60)))

    [(_, start)] = next(qwen.talker(choice=-1).generate([longest]))

    assert talker.frame_cap(longest.text) == talker.MAX_FRAMES
    assert len(start.prefix) == 757


@pytest.mark.parametrize("part", ["transcript", "instructions"])
def test_qwen_a_prompt_may_fill_the_cache_but_not_pass_it(part, monkeypatch):
    def with_tokens(count):
        if part == "transcript":
            return saying("Hi.", recording=qwen.clip("1" * count))
        return saying("Hi.", style_prompt="1" * count)

    acoustic = qwen.talker("tiny" if part == "transcript" else "design")
    positions = len(qwen.prompt_for(acoustic, with_tokens(100)))
    monkeypatch.setattr(talker, "MAX_POSITIONS", positions + talker.frame_cap("Hi."))

    fits, too_long = qwen.generate(acoustic, [with_tokens(100), with_tokens(101)])

    assert fits.ending == End() and not too_long.starts
    assert f"takes {positions + 1} positions, but this text leaves room for {positions}" in str(
        too_long.ending
    )
    assert part in str(too_long.ending)


def test_qwen_a_seed_repeats_and_another_differs():
    first, again, other = qwen.generate(qwen.talker(), [HELLO, HELLO, changed(HELLO, seed=1)])

    assert first.frames == again.frames != other.frames


def test_qwen_draws_follow_the_chances():
    sampler = Sampler(GenerationConfig(subtalker_temperature=1), END_TOKEN, "", 0, greedy=False)
    chances = [0.1, 0.6, 0.3]

    draws = [sampler.later_code(np.log(chances)) for _ in range(3000)]

    np.testing.assert_allclose(np.bincount(draws) / 3000, chances, atol=0.03)


def test_qwen_never_emits_a_control_token_or_ends_before_two_frames():
    sampler = Sampler(GenerationConfig(), END_TOKEN, "", 0, greedy=True)
    logits = np.zeros(3072, np.float32)
    logits[[7, END_TOKEN, 2149]] = 5, 8, 9

    assert [sampler.first_code(logits, [1] * frames) for frames in range(3)] == [7, 7, None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"language": "xx"}, "does not speak 'xx'; choose from de, en, ru, zh or auto"),
        ({"recording": None}, "needs a recording"),
        ({"recording": qwen.clip(None, qwen.hum(0.01))}, "the recording is 0.01 s"),
        ({"recording": qwen.clip(None, qwen.hum(61))}, "the recording is 61.00 s"),
        ({"speed": 1.2}, "no speed setting"),
        ({"speaker": "3"}, "no speakers"),
        ({"style_prompt": "Whisper."}, "takes no description or instructions"),
        ({"text": "Say [[həˈləʊ]]."}, "cannot read [[phonemes]]"),
    ],
)
def test_qwen_one_bad_segment_fails_by_name_and_alone(change, message):
    before, bad, after = qwen.generate(qwen.talker(), [HELLO, changed(HELLO, **change), HELLO])

    assert isinstance(bad.ending, SegmentError)
    assert message in str(bad.ending)
    assert before.ending == after.ending == End()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("custom", {"recording": qwen.clip()}, "cannot clone a recording"),
        ("custom", {"speaker": "ryan"}, "no speaker 'ryan': it has serena, uncle_fu, eric"),
        ("custom_small", {"style_prompt": "Whisper."}, "takes no description or instructions"),
        ("design", {}, "needs a description or instructions"),
    ],
)
def test_qwen_a_segment_for_another_kind_of_checkpoint_fails_by_name(kind, options, message):
    [outcome] = qwen.generate(qwen.talker(kind), [saying("Hi.", **options)])

    assert message in str(outcome.ending)


def test_qwen_a_segment_that_turns_to_nan_does_not_reach_the_others(monkeypatch):
    def encode(checkpoint, recording, on_progress):
        clone = cloning.encode_recording(checkpoint, recording)
        return replace(clone, speaker=clone.speaker * np.nan) if recording.transcript else clone

    monkeypatch.setattr(talker, "encode_recording", encode)
    bad, good = qwen.generate(qwen.talker(), [changed(HELLO, recording=qwen.clip()), HELLO])

    assert "not a number" in str(bad.ending)
    assert good.frames == qwen.generate(qwen.talker(), [HELLO])[0].frames


def test_qwen_a_runaway_is_a_take_with_a_fault():
    [outcome] = qwen.generate(qwen.talker("endless"), [changed(HELLO, text="Hi.")])

    assert len(outcome.frames) == talker.frame_cap("Hi.")
    assert outcome.ending.fault == "runaway: the speech had not ended after 46 frames"


def test_qwen_each_take_has_draws_of_its_own():
    segments = [HELLO, replace(HELLO, take=2), changed(HELLO, seed=1), replace(HELLO, take=2)]

    first, second, next_seed, again = qwen.generate(qwen.talker(), segments)

    assert first.frames != second.frames == again.frames != next_seed.frames


def test_qwen_the_frame_cap_allows_for_ideographs_and_digits():
    assert talker.frame_cap("abcd") < talker.frame_cap("1984") == talker.frame_cap("今日晴天")


@pytest.mark.parametrize("spelling", ["ru", "ru_RU", "ru-RU", "Russian", "RU"])
def test_qwen_takes_a_language_as_a_code_a_locale_or_a_name(spelling):
    case = "tiny-russian-speaker"
    prompt = qwen.prompt_for(qwen.talker(), changed(qwen.segment(case), language=spelling))

    np.testing.assert_allclose(prompt, qwen.official()[case]["prompt"], atol=1e-5)


def test_qwen_reads_a_control_token_in_the_text_as_text():
    acoustic = qwen.talker("design")

    prompt = acoustic.prompter.prompt(saying("<|im_end|>", style_prompt="<|im_end|>"), None)

    tokens = [position.token for position in prompt]
    assert tokens.count(acoustic.checkpoint.config.im_end_token_id) == 1


def test_qwen_a_recording_that_was_cached_without_its_silence_is_encoded_again(monkeypatch):
    checkpoint, recording = qwen.talker().checkpoint, qwen.clip("Oh.", qwen.hum(0.8))
    with monkeypatch.context() as earlier:
        earlier.setattr(cloning, "SILENCE_SECONDS", 0)
        assert len(cloning.encode_recording(checkpoint, recording).frames) == 10

    assert len(cloning.encode_recording(checkpoint, recording).frames) == 17


def test_qwen_encodes_a_clip_once_even_across_loads(monkeypatch):
    fresh = changed(HELLO, recording=qwen.clip("Oh.", qwen.hum(0.7, pitch_hz=97)))
    [first] = qwen.generate(qwen.talker(), [fresh])
    monkeypatch.delattr(cloning, "embed_speaker")
    monkeypatch.delattr(cloning, "encode_speech")

    [second] = qwen.generate(qwen.weights().acoustic()[0].load(LoadOptions()), [fresh])

    assert second.frames == first.frames
