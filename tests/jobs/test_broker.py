import ssl

import pytest

from speechqueue import InputError
from speechqueue.jobs.broker import make_app, wake


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("redis://127.0.0.1/0", False),
        ("rediss://127.0.0.1/0", {"ssl_cert_reqs": ssl.CERT_REQUIRED}),
        ("rediss://127.0.0.1/0?ssl_ca_certs=/ca.pem", {"ssl_ca_certs": "/ca.pem"}),
    ],
)
def test_a_tls_brokers_certificate_is_checked(url, options):
    assert make_app(url).connection_for_write().ssl == options


@pytest.mark.parametrize(
    "url",
    [
        "amqp://127.0.0.1",
        "Redis://127.0.0.1",
        "redis://127.0.0.1/queue",
        "redis://127.0.0.1/0?db=1",
        "redis://127.0.0.1/0?password=sesame",
        "redis://sesame@127.0.0.1/0",
    ],
)
def test_a_url_that_kombu_would_trip_over_is_refused(url):
    with pytest.raises(InputError, match="the broker URL must be like"):
        make_app(url)


def test_another_celery_apps_variables_are_ignored(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "other://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "django-db")
    app = make_app(None)
    wake(app, ["worker"])
    assert type(app.backend).__name__ == "DisabledBackend"
