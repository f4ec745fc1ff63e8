"""CTC models in transformers. `make FOLDER KIND` saves a tiny one, `run MODEL IN OUT` logits."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

TOKENS = ["[PAD]", "|", *"abcdefghijklmnopqrstuvwxyzäöüß"]
TINY = {
    "vocab_size": len(TOKENS),
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 15,
    "num_conv_pos_embedding_groups": 4,
}
KINDS = {
    "xlsr": (
        "Wav2Vec2",
        {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True},
    ),
    "hubert": ("Hubert", {"feat_proj_layer_norm": False}),
}


def make(folder, kind):
    name, fields = KINDS[kind]
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(**TINY, **fields)
    model = getattr(transformers, f"{name}ForCTC")(config)
    for weight in model.parameters():  # Or every bias would be 0, and every norm's weight 1.
        weight.add_(0.1 * torch.randn_like(weight))
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    Path(folder, "vocab.json").write_text(json.dumps({t: id for id, t in enumerate(TOKENS)}))


def run(name, audio_path, logits_path):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    values = extractor(np.load(audio_path), sampling_rate=16_000, return_tensors="pt").input_values
    model = transformers.AutoModelForCTC.from_pretrained(name)
    np.save(logits_path, model(torch.nn.functional.pad(values, (1600, 1600))).logits[0].numpy())


torch.set_grad_enabled(False)
{"make": make, "run": run}[sys.argv[1]](*sys.argv[2:])
