"""What a name on OpenAI's route stands for."""

import os
import random
from contextlib import closing

import pytest

from speechqueue.domain.options import DEFAULT_VOICE
from speechqueue.domain.voices import Voice, kokoro
from speechqueue.jobs.voice_names import OPENAI_SPEAKERS, VoiceNames, assign_speakers
from speechqueue.storage import voices, workers
from support.queue import beat, open_database

FOLDER = Voice("folder", kokoro.FAMILY, None, speakers=kokoro.HUB_SPEAKERS)


@pytest.fixture
def db():
    with closing(open_database(os.environ["SPEECHQUEUE_DATABASE_URL"])) as db:
        voices.offer(db, [FOLDER, kokoro.hub_voice("af_heart"), kokoro.hub_voice("bm_lewis")])
        yield db


def test_the_names_differ_and_keep_their_gender_as_far_as_the_speakers_allow():
    assert assign_speakers(kokoro.HUB_SPEAKERS) == OPENAI_SPEAKERS
    draw = random.Random(0)
    for _ in range(300):
        speakers = draw.sample(kokoro.HUB_SPEAKERS, draw.randrange(1, 50))
        assigned = assign_speakers(speakers)
        assert assigned == assign_speakers(speakers[::-1])
        english = {speaker for speaker in speakers if speaker[0] in "ab"}
        assert set(assigned.values()) <= english and len(assigned) == 13 * bool(english)
        for gender in "fm":
            names = [name for name, own in OPENAI_SPEAKERS.items() if own[1] == gender]
            if fitting := {speaker for speaker in english if speaker[1] == gender}:
                chosen = {assigned[name] for name in names}
                assert chosen <= fitting and len(chosen) == min(len(names), len(fitting))


def test_a_missing_speakers_stand_in_has_its_accent_and_moves_no_other_name():
    assigned = assign_speakers(set(kokoro.HUB_SPEAKERS) - {"bm_fable"})
    assert assigned == OPENAI_SPEAKERS | {"fable": "bm_daniel"}


@pytest.mark.parametrize(
    "report", [{"voices": {"v": [], "folder": []}}, {"published": {"folder": []}}]
)
def test_a_configured_or_published_kokoro_speaks_for_names_speakers_and_blends(db, report):
    beat(db, "board", **report)
    choose = VoiceNames(db, {"nova": "v", "boss": "bm_george"}).choose

    for name, speaker in {
        "onyx": "am_onyx",
        "boss": "bm_george",
        "af_heart": "af_heart",
        "af_sky(2)+ef_dora": "af_sky(2)+ef_dora",
    }.items():
        assert choose(name) == {"voice": "folder", "speaker": speaker}
    assert [choose(name) for name in ("nova", "folder", "nobody")] == [
        {"voice": name} for name in ("v", "folder", "nobody")
    ]


def test_speakers_that_are_served_as_voices_are_shared_out(db):
    beat(db, "board", voices={"af_heart": [], "bm_lewis": []})
    choose = VoiceNames(db, {}).choose
    assert [choose(name)["voice"] for name in ("nova", "onyx")] == ["af_heart", "bm_lewis"]


def test_a_voice_of_ones_own_keeps_its_name(db):
    beat(db, "board", voices={"folder": []})
    for name in ("onyx", "af_sky"):
        voices.add(db, Voice(name, "piper_tts", "en_US", model="v", added=True), None)
        assert VoiceNames(db, {}).choose(name) == {"voice": name}


def test_a_kokoro_that_no_live_worker_offers_to_anyone_is_passed_over(db):
    choose = VoiceNames(db, {}).choose
    beat(db, "gone", voices={"folder": []})
    workers.sign_off(db, "gone")
    beat(db, "render", voices={"folder": []}, batch="its-own")
    assert choose("onyx") == {"voice": DEFAULT_VOICE}
    beat(db, "board", voices={"v": []})
    assert choose("onyx") == {"voice": "v"}


def test_the_list_has_only_what_would_be_spoken(db):
    names = VoiceNames(db, {"boss": "v"})
    voices.offer(db, [Voice("base", "qwen3_tts", None, clones=True)])
    beat(db, "board", voices={"v": [], "base": []})
    assert names.list_meanings() == dict.fromkeys(["boss", *OPENAI_SPEAKERS, "v"], "v")

    beat(db, "board", voices={"folder": []})
    listed = names.list_meanings()
    assert (listed["onyx"], listed["ef_dora"], listed["folder"]) == ("am_onyx", "ef_dora", "folder")
    assert not {"v", "jf_alpha"} & listed.keys()

    beat(db, "board")
    assert {"v", "af_sky"} <= names.list_meanings().keys() and "folder" not in names.list_meanings()
