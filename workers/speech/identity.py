"""Telling models apart by their contents, without importing a runtime."""

import hashlib
from collections.abc import Iterable

from speechqueue.workers.speech.families import family_of
from speechqueue.workers.speech.files import File
from speechqueue.workers.speech.records import Model

_opened: dict[Model, list[File]] = {}


def digest_files(files: Iterable[File]) -> str:
    return hashlib.sha256("".join(file.digest for file in files).encode()).hexdigest()


def digest_model(model: Model, *, download: bool) -> str:
    """Raises `ModelError` if its files are not to be had. A repeat costs a `stat` a file."""
    files = _opened.get(model)
    if not files or not all(file.is_current() for file in files):
        paths = family_of(model).module.find_files(model, download)
        files = _opened[model] = [File.open(path) for path in paths]
    return digest_files(files)
