"""Text to samples. Nothing here knows of the queue or the database.

From a plan to its loaded contexts:

    plan       parses it
    route      opens the model's `Weights` (see `families`) and each role's engine (see `roles`)
    loader     lists the route's `parts`, has the `guard` admit them, and loads each once

From a segment, which is an `Utterance` here, to its samples:

    pipeline   runs the `acoustic` model, passes its frames on, and keeps the timings
    decoder    feeds them to one of the `decode_functions`, which run `steps`; then checks the audio
"""

import os

# ONNX Runtime reads this as it is imported. Otherwise it keeps a device id and reports its use.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
