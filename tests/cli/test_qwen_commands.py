"""Qwen3-TTS through the real commands, on the tiny checkpoints."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from support import qwen

CONFIG = """
threads = 1

[voices.qwen]
model = "{model}"
weights = "fp32"

[voices.qwen.plans]
cpu = {{}}
stateful.speech_decoder = {{ impl = "onnx", artifacts = {{ main = "{b64}", first = "{b16}" }} }}
window.speech_decoder = {{ impl = "onnx", artifacts = {{ main = "{b64}", window = "{b64}" }} }}
"""


@pytest.fixture(scope="module")
def config_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    graphs = {f"b{size}": folder / f"b{size}.onnx" for size in (16, 64)}
    for size in (16, 64):
        qwen.weights().write_step_graph(size, graphs[f"b{size}"])
    (folder / "worker.toml").write_text(CONFIG.format(model=qwen.checkpoint(), **graphs))
    return folder / "worker.toml"


@pytest.fixture
def configured(monkeypatch, isolated_queue, config_path):
    monkeypatch.setenv("SPEECHQUEUE_CONFIG", str(config_path))


@pytest.fixture
def add_voice(cli, tmp_path):
    """Clones the hum, and deletes its file, so that only the database has it."""

    def add(name, *options, model=None, samples=None, code=0):
        soundfile.write(tmp_path / "clip.wav", qwen.hum() if samples is None else samples, 24_000)
        arguments = "--model", model or qwen.checkpoint(), "--reference", "clip.wav", *options
        done = cli("voices", "add", name, *arguments, code=code)
        (tmp_path / "clip.wav").unlink()
        return done

    return add


def test_qwen_a_fleet_speaks_cloned_voices_as_the_official_package_does(
    fleet, configured, cli, add_voice, tmp_path
):
    add_voice("transcript", "--transcript", qwen.TRANSCRIPT)
    add_voice("speaker")
    jobs = [
        {"id": name, "text": case.text, "language": case.language, "voice": name.split("-")[-1]}
        for name, case in qwen.CASES.items()
        if case.kind == "tiny"
    ]
    (tmp_path / "jobs.jsonl").write_text("\n".join(map(json.dumps, jobs)))

    cli("submit", "jobs.jsonl", "--batch", "b", "--greedy", "--no-normalize")
    cli("worker", "--until-empty")
    cli("export", "b", "--out", "out")

    for job in jobs:
        audio, rate = soundfile.read(tmp_path / "out" / f"{job['id']}.wav")
        assert rate == 24_000
        assert qwen.snr_db(qwen.official()[job["id"]]["audio"], audio) > 70


def test_qwen_speakers_descriptions_and_instructions_sound_as_the_official_packages_do(
    cli, tmp_path
):
    (tmp_path / "worker.toml").write_text(
        "".join(
            f'voices.{kind} = {{ model = "{qwen.checkpoint(kind)}", weights = "fp32" }}\n'
            for kind in ("custom", "design")
        )
    )
    design = "--model", qwen.checkpoint("design"), "--description", qwen.DESCRIPTION
    cli("voices", "add", "sailor", *design)
    (tmp_path / "jobs.csv").write_text(
        "id,text,voice,speaker,language,instructions\n"
        "custom-instructed,Mind the gap.,custom,Uncle_Fu,en,\n"
        "dialect-chinese,小心空隙。,custom,ERIC,zh,小声说。\n"
        "design-instructed,Mind the gap.,sailor,,,\n"
    )

    options = "--instructions", qwen.INSTRUCTIONS, "--greedy", "--config", "worker.toml"
    cli("render", "jobs.csv", *options, "--slots", 1, "--threads", 1, "--out", "out")

    rows = cli.json("results")
    assert [(row["speaker"], row["instructions"]) for row in rows] == [
        ("uncle_fu", qwen.INSTRUCTIONS),
        ("eric", "小声说。"),
        (None, qwen.INSTRUCTIONS),
    ]
    for row in rows:
        audio, _ = soundfile.read(tmp_path / "out" / f"{row['id']}.wav")
        assert qwen.snr_db(qwen.official()[row["id"]]["audio"], audio) > 70
    listed = cli("voices", "--language", "zh").stdout
    assert "serena, uncle_fu, eric" in listed and qwen.DESCRIPTION in listed


def test_qwen_needs_no_configuration(cli, add_voice):
    add_voice("anna", "--transcript", qwen.TRANSCRIPT)

    cli("render", "--text", "Hello there.", "--voice", "anna", "--out", "out")

    [row] = cli.json("results")
    assert (row["state"], row["decode_function"], row["samples"] % 1920) == ("done", "offline", 0)
    assert row["peak_rss_bytes"] <= row["estimated_bytes"]


def test_qwen_compare_gives_the_table_of_cpu_streaming_stateful_and_window(
    configured, cli, add_voice, tmp_path
):
    add_voice("anna", "--transcript", qwen.TRANSCRIPT)
    request = (
        "--text",
        qwen.RUSSIAN,
        "--voice",
        "anna",
        "--language",
        "ru",
        "--seed",
        42,
        "--greedy",
    )

    against_window = cli.json("compare", *request, "--mode", "streaming", "--reference", "window")
    table = cli("compare", *request, "--plan", "stateful", "--reference", "offline").stdout

    cpu, stateful, window = against_window
    frames = cpu["samples"] // 1920
    assert len(qwen.RUSSIAN) == 300 and frames > 64 + 16
    assert [(r["plan"], r["impl"], r["decode_function"], r["samples"]) for r in against_window] == [
        ("cpu", "default", "window", frames * 1920),
        ("stateful", "onnx", "stateful", frames * 1920),
        ("window", "onnx", "window", frames * 1920),
    ]
    assert window["snr_db"] >= 90 and window["max_sample_delta"] <= 1
    assert stateful["snr_db"] < 60 and stateful["max_sample_delta"] > 1
    assert window["decoder_steps"] == cpu["decoder_steps"] == -(-frames // 12)
    # One group of the reference's 77 frames, then `first`, then `main`.
    assert stateful["decoder_steps"] == 2 + -(-(77 + frames - 64 - 16) // 64)

    _, against_offline = cli.json("results")[3:]
    assert (against_offline["decode_function"], against_offline["snr_reference"]) == (
        "stateful",
        "offline",
    )
    assert against_offline["snr_db"] >= 90
    assert f"{against_offline['snr_db']:.1f}" in table


def test_qwen_convert_writes_a_checked_step_graph_and_its_plan(configured, cli, tmp_path):
    report = cli.json("convert", "qwen", "--codes-length", 37, "--output", "b37.onnx")

    assert report["graph_snr_db"] >= 90
    assert report["plan"] == {
        "speech_decoder": {"impl": "onnx", "artifacts": {"main": str(tmp_path / "b37.onnx")}}
    }


def test_qwen_doctor_prices_each_plan_and_runs_each_engine_once(configured, cli):
    checks = {check["name"]: check for check in cli.json("doctor")["checks"]}

    assert {checks[f"plan qwen/{plan}"]["status"] for plan in ("cpu", "stateful", "window")} == {
        "ok"
    }
    engines = {name: check["snr_db"] for name, check in checks.items() if name.startswith("engine")}
    assert engines.keys() == {"engine qwen/stateful/main", "engine qwen/stateful/first"}
    assert min(engines.values()) >= 90


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(48_000), "clip.wav is silent"),
        (qwen.hum(61), "past the limit of 60 s"),
        (qwen.hum(30), "too short for a recording with"),
    ],
    ids=["silent", "too long", "more than its transcript"],
)
def test_qwen_a_bad_clip_is_refused_in_one_line(add_voice, samples, message):
    [line] = add_voice(
        "anna", "--transcript", "Hello.", samples=samples, code=2
    ).stderr.splitlines()

    assert message in line


def test_qwen_a_model_of_another_kind_is_refused_in_one_line(add_voice, tmp_path):
    (tmp_path / "whisper").mkdir()
    (tmp_path / "whisper/config.json").write_text('{"model_type": "whisper"}')

    [line] = add_voice("anna", model="whisper", code=2).stderr.splitlines()

    assert "does not describe a Qwen3-TTS 12Hz model: model_type is 'whisper'" in line


def test_qwen_a_truncated_checkpoint_is_named_and_its_job_waits_for_a_whole_one(
    cli, add_voice, tmp_path
):
    weights = shutil.copytree(qwen.checkpoint(), tmp_path / "model") / "model.safetensors"
    whole = weights.read_bytes()
    weights.write_bytes(whole[:-1000])
    add_voice("anna", model="model")
    command = "render", "--text", "Hello.", "--voice", "anna", "--out", "out"

    assert f"{weights} is cut short" in cli(*command, code=1).stderr

    weights.write_bytes(whole)
    cli(*command)
    assert [(row["state"], row["attempts"]) for row in cli.json("results")] == [("done", 1)]
