"""Publishing, rolling back and withdrawing, as the client does them."""

import hashlib
import os
import shutil
import tracemalloc

import pytest
import soundfile

from speechqueue import InputError, NotFoundError
from speechqueue.domain.voices import Model, kokoro
from speechqueue.jobs.settings import Settings
from speechqueue.speech.families.identity import digest_model
from speechqueue.storage.publishing import files
from speechqueue.workers.doctor import examine
from speechqueue.workers.published.copies import Copies
from support import qwen
from support.fleet import ask
from support.kokoro import make_folder
from support.npu import tiny_conversion
from support.piper_voice import make_tiny_voice
from support.publishing import make_engine
from support.slots import HandWorker


def listed(client):
    return [(p.kind, p.name, p.plan, p.version) for p in client.publications()]


def stored_bytes():
    url = os.environ["SPEECHQUEUE_DATABASE_URL"]
    return ask(url, "SELECT coalesce(sum(length(data)), 0) FROM file_chunks")[0][0]


def test_a_plan_brings_its_model_and_a_repeat_changes_nothing(
    client, database_url, tiny_model, engines
):
    plan = client.publish(tiny_model, plan="npu", main=engines["b64"], window=engines["b64"])

    assert client.publish("tiny", plan="npu", main=engines["b64"], window=engines["b64"]) == plan
    assert listed(client) == [("model", "tiny", None, 1), ("plan", "tiny", "npu", 1)]
    assert plan.model_digest == digest_model(Model(str(tiny_model)), download=False)
    digest = hashlib.sha256(engines["b64"].read_bytes()).hexdigest()
    assert [(file.name, file.digest) for file in plan.files] == [
        ("main", digest),
        ("window", digest),
    ]
    assert stored_bytes() == sum(each.size_bytes for each in client.publications())
    assert client.dry_run("Hello.", voice="tiny", plan="npu")


def test_a_rollback_frees_the_files_and_never_reuses_the_number(
    client, database_url, tiny_model, engines
):
    client.publish(tiny_model, plan="npu", main=engines["b48"])
    before = stored_bytes()
    second = client.publish("tiny", plan="npu", main=engines["b64"], first=engines["b48"])

    assert client.roll_back("tiny", "npu") == [second]
    assert stored_bytes() == before
    with pytest.raises(InputError, match="no earlier version"):
        client.roll_back("tiny", "npu")
    assert client.publish("tiny", plan="npu", main=engines["b64"]).version == 3
    with pytest.raises(NotFoundError, match="its versions are 1, 3"):
        client.withdraw("tiny", "npu", version=2)

    assert [each.version for each in client.withdraw("tiny", "npu")] == [3, 1]
    with pytest.raises(InputError, match="has no plan 'npu'"):
        client.submit("Hello.", voice="tiny", plan="npu")
    client.withdraw("tiny")
    assert (listed(client), stored_bytes()) == ([], 0)


def test_a_new_model_has_its_own_plans_and_traits_until_it_is_rolled_back(
    client, tiny_model, engines, tmp_path, no_hub
):
    def known():
        [voice] = (voice for voice in client.voices() if voice.name == "tiny")
        return len(voice.speakers), voice.plans

    no_hub()
    client.publish(tiny_model, plan="npu", main=engines["b64"])
    client.publish("tiny", model=make_tiny_voice(tmp_path, speakers=2, seed=1))
    client.publish("tiny", plan="cpu", built_in=True)
    assert known() == (2, ["cpu"])

    assert [each.kind for each in client.roll_back("tiny")] == ["model", "plan"]
    assert known() == (0, ["npu"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"main": "b64"}, "name it with --plan"),
        ({"plan": "p"}, "with --main, or --built-in"),
        ({"plan": "p", "first": "b8"}, "with --main, or --built-in"),
        ({"plan": "p", "main": "b64", "built_in": True}, "with --main, or --built-in"),
        ({"plan": " ", "main": "b64"}, "a plan's name"),
        ({"plan": "p", "main": "missing"}, "cannot open model"),
        ({"plan": "p", "main": "text"}, "not an ONNX graph"),
        ({"plan": "p", "main": "foreign"}, "built from other weights"),
        ({"plan": "p", "main": "b64", "window": "b8"}, "too small"),
        ({"plan": "p", "main": ["b64", "b8"]}, "give one --main"),
    ],
)
def test_a_wrong_plan_is_refused_and_nothing_is_stored(
    client, tiny_model, engines, tmp_path, options, message
):
    def path(name):
        if name == "foreign":
            return make_engine(make_tiny_voice(tmp_path, seed=1), tmp_path / "foreign.onnx")
        return engines.get(name, tmp_path / name) if isinstance(name, str) else [*map(path, name)]

    (tmp_path / "text").write_text("Hello.")
    roles = {role: path(options[role]) for role in ("main", "first", "window") if role in options}

    with pytest.raises(InputError, match=message):
        client.publish(tiny_model, **options | roles)
    assert (listed(client), stored_bytes()) == ([], 0)


def test_an_npu_engine_is_published_from_a_host_with_no_npu(client, tmp_path_factory):
    model, engine = tiny_conversion(tmp_path_factory)

    plan = client.publish(model, plan="npu", main=engine)

    assert (plan.impl, plan.precision, plan.target) == ("rknn", "fp16", "rk3588")
    chips = "rk3588", "rk3588s", "rk3576", None
    assert [plan.explain_other_chip(chip) is None for chip in chips] == [True, True, False, False]
    with pytest.raises(InputError, match="of one kind"):
        client.publish(model, plan="mixed", main=engine, first=engine.with_suffix(".onnx"))


def test_a_hub_voices_name_cannot_be_given_another_model(client, tiny_model):
    for name in ("af_heart", "en_US-ljspeech-medium"):
        with pytest.raises(InputError, match="choose another name"):
            client.publish(name, model=tiny_model)


def test_a_hub_voices_own_file_is_published_under_its_name(client, tmp_path, no_hub):
    no_hub()
    client.publish(make_tiny_voice(tmp_path, name="en_US-ljspeech-medium"))

    assert client.render("Hello.").status.done == 1


def test_a_cut_off_upload_is_not_listed_and_goes_on(client, tiny_model, engines, monkeypatch):
    client.publish(tiny_model)
    starts, pread = [], os.pread

    def failing_once(descriptor, size, start):
        starts.append(start // files.CHUNK_BYTES)
        if starts == [0, 1, 2]:
            raise KeyboardInterrupt
        return pread(descriptor, size, start)

    monkeypatch.setattr(os, "pread", failing_once)
    with pytest.raises(KeyboardInterrupt):
        client.publish("tiny", plan="npu", main=engines["large"])
    assert listed(client) == [("model", "tiny", None, 1)]

    client.publish("tiny", plan="npu", main=engines["large"])
    assert starts == [0, 1, 2, 2, 3, 4, 5]


def test_a_file_that_changes_meanwhile_is_refused(
    client, tiny_model, engines, tmp_path, monkeypatch
):
    client.publish(tiny_model)
    engine, pread = shutil.copy(engines["large"], tmp_path), os.pread

    def overwriting(*arguments):
        shutil.copy(engines["b8"], engine)
        return pread(*arguments)

    monkeypatch.setattr(os, "pread", overwriting)
    with pytest.raises(InputError, match="changed while"):
        client.publish("tiny", plan="npu", main=engine)
    assert stored_bytes() == client.publications()[0].size_bytes


def test_memory_does_not_grow_with_the_file(client, database_url, tiny_model, tmp_path):
    engine = make_engine(tiny_model, tmp_path / "huge.onnx", padding_bytes=64 * 2**20)
    client.publish(tiny_model)

    tracemalloc.start()
    try:
        plan = client.publish("tiny", plan="npu", main=engine)
        Copies(client._db, 100).fetch_plan(plan)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak_bytes < 16 * 2**20


def test_a_folder_that_has_changed_is_published_again_under_its_name(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for version, kind in enumerate(("tiny", "custom"), 1):
        shutil.copytree(qwen.checkpoint(kind), "qwen", dirs_exist_ok=True)
        assert client.publish("qwen").version == version


def test_a_clone_is_served_by_its_published_model(client, tmp_path, no_hub):
    no_hub()
    model = shutil.copytree(qwen.checkpoint("tiny"), tmp_path / "qwen")
    client.publish("base", model=model)
    client.publish("base", plan="cpu", built_in=True)
    shutil.rmtree(model)
    soundfile.write(recording := tmp_path / "anna.wav", qwen.hum(), 24000)

    client.add_voice("anna", "base", recording)
    assert client.publish("anna").name == "base"
    client.submit("Hi.", voice="anna", plan="cpu", batch="b")
    with HandWorker() as worker:
        worker.drain()

    assert [(row.state, row.plan) for row in client.results("b")] == [("done", "cpu")]


def test_an_added_voice_cannot_leave_its_published_model_behind(client, tiny_model, tmp_path):
    model = make_tiny_voice(tmp_path, seed=1)
    client.add_voice("own", model)
    assert client.publish("own").name == "own"
    client.add_voice("twin", model)

    with pytest.raises(InputError, match="publish own --withdraw"):
        client.add_voice("own", tiny_model)
    make_tiny_voice(tmp_path, seed=2)
    with pytest.raises(InputError, match="publish own --withdraw"):
        client.add_voice("third", model)


def test_a_kokoro_speaker_is_the_same_model_when_it_is_published(client, tmp_path, monkeypatch):
    from speechqueue.speech.files import hub

    folder = make_folder(tmp_path / "hub", ["af_heart"])
    with monkeypatch.context() as patch:  # The hub's copy here lacks the speakers.
        patch.setattr(hub, "fetch", lambda *_: folder)
        digest = digest_model(Model("af_heart"), download=False)
        published = client.publish("af_heart")

    model = Copies(client._db, 1000).fetch_model(published)

    assert published.model_digest == digest == digest_model(model, download=False)
    assert kokoro.DEFAULT_SPEAKER in client.rare_words("Meet Zyxwv.", voice="af_heart")[0].voice


def test_the_listener_travels_too(client, tiny_model, tmp_path, no_hub):
    def build(folder):
        qwen.run_official("recognisers.py", "make", folder, "hubert")

    no_hub()
    config = tmp_path / "w.toml"
    listener = qwen.kept("recogniser-hubert", build, "recognisers.py")
    config.write_text(
        f'voices.tiny = {{ model = "{tiny_model}", listen = true }}\n'
        f'listeners.en = {{ model = "{listener}", threshold = 0 }}\n'
    )

    client.publish("tiny", config=config)
    client.submit("Hello there.", voice="tiny", batch="b")
    with HandWorker() as worker:
        worker.drain()

    [row] = client.results("b")
    assert (row.state, row.listen_score is not None, row.suspect) == ("done", True, None)
    (tmp_path / "w.toml").write_text(f'voices.v = {{ model = "{tiny_model}", listen = true }}')
    checks = {each.name: each for each in examine(Settings.load(config=tmp_path / "w.toml"))}
    assert checks["listener en"].status == checks["plan v/default"].status == "ok"

    assert [each.kind for each in client.withdraw(listener="English")] == ["listener"]
    with pytest.raises(InputError, match="no default listener"):
        client.publish_listener("de")
