"""`convert --publish`: building a voice's engines and publishing them as a plan."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from speechqueue.jobs.request import check_name
from speechqueue.jobs.settings import Settings
from speechqueue.speech.plan import Plan
from speechqueue.storage.db.database import Database
from speechqueue.workers.config import load_config
from speechqueue.workers.converting import Conversion, ConvertOptions, convert_model
from speechqueue.workers.published.publisher import Publisher


def convert_and_publish(
    voice: str,
    plan: str,
    settings: Settings,
    options: ConvertOptions,
    on_stage: Callable[[str], None],
) -> Conversion:
    """Convert the model that `publish` finds. The database is tried before minutes of work."""
    check_name("plan", plan)
    with (
        closing(Database(settings.database_url)) as db,
        closing(Publisher(db, load_config(settings.config))) as publisher,
    ):
        subject = publisher.find_subject(voice)
        conversion = convert_model(subject.name, subject.model, options, on_stage)
        on_stage("publishing")
        engines = Plan.of_files([built.path for built in conversion.builds])
        publication = publisher.publish_plan(subject, plan, engines)
    return replace(conversion, publication=publication)
