"""Every stage against the official package, in fp32, on random checkpoints."""

import numpy as np
import pytest

from speechqueue.speech.decoding.functions import Stateful, decode
from speechqueue.speech.families.acoustic import End
from speechqueue.speech.families.qwen3.cloning.clone import encode_recording
from speechqueue.speech.families.qwen3.sampling import SamplingRule, penalised
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.qwen import CASES, snr_db
from support.speech import saying

every_case = pytest.mark.parametrize("case", CASES)


def talker_for(case):
    return qwen.talker(CASES[case].kind)


@every_case
def test_qwen_prompts_are_the_official_ones(case):
    official = qwen.official()[case]
    prompt = qwen.prompt_for(talker_for(case), qwen.segment(case))

    np.testing.assert_allclose(prompt, official["prompt"], atol=1e-5)


def test_qwen_a_custom_voice_with_no_speaker_is_its_first():
    prompt = qwen.prompt_for(qwen.talker("custom"), saying(CASES["custom-first"].text))

    np.testing.assert_allclose(prompt, qwen.official()["custom-first"]["prompt"], atol=1e-5)


@pytest.mark.parametrize("case", qwen.CLONE_CASES)
def test_qwen_speaker_embeddings_and_reference_codes_are_the_official_ones(case):
    official = qwen.official()[case]
    clone = encode_recording(talker_for(case).checkpoint, qwen.segment(case).recording)

    assert snr_db(official["speaker"], clone.speaker) > 100
    assert clone.frames.tolist() == official["reference_codes"].T.tolist()
    assert len(clone.frames) == (77 if case.endswith("transcript") else 0)


@every_case
def test_qwen_greedy_codes_are_the_official_ones_up_to_the_end_token(case):
    [outcome] = qwen.generate(talker_for(case), [qwen.segment(case)])

    assert outcome.frames == qwen.official()[case]["codes"].T.tolist()
    assert outcome.ending == End()


@every_case
def test_qwen_hidden_states_are_the_official_ones(case):
    official = qwen.official()[case]
    hidden = qwen.talker_states(talker_for(case), qwen.segment(case), official["codes"].T)

    assert snr_db(official["hidden"], hidden) > 100


@every_case
def test_qwen_audio_is_within_90_db_of_the_official_decoder_in_one_pass(case):
    official, weights = qwen.official()[case], qwen.weights(CASES[case].kind)
    offline = Stateful(weights.layout, weights.decoder().load(LoadOptions()))

    audio = decode(offline, official["codes"].T, official["reference_codes"].T)

    assert snr_db(official["audio"], audio) >= 90


def test_qwen_sampling_gives_each_token_its_official_chance():
    official = qwen.official()["sampling"]
    logits = penalised(official["logits"], official["history"].tolist(), 1.3)

    tokens, chances = SamplingRule(True, temperature=0.7, top_k=40, top_p=0.8).chances(logits)

    assert sorted(tokens) == np.flatnonzero(official["chances"]).tolist()
    np.testing.assert_allclose(chances, official["chances"][tokens], rtol=1e-5)


@pytest.mark.parametrize("case", ["tiny-russian-transcript", "projected-auto-speaker"])
def test_qwen_8_bit_hidden_states_are_within_35_db_of_fp32(case):
    kind, frames = CASES[case].kind, qwen.official()["tiny-russian-speaker"]["codes"].T[:20]
    exact, rounded = qwen.talker(kind, "fp32"), qwen.talker(kind, "int8")

    talker_db, predictor_db = qwen.forced_snr_db(exact, rounded, qwen.segment(case), frames)

    assert 35 <= talker_db < 80
    assert 35 <= predictor_db < 80
