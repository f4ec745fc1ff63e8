"""Where Celery's own tools find the app: `celery -A speechqueue inspect ping`, and Flower."""

from speechqueue.jobs.broker import make_app
from speechqueue.jobs.settings import Settings

app = make_app(Settings.load().broker_url)
