"""After any order of changes, an export equals a fresh render of what the user last asked for."""

import csv
import itertools
from contextlib import ExitStack

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import speechqueue
from support.piper_voice import make_tiny_voice
from support.slots import HandWorker

TEXT = st.sampled_from(["One.", "Two.", "Three.", "One. Two."])
TEXTS = st.lists(TEXT, min_size=1, max_size=3)
ROWS = st.lists(
    st.tuples(st.sampled_from(["a", "b", "menu/c"]), TEXT),
    min_size=1,
    unique_by=lambda row: row[0],
)
HOW = st.sampled_from([{}, {"add": True}, {"replace": True}])
FORMATS = "wav", "flac", "m4b"


class Wish:
    """The batch as the manual says it should be: each job's text by its id, in order."""

    def __init__(self):
        self.jobs = {}

    def submit(self, jobs, how, file=None):
        own = [id for id in self.jobs if file and id.startswith(f"{file}-")]
        dropped = self.jobs if "replace" in how else [] if how else own
        order = [id for id in self.jobs if id in jobs or id not in dropped]
        end = max((order.index(id) + 1 for id in own if id in order), default=len(order))
        order[end:end] = [id for id in jobs if id not in order]
        submitted = iter(jobs)
        order = [next(submitted) if id in jobs else id for id in order]
        self.jobs = {id: (self.jobs | jobs)[id] for id in order}

    def name(self, texts):
        held = {id: text for id, text in self.jobs.items() if id.startswith("text-")}
        numbers = itertools.count(max((int(id[5:]) for id in held), default=0) + 1)
        named = {}
        for text in texts:
            same = (id for id in held if held[id] == text and id not in named)
            named[next(same, None) or f"text-{next(numbers)}"] = text
        return named


def read_folder(folder):
    files = {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("[!.]*")
        if path.is_file()
    }
    rows = csv.DictReader(files.pop("results.csv").decode("utf-8-sig").splitlines())
    columns = "id", "text", "state", "samples", "model_digest"
    return files, [[row[name] for name in columns] for row in rows]


@pytest.fixture
def configs(tmp_path):
    for seed in (0, 1):
        model = make_tiny_voice(tmp_path, name=f"voice{seed}", seed=seed)
        (tmp_path / f"{seed}.toml").write_text(f'voices.narrator.model = "{model}"')
    return [tmp_path / "0.toml", tmp_path / "1.toml"]


@pytest.fixture
def render_afresh(configs, tmp_path, monkeypatch):
    """Each model has a database of its own, where no batch has a past and no clip is reused."""

    def render(model, batch, jobs, out):
        client, worker = queues[model]
        rows = [{"id": id, "text": text} for id, text in jobs.items()]
        client.submit(rows, voice="narrator", batch=batch, no_reuse=True)
        worker.drain()
        for format in FORMATS:
            client.export(batch, out, format=format, subtitles="srt")
        client.delete(batch)

    with ExitStack() as stack:
        queues = []
        for config in configs:
            with monkeypatch.context() as patch:
                patch.setenv("SPEECHQUEUE_DATABASE_URL", f"sqlite:///{config}.db")
                queues.append([stack.enter_context(speechqueue.Client()), HandWorker(config)])
                stack.enter_context(queues[-1][1])
        yield render


def test_each_export_equals_a_fresh_render(database_url, configs, render_afresh, tmp_path):
    numbers = itertools.count()

    class History(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.batch, self.wish = f"batch{next(numbers)}", Wish()
            self.model, self.worker = 0, HandWorker(configs[0])
            self.begun_with = None
            """The model that has spoken in the batch since it was last asked for another."""

        def submit(self, inputs, jobs, how, file=None):
            before = len(self.wish.jobs)
            said = client.submit(inputs, voice="narrator", batch=self.batch, **how)
            self.wish.submit(jobs, how, file)
            assert said.jobs + said.kept == before + said.added - said.dropped
            assert said.jobs + said.kept == len(self.wish.jobs)
            if self.begun_with != self.model:
                self.begun_with = None

        @initialize(rows=ROWS)
        def begin(self, rows):
            self.submit_rows(rows, {})

        @rule(rows=ROWS, how=HOW)
        def submit_rows(self, rows, how):
            self.submit([{"id": id, "text": text} for id, text in rows], dict(rows), how)

        @rule(texts=TEXTS, how=HOW)
        def submit_texts(self, texts, how):
            self.submit(texts, self.wish.name(texts), how)

        @rule(name=st.sampled_from("pq"), texts=TEXTS, how=HOW)
        def submit_numbered_file(self, name, texts, how):
            (path := tmp_path / f"{name}.csv").write_text("\n".join(["text", *texts]))
            jobs = {f"{name}-{number:06}": text for number, text in enumerate(texts, 1)}
            self.submit(path, jobs, how, name)

        @rule()
        def render_a_bundle(self):
            if self.worker.wake() and self.begun_with is None:
                self.begun_with = self.model

        @rule()
        def change_the_model(self):
            self.stop_worker()
            self.model = 1 - self.model
            self.worker = HandWorker(configs[self.model])

        @rule(format=st.sampled_from(FORMATS), subtitles=st.sampled_from([None, "srt"]))
        def export(self, format, subtitles):
            self.render_a_bundle()
            self.worker.drain()
            if self.begun_with != self.model:  # What is left needs the batch's own model.
                with HandWorker(configs[self.begun_with], "earlier") as earlier:
                    earlier.drain()
                    earlier.sign_off()
            out, fresh = tmp_path / self.batch, tmp_path / f"fresh{next(numbers)}"
            client.export(self.batch, out, format=format, subtitles=subtitles)
            render_afresh(self.begun_with, self.batch, self.wish.jobs, fresh)

            (files, rows), (fresh_files, fresh_rows) = read_folder(out), read_folder(fresh)
            assert rows == fresh_rows
            # Earlier exports' files in other formats may stay, but only if they are still right.
            assert [name for name in files if files[name] != fresh_files.get(name)] == []
            assert {name for name in fresh_files if name.endswith(format)} <= files.keys()

        def stop_worker(self):
            with self.worker:
                self.worker.sign_off()

        def teardown(self):
            try:
                if self.wish.jobs:
                    self.export("wav", None)
                    client.delete(self.batch)
            finally:
                self.stop_worker()

    with speechqueue.Client() as client:
        quick = settings(max_examples=15, stateful_step_count=16, phases=[Phase.generate])
        run_state_machine_as_test(History, settings=quick)
