"""The monitor's Submit page: what it makes of a form that comes twice, is wrong, or must ask."""

import html
import re

import pytest
from playwright.sync_api import expect

from speechqueue.server.urls import batch_path
from support.server import MARKUP

WARNS = ("rows.csv", b"text,sped\nHello.,2")


def opened(site):
    """The fields that a browser sends from a page that it has just opened."""
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', site.get("/submit").text)
    return {**dict(hidden), "voice": "v"}


def post(site, form, file=None, **typed):
    files = {"file": file} if file else None
    return site.post("/submit", data=form | typed, files=files, follow_redirects=True)


def texts(site):
    return [(row.batch, row.text) for row in site.service.results()]


def choose(page, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode()}
    page.get_by_label("Or files").set_input_files(file)


def begin(page, site, **typed):
    page.goto(f"{site.url}/submit")
    for name, value in {"voice": "v", **typed}.items():
        page.locator(f"[name={name}]").fill(value)


def test_the_same_form_sent_twice_makes_one_batch_and_undoes_nothing(site):
    form = opened(site)
    assert "1 added" in post(site, form, WARNS).text
    [(batch, _)] = texts(site)
    site.service.cancel(batch)

    again = post(site, form, WARNS).text

    assert [(row.batch, row.state) for row in site.service.results()] == [(batch, "cancelled")]
    assert "0 added, 0 changed, 1 unchanged" in again and "sped" in again


def test_different_unnamed_submissions_never_share_a_batch(site):
    form = opened(site)
    post(site, form, text="One.")
    post(site, form, text="One.")
    post(site, form, text="Two.")
    post(site, form, text="Two.", seed="1")
    post(site, form, ("a.txt", b"Three."))
    post(site, form, ("a.txt", b"Four."))
    post(site, opened(site), text="One.")
    assert len(dict(texts(site))) == len(texts(site)) == 6


def test_a_double_click_makes_one_batch_and_says_what_it_added(page, site):
    begin(page, site, text="Hello.")
    page.get_by_role("button", name="Queue it").dblclick()
    expect(page.locator("#summary")).to_have_text(
        "Jobs: 1 added, 0 changed, 0 unchanged, 0 kept, 0 dropped."
    )
    assert len(texts(site)) == 1


@pytest.mark.parametrize("page", [False], indirect=True)
def test_without_scripts_a_file_outlives_an_error_a_question_and_a_reload(page, site):
    site.submit({"id": MARKUP, "text": "Old."}, voice="v")
    begin(page, site, batch="b ")
    page.set_viewport_size({"width": 360, "height": 400})
    choose(page, "menü.csv", "id,text,speed\n" + "".join(f"{n},Hi.,9\n" for n in range(80)))
    page.get_by_role("button", name="Queue it").click()
    expect(page.get_by_role("alert")).to_contain_text("80 problems")
    assert 0 <= page.get_by_role("alert").bounding_box()["y"] < 400
    expect(page.get_by_label("Use menü.csv again")).to_be_checked()

    choose(page, "menu.csv", "id,text,sped\r\nnew,Néw.,1\r\n")
    page.get_by_role("button", name="Queue it").click()
    expect(page.get_by_role("alert")).to_contain_text(f"1 job that this submission lacks: {MARKUP}")
    assert texts(site) == [("b", "Old.")]

    page.get_by_role("button", name="Drop them").click()
    expect(page.locator("#summary")).to_contain_text("1 added, 0 changed, 0 unchanged, 0 kept, 1 d")
    page.reload()
    assert texts(site) == [("b", "Néw.")]
    page.get_by_role("link", name="Watch it render").click()
    expect(page.locator("h1")).to_have_text("b queued")


def test_a_second_text_is_asked_about_and_joins_the_first(site):
    post(site, opened(site), text="One.", batch="b")
    asked = post(site, opened(site), text="Two.", batch="b")
    assert "<bdi>text-1</bdi>" in asked.text and texts(site) == [("b", "One.")]

    added = post(site, opened(site), text="Two.", batch="b", asked_about="b", add="true")

    assert added.url.path == batch_path("b") and "1 kept" in added.text
    assert texts(site) == [("b", "One."), ("b", "Two.")]


def test_an_answer_drops_nothing_from_a_batch_that_it_was_not_about(site):
    site.submit("Precious.", voice="v", batch="other")
    answer = post(site, opened(site), text="Two.", batch="other", asked_about="b", replace="true")
    assert "Drop them" in answer.text and texts(site) == [("other", "Precious.")]


def test_a_file_that_is_too_large_to_send_back_must_be_chosen_again(site, monkeypatch):
    monkeypatch.setattr("speechqueue.server.monitor.submit_form.MAX_CARRIED_BYTES", 3)
    page = post(site, opened(site), ("a.txt", b"Four"), speed="9").text
    assert "Choose <bdi>a.txt</bdi> again" in page and "multiple required" in page


@pytest.mark.parametrize("field", ["ticket", "carried"])
def test_a_damaged_form_is_refused(site, field):
    assert post(site, opened(site), text="Hi.", **{field: "[1]"}).status_code == 400


@pytest.mark.parametrize(
    ("file", "typed", "words"),
    [
        (("a.csv", b"x,y\n1,2"), {}, "choose another with {text_column}"),
        (("a.csv", b"text\nHi."), {"id_column": "it's"}, "give {id_column} one of 'text'"),
        (("a.csv", b"name,text\nx,Hi."), {}, "by 'name', use {id_column}"),
        (("a.txt", b"a\tb\n1\t2\n3\t4\n5\t6\n"), {}, "its column with {text_column}"),
        (("a.txt", b"Hi."), {"min_snr_db": "x"}, "{min_snr_db}: input should be"),
        (("a.txt", b"Hi."), {"min_snr_db": "1", "verify": "none"}, "{min_snr_db} needs a"),
        (
            ("--id-column.csv", b"--text-column\n1"),
            {},
            "--id-column.csv: no column is named 'text' (found '--text-column'); "
            "add a header or key with that name, or choose another with {text_column}",
        ),
    ],
)
def test_messages_name_the_fields_of_the_form_or_of_the_api(site, file, typed, words):
    labels = {
        "text_column": "“Text column”",
        "id_column": "“Id column”",
        "min_snr_db": "“Fail below SNR (dB)”",
    }
    assert words.format(**labels) in html.unescape(post(site, opened(site), file, **typed).text)
    answer = site.post("/v1/manifests", data={"voice": "v", **typed}, files={"file": file}).json()
    said = answer["error"]["message"] if "error" in answer else answer["warnings"][0]
    assert words.format(**{name: name for name in labels}) in said


def test_names_and_searches_match_despite_a_stray_space(site):
    post(site, opened(site), text="One.", batch="b", id="hours")
    post(site, opened(site), text="Two.", batch=" b", id="hours ", voice="v ", plan=" ")

    assert texts(site) == [("b", "Two.")]
    assert 'data-key="b"' in site.get("/batches?search=b+").text
    assert 'data-key="hours"' in site.get("/batches/b%20?search=+two").text
    assert site.get("/batches/%20b/jobs/hours").status_code == 200
