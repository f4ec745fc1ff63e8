"""A query that a route would read only in part is refused."""

import re
from typing import Annotated

from fastapi import Query

from support.queue import job, queue


def refusal(answer):
    assert answer.status_code == 400, (answer.request.method, answer.url)
    return answer.json()["error"]["param"], answer.json()["error"]["message"]


def test_every_route_refuses_an_unknown_parameter_and_changes_nothing(site):
    queue(site.db, job("j"))
    before = site.json("/v1/results")
    routes = [
        (method, re.sub(r"{batch}", "b", path).replace("{id}", "j"))
        for path, methods in site.json("/openapi.json")["paths"].items()
        for method in methods
        if path.startswith("/v1/")
    ]
    body = {"jobs": ["Hi."], "voice": "v", "input": "Hi.", "text": "Hi."}

    assert len(routes) > 25
    for method, path in routes:
        param, message = refusal(site.request(method, f"{path}?zzz=1", json=body))
        assert param == "zzz" and message.startswith("zzz: unknown query parameter"), path
    assert site.head("/v1/batches/b/audio/j?zzz").status_code == 400
    assert site.json("/v1/results") == before


def test_the_refusal_offers_a_near_miss_or_else_what_there_is(site):
    for query, hint in {
        "DELETE /v1/batches/b?dryrun=true": "did you mean 'dry_run'?",
        "GET /v1/results?sate=done": "did you mean 'state'?",
        "GET /v1/batches/b?x": "this route takes wait",
        "GET /v1/status?batch=b": "this route takes none",
        "GET /v1/status?=b": "this route takes none",
    }.items():
        assert refusal(site.request(*query.split()))[1].endswith(hint)


def test_a_parameter_is_given_once_since_the_last_would_silently_win(site):
    queue(site.db, job("j"))
    answer = site.delete("/v1/batches/b?dry_run=true&dry_run=false")

    assert refusal(answer) == ("dry_run", "dry_run: give this query parameter only once")
    assert site.json("/v1/batches/b")["jobs"] == 1


def test_a_new_route_is_covered_and_may_take_a_list(site):
    @site.app.get("/v1/new")
    def new(tag: Annotated[list[str] | None, Query()] = None):
        return tag

    assert site.json("/v1/new?tag=a&tag=b") == ["a", "b"]
    assert refusal(site.get("/v1/new?tags=a"))[0] == "tags"


def test_pages_and_probes_take_any_query(site):
    for path in ("/", "/healthz", "/metrics"):
        assert site.get(f"{path}?utm_source=mail").status_code == 200
