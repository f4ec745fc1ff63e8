import base64

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from speechqueue import InputError
from speechqueue.server.webhooks.endpoints import Endpoints
from support.receiver import SECRET

APP = "app=http://127.0.0.1/hook"


def test_the_schemes_library_verifies_with_each_secret_and_no_other_body():
    unpadded = base64.b64encode(b"\xff" * 25).decode().rstrip("=")
    body = '{"batch":"語"}'.encode()
    headers = Endpoints.parse([APP], f"{SECRET} {unpadded}").sign("msg_1", body)

    for secret in (SECRET, unpadded):
        assert Webhook(secret).verify(body, headers) == {"batch": "語"}
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body + b" ", headers)


@pytest.mark.parametrize("secret", ["", " ", "whsec_", "whsec_c2hvcnQ=", "é" * 40, f"{SECRET} x!"])
def test_a_missing_short_or_malformed_secret_is_refused(secret):
    with pytest.raises(InputError, match="need SPEECHQUEUE_WEBHOOK_SECRET"):
        Endpoints.parse([APP], secret)
    assert not Endpoints.parse([], secret).urls


@pytest.mark.parametrize(
    "pair",
    [
        "sesame",
        "http://127.0.0.1/sesame?key=1",
        "=http://127.0.0.1/sesame",
        "b=127.0.0.1/sesame",
        "b=ftp://127.0.0.1/sesame",
        "b=http:///sesame",
        "b=http://127.0.0.1:sesame/",
        "b=http://127.0.0.1:99999/sesame",
        "b=http://127.0.0.1/open sesame",
        "app=http://127.0.0.1/sesame",
    ],
)
def test_a_bad_webhook_is_refused_without_repeating_it(pair):
    with pytest.raises(InputError) as refusal:
        Endpoints.parse([APP, pair], SECRET)
    assert "sesame" not in str(refusal.value)
