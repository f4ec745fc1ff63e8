"""A player on a page that stays open plays what its job has now."""

import pytest
from playwright.sync_api import expect

from speechqueue.storage.queue import clips
from support.queue import claim, finish, job, queue
from support.server import audible, seconds_loaded
from support.services import eventually


def render(site, seconds, **settings):
    lane = queue(site.db, job("j", [f"{seconds} seconds."], **settings))
    finish(site.db, claim(site.db, lane), audible(seconds))
    return lane


@pytest.mark.parametrize(
    ("path", "name"), [("/batches/b", "Play j"), ("/batches/b/jobs/j", "Play")]
)
def test_play_gives_the_new_render_and_the_old_one_is_dropped(page, site, path, name):
    render(site, 0.25)
    page.goto(site.url + path)
    play, player = page.get_by_role("link", name=name, exact=True), page.locator("#player audio")
    play.click()
    eventually(lambda: player.evaluate("(audio) => audio.ended"))

    render(site, 2)
    play.click()
    eventually(lambda: seconds_loaded(player) == 2)

    render(site, 3)
    expect(page.locator("#player p")).to_contain_text("j has changed")
    assert seconds_loaded(player) is None


def test_a_comparisons_player_follows_a_new_render(page, site):
    clips.store_frames(site.db, render(site, 1, shared_frames=True), "key", b"frames")
    page.goto(f"{site.url}/engines")
    player = page.locator("main audio")
    eventually(lambda: seconds_loaded(player) == 1)

    render(site, 2, shared_frames=True)

    eventually(lambda: seconds_loaded(player) == 2)
