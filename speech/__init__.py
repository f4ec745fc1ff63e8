"""Text to samples. Nothing here knows of the queue or the database."""

import os

# ONNX Runtime reads this as it is imported. Otherwise it keeps a device id and reports its use.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
