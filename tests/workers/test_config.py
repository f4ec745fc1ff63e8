import pytest

from speechqueue import InputError
from speechqueue.workers.config import load_config


def write(tmp_path, content):
    (path := tmp_path / "worker.toml").write_text(content)
    return path


def test_a_plan_is_a_table_or_audio_cpps_string(tmp_path):
    path = write(
        tmp_path,
        """\ufeff[voices.v]
        model = "en_US-ljspeech-medium"
        plans.table = { decoder = { impl = "rknn", artifacts = { main = "b64.rknn" } } }
        plans.string = '{"decoder": {"impl": "rknn", "artifacts": {"main": "b64.rknn"}}}'
        """,
    )
    plans = load_config(path).voices["v"].parse_plans()
    assert plans["table"] == plans["string"]
    assert plans["table"].impl == "rknn"


def test_flags_win_and_a_model_path_is_relative_to_the_file(tmp_path):
    (tmp_path / "voice.onnx").touch()
    path = write(tmp_path, 'slots = 2\nthreads = 3\nvoices.v.model = "voice.onnx"')
    config = load_config(path, slots=5, threads=None)
    assert (config.slots, config.threads) == (5, 3)
    assert config.voices["v"].model == str(tmp_path / "voice.onnx")


def test_a_model_in_the_home_of_no_user_is_left_for_the_loader_to_name(tmp_path):
    config = load_config(write(tmp_path, 'voices.v.model = "~nobody-here/x.onnx"'))
    assert config.voices["v"].model == "~nobody-here/x.onnx"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("slots = ", "is not TOML"),
        ("slot = 2", "slot: unknown field"),
        ("slots = 0", "slots: input should be greater"),
        ("[voices.v]", "voices.v.model: Field required"),
        ('voices.v = { model = "m", default_plan = "npu" }', "default_plan 'npu' is not among"),
        (
            'voices.v = { model = "m", plans.p.decoder.backend = "cuda" }',
            "plan 'p'.*decoder.backend",
        ),
    ],
)
def test_a_mistake_names_the_file_and_the_field(tmp_path, content, message):
    with pytest.raises(InputError, match=f"worker.toml.*{message}"):
        load_config(write(tmp_path, content))
