"""The client's methods that publish. They import what opens models only when they are called."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from speechqueue.domain.errors import InputError
from speechqueue.domain.options import PathLike
from speechqueue.domain.publications import Publication
from speechqueue.jobs.remote import needs_database

if TYPE_CHECKING:
    from speechqueue.client.backends import Backend
    from speechqueue.client.backends.local import LocalBackend
    from speechqueue.storage.db.database import Database
    from speechqueue.workers.published.publisher import Publisher


class Publishing:
    _backend: Backend[Any]
    _local: LocalBackend | None
    """The back end again, unless that is a server."""

    @property
    def _db(self) -> Database:
        return self._require_local().db

    def _require_local(self) -> LocalBackend:
        if self._local is None:
            raise needs_database()
        return self._local

    def publications(self) -> list[Publication]:
        """List every version that is published, by voice and plan, the newest of each first."""
        listed = self._backend.publications()
        return sorted(listed, key=lambda p: (p.kind == "listener", p.name, p.plan or ""))

    def publish(
        self,
        voice: PathLike,
        *,
        model: PathLike | None = None,
        plan: str | None = None,
        main: PathLike | Sequence[PathLike] | None = None,
        first: PathLike | None = None,
        window: PathLike | None = None,
        built_in: bool = False,
        config: PathLike | None = None,
    ) -> Publication:
        """Store a voice's model for every worker, and with `plan` also that plan and its engines.

        `voice` is a hub name, a path, or a configured, added or published voice; or with `model`,
        the name to give that. It returns the plan's version, or with no plan the model's.
        """
        from speechqueue.speech.plan import Plan

        listed = [main] if isinstance(main, str | os.PathLike) else main or ()
        mains = [os.fspath(path) for path in listed]
        if plan is None and (mains or first or window or built_in):
            raise InputError("engines belong to a plan; name it with --plan")
        if plan is not None and (bool(mains) == built_in or (built_in and (first or window))):
            raise InputError("a plan takes either its engines, with --main, or --built-in")
        engines = Plan.of_files(mains, _text(first), _text(window))
        with self._publisher(config) as publisher:
            subject = publisher.find_subject(os.fspath(voice), _text(model))
            if plan is None:
                return publisher.publish_model(subject)
            return publisher.publish_plan(subject, plan, engines)

    def publish_listener(
        self, language: str, model: PathLike | None = None, *, config: PathLike | None = None
    ) -> Publication:
        """Store a language's listener: `model`, or else the configured one or the default."""
        with self._publisher(config) as publisher:
            return publisher.publish_listener(language, _text(model))

    def roll_back(
        self, voice: str | None = None, plan: str | None = None, *, listener: str | None = None
    ) -> list[Publication]:
        """Withdraw the newest version of a plan, model or listener that has an earlier one."""
        from speechqueue.workers.published.withdrawing import withdraw

        return withdraw(self._db, voice, plan, listener, only_newest=True)

    def withdraw(
        self,
        voice: str | None = None,
        plan: str | None = None,
        *,
        listener: str | None = None,
        version: int | None = None,
    ) -> list[Publication]:
        """Withdraw one version or all, and return them. A model takes its plans with it."""
        from speechqueue.workers.published.withdrawing import withdraw

        return withdraw(self._db, voice, plan, listener, version)

    @contextmanager
    def _publisher(self, config: PathLike | None) -> Iterator[Publisher]:
        local = self._require_local()
        from speechqueue.workers.published.publisher import Publisher

        with closing(Publisher(local.db, local.load_config(config))) as publisher:
            yield publisher


def _text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)
