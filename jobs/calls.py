from speechqueue.jobs.live import LiveJob
from speechqueue.jobs.live import UnavailableError as UnavailableError
from speechqueue.jobs.live import usual_voice as usual_voice


class Call(LiveJob):
    hang_up = LiveJob.cancel
