"""The Celery app. Its one message only wakes a worker, so losing one costs time, never data."""

import re
import socket
import ssl
from collections.abc import Iterable
from urllib.parse import parse_qs, urlsplit

from celery import Celery
from kombu.exceptions import KombuError

from speechqueue.domain.errors import InputError, SpeechQueueError

WAKE_TASK = "speechqueue.wake"

_TIMEOUT_SECONDS = 3
_URL_OPTIONS = {
    *("ssl_ca_certs", "ssl_cert_reqs", "ssl_certfile", "ssl_keyfile", "ssl_check_hostname"),
    "virtual_host",  # The database's number, after a socket's path.
}


class BrokerError(SpeechQueueError):
    """The broker cannot be reached. Queued work starts when it is back."""


def make_app(url: str | None) -> Celery:
    """Make the Celery app for a Redis URL, or with None for the in-memory transport."""
    if url:
        _check_url(url)
    address = url or "memory://localhost"
    app = Celery("speechqueue", set_as_current=False)
    app.backend_cls = "disabled"  # Any setting would yield to another app's CELERY_RESULT_BACKEND.
    app.conf.update(
        # These two, unlike `broker_url`, do not yield to a CELERY_BROKER_URL meant for another app.
        broker_read_url=address,
        broker_write_url=address,
        broker_url=address,
        # Left to itself, kombu accepts any certificate. The URL's own `ssl_` options win over this.
        broker_use_ssl=address.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_channel_error_retry=True,  # A Redis that is full or read-only answers with errors.
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "ack_emulation": False,  # Redis need keep no copy of a wake-up that a worker has.
            # Without timeouts, publishing to a frozen Redis blocks for ever.
            "socket_timeout": _TIMEOUT_SECONDS,
            "socket_connect_timeout": _TIMEOUT_SECONDS,
            # Without probes, a worker would listen for hours to a Redis that had lost power.
            "socket_keepalive": True,
            "socket_keepalive_options": {
                socket.TCP_KEEPIDLE: 10,
                socket.TCP_KEEPINTVL: 5,
                socket.TCP_KEEPCNT: 3,
            },
            # A proxy that drops bytes answers those. Kombu would notice only after up to 51 s.
            "health_check_interval": _TIMEOUT_SECONDS,
        },
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,
        # A worker has its own queue and limits what it sends there, so it may take all at once.
        worker_prefetch_multiplier=0,
        worker_enable_prefetch_count_reduction=False,
        worker_disable_rate_limits=True,
        worker_enable_remote_control=bool(url),
        worker_hijack_root_logger=False,
    )
    return app


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = (
            parts.scheme in ("redis", "rediss", "redis+socket")
            and url.startswith(parts.scheme)
            and parts.port != 0
            and (parts.scheme == "redis+socket" or re.fullmatch(r"/?\d*", parts.path))
            and parse_qs(parts.query).keys() <= _URL_OPTIONS
            # A password in any other place would be shown in errors, as the host, user or path.
            and "@" not in parts.path + parts.query + parts.fragment
            and (parts.password or not parts.username)
        )
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            "the broker URL must be like redis://:password@host:6379/0, "
            "with any special characters of the password percent-encoded"
        )


def queue_of(worker_id: str) -> str:
    return f"speechqueue.{worker_id}"


def wake(app: Celery, worker_ids: Iterable[str]) -> None:
    """Send one wake-up for each id. With none, this still connects, if it has not yet."""
    try:
        with app.producer_or_acquire() as producer:
            try:
                producer.connection.ensure_connection(max_retries=0)
                for id in worker_ids:
                    app.send_task(
                        WAKE_TASK, queue=queue_of(id), producer=producer, ignore_result=True
                    )
            except BaseException:
                producer.connection.collect()  # The next call then starts from a new socket.
                raise
    except _broker_errors() as error:
        raise unreachable(app, error) from error


def ping(app: Celery) -> None:
    """Check the broker on a new connection, since a pooled one looks sound until it is used."""
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except _broker_errors() as error:
        raise unreachable(app, error) from error


def _broker_errors() -> tuple[type[Exception], ...]:
    """Return the broker's error types. Only a failure calls this, so redis is imported lazily."""
    from redis import RedisError

    return KombuError, RedisError, OSError


def unreachable(app: Celery, cause: Exception) -> BrokerError:
    where = urlsplit(app.conf.broker_write_url)
    address = where.netloc.rpartition("@")[2] or where.path
    return BrokerError(f"cannot reach the broker at {address}: {cause}")
