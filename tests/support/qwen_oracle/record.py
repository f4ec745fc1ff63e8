"""Records what the official package does, stage by stage, in fp32.

Run by the oracle's Python: `record.py CASES.json OUT.npz`. A case has a `name`, a `model`, a
`text`, a `language` and `max_frames`. For a Base it also has a `clip` (a 24 kHz WAV file) and a
`transcript` or null, and for the others it may have a `speaker` and `instructions`.
"""

import functools
import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import official
import soundfile
import torch
import transformers


@functools.cache
def load(model):
    tts = official.Qwen3TTSModel.from_pretrained(model, dtype=torch.float32)
    # Given a folder, transformers 4.57.3 takes this tokeniser for Mistral's and swaps its
    # pattern. Put back Qwen's own, which the package uses when it is given a hub name.
    tts.processor.tokenizer = transformers.AutoTokenizer.from_pretrained(
        model, fix_mistral_regex=False
    )
    return tts


def clone(tts, case):
    """Encode the clip. The package leaves the half second of silence after it to its caller."""
    samples, rate = soundfile.read(case["clip"], dtype="float32")
    audio = np.pad(samples, (0, rate // 2)), rate
    return tts.create_voice_clone_prompt(audio, case["transcript"], not case["transcript"])


def speak(case, **sampling):
    """Speak a case by the package's method for its model. Returns the clips and their rate."""
    tts = load(case["model"])
    request = {"text": case["text"], "language": case["language"], "non_streaming_mode": True}
    request |= {"max_new_tokens": case["max_frames"] + 1, **sampling}
    if tts.model.tts_model_type == "base":
        return tts.generate_voice_clone(voice_clone_prompt=clone(tts, case), **request)
    request["instruct"] = case.get("instructions")
    if tts.model.tts_model_type == "voice_design":
        return tts.generate_voice_design(**request)
    return tts.generate_custom_voice(speaker=case["speaker"], **request)


def record(case):
    """Speak one case greedily, and return what passed between the package's stages."""
    tts = load(case["model"])
    seen = {}

    def watch(owner, name):
        method = getattr(owner, name)

        def call(*args, **kwargs):
            result = method(*args, **kwargs)
            seen[owner] = kwargs, result
            return result

        return patch.object(owner, name, call)

    with watch(tts.model, "generate"), watch(tts.model.talker, "generate"):
        speak(case, do_sample=False, subtalker_dosample=False)
    fed, _ = seen[tts.model.talker]
    asked, ([codes], [hidden]) = seen[tts.model]
    voice = {name: value for name, [value] in asked.get("voice_clone_prompt", {}).items()}
    lead_in = voice["ref_code"] if voice.get("icl_mode") else codes[:0]
    audio = tts.model.speech_tokenizer.model.decoder(torch.cat([lead_in, codes]).T[None])
    return {
        **({"speaker": voice["ref_spk_embedding"]} if voice else {}),
        "reference_codes": lead_in.T,
        "prompt": fed["inputs_embeds"][0],
        "hidden": hidden,
        "codes": codes.T,
        "audio": audio.flatten()[len(lead_in) * 1920 :],
    }


def record_sampling():
    """One distribution, shaped by the processors that `generate` uses, in its order."""
    logits = torch.randn(1, 2048, generator=torch.Generator().manual_seed(0)) * 2
    history = logits.topk(5).indices
    shape = transformers.LogitsProcessorList(
        [
            transformers.RepetitionPenaltyLogitsProcessor(1.3),
            transformers.TemperatureLogitsWarper(0.7),
            transformers.TopKLogitsWarper(40),
            transformers.TopPLogitsWarper(0.8),
        ]
    )
    chances = shape(history, logits.clone()).softmax(-1)
    return {"logits": logits[0], "history": history[0], "chances": chances[0]}


if __name__ == "__main__":
    with torch.inference_mode():
        records = {case["name"]: record(case) for case in json.loads(Path(sys.argv[1]).read_text())}
    records["sampling"] = record_sampling()
    arrays = {f"{name}/{k}": v.numpy() for name, got in records.items() for k, v in got.items()}
    np.savez(sys.argv[2], **arrays)
