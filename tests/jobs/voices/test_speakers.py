import json

import numpy as np
import pytest

import speechqueue
from speechqueue import InputError
from support.piper_voice import make_tiny_voice
from support.slots import HandWorker

NAMES = ["2", "1", "0", "307", "ada"]


@pytest.fixture
def worker(tmp_path):
    model = make_tiny_voice(tmp_path, speakers=len(NAMES))
    settings = json.loads((path := model.with_suffix(".onnx.json")).read_text())
    path.write_text(json.dumps(settings | {"speaker_id_map": {n: i for i, n in enumerate(NAMES)}}))
    (config := tmp_path / "worker.toml").write_text(f'voices.many.model = "{model}"')
    with HandWorker(config) as worker:
        yield worker


@pytest.fixture
def client(worker):
    with speechqueue.Client() as client:
        yield client


def test_a_value_that_could_mean_two_speakers_is_refused_with_both_spellings(client):
    with pytest.raises(InputError, match=r"name:2 .* index:2 for the one named '0'"):
        client.submit("Hello.", voice="many", speaker=2)


@pytest.mark.parametrize("speaker", ["index:5", "name:4", "index:ada", "index:-1", "name:"])
def test_a_speaker_that_is_not_there_is_refused(client, speaker):
    with pytest.raises(InputError, match="has no speaker"):
        client.submit("Hello.", voice="many", speaker=speaker)


def test_each_spelling_is_spoken_by_its_speaker_whom_the_results_name(client, worker):
    meant = {"name:2": "2", "index:0": "2", "Index: 2": "0", "1": "1", "307": "307", "4": "ada"}
    meant["Ada"] = "ada"
    jobs = [{"id": str(n), "text": "Hello.", "speaker": s} for n, s in enumerate(meant)]
    client.submit([*jobs, {"id": "first", "text": "Hello."}], voice="many", batch="b")
    worker.drain()

    assert [row.speaker for row in client.results("b")] == [*meant.values(), None]
    first = client.samples("b", "first")
    is_first = [np.array_equal(client.samples("b", job["id"]), first) for job in jobs]
    assert is_first == [name == "2" for name in meant.values()]
