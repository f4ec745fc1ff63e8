"""/docs and its schema: every field is described, and every example runs."""

from pathlib import Path

from playwright.sync_api import expect

from support.remote import working
from support.server import seconds_loaded
from support.services import eventually


def undescribed(node, place):
    if isinstance(node, dict):
        fields = {p["name"]: p for p in node.get("parameters", ())} | node.get("properties", {})
        yield from (f"{place}.{name}" for name in fields if not fields[name].get("description"))
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from undescribed(child, f"{place}/{key}")


def try_out(route):
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    return route


def execute(route):
    """The answer, which the page must have had no objection to asking for."""
    with route.page.expect_response(lambda answer: answer.request.resource_type == "fetch") as got:
        route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_be_visible()
    return got.value


def downloaded(route):
    with route.page.expect_download() as download:
        route.get_by_role("link", name="Download").click()
    return Path(download.value.path()).read_bytes()


def test_every_parameter_and_field_has_a_description(site):
    assert list(undescribed(site.json("/openapi.json"), "")) == []


def test_every_example_runs_in_the_pages_order_and_audio_can_be_had(page, site, worker):
    page.goto(f"{site.url}/docs")
    routes = page.locator(".opblock")
    expect(routes).to_have_count(sum(map(len, site.json("/openapi.json")["paths"].values())))

    with working(worker):
        for route in routes.all():
            answer = execute(try_out(route))
            assert answer.ok, (answer.request.method, answer.url, answer.text())
            if answer.headers["content-type"].startswith("audio/"):
                eventually(lambda: seconds_loaded(route.locator("audio")))  # noqa: B023
            if answer.headers["content-type"].startswith(("audio/", "application/zip")):
                assert downloaded(route)[:2] in (b"RI", b"PK", b"ID", b"\xff\xf3", b"\0\0")
            route.locator(".opblock-summary-control").click()

    assert [row.id for row in site.service.results("docs-example")] == ["hours", "welcome"]


def test_the_player_follows_a_new_render_and_raw_audio_is_downloaded(page, site, worker):
    page.goto(f"{site.url}/docs")
    route = try_out(page.locator(".opblock[id$=get_audio]"))
    route.get_by_placeholder("batch").fill("b")
    route.get_by_placeholder("id").fill("j")
    for text in ("One.", "One. Two. Three."):
        site.submit({"id": "j", "text": text})
        worker.drain()
        seconds = site.json("/v1/batches/b/jobs/j")["audio_seconds"]
        execute(route)
        player = route.locator("audio")
        eventually(lambda: abs((seconds_loaded(player) or 0) - seconds) < 0.001)  # noqa: B023

    route.locator("[data-param-name=format] select").select_option("ulaw")
    execute(route)
    expect(route.locator("audio")).to_have_count(0)
    assert downloaded(route) == site.get("/v1/batches/b/audio/j?format=ulaw").content
