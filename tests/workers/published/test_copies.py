"""A host's copies of published files."""

import os
import time
from dataclasses import replace
from pathlib import Path

import pytest

from speechqueue.speech.errors import ModelError
from speechqueue.storage.publishing import files
from speechqueue.workers.published.copies import Copies, NotYetError, sole_turn
from support.damage import flip_bytes
from support.fleet import ask
from support.publishing import make_engine


@pytest.fixture
def large(client, tiny_model, engines):
    return client.publish(tiny_model, plan="npu", main=engines["large"])


@pytest.fixture
def chunks_read(monkeypatch):
    read, numbers = files.read_chunk, []

    def counted(db, digest, start):
        numbers.append(start // files.CHUNK_BYTES)
        return read(db, digest, start)

    monkeypatch.setattr(files, "read_chunk", counted)
    return numbers


def fetched(copies, plan, **options):
    return Path(copies.fetch_plan(plan, **options).main)


def test_a_download_goes_on_after_a_cut(
    client, database_url, large, engines, chunks_read, copies_folder
):
    for _ in range(2):
        with pytest.raises(NotYetError):
            fetched(Copies(client._db, 100), large, deadline=0)
    [part] = copies_folder.iterdir()
    with part.open("ab") as stream:
        stream.write(b"half a chunk")

    assert fetched(Copies(client._db, 100), large).read_bytes() == engines["large"].read_bytes()
    assert fetched(Copies(client._db, 100), large).exists()
    assert chunks_read == [0, 1, 2, 3, 4, 5]


def test_a_spoilt_part_or_copy_is_fetched_again(client, large, engines, copies_folder):
    copies = Copies(client._db, 100)
    with pytest.raises(NotYetError):
        fetched(copies, large, deadline=0)

    for _ in ("part", "copy"):
        flip_bytes(*copies_folder.iterdir())
        assert fetched(copies, large).read_bytes() == engines["large"].read_bytes()


def test_damage_in_the_database_is_named_and_not_fetched_for_ever(
    client, large, chunks_read, copies_folder
):
    url, copies = os.environ["SPEECHQUEUE_DATABASE_URL"], Copies(client._db, 100)
    ask(url, "UPDATE file_chunks SET data = zeroblob(length(data)) WHERE start > 0")

    for _ in range(3):
        with pytest.raises(ModelError, match="does not match its digest"):
            fetched(copies, large)

    assert (len(chunks_read), list(copies_folder.iterdir())) == (12, [])


def test_the_least_recently_used_copy_goes_unless_it_is_in_use(
    client, tiny_model, tmp_path, copies_folder
):
    def publish(size):
        engine = make_engine(tiny_model, tmp_path / "e.onnx", size, padding_bytes=2**20)
        return client.publish(tiny_model, plan=f"b{size}", main=engine)

    def use(plan):
        time.sleep(0.02)  # The kernel's clock for files is coarse.
        with copies.briefly():
            return fetched(copies, plan)

    a, b, c = map(publish, (8, 9, 10))
    copies, other_slot = Copies(client._db, 3), Copies(client._db, 3)
    first, _, _, third = use(a), use(b), use(a), use(c)
    assert set(copies_folder.iterdir()) == {first, third}

    other_slot.fetch_plan(a), other_slot.fetch_plan(c)
    with pytest.raises(ModelError, match=r"needs 1 MiB more .* raise --published-cache-mb"):
        use(b)
    assert set(copies_folder.iterdir()) == {first, third}
    other_slot.close()
    assert use(b).exists()
    assert sum(path.stat().st_size for path in copies_folder.iterdir()) <= 3 * 2**20


def test_one_process_fetches_at_a_time_and_the_rest_use_what_is_here(client, large):
    copies, [model, _] = Copies(client._db, 100), client.publications()
    here = copies.fetch_model(model)

    with sole_turn(copies.root / "fetching.lock"):
        assert copies.fetch_model(model) == here
        with pytest.raises(NotYetError):
            fetched(copies, large)


def test_a_name_cannot_lead_out_of_the_cache(client, large):
    [model, _] = client.publications()
    outside = replace(model, files=(replace(model.files[0], name="../../x"),))

    with pytest.raises(ModelError, match="damaged in the database"):
        Copies(client._db, 100).fetch_model(outside)
