"""`publish`, `convert --publish`, and a worker that has nothing but the database."""

import os

import pytest

VOICE = "en_US-ljspeech-medium"


def test_a_worker_with_an_empty_cache_and_no_hub_renders_a_published_plan(cli, tmp_path):
    bare = os.environ | {
        "SPEECHQUEUE_CACHE_DIR": str(tmp_path / "cache"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "1",
    }
    assert cli("publish").stdout == "nothing is published\n"
    report = cli.json("convert", VOICE, "--skip-rknn", "--publish", "steps")
    cli("submit", "--text", "The default voice reaches a board.", "--batch", "b", env=bare)

    cli("worker", "--until-empty", "--slots", 1, env=bare)

    [row] = cli.json("results", "b")
    assert (row["state"], row["plan"], row["plan_version"]) == ("done", "steps", 1)
    assert min(row["snr_db"], row["plan_check_snr_db"]) > 90
    assert report["publication"] == cli.json("publish")[1]
    assert not (tmp_path / "hub").exists()
    checks = {check["name"]: check["status"] for check in cli.json("doctor", env=bare)["checks"]}
    assert checks[f"engine {VOICE}/steps/main"] == "ok"
    refusal = cli("render", "--text", "Hi.", "--voice", "af_heart", "--out", "o", env=bare, code=1)
    assert "speechqueue publish" in refusal.stderr


def test_a_configured_voice_is_published_listed_and_withdrawn(cli, tiny_config):
    said = cli("publish", "tiny", "--plan", "[b]plain", "--built-in").stdout

    assert said.startswith("version 1 of plan '[b]plain' of voice 'tiny' is published")
    assert cli("publish").stdout.splitlines()[2].split()[:4] == ["tiny", "plan", "[b]plain", "1"]
    assert "no earlier version" in cli("publish", "tiny", "--rollback", code=2).stderr
    assert cli("publish", "tiny", "--withdraw").stdout.count("withdrew") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--withdraw", "Name a VOICE"),
        ("v --listener en", "not both"),
        ("v --rollback --withdraw", "not both"),
        ("v --version 2", "needs --withdraw"),
        ("v --plan p --main e.rknn --withdraw", "--main does not go with --withdraw"),
        ("--listener en --built-in", "--built-in does not go with --listener"),
        ("v --plan p --withdraw", "is not published"),
        ("nobody", "cannot open model nobody"),
    ],
)
def test_a_mistake_is_named(cli, arguments, message):
    assert message in cli("publish", *arguments.split(), code=2).stderr
