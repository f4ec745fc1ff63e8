"""Connections to a PostgreSQL whose certificate comes from a private CA."""

import shutil
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import text

from speechqueue.domain.errors import DatabaseError
from speechqueue.storage.db import postgresql
from speechqueue.storage.db.database import Database
from support.services import PostgreSQL


@pytest.fixture(scope="module")
def server():
    server = PostgreSQL()
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for arguments in (
        "-keyout ca.key -out ca.pem -subj /CN=ca",
        "-keyout data/server.key -out data/server.crt -subj /CN=localhost -CA ca.pem -CAkey ca.key",
    ):
        command = f"{new} {arguments}".split()
        subprocess.run(command, cwd=server.folder, check=True, capture_output=True)
    if server.user:
        shutil.chown(server.folder / "data/server.key", **server.user)
    (server.folder / "data/postgresql.auto.conf").write_text("ssl = on\n")
    with server:
        yield server


@pytest.fixture
def is_encrypted(server, monkeypatch, tmp_path):
    """Connect with a URL's query. A statement of 2 s needs the second, watching connection."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "PGSSLMODE", "PGSSLROOTCERT"):
        monkeypatch.delenv(name, raising=False)

    def connect(query, host="localhost", seconds=0):
        url = f"{server.new_database().replace('127.0.0.1', host)}?{query}"
        ssl = f"SELECT ssl FROM pg_stat_ssl, pg_sleep({seconds}) WHERE pid = pg_backend_pid()"
        with closing(Database(url, create=False, idle_seconds=0.5)) as db, db.read() as connection:
            return connection.scalar(text(ssl))

    return connect


def test_a_private_ca_is_named_in_the_url(server, is_encrypted):
    query = f"sslmode=verify-full&sslrootcert={server.folder}/ca.pem"

    assert is_encrypted(query, seconds=2)
    with pytest.raises(DatabaseError, match="does not match host name"):
        is_encrypted(query, host="127.0.0.1")


def test_with_no_ca_the_error_says_what_to_add(is_encrypted):
    with pytest.raises(DatabaseError, match="name the CA's file with sslrootcert"):
        is_encrypted("sslmode=verify-full")


def test_the_systems_cas_are_found_and_nothing_else_is_trusted(server, is_encrypted, monkeypatch):
    with pytest.raises(DatabaseError, match="certificate verify failed"):
        is_encrypted("sslrootcert=system")

    monkeypatch.setattr(postgresql, "_SYSTEM_CA_FILES", [f"{server.folder}/ca.pem"])

    assert is_encrypted("sslrootcert=system")
    with pytest.raises(DatabaseError, match="does not match host name"):
        is_encrypted("sslrootcert=system", host="127.0.0.1")
    with pytest.raises(DatabaseError, match="weak sslmode"):
        is_encrypted("sslrootcert=system&sslmode=require")
