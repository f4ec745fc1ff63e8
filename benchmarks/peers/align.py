"""Where wav2vec2 hears each word. It runs in the environment that `.ci/install-qwen-oracle` makes.

Standard input is JSON: pairs of a list of words and a WAV path. Standard output has a list for each
pair, with the start and end in seconds of each word that was heard as written, or else null.
"""

import json
import re
import sys
from difflib import SequenceMatcher

import librosa
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

NAME, RATE, FRAME_SECONDS = "facebook/wav2vec2-base-960h", 16_000, 0.02

processor, model = Wav2Vec2Processor.from_pretrained(NAME), Wav2Vec2ForCTC.from_pretrained(NAME)
found = []
for words, path in json.load(sys.stdin):
    audio = processor(librosa.load(path, sr=RATE)[0], sampling_rate=RATE, return_tensors="pt")
    with torch.no_grad():
        letters = model(audio.input_values).logits[0].argmax(-1)
    heard = processor.decode(letters, output_word_offsets=True).word_offsets
    written = [re.sub(r"[^A-Z']", "", word.upper()) for word in words]
    spans = [None] * len(words)
    matcher = SequenceMatcher(None, written, [word["word"] for word in heard], False)
    for first, heard_first, count in matcher.get_matching_blocks():
        spans[first : first + count] = [
            [float(word[edge] * FRAME_SECONDS) for edge in ("start_offset", "end_offset")]
            for word in heard[heard_first : heard_first + count]
        ]
    found.append(spans)
print(json.dumps(found))
