"""Notifying, expiring and freeing audio through the API and the monitor."""

import pytest
from playwright.sync_api import expect

from speechqueue import InputError
from support.endings import ask_for, batch_names, clip_ids, end_batch, offer
from support.queue import job


def asked(site, batch="b"):
    [status] = site.service.status(batch).batches
    return status.notify, status.expire_after_seconds


def test_the_api_and_the_form_store_both_options(site):
    offer(site.db)
    site.submit("Hi.", voice="v", notify="app", expire="7d")
    form = {"text": "Hi.", "voice": "v", "batch": "form", "notify": "app", "expire": "7d"}
    assert site.post("/submit", data=form).status_code == 303

    assert asked(site) == asked(site, "form") == (["app"], 7 * 86400)
    assert "7 d after it ends" in site.get("/batches/form").text
    site.post("/v1/batches/form/cancel")
    assert ">in 7 d</time>" in site.get("/batches/form").text
    assert '<option value="app">' in site.get("/submit").text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"notify": "http://127.0.0.1/hook"}, "the webhooks are 'app'"),
        ({"expire": "0"}, "give 1m or more"),
        ({"expire": "59s"}, "give 1m or more"),
    ],
)
def test_a_url_or_too_short_an_age_is_refused_also_in_a_dry_run(site, options, message):
    offer(site.db)
    answer = site.post("/v1/batches", json={"jobs": ["Hi."], "voice": "v", **options})
    assert answer.is_client_error and message in answer.text
    with pytest.raises(InputError, match=message):
        site.service.dry_run("Hi.", voice="v", **options)
    assert not batch_names(site.db)


def test_a_comparison_takes_no_webhook(site):
    offer(site.db)
    with pytest.raises(InputError, match="takes no notify"):
        site.service.compare("Hi.", voice="v", notify="app")


@pytest.mark.parametrize("path", ["?match=b&", "/b?", "/b/jobs/j?"])
def test_deleting_over_http_can_free_the_audio(site, path):
    end_batch(site.db)
    url = f"/v1/batches{path}free_audio=true"
    assert site.delete(f"{url}&dry_run=true").json()["clips_freed"] == 1 == len(clip_ids(site.db))
    assert (site.delete(url).json()["clips_freed"], clip_ids(site.db)) == (1, set())


def test_the_monitor_frees_the_audio_only_if_its_box_is_ticked(site, page):
    page.on("dialog", lambda dialog: dialog.accept())
    for batch, is_ticked in {"kept": False, "freed": True}.items():
        end_batch(site.db, batch)
        page.goto(f"{site.url}/batches/{batch}")
        page.get_by_label("Free the audio too").set_checked(is_ticked)
        page.get_by_role("button", name="Delete").click()
        expect(page).to_have_url(f"{site.url}/batches")
        assert clip_ids(site.db) == {1}


def test_the_speech_routes_earlier_and_later_batches_expire_and_no_others(site):
    for batch in ("speech-20260101-09", "speech-20260101-09-2", "speech-therapy"):
        ask_for(site.db, job("j"), batch=batch)

    site.service.expire_speech("1h")
    live = site.service.speak("Hi.", "v", 1, None)

    expiring = {name for name in batch_names(site.db) if asked(site, name)[1] == 3600}
    assert expiring == {"speech-20260101-09", "speech-20260101-09-2", live.batch}
