"""The manual's tables name what exists, and its queries and scripts run as they stand."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
from sqlalchemy import text

import speechqueue
from speechqueue.storage.queue.commits import Failed
from speechqueue.workers.config import ListenerConfig, VoiceConfig, WorkerConfig, load_config
from support import queue
from support.command_reference import reference
from support.public_surface import variables

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))


def section(page, heading):
    return (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def blocks(page, heading, kind):
    return re.findall(rf"```{kind}\n(.*?)```", section(page, heading), re.DOTALL)


def names_in_tables(page, heading):
    first_cells = re.findall(r"(?m)^\| (.*?) \|", section(page, heading))
    return set(re.findall(r"`(.+?)`", " ".join(first_cells)))


@pytest.fixture
def db(database_url):
    """A batch named `demo`: one measured job at RTF 0.5, one failed and one queued."""
    db = queue.open_database(database_url)
    lane = queue.queue(db, *(queue.job(name, [name]) for name in "abc"), batch="demo")
    outcomes = queue.rendered(snr_db=30), Failed("silence")
    queue.finish(db, queue.claim(db, lane, limit=2), *outcomes)
    yield db
    db.close()


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *MANUAL], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in readme] == []


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make reference`"


def test_every_method_variable_and_key_is_documented():
    methods = {name for name in dir(speechqueue.Client) if not name.startswith("_")}
    assert names_in_tables("usage.md", "Python") == methods - {"close"} | {"Client"}
    assert names_in_tables("usage.md", "Environment") == variables()
    keys = {*WorkerConfig.model_fields, *(f"voices.NAME.{k}" for k in VoiceConfig.model_fields)}
    keys |= {f"listeners.LANGUAGE.{key}" for key in ListenerConfig.model_fields}
    documented = names_in_tables("usage.md", "A worker's configuration")
    assert documented == keys - {"voices", "listeners"}


def test_the_example_configuration_loads(tmp_path):
    (path := tmp_path / "w.toml").write_text(
        *blocks("usage.md", "A worker's configuration", "toml")
    )
    assert load_config(path).voices["narrator"].parse_plans()["npu"].impl == "rknn"


def test_every_column_of_the_views_is_documented(db):
    with db.read() as connection:
        of_segments = set(connection.execute(text("SELECT * FROM segment_results")).keys())
    of_jobs = {field.name for field in fields(speechqueue.Result)}
    assert names_in_tables("results.md", "Columns") == of_jobs | of_segments
    assert of_jobs - of_segments == {"extra"}


def test_the_sql_recipes_give_the_right_answers(db):
    with db.read() as connection:
        answers = [connection.execute(text(q)).all() for q in blocks("results.md", "SQL", "sql")]
    assert answers == [
        [("demo", 3, 1, 1 / 60)],
        [("board", None, "offline", 0.5, 30)],
        [("demo", "a", 1, 30, "a")],
        [("silence", 1)],
        [("board", "v", 1.5)],
    ]


def test_results_load_into_pandas(db, database_url, capsys):
    names = {"url": database_url}
    exec(*blocks("results.md", "pandas", "python"), names)
    assert capsys.readouterr().out.split()[:3] == ["worker", "board", "0.5"]
    inline = re.search(r"`(pd.read_sql.*)`", section("results.md", "pandas"))[1]
    assert sorted(eval(inline, names)["spoken"]) == ["a", "b", "c"]
