"""Senders in this process, and receivers that misbehave in each way."""

import re
import ssl
import subprocess
import threading
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import httpx2
import pytest

from speechqueue.domain.errors import DatabaseError
from speechqueue.server.webhooks import posting
from speechqueue.server.webhooks.endpoints import Endpoints
from speechqueue.server.webhooks.sender import MAX_IN_FLIGHT, Sender
from speechqueue.storage.db import schema
from speechqueue.storage.webhooks.outbox import Outbox
from support.endings import end_batch, pass_time, take_events
from support.receiver import SECRET, URL_SECRET, Receiver
from support.services import eventually

MANUAL = (Path(__file__).parents[3] / "docs/webhooks.md").read_text()


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(Sender, "every_seconds", 0.02)


def sending(site, **urls):
    return Sender(site.service, Endpoints.parse([f"{n}={url}" for n, url in urls.items()], SECRET))


def post(url):
    endpoints = Endpoints.parse([f"app={url}"], SECRET)
    return posting.post(httpx2.URL(url), endpoints.sign("msg_1", b"{}"), b"{}")


def is_all_delivered(site):
    return not any(each.pending or each.failing for each in site.service.status().webhooks)


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (200, None),
        ("endless", None),
        (404, "it answered 404"),
        (307, "it answered 307, and redirects are not followed"),
        ("close", "it closed the connection, or its answer was not HTTP"),
        ("babble", "it closed the connection, or its answer was not HTTP"),
    ],
)
def test_only_a_status_of_2xx_delivers(answer, error):
    with Receiver(answer) as receiver:
        assert post(receiver.url) == error
    assert [call.headers["content-type"] for call in receiver.calls] == ["application/json"]


@pytest.mark.parametrize("answer", ["hang", "drip"])
def test_the_whole_answer_has_one_deadline(monkeypatch, answer):
    monkeypatch.setattr(posting, "TIMEOUT_SECONDS", 0.5)
    with Receiver(answer) as receiver:
        assert post(receiver.url) == "no answer in 0.5 s"


def test_a_failure_to_connect_is_explained():
    with Receiver(listening=False) as receiver:
        assert post(receiver.url) == "connection refused"


def test_a_certificate_must_be_from_a_trusted_ca(tmp_path, monkeypatch):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=app"
    command = f"{new} -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    monkeypatch.setattr(posting, "_tls_context", httpx2.create_ssl_context)  # With no cache.

    with Receiver(listening=False) as receiver:
        receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
        receiver.listen()
        url = receiver.url.replace("http:", "https:")
        assert post(url).startswith("its certificate is not trusted")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert post(url) is None


def test_a_failed_event_is_shown_without_its_url_and_sent_again_as_it_was(site, caplog):
    with Receiver("babble") as receiver, sending(site, app=receiver.url):
        end_batch(site.db, notify="app")
        eventually(lambda: site.json("/v1/status")["webhooks"][0]["failing"])
        pages = [site.get(path).text for path in ("/", "/batches/b", "/v1/status")]
        assert all("its answer was not HTTP" in page for page in pages)
        assert 'events{state="failing",webhook="app"} 1' in site.get("/metrics").text

        receiver.answer = 204
        pass_time(site.db, schema.events, hours=1)
        eventually(lambda: is_all_delivered(site))

    assert len({(call.id, call.body) for call in receiver.calls}) == 1 == len(receiver.accepted)
    assert "Undelivered" not in site.get("/").text
    assert "did not take" in caplog.text and URL_SECRET not in f"{pages}{caplog.text}"


def test_a_receiver_that_hangs_holds_up_no_other_and_its_events_are_handed_back(site):
    batches = MAX_IN_FLIGHT + 2
    with Receiver("hang") as stuck, Receiver() as sound:
        with sending(site, a=stuck.url, b=sound.url):
            for number in range(batches):
                end_batch(site.db, f"stuck-{number}", notify="a")
            eventually(lambda: len(stuck.calls) == MAX_IN_FLIGHT)
            end_batch(site.db, notify="b")
            eventually(lambda: sound.accepted)
            assert [each.failing for each in site.service.status().webhooks] == [0, 0]

        assert len(stuck.calls) == MAX_IN_FLIGHT
        claimed = []
        eventually(
            lambda: (
                claimed.extend(site.service.outbox.claim("a", 99, timedelta(hours=1)))
                or len(claimed) == batches
            ),
            seconds=10,
        )


def test_several_servers_send_each_event_once(database_url, site):
    with Receiver() as receiver, ExitStack() as servers:
        for _ in range(3):
            servers.enter_context(sending(site, app=receiver.url))
        for number in range(20):
            end_batch(site.db, f"b{number}", notify="app")
        eventually(lambda: is_all_delivered(site))

    assert len({call.event["data"]["batch"] for call in receiver.calls}) == 20
    assert len(receiver.calls) == 20


def test_sending_goes_on_after_an_outage_of_the_database(site, monkeypatch):
    tried = threading.Event()

    def fail(*_):
        tried.set()
        raise DatabaseError("it is down")

    with Receiver() as receiver, sending(site, app=receiver.url):
        with monkeypatch.context() as patch:
            patch.setattr(Outbox, "claim", fail)
            assert tried.wait(30)
        end_batch(site.db, notify="app")
        eventually(lambda: receiver.accepted)


def test_the_manuals_receiver_takes_an_event_and_refuses_a_forged_one(site, monkeypatch, capsys):
    monkeypatch.setenv("SPEECHQUEUE_WEBHOOK_SECRET", SECRET)
    exec(re.search(r"(?s)```python\n(.*?)```", MANUAL)[1], names := {"__name__": "manual"})
    with Receiver() as receiver, sending(site, app=receiver.url):
        receiver.RequestHandlerClass = names["Hook"]
        end_batch(site.db, "prompts", notify="app")
        eventually(lambda: is_all_delivered(site))
        assert httpx2.post(receiver.url, content=b"{}", trust_env=False).status_code == 401
    assert capsys.readouterr().out == "prompts: 1 of 1 done, failed: []\n"


def test_the_manual_shows_every_field(site):
    site.service.outbox.offer(["app"], timedelta(hours=1))
    end_batch(site.db, notify="app")
    shown = re.search(r"(?s)```json\n(.*?)```", MANUAL)[1]
    [event] = take_events(site.db)
    assert re.findall(r'"(\w+)":', shown) == ["type", "timestamp", "data", *event["data"]]
