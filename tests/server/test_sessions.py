"""A browser's session: how it ends, and what it survives."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from speechqueue.server.access import Access
from speechqueue.storage.db import schema
from support.queue import job, open_database, queue
from support.server import serving, sign_in
from support.services import PostgreSQL

TOKEN = "open-sesame"


@pytest.fixture
def locked(database_url):
    with serving(Access(token=TOKEN)) as site:
        yield site


def new_cookie(site):
    """Sign in as another browser would."""
    cookie = site.post("/sign-in", data={"token": TOKEN}).headers["set-cookie"].partition(";")[0]
    site.cookies.clear()
    return {"Cookie": cookie}


def status(site, headers):
    return site.get("/v1/status", headers=headers).status_code


def stored(site):
    with site.db.read() as connection:
        return connection.execute(schema.sessions.select()).all()


def test_signing_out_revokes_that_browsers_cookie_and_no_other(locked):
    first, second = new_cookie(locked), new_cookie(locked)
    assert status(locked, first) == 200

    locked.post("/sign-out", headers=first)

    assert (status(locked, first), status(locked, second)) == (401, 200)
    assert second["Cookie"].partition("=")[2] not in repr(stored(locked))
    locked.post("/sign-in", data={"token": TOKEN}, headers=second)
    assert status(locked, second) == 401


def test_a_session_expires_on_the_server_and_is_cleared_away(locked):
    cookie = new_cookie(locked)
    [session] = stored(locked)
    with locked.db.write() as connection:
        a_month_earlier = session.expires_at - timedelta(days=31)
        connection.execute(schema.sessions.update().values(expires_at=a_month_earlier))

    assert status(locked, cookie) == 401
    new_cookie(locked)
    assert len(stored(locked)) == 1


def test_a_session_outlives_its_server_but_not_its_token():
    proxy = {"Host": "localhost"}
    with serving(Access(token=TOKEN)) as site:
        site.headers.update(proxy)
        cookie = new_cookie(site)
    for token, expected in ((TOKEN, 200), ("another", 401)):
        with serving(Access(token=token)) as site:
            assert status(site, cookie | proxy) == expected


@pytest.mark.parametrize("other_token", [TOKEN, "another"])
@pytest.mark.parametrize("other_database", ["queue.db", "other.db"])
def test_two_servers_on_one_host_do_not_sign_each_other_out(
    monkeypatch, tmp_path, other_token, other_database
):
    with serving(Access(token=TOKEN)) as browser:
        monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", f"sqlite:///{tmp_path / other_database}")
        with serving(Access(token=other_token)) as other:
            browser.post("/sign-in", data={"token": TOKEN})
            browser.post(f"{other.url}/sign-in", data={"token": other_token})
            assert browser.get("/").status_code == browser.get(other.url).status_code == 200

            browser.post(f"{other.url}/sign-out")

            assert (browser.get("/").status_code, browser.get(other.url).status_code) == (200, 401)


def test_back_shows_no_page_after_signing_out(page):
    with serving(Access(token=TOKEN)) as site:
        sign_in(page, site, TOKEN)
        # This page does not refresh, so only the browser's cache decides what Back shows.
        assert page.goto(f"{site.url}/submit").headers["cache-control"] == "no-store"
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("**/sign-in")
        page.go_back()
        expect(page.locator("h1")).to_have_text("Sign in")


def test_pages_that_were_open_or_are_opened_during_an_outage_recover(page, monkeypatch):
    with PostgreSQL(durable=True) as postgresql:
        url = postgresql.new_database()
        monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", url)
        with serving(Access(token=TOKEN)) as locked, serving() as unlocked:
            open_database(url).close()
            queue(locked.db, job("j"))
            sign_in(page, locked, TOKEN)
            page.goto(f"{locked.url}/batches/b")

            postgresql.stop()

            expect(page.get_by_role("alert")).to_contain_text("cannot use the database")
            bearer = {"Authorization": f"Bearer {TOKEN}"}
            assert locked.get("/openapi.json", headers=bearer).status_code == 200
            late = {site: page.context.new_page() for site in (locked, unlocked)}
            for site, tab in late.items():
                assert tab.goto(f"{site.url}/batches/b").status == 503
            shown_unchecked = page.request.get(f"{locked.url}/v1/status").text()

            postgresql.start()

            for tab in late.values():
                expect(tab.locator("h1")).to_have_text("b queued")
            expect(page.get_by_role("alert")).to_be_hidden()
            expect(page.locator("h1")).to_have_text("b queued")
            assert str(postgresql.port) not in shown_unchecked
