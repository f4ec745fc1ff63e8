import os
import re

import pytest
from huggingface_hub import constants
from playwright.sync_api import expect

from support.queue import open_database
from support.server import chromium, serving
from support.slots import HandWorker

expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def no_hub(monkeypatch):
    """A voice that is not known sends nobody to the network."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def site(request, isolated_queue):
    """A server with no token. Its queue knows the voice `v`, which `support.queue` renders."""
    if "database_url" in request.fixturenames:
        request.getfixturevalue("database_url")
    with serving() as site:
        open_database(os.environ["SPEECHQUEUE_DATABASE_URL"]).close()
        yield site


@pytest.fixture
def worker(site, tiny_config):
    with HandWorker(tiny_config) as worker:
        yield worker


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, request):
    """A script error or a request to another site fails the test. `False` turns scripts off."""
    with browser.new_context(java_script_enabled=getattr(request, "param", True)) as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        own = re.compile(r"(blob:)?http://127\.0\.0\.1:|data:")
        page.on("pageerror", faults.append)
        page.on("request", lambda request: own.match(request.url) or faults.append(request.url))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults
