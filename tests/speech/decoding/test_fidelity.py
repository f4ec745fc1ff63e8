"""SNR, which segments are measured, and audio that must never be called done."""

import numpy as np
import pytest

from speechqueue.speech.decoding.fidelity import FLOORS_DB, is_sampled, measure, to_pcm
from speechqueue.speech.errors import EngineCheckError, SegmentError
from support.speech import SENTENCE, route, say, saying

TONE = (0.5 * np.sin(np.arange(200_000) / 9)).astype(np.float32)
TEXTS = [f"Line {number}." for number in range(6400)]
SAMPLED = [text for text in TEXTS if is_sampled(saying(text))]
UNSAMPLED = next(text for text in TEXTS if text not in SAMPLED)

FAULTS = {
    "silence": lambda audio: audio * 0,
    "NaN or infinite samples": lambda audio: np.where(audio > 0.1, np.nan, audio),
    "saturated audio": np.sign,
}


@pytest.fixture
def engine(tiny_model, step_file):
    return route(tiny_model, main=step_file(tiny_model, 16))


def test_snr_is_the_ratio_of_energies():
    fidelity = measure(TONE, TONE * np.float32(1.01), "offline")
    assert fidelity.snr_db == pytest.approx(40, abs=0.001)
    assert fidelity.max_sample_delta == round(0.005 * 32767)


def test_identical_audio_scores_150_and_nan_scores_nothing():
    assert measure(TONE, TONE, "offline").snr_db == 150
    assert measure(TONE, TONE * np.nan, "offline").snr_db < 0


def test_pcm_is_rounded_and_clipped():
    audio = np.array([0, 0.6 / 32767, -0.4 / 32767, 1, -1, 1.5], np.float32)
    assert np.frombuffer(to_pcm(audio), "<i2").tolist() == [0, 1, 0, 32767, -32767, 32767]


def test_the_fp16_floor_parts_healthy_engines_from_broken_ones():
    assert 13 < FLOORS_DB["fp16"] < 22


def test_sample_measures_an_engines_first_segment_and_one_in_64(loader, engine):
    texts = [SENTENCE, UNSAMPLED, SAMPLED[0], UNSAMPLED]
    measured = [say(loader, engine, text).fidelity is not None for text in texts]
    assert measured == [True, False, True, False]
    assert 70 < len(SAMPLED) < 130


def test_an_engine_that_is_loaded_again_is_measured_again(loader, engine):
    say(loader, engine, UNSAMPLED)
    loader.unload(engine)
    assert say(loader, engine, UNSAMPLED).fidelity


def test_an_engine_is_measured_when_it_first_runs(loader, tiny_model, step_file):
    roles = {"main": step_file(tiny_model, 16), "first": step_file(tiny_model, 64)}
    streaming = route(tiny_model, "streaming", **roles)
    assert say(loader, streaming, "Hi.").cost.decoder_steps == 1
    assert say(loader, streaming, "Ho.").fidelity is None
    assert say(loader, streaming).fidelity


def test_all_measures_every_segment_and_none_measures_none(loader, engine):
    assert say(loader, engine, SAMPLED[0], verify="none").fidelity is None
    assert all(say(loader, engine, UNSAMPLED, verify="all").fidelity for _ in range(2))


def test_measuring_does_not_change_the_audio(loader, engine):
    assert say(loader, engine, verify="none").pcm == say(loader, engine, verify="all").pcm


def test_the_snr_is_the_engines_own_error(loader, engine, contexts):
    contexts.spoil = lambda audio: audio * np.float32(1 + 10**-4.5)
    fidelity = say(loader, engine, reference="window").fidelity
    assert (round(fidelity.snr_db), fidelity.reference) == (90, "window")


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_audio_fails_the_segment_even_unverified(loader, engine, contexts, fault):
    contexts.spoil = FAULTS[fault]
    with pytest.raises(SegmentError, match=f"the decoder made {fault}"):
        say(loader, engine, verify="none")


def test_a_wrong_length_fails_the_segment(loader, engine, contexts):
    contexts.spoil = lambda audio: audio[:-1]
    with pytest.raises(SegmentError, match="the engine returned 1023 samples"):
        say(loader, engine, verify="none")


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_audio_from_a_trusted_engine_has_it_checked_at_once(loader, engine, contexts, fault):
    say(loader, engine, UNSAMPLED)
    contexts.spoil = FAULTS[fault]
    with pytest.raises(EngineCheckError, match=r"b16\.onnx scored"):
        say(loader, engine, UNSAMPLED)


def test_an_engine_below_its_floor_fails_its_check_and_is_trusted_no_more(loader, engine, contexts):
    say(loader, engine, UNSAMPLED)
    contexts.spoil = lambda audio: audio * np.float32(1.001)
    message = r"scored 60\.0 dB against the offline reference, below the fp32 floor of 80 dB"
    for text in (SAMPLED[0], UNSAMPLED):
        with pytest.raises(EngineCheckError, match=message):
            say(loader, engine, text)
