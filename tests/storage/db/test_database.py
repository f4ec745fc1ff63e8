from contextlib import closing

import pytest

from speechqueue.domain.errors import DatabaseError, InputError
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports import results
from support.fleet import ask
from support.queue import job, open_database, queue
from support.services import free_port


@pytest.mark.parametrize(
    "url",
    ["queue.db", "mysql://me:sesame@host/db", "sqlite://", "postgresql://me:sesame@x@host/db"],
)
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(InputError) as raised:
        Database(url)
    assert "sesame" not in str(raised.value)


def test_an_unreachable_server_is_named_without_its_password():
    address = f"127.0.0.1:{free_port()}/queue"
    with pytest.raises(DatabaseError, match=address) as raised:
        Database(f"postgresql://me:sesame@{address}?password=sesame").now()
    assert "sesame" not in str(raised.value)


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    (path := tmp_path / "notes.db").write_text("my notes " * 100)
    with pytest.raises(DatabaseError, match="not a database"):
        Database(f"sqlite:///{path}").now()
    assert path.read_text() == "my notes " * 100


def test_without_create_a_missing_database_is_not_made(tmp_path):
    with pytest.raises(DatabaseError, match="No such file"):
        Database(f"sqlite:///{tmp_path}/new/queue.db", create=False).now()
    assert not (tmp_path / "new").exists()


def test_text_survives_a_postgresql_database_with_no_encoding(postgresql):
    url = postgresql.new_database()
    name = url.rpartition("/")[2]
    ask(url, f"CREATE DATABASE {name}_ascii ENCODING 'SQL_ASCII' TEMPLATE template0")
    with closing(open_database(f"{url}_ascii")) as db:
        queue(db, job("grüße", ("你好",)))
        assert [(row.id, row.text) for row in results.read(db, "b", {})] == [("grüße", "你好")]


def test_a_transaction_sees_others_commits_whatever_the_servers_default(postgresql):
    url = postgresql.new_database()
    name = url.rpartition("/")[2]
    ask(url, f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    count = "SELECT count(*) FROM jobs"
    with closing(open_database(url)) as db, db.write() as connection:
        assert connection.exec_driver_sql(count).scalar() == 0
        queue(db, job("j"))
        assert connection.exec_driver_sql(count).scalar() == 1


def test_a_user_with_no_home_folder_can_name_a_file(monkeypatch, tmp_path):
    def unknown(uid):
        raise KeyError(uid)

    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", unknown)

    assert Database(f"sqlite:///{tmp_path}/own.db").now()
