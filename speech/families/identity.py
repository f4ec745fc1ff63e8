"""Telling models apart by their contents, without importing a runtime."""

import hashlib
from collections.abc import Sequence

from speechqueue.domain.voices import Model
from speechqueue.speech.families import check_host, family_of
from speechqueue.speech.files.file import File

_opened: dict[Model, tuple[list[File], str]] = {}


def digest_files(model: Model, files: Sequence[File]) -> str:
    parts = [file.digest for file in files]
    if revision := getattr(family_of(model).module, "revision", None):
        parts.append(revision([file.path for file in files]))
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def digest_model(model: Model, *, download: bool) -> str:
    """Digest a model's files, or raise `ModelError` without them. A repeat only `stat`s them.

    With `download` it is about to be run, so a model that this host cannot run is refused first.
    """
    if download:
        check_host(model)
    if model not in _opened or not all(file.is_current() for file in _opened[model][0]):
        files = [File.open(path) for path in family_of(model).module.find_files(model, download)]
        _opened[model] = files, digest_files(model, files)
    return _opened[model][1]
