"""Kokoro through the commands: the hub's speakers unconfigured, and a folder with plans."""

import json
import subprocess

import pytest

from speechqueue import Client, InputError
from speechqueue.domain.voices.kokoro import REPOSITORY
from support.hub import serve_hub
from support.kokoro import MODEL_FILES, SPEAKERS, make_config


@pytest.fixture
def hub(monkeypatch, tmp_path, kokoro_model):
    """A hub that has the speakers, and a host that has already downloaded the model."""
    cache = tmp_path / "hub"
    with serve_hub(monkeypatch, cache) as hub:
        hub.commit({f"voices/{path.name}": path.read_bytes() for path in SPEAKERS.iterdir()})
        snapshot = cache / f"models--{REPOSITORY.replace('/', '--')}/snapshots/{max(hub.commits)}"
        (snapshot / "onnx").mkdir(parents=True)
        for name in MODEL_FILES:
            (snapshot / name).symlink_to(kokoro_model / name)
        hub.commit({})  # A later commit, which nothing should be taken from.
        hub.asked = []
        hub.on_request = hub.asked.append
        monkeypatch.setenv("HF_HUB_CACHE", str(cache))
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


@pytest.fixture
def config(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_CONFIG", str(path := make_config(tmp_path)))
    return path


def test_the_hubs_speakers_and_blends_need_no_configuration_and_share_one_model(cli, hub, tmp_path):
    rows = "id,voice,text\na,af_heart,Yes.\nb,bf_emma,Yes.\nc,af_heart (2.0) + bf_emma,Yes.\n"
    (tmp_path / "rows.csv").write_text(rows)

    cli("render", "rows.csv", "--out", "out", "--slots", 1, "--mode", "streaming")

    results = cli.json("results")
    assert [(row["voice"], row["language"]) for row in results] == [
        ("af_heart", "en_US"),
        ("bf_emma", "en_GB"),
        ("af_heart(2)+bf_emma", "en_US"),
    ]
    assert len({(tmp_path / f"out/{id}.wav").read_bytes() for id in "abc"}) == 3
    assert len({row["estimated_bytes"] for row in results}) == 1
    assert sum(row["load_seconds"] > 0 for row in results) == 1
    assert all(row["peak_rss_bytes"] <= row["estimated_bytes"] for row in results)
    speakers = {name for name in hub.asked if name.startswith("voices/")}
    assert speakers == {"voices/af_heart.bin", "voices/bf_emma.bin"}


def test_voices_lists_the_speakers_with_their_languages(cli, hub):
    listed = {voice["name"]: voice["language"] for voice in cli.json("voices")}

    assert len(listed) == 41
    assert listed.keys() == {p.stem for p in SPEAKERS.iterdir() if p.stem[0] not in "jz"}
    assert (listed["af_heart"], listed["pf_dora"]) == ("en_US", "pt_BR")
    assert [voice["name"] for voice in cli.json("voices", "--language", "French")] == ["ff_siwis"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"voice": "jf_alpha"}, "'jf_alpha' speaks Japanese"),
        ({"voice": "zm_yunxi+af_sky"}, "'zm_yunxi' speaks Chinese"),
        ({"voice": "af_hart"}, "did you mean 'af_heart'"),
        ({"voice": "af_bella+af_skyy"}, "no speaker 'af_skyy'"),
        ({"voice": "af_bella+"}, "is not a blend"),
        ({"voice": "af_bella(x)+af_sky"}, "is not a blend"),
        ({"voice": "af_bella-af_sky"}, "leaves no voice"),
        ({"voice": "af_heart", "language": "fr"}, "speaks en, not 'fr'"),
        ({"voice": "af_heart", "speaker": "af_sky"}, "has no speaker 'af_sky'"),
        ({"voice": "kokoro", "speaker": "jf_alpha"}, "speaks Japanese"),
        ({"voice": "kokoro", "speaker": "af_sky+af_bela"}, "did you mean 'af_bella'"),
        ({"voice": "kokoro", "speaker": "ef_dora", "language": "en"}, "speaks es, not 'en'"),
    ],
)
def test_a_speaker_that_cannot_be_had_is_refused_by_name(hub, kokoro_model, options, message):
    with Client() as client:
        client.add_voice("kokoro", kokoro_model)
        with pytest.raises(InputError, match=message):
            client.submit("Hello.", **options)


@pytest.mark.parametrize(
    ("options", "speaker", "language", "spoken"),
    [
        ({}, "af_heart", "en_US", "two"),
        ({"speaker": "FF_Siwis"}, "ff_siwis", "fr_FR", "deux"),
        ({"language": "Spanish"}, "ef_dora", "es_ES", "dos"),
        ({"language": "en-GB"}, "bf_alice", "en_GB", "two"),
        ({"speaker": "EF_dora(.5) + jf_alpha(1)"}, "ef_dora(0.5)+jf_alpha", "es_ES", "dos"),
        ({"voice": "am_adam"}, "am_adam", "en_US", "two"),
        ({"voice": "duet"}, "bf_emma+af_sky", "en_GB", "two"),
    ],
)
def test_a_job_is_read_in_its_speakers_language(
    cli, hub, kokoro_model, options, speaker, language, spoken
):
    with Client() as client:
        client.add_voice("kokoro", kokoro_model)
        client.add_voice("am_adam", kokoro_model)
        client.add_voice("duet", "bf_emma + af_sky")
        options = {"voice": "kokoro", **options}
        [preview] = client.dry_run("It is 2.", **options)
        [row] = client.results(client.submit("It is 2.", **options).batch)

    assert (row.speaker, row.language) == (speaker, language)
    assert spoken in preview.segments[0]


def test_a_book_has_subtitles_repeats_itself_and_an_edit_renders_one_segment(cli, config, tmp_path):
    (book := tmp_path / "book.md").write_text("# One\n\nSiobhan ran. She fell.\n")
    (tmp_path / "names.csv").write_text("Siobhan,/ʃɪˈvɔːn/\n")
    render = "render", book, "--voice", "kokoro", "--lexicon", "names.csv", "--slots", 1

    def export(out, *options):
        cli(*render, "--batch", out, "--out", out, "--subtitles", "json", *options)
        return [path.read_bytes() for path in sorted(tmp_path.glob(f"{out}/*.wav"))]

    assert export("first") == export("again", "--no-reuse", "--verify", "none") != []
    book.write_text("# One\n\nSiobhan ran. She sat.\n")
    cli(*render, "--batch", "first", "--out", "m4b", "--format", "m4b", "--subtitles", "srt")

    [row] = cli.json("results", "first")
    assert (row["segments"], row["segments_reused"], row["warnings"]) == (3, 2, [])
    [m4b], [srt] = tmp_path.glob("m4b/*.m4b"), tmp_path.glob("m4b/*.srt")
    probe = subprocess.check_output(["ffprobe", "-v", "0", "-of", "json", "-show_chapters", m4b])
    assert [chapter["tags"]["title"] for chapter in json.loads(probe)["chapters"]] == ["One"]
    assert "She sat." in srt.read_text()
    [cues] = (json.loads(path.read_text()) for path in tmp_path.glob("first/*.json"))
    assert [word["text"] for word in cues[1]["words"]] == ["Siobhan", "ran."]


def test_converted_lengths_work_with_doctor_and_compare(cli, config):
    refused = cli("convert", "kokoro", "--codes-length", 401, "--skip-rknn", code=2)
    assert "from 32 to 400" in refused.stderr
    lengths = "--codes-length", 48, "--codes-length", 32
    printed = cli("convert", "kokoro", *lengths, "--output", "k.onnx").stdout
    assert "k-b32.onnx" in printed.splitlines()[-1]
    config.write_text(f"{config.read_text()}plans.cpu = {{}}\nplans.{printed.splitlines()[-1]}\n")

    checks = {check["name"]: check for check in cli.json("doctor")["checks"]}
    rows = cli.json("compare", "--voice", "kokoro", "--text", "Go on.", "--mode", "offline")

    assert "B=32" in checks["engine kokoro/onnx/main"]["detail"]
    assert checks["engine kokoro/onnx/main[1]"]["snr_db"] >= 80
    assert {row["impl"]: row["decoder_steps"] for row in rows} == {"default": 1, "onnx": 2}
    assert all(row["snr_db"] >= 80 for row in rows)
