"""`compare` on a real voice, with engines that `convert` has just made."""

import sqlite3

import pytest

TEXT = "The quick brown fox jumps over the lazy dog."
CONFIG = """
[voices.narrator]
model = "en_US-ljspeech-medium"

[voices.narrator.plans]
cpu = {}
pair.decoder = { impl = "onnx", artifacts = { main = "DIR/b64.onnx", first = "DIR/b16.onnx" } }
windowed.decoder.impl = "onnx"
windowed.decoder.artifacts = { main = "DIR/b64.onnx", window = "DIR/./b64.onnx" }
"""


def test_every_plan_and_function_decodes_the_same_stored_frames(cli, tmp_path):
    for frames in (64, 16):
        cli(
            "convert",
            "en_US-ljspeech-medium",
            "--codes-length",
            frames,
            "--output",
            f"b{frames}.onnx",
        )
    (tmp_path / "w.toml").write_text(CONFIG.replace("DIR", str(tmp_path)))

    options = "--voice", "narrator", "--config", "w.toml", "--batch", "c", "--out", "out"
    table = cli("compare", "--text", TEXT, *options).stdout

    rows = {row["id"]: row for row in cli.json("results", "c")}
    assert {id: (row["impl"], row["decode_function"]) for id, row in rows.items()} == {
        "cpu-offline": ("default", "offline"),
        "cpu-streaming": ("default", "stateful"),
        "pair-offline": ("onnx", "offline"),
        "pair-streaming": ("onnx", "stateful"),
        "windowed-offline": ("onnx", "offline"),
        "windowed-streaming": ("onnx", "window"),
    }
    assert len({row["samples"] for row in rows.values()}) == 1
    assert {row["acoustic_seconds"] for row in rows.values()} == {0}
    for row in rows.values():
        assert row["snr_db"] >= 90
        assert f"{row['snr_db']:.1f}" in table
    assert rows["windowed-streaming"]["decoder_steps"] > 2 * rows["pair-streaming"]["decoder_steps"]
    audio = {id: (tmp_path / f"out/{id}.wav").read_bytes() for id in rows}
    assert audio["windowed-offline"] == audio["pair-offline"]
    with sqlite3.connect(tmp_path / "queue.db") as connection:
        assert connection.execute("SELECT count(*) FROM frames").fetchone() == (1,)


@pytest.mark.parametrize(
    ("options", "message"),
    [((), "exactly one text"), (("--text", "Hi", "--plan", "npu"), "has no plan 'npu'")],
)
def test_a_mistake_is_named(cli, tiny_config, options, message):
    assert message in cli("compare", "--voice", "tiny", *options, code=2).stderr
