import shutil

import pytest

from speechqueue.speech.conversion import environment
from speechqueue.speech.errors import ModelError

PACKAGES = "lib/python3.11/site-packages"


@pytest.fixture
def folder(monkeypatch, tmp_path):
    """A compiler that is set up, by a stand-in for venv and pip."""
    folder = tmp_path / f"speechqueue/rknn-toolkit2-{environment.SDK_VERSION}"
    files = {
        "bin/python": "",
        f"{PACKAGES}/rknn/api.py": "",
        f"{PACKAGES}/rknn-2.dist-info/RECORD": "rknn/api.py,sha256=0,0\nrknn/api.pyc,,\n",
    }

    def install(*command):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    monkeypatch.delenv(environment.PYTHON_VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(environment, "run_installer", install)
    monkeypatch.setattr("os.sync", lambda: None)
    environment.set_up_compiler()
    return folder


@pytest.mark.parametrize("lost", ["bin/python", f"{PACKAGES}/rknn/api.py", "lib"])
def test_a_compiler_that_lost_files_says_so_and_is_set_up_again(folder, lost):
    path = folder / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()

    with pytest.raises(ModelError, match=f"has lost {path}.*convert --setup"):
        environment.find_compiler()
    environment.set_up_compiler()

    assert path.exists()
    assert environment.find_compiler() == folder / "bin/python"
