"""Publishing: from a voice's name and some files to what every worker can fetch, and back."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from speechqueue.domain.errors import InputError
from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.publications import Contents, Publication, PublishedFile
from speechqueue.domain.takes import DEFAULT_LISTENERS
from speechqueue.domain.voices import Model, Voice, kokoro
from speechqueue.jobs.request import check_name
from speechqueue.jobs.text.language import parse_language
from speechqueue.speech.decoding.steps import WholeLayout
from speechqueue.speech.engines import Engine, open_engine, rknn
from speechqueue.speech.engines.fitting import require_fit, require_no_overflow
from speechqueue.speech.engines.rknn_file import is_compiled
from speechqueue.speech.errors import SpeechError
from speechqueue.speech.families import describe_model, family_of, open_weights
from speechqueue.speech.families.identity import digest_model
from speechqueue.speech.families.piper.config import is_hub_name
from speechqueue.speech.files.file import File, expand_user
from speechqueue.speech.listening.weights import open_listener
from speechqueue.speech.plan import Plan
from speechqueue.speech.route import check_window
from speechqueue.storage import voices
from speechqueue.storage.db.database import Database
from speechqueue.storage.publishing import files, publications
from speechqueue.workers.config import ListenerConfig, WorkerConfig, language_code, locate
from speechqueue.workers.published.copies import Copies, link_folder
from speechqueue.workers.published.withdrawing import restart_jobs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Subject:
    """A voice that is to be published, and its model on this host."""

    name: str
    model: Model
    listen: bool = False
    published: Publication | None = None
    """The model's publication, if that is where it came from."""


class Publisher:
    def __init__(self, db: Database, config: WorkerConfig) -> None:
        self._db, self._config = db, config
        self._copies = Copies(db, config.published_cache_mb, wait=True)

    def close(self) -> None:
        self._copies.close()

    def find_subject(self, voice: str, model: str | None = None) -> Subject:
        """Find the model: one that is given, configured, published, added, a path or the hub's."""
        name = check_name("voice", voice).strip() if model else voice.strip()
        known = voices.read_some(self._db, [name]).get(name)
        if model is not None:
            is_namesake = Path(model).name in (name, f"{name}.onnx")  # As if downloaded by hand.
            if (known and known.added) or (_is_hub_voice(name) and not is_namesake):
                raise InputError(
                    f"a hub voice or an added one is named {name!r}; choose another name"
                )
            return Subject(name, Model(locate(model, Path.cwd())))
        if configured := self._config.voices.get(name):
            return Subject(name, configured.weights_model, configured.listen)
        base = known.model if known and known.added else None
        is_path = Path(source := locate(name, Path.cwd())).is_absolute()
        found = publications.read(self._db).find_model(name, base, bool(base))
        if found and not (is_path and found.source == source):  # That may have new files by now.
            with _as_input_errors():
                return Subject(found.name, self._copies.fetch_model(found), found.listen, found)
        if base and Path(base).is_absolute():
            return Subject(name, Model(base))
        if base:  # Its model is published, so that every voice that was added from it is served.
            return self.find_subject(base)
        if is_path:
            own_name = Path(os.path.normpath(source)).name.removesuffix(".onnx")
            return self.find_subject(own_name, source)
        if known and not known.model:
            raise InputError(f"only workers know the model of {name!r}; give --model or --config")
        with _as_input_errors():
            hub_name = describe_model(Model(source)).name  # A blend has one spelling.
        return Subject(name, Model(name)) if hub_name == name else self.find_subject(hub_name)

    def publish_model(self, subject: Subject) -> Publication:
        if subject.published:
            return subject.published
        with _as_input_errors():
            contents, own_files = _read_model(subject)
            voice = describe_model(subject.model)
        is_hubs = subject.name == subject.model.source or _is_hub_voice(subject.name)
        voice = replace(voice, name=subject.name, model_digest=contents.model_digest)
        if subject.listen and voice.language:
            self.publish_listener(parse_language(voice.language).code)
        before = publications.read(self._db)
        added = self._store(
            contents, own_files, replace(voice, model=voice.name if is_hubs else None)
        )
        # Jobs that began with this model at another precision would wait for that for ever.
        restart_jobs(
            self._db,
            before,
            [
                each
                for each in before.versions("model", added.name)[:1]
                if each.model_digest == added.model_digest and each.weights != added.weights
            ],
        )
        return added

    def publish_plan(self, subject: Subject, name: str, plan: Plan) -> Publication:
        """Publish a plan, and its model if that is missing. The plan's `impl` is not read."""
        name = check_name("plan", name).strip()
        if not family_of(subject.model).steps and (plan.first or plan.window):
            raise InputError(f"voice {subject.name!r} decodes whole utterances; give only --main")
        if family_of(subject.model).steps and isinstance(plan.main, tuple):
            raise InputError(f"voice {subject.name!r} decodes any length in steps; give one --main")
        with _as_input_errors():
            engines = _open_engines(subject, plan)
        if len(kinds := {each.target or each.impl for each in engines.values()}) > 1:
            raise InputError(
                f"a plan's engines must be of one kind, not {' and '.join(sorted(kinds))}"
            )
        main, own_files = engines.get("main"), {k: each.file for k, each in engines.items()}
        contents = Contents(
            kind="plan",
            name=subject.name,
            plan=name,
            model_digest=self.publish_model(subject).model_digest,
            files=_list(own_files),
            impl=main.impl if main else "default",
            precision="/".join(dict.fromkeys(e.precision for e in engines.values())) or "fp32",
            target=main.target if main else None,
        )
        return self._store(contents, own_files)

    def publish_listener(self, language: str, model: str | None = None) -> Publication:
        try:
            code = language_code(language)
        except ValueError as error:
            raise InputError(str(error)) from None
        configured = self._config.listeners.get(code)
        if not (model or configured):
            if found := publications.read(self._db).find_listener(code):
                return found
            if code not in DEFAULT_LISTENERS:
                raise InputError(f"{code!r} has no default listener; name a CTC model with --model")
        listener = configured or ListenerConfig(model=DEFAULT_LISTENERS.get(code))
        if model:
            listener = listener.model_copy(update={"model": locate(model, Path.cwd())})
        with _as_input_errors():
            weights = open_listener(listener.weights_model)
        contents = Contents(
            kind="listener",
            name=code,
            model_digest=weights.digest,
            files=_list(own_files := _name_files(weights.files)),
            source=listener.model,
            weights=listener.weights,
            threshold=listener.threshold,
        )
        return self._store(contents, own_files)

    def _store(
        self, contents: Contents, own_files: Mapping[str, File], voice: Voice | None = None
    ) -> Publication:
        while not (added := publications.add(self._db, contents, voice)):
            for listed in contents.files:
                log.info("storing %s", (file := own_files[listed.name]).path)
                with _as_input_errors(), file.path.open("rb") as stream:
                    files.upload(self._db, listed, partial(_read_chunk, file, stream.fileno()))
        return added


def _is_hub_voice(name: str) -> bool:
    return kokoro.names_hub_speaker(name) or is_hub_name(name)


def _read_chunk(file: File, descriptor: int, start: int, size_bytes: int) -> bytes:
    chunk = os.pread(descriptor, size_bytes, start)
    if not file.is_current():
        raise InputError(f"{file.path} changed while it was being published; publish it again")
    return chunk


def _read_model(subject: Subject) -> tuple[Contents, dict[str, File]]:
    """Describe a model as a worker will have it, which is in a folder even if it is the hub's."""
    model, own_files = subject.model, _name_files(open_weights(subject.model).files)
    with TemporaryDirectory() as folder:
        link_folder(Path(folder), {name: file.path.absolute() for name, file in own_files.items()})
        entry = None if family_of(Model(folder)) == family_of(model) else next(iter(own_files))
        digest = digest_model(Model(str(Path(folder, entry or "")), model.weights), download=False)
    contents = Contents(
        kind="model",
        name=subject.name,
        model_digest=digest,
        files=_list(own_files),
        source=model.source,
        entry=entry,
        weights=model.weights,
        listen=subject.listen,
    )
    return contents, own_files


def _open_engines(subject: Subject, plan: Plan) -> dict[str, Engine]:
    """Check that each engine fits the voice. That needs no NPU; each board checks its sound."""
    engines, layout = {}, open_weights(subject.model).layout
    for role, name in plan.artifacts.items():
        file = File.open(expand_user(name).absolute())
        engine = rknn.describe_engine(file) if is_compiled(file.path) else open_engine("onnx", file)
        require_fit(engine, layout, f"the {role} engine")
        require_no_overflow(engine, layout, subject.name)
        if role == "window" and not isinstance(layout, WholeLayout):
            check_window(engine, layout, DEFAULTS["stream_frames_per_event"])
        engines[role] = engine
    return engines


def _name_files(own_files: Sequence[File]) -> dict[str, File]:
    """Name a model's files by their paths within its folder."""
    folder = os.path.commonpath([file.path.parent for file in own_files])
    return {file.path.relative_to(folder).as_posix(): file for file in own_files}


def _list(own_files: Mapping[str, File]) -> tuple[PublishedFile, ...]:
    return tuple(PublishedFile(name, f.digest, f.size_bytes) for name, f in own_files.items())


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except SpeechError as error:
        raise InputError(str(error)) from error
