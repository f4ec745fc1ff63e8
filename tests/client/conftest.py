from contextlib import closing

import pytest
from huggingface_hub import constants

import speechqueue
from speechqueue.server.access import Access
from support.remote import TOKEN, FlakyLink
from support.server import serving
from support.slots import HandWorker


@pytest.fixture(autouse=True)
def no_hub(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def site(request, tiny_config):
    if "database_url" in request.fixturenames:
        request.getfixturevalue("database_url")
    with serving(Access(token=TOKEN)) as site:
        site.headers["Authorization"] = f"Bearer {TOKEN}"
        yield site


@pytest.fixture
def worker(site, tiny_config):
    with HandWorker(tiny_config) as worker:
        yield worker


@pytest.fixture
def local(site):
    with speechqueue.Client() as client:
        yield client


@pytest.fixture
def link(site):
    with closing(FlakyLink(site.url)) as link:
        yield link


@pytest.fixture
def remote(link):
    with speechqueue.Client(url=link.url, token=TOKEN) as client:
        yield client


@pytest.fixture(params=["local", "remote"])
def client(request):
    return request.getfixturevalue(request.param)
