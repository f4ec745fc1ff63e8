import numpy as np
import pytest

from speechqueue import InputError
from speechqueue.jobs.voices.transcripts import check_transcript

RATE = 8000
ENGLISH = "The ferry leaves at nine, and the other one follows it an hour later."  # 14 words.
CHINESE = "渡轮九点出发，另一班一小时以后开。"


def check(transcript, speech_seconds, pause_seconds=0):
    """Check it against a tone, and a pause that holds a room's noise."""
    speech = 0.3 * np.sin(np.arange(round(speech_seconds * RATE)) / 5)
    pause = np.random.default_rng(0).normal(0.1, 0.01, pause_seconds * RATE)
    check_transcript(transcript, np.concatenate([speech, pause]), RATE)


@pytest.mark.parametrize(
    ("transcript", "quickest_seconds", "slowest_seconds"),
    [
        (ENGLISH, 14 / 400 * 60, 14 / 70 * 60),  # 400 and 70 words a minute.
        (CHINESE, 1.5, 12),
        ("きょうはちょっとしゅっちょうです。", 1.2, 8),
        ("배는 아홉 시에 떠납니다.", 1, 8),
        ("Паром уходит в девять, а другой через час.", 1.3, 8),
        ("1987, 2024, 777.", 1.5, 10),
        ("BBC, NHS, FBI.", 1, 6),
        ("Yes.", 0.5, 2),
    ],
)
def test_any_speakers_pace_passes_but_a_pace_far_beyond_does_not(
    transcript, quickest_seconds, slowest_seconds
):
    check(transcript, quickest_seconds)
    check(transcript, slowest_seconds)

    with pytest.raises(InputError, match="too long for a recording of"):
        check(transcript * 8, quickest_seconds)
    with pytest.raises(InputError, match="too short for a recording with"):
        check(transcript, 3 * slowest_seconds)


def test_pauses_are_not_counted_as_speech():
    check("Yes.", 1, pause_seconds=50)

    with pytest.raises(InputError, match=r"4 characters is too short .* with 9.0 s of speech"):
        check("Yes.", 9, pause_seconds=50)


def test_a_files_name_is_not_taken_for_its_words():
    with pytest.raises(InputError, match="give exactly the words that are said, or leave it out"):
        check("anna.txt", 6)
