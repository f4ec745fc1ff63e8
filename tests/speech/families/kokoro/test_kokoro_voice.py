"""The real model on the built-in decoder."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechqueue.domain.voices import Model
from speechqueue.speech.decoding.functions import decode, offline
from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.speech.families import describe_model
from speechqueue.speech.families.identity import digest_model
from speechqueue.speech.families.kokoro import acoustic as acoustic_module
from speechqueue.speech.families.kokoro.frames import SOURCE
from speechqueue.speech.families.kokoro.styles import blend_styles, read_styles
from speechqueue.speech.families.kokoro.timing import share_frames
from speechqueue.speech.memory.parts import LoadOptions
from support.kokoro import make_folder
from support.speech import SENTENCE, new_loader, route, samples, say, saying, snr_db

RATE = 24_000


@pytest.fixture(scope="module")
def kokoro(kokoro_model):
    return route(kokoro_model)


@pytest.fixture(scope="module")
def acoustic(kokoro):
    return kokoro.weights.acoustic()[0].load(LoadOptions())


@pytest.fixture(scope="module")
def speak(kokoro):
    loader = new_loader()
    return lambda text, **options: say(loader, kokoro, text, verify="none", **options)


def level_db(audio, start_seconds, stop_seconds):
    part = audio[round(start_seconds * RATE) : round(stop_seconds * RATE)].astype(float)
    return 10 * np.log10(np.square(part).mean() / np.square(audio.astype(float)).mean() + 1e-12)


def test_the_audio_is_the_exports_at_the_level_of_the_original_model(
    kokoro, kokoro_model, acoustic
):
    symbols = "ðə fˈɔɡ hæz lˈɪftᵻd."
    vocabulary = json.loads((kokoro_model / "tokenizer.json").read_text())["model"]["vocab"]
    styles = np.fromfile(kokoro_model / "voices/af_heart.bin", np.float32).reshape(-1, 1, 256)
    tokens = np.array([[0, *map(vocabulary.get, symbols), 0]])
    export = Session(kokoro_model / "onnx/model.onnx", 1)
    [[expected]] = export.run([tokens, styles[len(symbols) - 1], np.ones(1, np.float32)])

    frames, style, _ = acoustic.speak(saying("The fog has lifted."))
    decoder = kokoro.weights.decoder().load(LoadOptions())
    audio = decode(offline(kokoro.weights.layout, decoder), frames, speaker=style)

    # Only the pitch source's rounding differs, which its phases amplify.
    assert snr_db(expected / 1.5, audio) > 20


@pytest.mark.parametrize("count", [1, 7, 60])
def test_the_fused_decoder_equals_the_untouched_one_on_any_threads(kokoro, acoustic, count):
    frames, style, _ = acoustic.speak(saying("The fog has lifted.", speaker="bm_lewis"))
    weights = kokoro.weights

    def run(part, threads):
        function = offline(weights.layout, part.load(LoadOptions(threads)))
        return decode(function, frames[12:][:count], speaker=style)

    audio = run(weights.decoder(), 1)

    assert 90 <= snr_db(run(weights.reference(), 1), audio) < 150
    assert audio.tobytes() == run(weights.decoder(), 2).tobytes()


def test_the_reference_is_exact_enough_to_judge_a_long_sentence(kokoro):
    text = "The harbour master counted every boat that came home before dark, " * 2
    assert say(new_loader(), kokoro, text, speaker="bm_lewis").fidelity.snr_db >= 100


def test_an_export_that_the_kernels_cannot_read_runs_on_onnx_runtime(tmp_path, caplog):
    path = make_folder(tmp_path, ["af_heart"]) / "onnx/model.onnx"
    name = b"generator.resblocks.0.alpha1.0"
    renamed = path.read_bytes().replace(name, name.upper())
    path.unlink()
    path.write_bytes(renamed)

    assert say(new_loader(), route(tmp_path), "Go.").fidelity.snr_db == 150
    assert "Kokoro runs its decoder without the fused kernels: " in caplog.text


def test_a_flat_stretch_of_the_pitch_source_has_the_spectra_of_a_whole_pass(acoustic):
    wave = np.full((24, 600), 0.1, np.float32)
    wave[[0, 3, 7, 8, 13, 22]] = np.random.default_rng(0).standard_normal((6, 600))
    [[whole]] = acoustic._run("spectra", wave=wave.reshape(1, -1))

    spectra = acoustic._analyse(wave, slice(None)).reshape(24, 121, 22)

    for index, frame in enumerate(spectra):
        assert frame == pytest.approx(np.nan_to_num(whole.T[120 * index :][:121]), abs=1e-6)


def test_the_pitch_source_has_no_seam_between_its_chunks(acoustic, monkeypatch):
    def magnitudes():
        source = acoustic.speak(saying(SENTENCE)).frames[:, SOURCE]
        return source.reshape(-1, 22)[:, :11]

    whole = magnitudes()
    monkeypatch.setattr(acoustic_module, "_SOURCE_CHUNK_FRAMES", 7)

    assert np.abs(magnitudes() - whole).max() < 0.01 * whole.max()


@pytest.mark.parametrize(
    ("speaker", "text"),
    [
        ("af_alloy", "Take it, both pots."),  # It breathes after its last word.
        ("bm_lewis", "Take it, both pots."),
        ("ef_dora", "Tengo pan."),
        ("ff_siwis", "Tu pars vite."),
        ("hm_omega", "पानी दो।"),
        ("if_sara", "Tutto bene."),
        ("pm_alex", "Tudo bem."),
    ],
)
def test_a_clip_starts_and_ends_with_its_words(speak, speaker, text):
    clip = speak(text, speaker=speaker)

    audio, spans = samples(clip), np.array(clip.word_spans) / RATE
    assert (clip.sample_rate, clip.warnings, len(spans)) == (RATE, (), len(text.split()))
    assert spans[0, 0] < 0.1
    assert len(audio) / RATE - spans[-1, 1] < 0.25
    assert all(level_db(audio, *span) > -15 for span in spans)
    assert audio[0] == audio[-1] == 0
    assert 3000 < np.abs(audio).max() < 32767


def test_a_pause_lies_between_the_timings_of_its_words(speak):
    clip = speak("Paper. Copper. Table.", speed=0.7)

    audio, spans = samples(clip), np.array(clip.word_spans) / RATE
    for (_, end), (start, _) in pairwise(spans):
        middle = (end + start) / 2
        assert level_db(audio, middle - 0.01, middle + 0.01) < -25
        assert level_db(audio, start, start + 0.15) > -10


@pytest.mark.parametrize("speed", [0.25, 0.8, 1.5, 2, 4])
def test_the_speed_is_the_true_factor(acoustic, speed):
    def spoken_frames(speed):
        words = acoustic.speak(saying(SENTENCE, speed=speed)).end.word_frames
        return words[-1][0] - words[0][0]

    assert spoken_frames(1) / spoken_frames(speed) == pytest.approx(speed, rel=0.1)


@given(st.lists(st.integers(1, 30), max_size=80), st.floats(0.25, 4))
def test_frames_add_up_to_the_speed_and_no_token_is_dropped_while_all_fit(usual, speed):
    paced = share_frames(np.array(usual, int), speed)

    assert share_frames(np.array(usual, int), 1).tolist() == usual
    assert paced.sum() == round(sum(usual) / speed)
    assert all(paced >= (paced.sum() >= len(paced)))


def test_a_segment_past_the_models_tokens_keeps_every_word(acoustic):
    text = "777, " * 20 + "and no more."

    frames, _, end = acoustic.speak(saying(text))

    lengths = np.diff(end.word_frames).ravel()
    assert len(lengths) == 23
    assert lengths[:20].min() > 0.6 * lengths[:20].max() > 30
    assert len(frames) - 60 < end.word_frames[-1][1] <= len(frames)


def test_a_segment_of_minutes_fails_by_name(acoustic):
    with pytest.raises(SegmentError, match="over three minutes"):
        acoustic.speak(saying("777, " * 40, speed=0.25))


@pytest.mark.parametrize(
    ("blend", "bella", "sky"),
    [
        ("af_bella+af_sky", 0.5, 0.5),
        ("af_bella(2)+af_sky", 2 / 3, 1 / 3),
        ("af_bella(3)-af_sky", 0.75, -0.25),
    ],
)
def test_a_blend_weighs_its_speakers_styles(kokoro_model, blend, bella, sky):
    voices = kokoro_model / "voices"
    expected = bella * read_styles(voices / "af_bella.bin") + sky * read_styles(
        voices / "af_sky.bin"
    )

    assert np.allclose(blend_styles(voices, blend), expected, atol=1e-6)


def test_streaming_is_the_same_route_as_offline(kokoro, kokoro_model):
    assert route(kokoro_model, "streaming") == kokoro


def test_a_folder_is_known_by_its_config_and_lists_its_speakers(tmp_path):
    folder = make_folder(tmp_path / "any.name", ["bf_emma", "af_heart", "ff_siwis", "jf_alpha"])
    (folder / "voices/._af_heart.bin").write_bytes(b"left by a Mac")

    voice = describe_model(Model(str(folder)))

    assert (voice.family, voice.languages) == ("kokoro_tts", ["en", "fr"])
    assert voice.speakers == ["af_heart", "bf_emma", "ff_siwis", "jf_alpha"]


def test_the_digest_covers_each_speakers_name_and_contents(tmp_path):
    folders = [make_folder(tmp_path / name, ["af_sky"]) for name in "abcd"]
    (folders[2] / "voices/af_sky.bin").rename(folders[2] / "voices/af_sea.bin")
    (folders[3] / "voices/af_sky.bin").write_bytes(bytes(522_240))

    first, same, *others = (digest_model(Model(str(each)), download=False) for each in folders)

    assert first == same
    assert len({first, *others}) == 3


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("voices/af_sky.bin", None, r"has no voices/\*.bin"),
        ("onnx/model.onnx", None, "has no onnx/model.onnx"),
        ("config.json", None, "has no config.json; Kokoro needs"),
        ("voices/af_sky.bin", b"version https://git-lfs", "not a Kokoro speaker"),
        ("tokenizer.json", b"{}", "not Kokoro's tokenizer"),
        ("onnx/model.onnx", b"version https://git-lfs", "not an ONNX graph"),
        ("onnx/model.onnx", b"", "not the fp32 onnx/model.onnx"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, contents, message):
    folder = make_folder(tmp_path, ["af_sky"])
    (folder / name).unlink()
    if contents is not None:
        (folder / name).write_bytes(contents)

    with pytest.raises(ModelError, match=message):
        say(new_loader(), route(folder), speaker="af_sky")


def test_another_of_the_hubs_kokoros_is_refused_with_the_one_that_works():
    with pytest.raises(ModelError, match=r"Kokoro needs onnx-community/Kokoro-82M-v1\.0-ONNX"):
        describe_model(Model("hexgrad/Kokoro-82M"))
