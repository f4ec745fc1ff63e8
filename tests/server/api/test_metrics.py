"""/metrics, and the alert rules and manual that name its metrics."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from speechqueue.domain.lanes import Obstacle
from speechqueue.storage import workers
from speechqueue.storage.db.schema import jobs
from speechqueue.storage.queue import failed_engines, lanes
from speechqueue.storage.queue.commits import Failed
from speechqueue.storage.reports import monitor
from support.queue import HOLDER, claim, finish, job, queue, rendered, reused

ROOT = Path(__file__).parents[3]
ENGINE = "offline", "", "v", "board"


def scrape(site):
    """Each sample's value, by its short name and then its labels' values in their names' order."""
    return {
        (s.name.removeprefix("speechqueue_"), *(s.labels[k] for k in sorted(s.labels))): s.value
        for family in text_string_to_metric_families(site.get("/metrics").text)
        for s in family.samples
    }


def render_some(db):
    lane = queue(db, *map(job, "abcde"))
    measured = rendered(wall_seconds=0.1, snr_db=25.0)
    finish(db, claim(db, lane, 2), measured, rendered(samples=3000, wall_seconds=4.5))
    finish(db, claim(db, lane, 2), reused(1), Failed("silence"))
    return lane


def test_metrics_count_the_queue_the_fleet_and_each_engine(database_url, site):
    lane = render_some(site.db)
    workers.beat(site.db, "id", 'b"1', "elsewhere/1/1", {"slots": [{"busy": True}]}, 600)
    lanes.note_obstacle(site.db, lane, Obstacle("id", 0, "memory", "too large"))
    failed_engines.take_out(site.db, "id", "npu", "SNR 3 dB")
    with site.db.write() as connection:
        connection.execute(
            jobs.update().values(submitted_at=datetime.now(UTC) - timedelta(hours=1))
        )

    found = scrape(site)

    assert 3599 < found["oldest_job_age_seconds",] < 7200
    assert (
        found.items()
        >= {
            ("jobs", "queued"): 1,
            ("jobs", "done"): 3,
            ("pending_segments",): 1,
            ("waiting_jobs", "obstacle"): 1,
            ("job_failures_total",): 1,
            ("workers", "live"): 1,
            ("slots", "busy"): 1,
            ("guard_refusals", 'b"1'): 1,
            ("obstacles", "memory", 'b"1'): 1,
            ("obstacles", "model", 'b"1'): 0,
            ("engines_out_of_service", 'b"1'): 1,
            ("audio_seconds_total", *ENGINE): 4,
            ("render_seconds_total", *ENGINE): 4.6,
            ("rtf_count", *ENGINE): 2,
            ("rtf_bucket", "offline", "0.1", *ENGINE[1:]): 1,
            ("snr_db_bucket", "offline", "20.0", *ENGINE[1:]): 0,
            ("snr_db_bucket", "offline", "30.0", *ENGINE[1:]): 1,
        }.items()
    )


def test_counters_never_fall(site):
    render_some(site.db)
    totals = {key: value for key, value in scrape(site).items() if key[0].endswith("_total")}
    site.post("/v1/batches/b/retry")
    site.delete("/v1/batches/b")
    assert len(totals) == 7 and scrape(site).items() >= totals.items()


def test_labels_stay_bounded_however_many_workers_come_and_go(site, monkeypatch):
    monkeypatch.setattr(monitor, "METERS_READ", 3)
    for n in range(5):
        holder = type(HOLDER)(f"container-{n}", "id", "elsewhere/1/1", 60)
        finish(site.db, claim(site.db, queue(site.db, job("j"), batch=f"b{n}"), holder=holder))
    assert len([key for key in scrape(site) if key[0] == "audio_seconds_total"]) == 3


def test_the_alert_rules_and_the_manual_name_real_metrics(site):
    render_some(site.db)
    text = site.get("/metrics").text
    families = set(re.findall(r"# TYPE (\w+)", text))
    in_rules = set(re.findall(r"speechqueue_\w+", (ROOT / "deploy/alerts.yml").read_text()))
    in_manual = set(re.findall(r"speechqueue_\w+", (ROOT / "docs/server.md").read_text()))
    assert in_rules and {name.removesuffix("_bucket") for name in in_rules} <= families
    assert in_manual == families
