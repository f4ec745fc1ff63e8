from speechqueue.jobs.keywords import ExportValues  # noqa: F401
