"""Exit with a message unless a worker could start with the environment's settings.

The database comes last, because opening it migrates it, after which only this version can run.
"""

import sys
from contextlib import closing

from speechqueue.domain.errors import SpeechQueueError
from speechqueue.jobs.broker import make_app, ping
from speechqueue.jobs.settings import Settings
from speechqueue.server.access import Access
from speechqueue.storage.db.database import Database
from speechqueue.workers.config import load_config


def check(settings: Settings) -> None:
    load_config(settings.config)
    Access(token=settings.token)
    if settings.broker_url:
        with make_app(settings.broker_url) as app:
            ping(app)
    with closing(Database(settings.database_url)) as db:
        db.now()


if __name__ == "__main__":
    try:
        check(Settings.load())
    except SpeechQueueError as error:
        sys.exit(str(error))
