from speechqueue.workers.speech.loader import Loader

Renderer = Loader
