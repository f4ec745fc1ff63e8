"""Has the official package speak with its default sampling, as a user would.

Run by the oracle's Python: `speak.py CASES.json FOLDER`, with cases as for `record.py`.
"""

import json
import sys
from pathlib import Path

import record
import soundfile
import torch

torch.manual_seed(0)
for case in json.loads(Path(sys.argv[1]).read_text()):
    [audio], rate = record.speak(case)
    soundfile.write(Path(sys.argv[2], f"{case['name']}.wav"), audio, rate)
