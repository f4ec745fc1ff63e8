"""Opening a checkpoint, from a folder or the hub, and what a user is told about a bad one."""

import json
import os
import shutil
import subprocess
import sys

import huggingface_hub.constants
import pytest
from safetensors.numpy import load_file, save_file

from speechqueue.domain.voices import Model
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import describe_model
from speechqueue.speech.families.qwen3 import open_weights
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(qwen.checkpoint(), tmp_path / "my model")


def complaint(source):
    with pytest.raises(ModelError) as caught:
        weights = open_weights(Model(str(source)))
        weights.acoustic()[0].load(LoadOptions())
        weights.decoder().load(LoadOptions())
    assert "\n" not in str(caught.value)
    return str(caught.value)


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def test_qwen_traits_need_only_the_config(tmp_path):
    shutil.copy(qwen.checkpoint() / "config.json", tmp_path)

    voice = describe_model(Model(str(tmp_path)))

    assert (voice.family, voice.languages) == ("qwen3_tts", ["de", "en", "ru", "zh"])


def test_qwen_a_slot_imports_neither_torch_nor_onnx():
    script = (
        "import sys; from speechqueue.speech.families import qwen3;"
        "from speechqueue.speech.memory.parts import LoadOptions;"
        "weights = qwen3.open_weights(qwen3.Model(sys.argv[1]));"
        "[part.load(LoadOptions()) for part in (weights.acoustic()[0], weights.decoder())];"
        "print(weights.precision, {'onnx', 'torch', 'transformers'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, qwen.checkpoint()], text=True)

    assert printed == "int8 set()\n"


def test_qwen_opens_a_hub_name_from_the_hub_cache_without_the_network(tmp_path, monkeypatch):
    repository = tmp_path / "models--Someone--Tiny-Base"
    snapshot = repository / "snapshots" / ("a" * 40)
    shutil.copytree(qwen.checkpoint(), snapshot, copy_function=os.symlink)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)

    weights = open_weights(Model("Someone/Tiny-Base"))

    assert weights.folder == snapshot
    assert weights.files == qwen.weights().files
    assert "config.json from Someone/Other: HF_HUB_OFFLINE is set" in complaint("Someone/Other")


def test_qwen_names_a_missing_folder_or_file(folder):
    shutil.rmtree(folder / "speech_tokenizer")

    assert complaint(folder / "x") == f"cannot open model {folder}/x: there is no such folder"
    assert "it has no speech_tokenizer/config.json" in complaint(folder)


@pytest.mark.parametrize("name", ["model.safetensors", "speech_tokenizer/model.safetensors"])
@pytest.mark.parametrize("kept_bytes", [0, 130, -1000])
def test_qwen_names_a_truncated_file(folder, name, kept_bytes):
    (folder / name).write_bytes((folder / name).read_bytes()[:kept_bytes])

    assert complaint(folder).startswith(f"{folder / name} is cut short")


@pytest.mark.parametrize(
    ("name", "message"),
    [("config.json", "does not describe"), ("vocab.json", "vocab.json or merges.txt in")],
)
def test_qwen_names_a_truncated_text_file(folder, name, message):
    (folder / name).write_bytes((folder / name).read_bytes()[:200])

    assert message in complaint(folder)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("model_type", "whisper"),
        ("tts_model_type", "singing"),
        ("tokenizer_type", "qwen3_tts_tokenizer_25hz"),
    ],
)
def test_qwen_names_a_model_of_another_kind(folder, field, value):
    edit_config(folder, lambda config: config.update({field: value}))

    assert f"does not describe a Qwen3-TTS 12Hz model: {field} is '{value}'" in complaint(folder)


def test_qwen_names_a_custom_voice_with_no_speakers(folder):
    edit_config(folder, lambda config: config.update(tts_model_type="custom_voice"))

    assert "names no speaker" in complaint(folder)


def test_qwen_names_weights_from_a_model_of_another_size(folder):
    shutil.copy(qwen.checkpoint("projected") / "model.safetensors", folder)

    assert "does not fit its config.json" in complaint(folder)


def test_qwen_names_a_missing_tensor(folder):
    path = folder / "speech_tokenizer/model.safetensors"
    tensors = load_file(path)
    del tensors["decoder.pre_conv.conv.weight"]
    save_file(tensors, path)

    assert "has no tensor decoder.pre_conv.conv.weight" in complaint(folder)
