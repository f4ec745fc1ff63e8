from speechqueue.workers.voices import add_voice
from speechqueue.workers.voices import register_voices as register

__all__ = ["add_voice", "register"]
