"""Which queue a client and a command work on, and what never goes through a server."""

import subprocess
import sys
from pathlib import Path

import pytest

from speechqueue import Client, InputError, ServerError
from support.remote import TOKEN, remote_environment, working
from support.server import start_server
from support.services import free_port
from support.slots import HandWorker


def test_arguments_win_and_then_the_environments_database(monkeypatch, site, worker, tmp_path):
    def has_batch(**arguments):
        with Client(**arguments) as client:
            return bool(client.status().batches)

    site.submit("One.")
    monkeypatch.setenv("SPEECHQUEUE_URL", f"{site.url}/v1/")
    monkeypatch.setenv("SPEECHQUEUE_TOKEN", TOKEN)
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", empty := f"sqlite:///{tmp_path}/empty.db")
    assert (has_batch(), has_batch(url=site.url)) == (False, True)
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", "")
    assert (has_batch(), has_batch(database_url=empty)) == (True, False)
    with pytest.raises(ServerError, match="refuses the token"):
        has_batch(token="guess")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"url": "http://127.0.0.1", "database_url": "sqlite:///a"}, "not both"),
        ({"token": "sesame"}, "give its url too"),
        ({"url": "127.0.0.1:8000"}, "must be like http"),
        ({"url": "http://127.0.0.1:sesame"}, "must be like http"),
        ({"url": "http://me:sesame@127.0.0.1"}, "takes no user"),
        ({"url": "http://127.0.0.1", "token": "ses ame"}, "printable ASCII"),
    ],
)
def test_a_mistake_is_named_without_its_secret(arguments, message):
    with pytest.raises(InputError, match=message) as refusal:
        Client(**arguments)
    assert "sesame" not in str(refusal.value)


def test_commands_say_the_same_through_a_server(cli, site, worker, tmp_path):
    Path("p.csv").write_text("id,text,sped\na,One. Two.,1\nb,Three ☃.,1")
    Path("bad.csv").write_text("id,text\na,\nb,Hi.\nb,Ho.")
    steps = [
        (2, "submit bad.csv --voice tiny"),
        (0, "submit - --voice tiny --batch b --dry-run"),
        (0, "render p.csv --voice tiny --batch b --out out --format flac"),
        (2, "render - --voice tiny --batch b --out out"),
        (1, "submit - --voice tiny --batch b --min-snr-db 151 --wait"),
        (1, "export b --out out --format flac"),
        (0, "delete b"),
    ]

    def follow(**options):
        said = [cli(*step.split(), code=code, input="Piped.", **options) for code, step in steps]
        Path("out").rename(f"out-{len(options)}")
        # A slow machine adds lines of progress.
        return [(s.stdout, [x for x in s.stderr.splitlines() if "ETA" not in x]) for s in said]

    with working(worker):
        assert follow() == follow(env=remote_environment(site.url, tmp_path))
    assert Path("out-0/a.flac").read_bytes() == Path("out-1/a.flac").read_bytes()
    assert list(Path("home").rglob("*")) == []


def test_what_needs_the_database_exits_with_2_and_makes_none(cli, tmp_path, tiny_model):
    nowhere = f"http://127.0.0.1:{free_port()}"
    environment = remote_environment(nowhere, tmp_path, SPEECHQUEUE_RETRY_SECONDS="0")
    for command in ("compact", "doctor", f"publish {tiny_model}", "convert v --publish npu"):
        said = cli(*command.split(), code=2, env=environment)
        assert "needs the database itself" in said.stderr
    assert "cannot reach the server" in cli("status", code=3, env=environment).stderr
    assert list(Path("home").rglob("*.db")) == []

    start_server(cli, env=environment)
    cli("worker", "--until-empty", "--slots", 1, env=environment)
    assert len(list(Path("home").rglob("*.db"))) == 1


def test_a_remote_producer_imports_no_database_library(site, worker, tmp_path):
    script = """if True:
        import sys, speechqueue
        speechqueue.Client().render("One.", "out", voice="tiny")
        print(*{"sqlalchemy", "celery", "onnxruntime"} & set(sys.modules))"""
    environment = remote_environment(site.url, tmp_path)
    with working(worker):
        assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"\n"


def test_worker_options_do_not_pass_unnoticed(remote, worker, tiny_config, caplog):
    with pytest.raises(InputError, match="drop --config"):
        remote.render("One.", voice="tiny", config=tiny_config)
    with working(worker):
        remote.render("One.", voice="tiny", slots=2)
    assert caplog.messages == ["--slots has no effect on a server's workers"]


def test_a_voice_added_over_http_names_only_what_workers_offer(remote, worker, tiny_model):
    for model in (tiny_model, "someone/else", "af_heart"):
        with pytest.raises(InputError, match=r"must be a voice that workers offer.*offer 'tiny'$"):
            remote.add_voice("mine", model)
    assert remote.add_voice("mine", "tiny").plans == ["cpu"]

    with HandWorker(name="any"):  # With no configuration, it serves the hub's voices.
        assert remote.add_voice("warm", "af_heart").family == "kokoro_tts"
        with pytest.raises(InputError, match="offer 'tiny', and those that `speechqueue voices`"):
            remote.add_voice("mine", tiny_model)


def test_a_refused_voice_is_told_what_an_unconfigured_worker_offers(remote):
    with HandWorker(name="any"), pytest.raises(InputError, match="they offer those that"):
        remote.add_voice("mine", "./model")


def test_no_call_makes_the_server_open_a_path(site, worker):
    Path("secret.csv").write_text("word,say\nhi,leaked")
    draft = {"inputs": ["hi"], "options": {"voice": "tiny"}, "cases": None}
    draft |= {"lexicon": None, "lexicon_file": None}
    asked = {"draft": draft, "batch": None, "policy": {}}

    def spoken(**changes):
        return site.post("/client/1/dry_run", json=asked | {"draft": draft | changes})

    assert spoken(options={"voice": "tiny", "lexicon": "secret.csv"}).json()["jobs"][0][
        "segments"
    ] == ["hi"]
    assert spoken(lexicon="secret.csv").status_code == 400
    assert spoken(lexicon_file="secret.csv").status_code == 400
    rare = site.post("/client/1/rare_words", json={"draft": draft, "config": "secret.csv"})
    assert rare.status_code == 400
    for name in ("load_config", "close", "draft", "__init__"):
        assert site.post(f"/client/1/{name}", json={}).status_code == 404
