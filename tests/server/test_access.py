"""The token, the Host header, other sites and large bodies."""

import re
from http.client import HTTPConnection

import pytest
from fastapi.routing import iter_route_contexts
from starlette.routing import Mount

from speechqueue.domain.errors import InputError
from speechqueue.server.access import Access
from support.queue import job, queue
from support.server import serving

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PAGE = {"Accept": "text/html"}


@pytest.fixture
def locked(isolated_queue):
    with serving(Access(token=TOKEN, proxy_hosts=["Speech.example"])) as site:
        yield site


def every_route(app):
    files = {"/static": "base.css", "/swagger": "swagger-ui.css"}
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, Mount):
            yield "GET", f"{route.path}/{files[route.path]}"
        else:
            path = re.sub(r"\{.*?\}", "x", route.path.replace("{action}", "retry"))
            yield from ((method, path) for method in route.methods)


def test_every_route_but_two_is_refused_without_the_token(locked):
    routes = set(every_route(locked.app))
    assert {("GET", "/metrics"), ("GET", "/openapi.json"), ("POST", "/v1/audio/speech")} < routes

    wrong = [{}, PAGE, {"Authorization": f"Bearer {TOKEN}x"}, {"Cookie": "speechqueue="}]
    for method, path in routes:
        if path not in ("/healthz", "/sign-in"):
            answers = {locked.request(method, path, headers=h).status_code for h in wrong}
            assert answers == {401}, (method, path)
            admitted = locked.request(method, path, headers=BEARER).status_code
            assert admitted in (200, 303, 400, 404), (method, path)
    assert locked.get("/healthz").status_code == locked.get("/sign-in").status_code == 200


def test_signing_in_sets_a_cookie_that_is_not_the_token_and_signing_out_ends_it(locked):
    assert locked.post("/sign-in", data={"token": "guëss"}).status_code == 401
    assert locked.get("/v1/status").status_code == 401

    signed_in = locked.post("/sign-in", data={"token": TOKEN, "next": "/batches?page=2"})

    cookie = signed_in.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert signed_in.headers["location"] == "/batches?page=2"
    assert locked.get("/v1/status").status_code == 200
    locked.post("/sign-out")
    assert locked.get("/v1/status").status_code == 401


def test_signing_in_never_leads_to_another_site(locked):
    for next in ("//elsewhere.example", "/\\elsewhere.example", "https://a.example", "/\t/a"):
        answer = locked.post("/sign-in", data={"token": TOKEN, "next": next})
        assert answer.headers["location"] == "/"


def test_on_loopback_only_its_own_names_are_answered(locked):
    def status(host):
        return locked.get("/v1/status", headers={"Host": host, **BEARER}).status_code

    assert {status(h) for h in ("localhost:8000", "[::1]:80", "127.0.0.1", "speech.example")} == {
        200
    }
    assert {status(h) for h in ("other.example", "localhost.other.example", "[::1", "")} == {421}


def test_on_another_address_any_name_is_answered():
    with serving(Access("0.0.0.0", TOKEN)) as site:
        assert site.get("/v1/status", headers={"Host": "board-1:8000", **BEARER}).status_code == 200


@pytest.mark.parametrize(
    "rules",
    [{"address": "0.0.0.0"}, {"address": ""}, {"proxy_hosts": ["a.example"]}, {"token": "a b\n"}],
)
def test_an_open_door_or_an_unusable_token_is_refused(rules):
    with pytest.raises(InputError, match="SPEECHQUEUE_TOKEN"):
        Access(**rules)


def test_other_sites_cannot_post(site):
    queue(site.db, job("j"))
    for headers in (
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Origin": site.url},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert site.post("/batches/b/delete", headers=headers).status_code == 403
    assert site.json("/v1/batches/b")["jobs"] == 1
    assert site.post("/batches/b/delete", headers={"Origin": site.url}).status_code == 303


@pytest.mark.parametrize(
    ("path", "limit"), [("/v1/manifests", 256), ("/v1/audio/speech", 16), ("/sign-in", 1)]
)
def test_a_body_past_the_limit_is_refused_before_any_of_it_is_sent(site, path, limit):
    connection = HTTPConnection(site.base_url.host, site.base_url.port, timeout=30)
    connection.request("POST", path, headers={"Content-Length": str((limit << 20) + 1)})
    answer = connection.getresponse()
    assert answer.status == 413
    assert f"limit of {limit} MB" in answer.read().decode()
    connection.close()


def test_a_body_of_unstated_length_is_stopped_at_the_limit(site):
    body = (b" " * 2**20 for _ in range(17))
    answer = site.post(
        "/v1/audio/speech", content=body, headers={"Content-Type": "application/json"}
    )
    assert (answer.status_code, answer.json()["error"]["code"]) == (413, "content_too_large")


def test_no_request_can_name_a_file(site, tmp_path):
    path = tmp_path / "private.csv"
    path.write_text("text,say\nsecret,words\n")
    refused = [
        site.post("/v1/batches", json={"jobs": ["Hi."], "voice": "v", "lexicon": str(path)}),
        site.post("/v1/batches", json={"jobs": ["Hi."], "voice": str(path)}),
        site.post("/v1/batches", json={"jobs": ["Hi."], "voice": "v", "plan": str(path)}),
        site.post("/v1/manifests", data={"text": "Hi.", "voice": "v", "lexicon": str(path)}),
        site.post("/v1/manifests", data={"file": str(path), "voice": "v"}),
    ]
    assert {answer.status_code for answer in refused} == {400}
    assert site.get("/static/%2E%2E/access.py").status_code == 404

    site.submit(str(path), voice="v")
    site.post("/v1/manifests", data={"voice": "v"}, files={"file": (str(path), b"text\nSent.")})
    assert [row["text"] for row in site.json("/v1/results")["results"]] == [str(path), "Sent."]
