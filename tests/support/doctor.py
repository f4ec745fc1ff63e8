"""`doctor`'s checks of one voice, which is named `v`."""

from speechqueue.workers.config import VoiceConfig, WorkerConfig
from speechqueue.workers.doctor import voices


def check_voice(model, stall_seconds=None, **plans):
    voice = VoiceConfig(model=str(model), plans=plans)
    config = WorkerConfig(min_free_memory_mb=0, stall_seconds=stall_seconds, voices={"v": voice})
    return list(voices.check_voice("v", config))
