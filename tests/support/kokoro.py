"""The hub's real Kokoro, with the speakers that `.ci/install-kokoro-speakers` unpacks."""

import shutil
from pathlib import Path

from speechqueue.domain.voices.kokoro import REPOSITORY
from speechqueue.speech.files import hub

MODEL_FILES = "config.json", "tokenizer.json", "onnx/model.onnx"
SPEAKERS = Path(__file__).parents[2] / "build/kokoro-speakers"


def make_folder(folder, speakers=None):
    """Lay out the hub's files, with those speakers or all of them. The model is a link."""
    snapshot = hub.fetch(REPOSITORY, MODEL_FILES)
    for name in ("onnx", "voices"):
        (folder / name).mkdir(parents=True)
    for name in MODEL_FILES:
        (folder / name).symlink_to((snapshot / name).resolve())
    assert SPEAKERS.is_dir(), "run .ci/install-kokoro-speakers"
    for path in SPEAKERS.iterdir():
        if speakers is None or path.stem in speakers:
            shutil.copy(path, folder / "voices")
    return folder


def make_config(folder, plans="", voice="kokoro"):
    """Write a configuration in which the voice is the folder `kokoro`, with every speaker."""
    make_folder(folder / "kokoro")
    (path := folder / "worker.toml").write_text(f'[voices.{voice}]\nmodel = "kokoro"\n{plans}\n')
    return path
