import json
from contextlib import closing
from dataclasses import replace

import pytest

import speechqueue
from speechqueue.jobs.output.captions.cutting import captions
from speechqueue.jobs.settings import Settings
from speechqueue.storage.db.database import Database
from speechqueue.storage.reports.tracks import read_tracks
from support.captions import assert_fit, read_captions

TEXT = (
    "When the last ferry of the evening pulled away from the quay, Dr. Lee stood at the rail with "
    "her coat buttoned to the chin, and watched the lights sink into the fog."
)


@pytest.mark.parametrize("family", ["piper", "kokoro"])
def test_captions_start_with_their_clauses_with_timings_or_without(tmp_path, kokoro_model, family):
    model = kokoro_model if family == "kokoro" else "en_US-ljspeech-medium"
    (config := tmp_path / "worker.toml").write_text(f'voices.v.model = "{model}"')
    with speechqueue.Client() as client:
        client.render(TEXT, tmp_path, batch="b", voice="v", subtitles="srt", config=config)
        client.export("b", tmp_path, subtitles="json")
    with closing(Database(Settings.load().database_url)) as db:
        [track] = read_tracks(db, "b")
        clips = [(segment, replace(clip, word_spans=None)) for segment, clip in track.read()]

    shown = read_captions((tmp_path / "text-1.srt").read_text())
    [sentence] = json.loads((tmp_path / "text-1.json").read_text())
    starts = [round(1000 * w["start"]) for w in sentence["words"] if w["text"] in ("Dr.", "and")]
    estimated = list(captions([(0, replace(track, read=clips.__iter__))]))

    assert_fit(shown, TEXT)
    assert [caption.start_ms for caption in shown] == [0, *starts]
    assert [caption.lines for caption in estimated] == [caption.lines for caption in shown]
    assert [caption.start_ms for caption in estimated[1:]] == pytest.approx(starts, abs=250)
