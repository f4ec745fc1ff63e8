from pathlib import Path

import pytest

from speechqueue import InputError
from speechqueue.jobs.settings import Settings


def test_an_override_wins_and_an_empty_variable_is_unset(monkeypatch):
    for name, value in {"CONFIG": "a.toml", "BROKER_URL": "", "LEASE_SECONDS": "2.5"}.items():
        monkeypatch.setenv(f"SPEECHQUEUE_{name}", value)
    settings = Settings.load(config="b.toml", lease_seconds=None)
    assert (settings.config, settings.broker_url) == (Path("b.toml"), None)
    assert settings.lease_seconds == 2.5


@pytest.mark.parametrize("value", ["0", "nan", "a minute", "1e9"])
def test_a_bad_lease_names_its_variable(monkeypatch, value):
    monkeypatch.setenv("SPEECHQUEUE_LEASE_SECONDS", value)
    with pytest.raises(InputError, match="SPEECHQUEUE_LEASE_SECONDS must be from 1 to"):
        Settings.load()
