"""Times the official package. Run by the oracle's Python: `speed.py MODEL CLIP TEXT...`."""

import json
import sys
from functools import partial
from time import perf_counter

import record

model, clip, *texts = sys.argv[1:]
tts = record.load(model)
voice = record.clone(tts, {"clip": clip, "transcript": None})
speak = partial(tts.generate_voice_clone, voice_clone_prompt=voice, non_streaming_mode=True)
speak("Hm")  # Pages the weights in.

figures = {}
for name, groups in {"one at a time": [[text] for text in texts], "batched": [texts]}.items():
    started = perf_counter()
    clips = [speak(group)[0] for group in groups]
    figures[name] = perf_counter() - started, [len(audio) for group in clips for audio in group]
print(json.dumps(figures))
