"""Requests to the server, which are tried again while it is out of reach."""

import json
import logging
import secrets
import socket
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import httpx2

from speechqueue.client.backends.http import protocol
from speechqueue.client.backends.http.protocol import Call
from speechqueue.domain.errors import InputError, ServerError, SpeechQueueError
from speechqueue.domain.limits import MAX_SUBMISSION_BYTES
from speechqueue.domain.records import to_json
from speechqueue.jobs.remote import Remote

log = logging.getLogger(__name__)

_ResultT = TypeVar("_ResultT")

_CONNECT_SECONDS = 5
_ANSWER_SECONDS, _SLOW_ANSWER_SECONDS, _UNRETRIED_ANSWER_SECONDS = 60, 3600, 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2
_QUIET_SECONDS = 2
"""An outage is not mentioned until it has lasted this long."""
# A proxy's answers while the server is away, and uvicorn's to a request that its shutdown cuts off.
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class InterruptedRequestError(Exception):
    """A request failed in a way that another try may not."""

    def __init__(self, cause: str, *, may_have_arrived: bool = True) -> None:
        super().__init__(cause)
        self.may_have_arrived = may_have_arrived


class Outage:
    """Paces the tries of one request, and says when to give up."""

    def __init__(self, url: str, seconds: float, *, changes: bool = False) -> None:
        self._url, self._seconds, self._changes = url, seconds, changes
        self._is_in_doubt = False
        self.end()

    def end(self) -> None:
        """Note that the request has made progress."""
        self._since: float | None = None
        self._pause_seconds, self._was_mentioned = _FIRST_PAUSE_SECONDS, False

    def pause(self, error: InterruptedRequestError) -> None:
        """Wait for the next try, or raise `ServerError` if time is up."""
        self._since = self._since or time.monotonic()
        self._is_in_doubt |= self._changes and error.may_have_arrived
        lasted = time.monotonic() - self._since
        problem = f"cannot reach the server at {self._url}: {error}"
        if lasted >= self._seconds:
            doubt = "; it may have carried out the request, which `speechqueue status` will show"
            raise ServerError(problem + doubt * self._is_in_doubt) from None
        if lasted >= _QUIET_SECONDS and not self._was_mentioned:
            self._was_mentioned = True
            log.warning("%s; trying again for up to %g s", problem, self._seconds)
        time.sleep(min(self._pause_seconds, self._seconds - lasted))
        self._pause_seconds = min(2 * self._pause_seconds, _LONGEST_PAUSE_SECONDS)


class Connection:
    """Threads may share one."""

    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self._http: httpx2.Client | None = None

    def close(self) -> None:
        http, self._http = self._http, None
        if http:
            http.close()

    def call(self, call: Call[Any, _ResultT], arguments: Mapping[str, Any]) -> _ResultT:
        if len(body := _encode(arguments)) > protocol.MAX_BODY_BYTES:
            limit = f"{MAX_SUBMISSION_BYTES >> 20} MB a submission"
            raise InputError(f"the request is past the limit of {limit}; submit it in parts")
        headers = {"Idempotency-Key": secrets.token_hex(16)} if call.changes else {}
        seconds = _SLOW_ANSWER_SECONDS if call.is_slow else _ANSWER_SECONDS
        retry_seconds = self.remote.retry_seconds
        if not call.retries:
            seconds, retry_seconds = _UNRETRIED_ANSWER_SECONDS, 0
        outage = Outage(self.remote.url, retry_seconds, changes=call.changes)
        while True:
            try:
                with self._post(call.name, body, headers, seconds) as response:
                    answer = response.read()
                break
            except InterruptedRequestError as error:
                outage.pause(error)
        try:
            return call.read_result(answer)
        except ValueError:
            raise self._unusable("its answer is new to us; upgrade speechqueue here") from None

    @contextmanager
    def stream(self, name: str, arguments: Mapping[str, Any]) -> Iterator[Callable[[int], bytes]]:
        """Yield what reads so many bytes of an answer, or fewer at its end. It is tried once."""
        with self._post(name, _encode(arguments), {}, _ANSWER_SECONDS) as response:
            chunks, buffer = response.iter_bytes(), bytearray()

            def read(size: int) -> bytes:
                while len(buffer) < size and (chunk := next(chunks, None)) is not None:
                    buffer.extend(chunk)
                part = bytes(buffer[:size])
                del buffer[:size]
                return part

            yield read

    @contextmanager
    def _post(
        self, name: str, body: bytes, headers: Mapping[str, str], answer_seconds: float
    ) -> Iterator[httpx2.Response]:
        try:
            with self._client().stream(
                "POST",
                f"{self.remote.url}{protocol.PREFIX}/{name}",
                content=body,
                headers=headers,
                timeout=httpx2.Timeout(answer_seconds, connect=_CONNECT_SECONDS),
                extensions={"trace": _keep_alive},
            ) as response:
                if response.status_code != 200 or protocol.HEADER not in response.headers:
                    raise self._explain(response)
                yield response
        except httpx2.InvalidURL as error:
            raise InputError(f"the server's URL is not valid: {error}") from None
        except (httpx2.RequestError, EOFError) as error:
            if _is_tls_fault(error):
                raise self._unusable(str(error)) from None
            is_unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            cause = str(error).rstrip(".") or "the connection was cut"
            raise InterruptedRequestError(cause, may_have_arrived=not is_unsent) from None

    def _client(self) -> httpx2.Client:
        if self._http is None:
            headers = {"Content-Type": "application/json"}
            if self.remote.token:
                headers["Authorization"] = f"Bearer {self.remote.token}"
            self._http = httpx2.Client(headers=headers, limits=httpx2.Limits(max_connections=None))
        return self._http

    def _explain(self, response: httpx2.Response) -> SpeechQueueError | InterruptedRequestError:
        body, status = response.read(), response.status_code
        if protocol.HEADER in response.headers:
            return protocol.read_error(body)
        said = None
        with suppress(ValueError, LookupError, TypeError):  # The gate's errors have this shape.
            said = str(json.loads(body)["error"]["message"])
        answer = f"it answered {status} {response.reason_phrase}"
        if status in _PASSING_STATUSES and not said:
            return InterruptedRequestError(answer)
        if status == 401:
            said = "it refuses the token" if self.remote.token else "it needs SPEECHQUEUE_TOKEN"
        elif response.has_redirect_location:
            said = f"it has moved to {response.headers['location'].partition(protocol.PREFIX)[0]}"
        elif status == 413 and not said:
            said = f"{answer}; let its proxy take larger requests, or submit in parts"
        elif status in (404, 405) or not said:
            said = f"{answer}; check that it is speechqueue, in the same version as here"
        return self._unusable(said)

    def _unusable(self, cause: str) -> ServerError:
        return ServerError(f"cannot use the server at {self.remote.url}: {cause}")


def _encode(arguments: Mapping[str, Any]) -> bytes:
    try:
        return to_json(arguments)
    except TypeError as error:
        raise InputError(str(error)) from None


def _is_tls_fault(error: BaseException | None) -> bool:
    """Tell a bad certificate, or a server that speaks no TLS, from a connection that was cut."""
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return isinstance(error, ssl.SSLCertVerificationError) or type(error) is ssl.SSLError


def _keep_alive(event: str, details: Mapping[str, Any]) -> None:
    """Have the kernel notice a host that has gone while we wait for a slow answer.

    A transport with socket options would do it too, but would ignore the environment's proxies.
    """
    if event == "connection.connect_tcp.complete":
        connection: socket.socket = details["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT):
            connection.setsockopt(socket.IPPROTO_TCP, option, 5)
