"""`each` and Piper's noise scales, through the API, a remote client and the monitor."""

import pytest

import speechqueue

IDS = [f"text-1_speed-{speed}_seed-{seed}" for speed in (0.9, 1.1) for seed in (0, 1)]
FLAGS = ["seed=0..1", "speed=0.9,1.1"]


def jobs(site):
    return [(row.id, row.extra) for row in site.service.results("b")]


@pytest.mark.parametrize("each", [FLAGS, {"seed": "0..1", "speed": [0.9, 1.1]}])
def test_json_takes_the_flags_strings_or_an_object(site, worker, each):
    site.submit("Hello.", each=each, noise_w=0.5)
    assert jobs(site) == [(id, {"noise_w": 0.5}) for id in IDS]


@pytest.mark.parametrize(
    ("path", "each"), [("/v1/manifests", FLAGS), ("/submit", "\r\n".join(FLAGS))]
)
def test_a_form_repeats_it_or_has_one_a_line(site, worker, path, each):
    form = {"text": "Hello.", "voice": "tiny", "batch": "b", "each": each, "noise_scale": "0"}
    site.post(path, data=form, follow_redirects=True).raise_for_status()
    assert jobs(site) == [(id, {"noise_scale": 0}) for id in IDS]


def test_the_monitor_has_the_fields_and_names_them_in_a_mistake(site):
    page = site.post("/submit", data={"text": "Hello.", "voice": "v", "each": "seed=9..0"}).text
    assert "“A job for each value”: seed: 9..0 never reaches its end" in page
    assert all(f'name="{name}"' in page for name in ("each", "noise_scale", "noise_w"))


def test_a_remote_client_takes_a_range(site, worker):
    each = {"seed": range(2), "speed": (0.9, 1.1)}
    with speechqueue.Client(url=site.url) as client:
        assert [job.id for job in client.dry_run("Hello.", voice="tiny", each=each)] == IDS
        client.submit("Hello.", voice="tiny", batch="b", each=each, noise_w=0)
    assert jobs(site) == [(id, {"noise_w": 0}) for id in IDS]
