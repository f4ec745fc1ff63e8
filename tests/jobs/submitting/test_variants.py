"""`each`: the jobs that it makes, their ids, and what a further submission does to them."""

import csv
import re
from contextlib import closing
from pathlib import Path

import pytest

import speechqueue
from speechqueue import InputError, Request
from speechqueue.domain.voices import Voice
from speechqueue.jobs.settings import Settings
from speechqueue.jobs.submitting import variants
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database

BOOK = Path(__file__).parents[3] / "examples/recipes/ferry.epub"
VOICES = [
    Voice("solo", "piper_tts", "en_US"),
    Voice("duo", "piper_tts", "en_US", speakers=["1", "0"]),
    Voice("odd", "piper_tts", "en_US", speakers=["Ann", "ann", "a/b: c?", "all", "é" * 90]),
    Voice("ru", "piper_tts", "ru_RU"),
    Voice("kokoro", "kokoro_tts", None, speakers=["af_sky", "bm_lewis", "ef_dora", "jm_kumo"]),
    Voice("qwen", "qwen3_tts", None, languages=["en"], takes_instructions=True, has_speed=False),
]
ROW = {"id": "a", "text": "Hello."}


@pytest.fixture
def client(request):
    if "database_url" in request.fixturenames:
        request.getfixturevalue("database_url")
    with closing(Database(Settings.load().database_url)) as db:
        voices.add_from_catalogue(db, VOICES)
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def submit(client):
    def submit(inputs, *each, **options):
        """Return the ids that the batch then has, in order."""
        submit.last = client.submit(inputs, batch="b", each=each, **options)
        return [row.id for row in client.results("b")]

    return submit


def test_every_combination_is_a_job_whose_id_says_which(client, submit):
    ids = submit(Request(**ROW), "seed=0..1", "noise-w=0,0.5", "speed=1.0", "sentence_pause=1")
    assert ids == [
        f"a_speed-1_seed-{seed}_noise-w-{noise}_sentence-pause-1"
        for seed in (0, 1)
        for noise in (0, 0.5)
    ]
    assert [(row.seed, row.extra) for row in client.results("b")] == [
        (seed, {"noise_w": noise, "sentence_pause": 1}) for seed in (0, 1) for noise in (0, 0.5)
    ]


def test_a_variant_is_the_job_that_its_options_alone_would_make(client, submit):
    [id] = submit(ROW, "seed=3", "speed=0.9", "speaker=name:0", voice="duo")
    submit(ROW | {"id": id}, voice="duo", seed=3, speed=0.9, speaker="index:1")
    assert submit.last.unchanged == 1


def test_a_rows_own_value_is_not_varied(submit):
    rows = [ROW | {"seed": 7}, ROW | {"id": "b", "seed": 7, "speed": 2}]
    assert submit(rows, "seed=0..1", "speed=1,2") == ["a_speed-1", "a_speed-2", "b"]


def test_all_speakers_are_those_of_each_jobs_own_voice(client, submit):
    rows = [ROW, ROW | {"id": "b", "voice": "kokoro"}]
    rows.append({"id": "c", "text": "Hola.", "voice": "kokoro", "language": "es"})
    assert submit(rows, "speaker=all", "voice=solo,duo") == [
        *("a_voice-solo", "a_voice-duo_speaker-1", "a_voice-duo_speaker-0"),
        *("b_speaker-af_sky", "b_speaker-bm_lewis", "c_speaker-ef_dora"),
    ]
    speakers = [row.speaker for row in client.results("b")]
    assert speakers == [None, "1", "0", "af_sky", "bm_lewis", "ef_dora"]
    [warning] = submit.last.warnings
    assert "'solo' has only one speaker" in warning


def test_a_speaker_has_one_id_however_it_is_named(submit):
    ids = submit(ROW, "speaker=all", voice="duo")
    assert submit(ROW, "speaker=0..1,name:0", voice="duo") == ids
    assert submit.last.unchanged == submit.last.jobs == 2


def test_seeds_of_a_voice_with_no_noise_get_a_warning(submit):
    submit(ROW, "seed=0..1", voice="kokoro")
    assert "sounds the same with every seed" in submit.last.warnings[0]


def test_any_value_makes_a_plain_file_name_of_its_own(client, submit):
    submit(ROW, "speaker=all", voice="odd")
    prose = ["Slowly, sadly.", "Slowly; sadly.", "../..", "Whisper " * 200]
    client.submit(ROW, batch="b", voice="qwen", each={"instructions": prose})
    rows = list(client.results("b"))
    assert [row.speaker for row in rows[:5]] == VOICES[2].speakers
    assert [row.instructions for row in rows[5:]] == [text.strip() for text in prose]
    assert len({row.id.casefold() for row in rows}) == 9
    assert all(re.fullmatch(r"[\w-]{1,60}", row.id) for row in rows)
    assert rows[5].id.startswith("a_instructions-slowly-sadly-")


def test_a_text_with_no_id_keeps_one_number_for_all_its_variants(database_url, submit):
    assert submit(["One.", "Two.", "One."], "seed=1") == [f"text-{n}_seed-1" for n in (1, 2, 3)]
    ids = submit(["Three.", "Two."], "seed=0..1")
    assert (submit.last.added, submit.last.unchanged, submit.last.kept) == (3, 1, 2)
    assert {"text-2_seed-0", "text-4_seed-0", "text-4_seed-1"} < set(ids)
    assert set(submit("Three.")) - set(ids) == {"text-4"}


def test_a_numbered_variant_never_takes_the_id_of_a_users_job(client, submit):
    submit({"id": "text-1_seed-1", "text": "Mine."})
    submit([{"id": "text-2_seed-0", "text": "Mine too.", "seed": 0}, "New."], "seed=0..1")
    assert {row.id: row.text for row in client.results("b")} == {
        "text-1_seed-1": "Mine.",
        "text-2_seed-0": "Mine too.",
        "text-3_seed-0": "New.",
        "text-3_seed-1": "New.",
    }


def test_a_numbered_file_drops_its_lost_rows_but_not_other_values(submit, tmp_path):
    (path := tmp_path / "p.csv").write_text("text\nOne.\nTwo.\n")
    submit(path, "seed=0..1")
    path.write_text("text\nOne.\n")
    assert set(submit(path, "seed=1..2")) == {
        *("p-000001_seed-0", "p-000002_seed-0", "p-000001_seed-1", "p-000001_seed-2")
    }
    assert submit(path, "seed=2", replace=True) == ["p-000001_seed-2"]


def test_chosen_chapters_come_with_all_their_variants_in_the_books_order(client, submit):
    submit(BOOK, "seed=0..1", skip="The Crossing")
    ids = submit(BOOK, "seed=0..1", only="ferry/002")
    assert ids == [f"ferry/00{number}_seed-{seed}" for number in (1, 2, 3) for seed in (0, 1)]
    previews = client.dry_run(BOOK, only="Home", each={"seed": range(2)})
    assert [(each.title, each.is_chapter) for each in previews] == [("Home", True)] * 2


def test_a_files_code_page_is_that_of_the_voices(client, tmp_path):
    (path := tmp_path / "a.txt").write_bytes("Паром уходит в девять.".encode("cp1251"))
    assert client.dry_run(path, each="voice=ru")[0].text == "Паром уходит в девять."


@pytest.mark.parametrize(
    ("inputs", "each", "message"),
    [
        (ROW, ["seed=0..99999", "priority=-1000..1000"], "at least 200,100,000 jobs, past the"),
        ([ROW] * 3, ["seed=0..19999", "voice=odd", "speaker=all"], "make 300,000 jobs, past the"),
        ("Hello. " * 200_000, ["seed=0..199"], "268 MB of text, past the limit of 256 MB"),
    ],
    ids=["jobs", "speakers", "bytes"],
)
def test_too_many_are_refused_before_any_is_made(client, monkeypatch, inputs, each, message):
    monkeypatch.setattr(variants, "_vary", lambda *_: pytest.fail("a variant was made"))
    with pytest.raises(InputError, match=message):
        client.submit(inputs, each=each)


@pytest.mark.parametrize(
    ("row", "each", "message"),
    [
        ({}, "voice=solo,qwen", "voice 'qwen' keeps its own pace"),
        ({"voice": "qwen"}, "max_takes=1,2", "request 1: voice 'qwen' keeps its own pace"),
        ({"voice": "duo"}, "speaker=1..2", "request 1: voice 'duo' has no speaker 'index:2'"),
        ({"id": "x" * 195}, "max_takes=1,2", "request 1: its id is too long for a file name"),
    ],
)
def test_a_fault_is_told_once_however_many_variants_have_it(submit, row, each, message):
    with pytest.raises(InputError, match=f"^{message}[^\n]*$"):
        submit(ROW | row, each, "seed=0..4", speed=2)


def test_a_comparison_refuses_it(client):
    with pytest.raises(InputError, match="a comparison varies only plans and modes"):
        client.compare("Hello.", each="seed=0..1")


def test_the_command_renders_a_different_file_for_each(cli, tiny_config, tmp_path):
    each = "--each", "seed=0..1", "--each", "noise-scale=0.3,0.9"
    cli("render", "--text", "Hey Ada", "--voice", "tiny", "--out", "out", *each)
    with (tmp_path / "out/results.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    ids = [f"text-1_seed-{row['seed']}_noise-scale-{row['noise_scale']}" for row in rows]
    assert len({(tmp_path / f"out/{id}.wav").read_bytes() for id in ids}) == 4
