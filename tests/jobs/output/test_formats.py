import subprocess
import sys
import tracemalloc
import wave

import numpy as np
import pytest

from speechqueue.domain.clips import Track
from speechqueue.domain.errors import InputError
from speechqueue.jobs.output.audio.encoding import encode, encode_stream
from speechqueue.jobs.output.audio.formats import ExportOptions
from speechqueue.jobs.output.audio.wav import wav_range, wav_size
from support.files import RATE, decoded, loudness, piece, probe, track, voiced

SPEECH = track(piece(voiced(1)), piece(voiced(0.7), before=5513), piece(voiced(1), after=999))


@pytest.fixture
def save(tmp_path):
    def save(track, **options):
        options = ExportOptions(**options)
        path = tmp_path / f"a.{options.format}"
        path.write_bytes(b"".join(encode(track, options)))
        return path

    return save


def test_a_wav_has_one_header_and_every_sample_unchanged(save):
    with wave.open(str(save(SPEECH))) as file:
        assert file.getparams()[:4] == (1, 2, RATE, SPEECH.samples)
        pcm = file.readframes(SPEECH.samples + 1)
    assert pcm == voiced(1) + bytes(2 * 5513) + voiced(0.7) + voiced(1) + bytes(2 * 999)


@pytest.mark.parametrize(
    ("format", "asked", "rate", "codec"),
    [
        ("wav", 8_000, 8_000, "pcm_s16le"),
        ("wav", 44_101, 44_101, "pcm_s16le"),
        ("flac", None, RATE, "flac"),
        ("flac", 96_000, 96_000, "flac"),
        ("mp3", None, RATE, "mp3"),
        ("mp3", 8_000, 8_000, "mp3"),
        ("opus", None, 48_000, "opus"),
        ("opus", 16_000, 48_000, "opus"),  # Opus always decodes at 48 kHz.
        ("ulaw", None, 8_000, "pcm_mulaw"),
        ("alaw", 8_000, 8_000, "pcm_alaw"),
        ("g722", None, 16_000, "adpcm_g722"),
        ("sln16", None, 16_000, "pcm_s16le"),
        ("m4b", 44_100, 44_100, "aac"),
    ],
)
def test_ffmpeg_reads_back_the_rate_length_and_sound(save, format, asked, rate, codec):
    path = save(SPEECH, format=format, sample_rate=asked)
    stream = probe(path)["streams"][0]
    assert (stream["codec_name"], int(stream["sample_rate"]), stream["channels"]) == (
        codec,
        rate,
        1,
    )
    samples = decoded(path)
    padding = 1024 if format == "m4b" else 1  # Some FFmpeg versions play AAC's last frame out.
    assert -1 <= len(samples) - SPEECH.samples * rate / RATE <= padding
    samples = samples[22:] if format == "g722" else samples  # The delay of its filters.
    heard = np.interp(np.arange(RATE) / RATE, np.arange(len(samples)) / rate, samples)
    assert np.corrcoef(heard, np.frombuffer(voiced(1), "<i2"))[0, 1] > 0.9


@pytest.mark.parametrize("format", ["flac", "mp3", "opus", "m4b"])
def test_an_export_repeats_byte_for_byte(save, format):
    assert save(SPEECH, format=format).read_bytes() == save(SPEECH, format=format).read_bytes()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": "opus", "sample_rate": 22_050}, "opus cannot .* 22050 Hz; use 8000, 12000"),
        ({"format": ".ULAW", "sample_rate": 16_000}, "ulaw cannot .* 16000 Hz; use 8000$"),
        ({"format": None, "sample_rate": 44}, "wav cannot .* use 4000 to 384000"),
        ({"format": "wma"}, "format: .*'flac'.* not 'wma'"),
        ({"loudness": 16}, "loudness: .*-5"),
        ({"bitrate": 64}, "wav takes no bitrate"),
        ({"format": "mp3", "bitrate": 100}, "mp3 cannot .* 100 kbit/s; use 8, 16, "),
        ({"format": "mp3", "bitrate": 192, "sample_rate": 22_050}, "at 22050 Hz; use .* 160$"),
        ({"format": "opus", "bitrate": 0}, "use 6 to 256"),
        ({"room_tone": -20}, "room_tone: .*-50"),
        ({"chapter_pause": 2}, "wav has no chapters"),
    ],
)
def test_bad_options_are_refused_by_name(fields, message):
    with pytest.raises(InputError, match=message):
        ExportOptions.parse(fields)


def test_a_rate_that_the_format_lacks_goes_up_to_the_next():
    assert ExportOptions(format="mp3").rate_for(20_000) == 22_050


@pytest.mark.parametrize(("kbps", "rate"), [(32, RATE), (192, 32_000)])
def test_an_mp3_has_the_bitrate_asked_for_at_a_rate_that_allows_it(save, kbps, rate):
    stream = probe(save(SPEECH, format="mp3", bitrate=kbps))["streams"][0]
    assert (int(stream["bit_rate"]), int(stream["sample_rate"])) == (kbps * 1000, rate)


@pytest.mark.parametrize("format", ["opus", "m4b"])
def test_a_bitrate_sets_the_size(save, format):
    small, large = (save(SPEECH, format=format, bitrate=k).stat().st_size for k in (24, 96))
    assert large > 2.5 * small


def test_silence_surrounds_samples_that_are_unchanged(save):
    plain, padded = decoded(save(SPEECH)), decoded(save(SPEECH, head_silence=0.5, tail_silence=2))
    assert np.array_equal(padded, np.pad(plain, (RATE // 2, 2 * RATE)))


def test_room_tone_lies_under_the_whole_file_at_its_level(save):
    plain, toned = (decoded(save(SPEECH, tail_silence=9, room_tone=db)) for db in (None, -65))
    for part in np.array_split((toned - plain) / 32768, 12):
        assert 20 * np.log10(part.std()) == pytest.approx(-65, abs=1)


def test_more_than_4_gb_is_rf64(tmp_path):
    samples = 2**31 + 5
    header = next(encode(Track("a", None, RATE, samples, "", list), ExportOptions()))
    with (tmp_path / "a.wav").open("wb") as sparse:
        sparse.write(header)
        sparse.truncate(len(header) + 2 * samples)
    assert header.startswith(b"RF64")
    assert probe(tmp_path / "a.wav")["streams"][0]["duration_ts"] == samples


def test_any_byte_range_is_that_part_of_the_wav(save):
    whole = save(SPEECH).read_bytes()
    assert wav_size(SPEECH) == len(whole)
    for start, stop in [(0, 2), (43, 45), (44_143, 60_001), (101, len(whole) + 9), (50, 50)]:
        assert b"".join(wav_range(SPEECH, start, stop)) == whole[start:stop]


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus", "aac"])
def test_a_stream_gives_audio_before_its_end_is_known(tmp_path, format):
    sent = []

    def chunks():
        yield voiced(2)
        assert len(b"".join(sent)) > 4000
        yield voiced(1)

    for part in encode_stream(chunks(), RATE, format):
        sent += [part]
    (tmp_path / f"a.{format}").write_bytes(b"".join(sent))
    seconds = len(decoded(tmp_path / f"a.{format}", "-ar", "8000")) / 8000
    assert 3 <= seconds < 3.1


def test_streamed_pcm_is_at_24_khz():
    assert len(b"".join(encode_stream([voiced(1), voiced(0.5)], RATE, "pcm"))) == 2 * 36_000


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus", "ulaw", "m4b"])
def test_loudness_meets_the_target_in_every_format(save, format):
    assert loudness(save(SPEECH, format=format, loudness=-18))[0] == pytest.approx(-18, abs=0.25)


def test_a_prompt_under_400_ms_is_measured_looped(save):
    path = save(track(piece(voiced(0.15))), loudness=-20)
    assert len(decoded(path)) == round(0.15 * RATE)
    assert loudness(path, "aloop=40:99999")[0] == pytest.approx(-20, abs=0.25)


def test_memory_does_not_grow_with_the_length():
    def peak_bytes(pieces):
        long = track(*[piece(voiced(2))] * pieces)
        tracemalloc.start()
        for _ in encode(long, ExportOptions(sample_rate=16_000, loudness=-20)):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)  # Imports.
    assert peak_bytes(100) < 1.5 * peak_bytes(5)


def test_importing_loads_no_codec_or_parser():
    heavy = {"av", "numpy", "soxr", "openpyxl", "markdown_it"}
    modules = "speechqueue.jobs.output.batch, speechqueue.jobs.inputs.reader"
    script = f"import sys, {modules}; print(*sys.modules)"
    assert not heavy & set(
        subprocess.check_output([sys.executable, "-c", script], text=True).split()
    )
