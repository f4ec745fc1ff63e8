"""Audio by range and by segment, and batches as zips."""

import csv
import io
import random
import tracemalloc
import zipfile
from dataclasses import replace

import httpx
import pytest
import soundfile

from speechqueue.storage.reports import tracks
from support.queue import RATE, claim, finish, job, queue, rendered

AUDIO = "/v1/batches/b/audio/j"


def noise(samples, seed):
    made, pcm = rendered(), random.Random(seed).randbytes(2 * samples)
    return replace(made, pcm=pcm, sample_rate=8000)


def store(site, segments, samples, name="j"):
    lane = queue(site.db, job(name, [f"Part {n}." for n in range(segments)]))
    finish(site.db, claim(site.db, lane, segments), *(noise(samples, n) for n in range(segments)))


@pytest.mark.parametrize("format", ["wav", "mp3"])
def test_any_range_is_that_part_of_the_exported_file(database_url, site, format):
    store(site, 10, 101)
    whole = site.service.audio("b", "j", format)
    size, draw = len(whole), random.Random(0)
    starts = [0, 43, 44, 45, 245, 246, 247, size - 1, *draw.sample(range(size), 8)]

    assert site.get(f"{AUDIO}?format={format}").content == whole
    for start in starts:
        last = draw.randrange(start, size + 50)
        part = site.get(f"{AUDIO}?format={format}", headers={"Range": f"bytes={start}-{last}"})
        assert (part.status_code, part.content) == (206, whole[start : last + 1])
        assert part.headers["content-range"] == f"bytes {start}-{min(last, size - 1)}/{size}"


def test_ranges_and_validators_follow_http(site):
    store(site, 2, 100)
    whole = site.get(AUDIO)
    tag, size = whole.headers["etag"], len(whole.content)

    def get(range, **more):
        answer = site.get(AUDIO, headers={"Range": range, **more})
        return answer.status_code, answer.content

    assert get("bytes=-10") == (206, whole.content[-10:])
    assert get("bytes=10-", **{"If-Range": tag}) == (206, whole.content[10:])
    assert get("bytes=10-", **{"If-Range": '"older"'}) == (200, whole.content)
    assert {get(odd) for odd in ("bytes=0-1,5-6", "bytes=9-2", "bytes=-", "x")} == {get("")}
    assert get(f"bytes={size}-")[0] == get("bytes=-0")[0] == 416
    assert get("", **{"If-None-Match": tag}) == (304, b"")
    assert site.head(AUDIO).headers["content-length"] == str(size)


def test_a_segment_can_be_had_while_the_rest_renders(site):
    finish(site.db, claim(site.db, queue(site.db, job("j", "abc")), 2))

    second = soundfile.info(io.BytesIO(site.get(f"{AUDIO}?segment=2").content))
    assert second.frames == RATE * 1.25
    for path in (AUDIO, f"{AUDIO}?segment=3"):
        assert (site.get(path).status_code, site.get(path).headers["retry-after"]) == (409, "1")
    site.post("/v1/batches/b/cancel")
    assert "retry-after" not in site.get(f"{AUDIO}?segment=3").headers


def test_a_name_stays_text_in_the_header(site):
    store(site, 1, 10, name='a/"x"; é%0A')
    answer = site.get("/v1/batches/b/audio/a/%22x%22%3B%20%C3%A9%250A")
    assert answer.headers["content-disposition"] == (
        "inline; filename=\"a_x__ __0A.wav\"; filename*=UTF-8''a_x_%3B%20%C3%A9%250A.wav"
    )


def test_a_zip_holds_what_an_export_writes(site, tmp_path):
    store(site, 3, 500, name="menu/ü")
    queue(site.db, job("later", ["=1+1"]))
    site.service.export("b", tmp_path / "out", format="mp3", subtitles="srt")

    archive = zipfile.ZipFile(
        io.BytesIO(site.get("/v1/batches/b/zip?format=mp3&subtitles=srt").content)
    )

    assert archive.namelist() == ["menu/ü.mp3", "menu/ü.srt", "results.csv"]
    for name in archive.namelist():
        assert archive.read(name) == (tmp_path / "out" / name).read_bytes()
    rows = list(csv.DictReader(archive.read("results.csv").decode("utf-8-sig").splitlines()))
    assert (rows[1]["state"], rows[1]["text"]) == ("queued", "'=1+1")


@pytest.mark.parametrize("path", [AUDIO, "/v1/batches/b/zip"])
def test_long_audio_is_never_whole_in_memory(site, path):
    store(site, 200, 100_000)
    site.head(AUDIO)
    tracemalloc.start()
    try:
        with site.stream("GET", path) as answer:
            size = sum(map(len, answer.iter_raw()))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert size > 40_000_000 and peak < size / 4


def test_a_download_whose_job_is_deleted_midway_does_not_look_whole(site, monkeypatch):
    store(site, 20, 100_000)
    read_rows = tracks.read_rows

    def deleting(*where):
        for segment, clip in read_rows(*where):
            yield segment, clip
            if segment.text == "Part 4.":
                site.service.delete("b")

    monkeypatch.setattr(tracks, "read_rows", deleting)
    with pytest.raises(httpx.RemoteProtocolError):
        site.get("/v1/batches/b/zip")
