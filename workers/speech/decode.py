from speechqueue.workers.speech.decode_functions import *  # noqa: F403
