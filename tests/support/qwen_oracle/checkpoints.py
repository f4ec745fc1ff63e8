"""Writes Qwen3-TTS checkpoints with random weights, from the official classes.

Run by the oracle's Python: `checkpoints.py FOLDER KIND...`. The files, tensor names and
number types are those of the published checkpoints.

tiny          a Base that makes about one frame for each token of its text
projected     the same, with a talker wider than its predictor, as in the 1.7B
custom        a CustomVoice like `projected`, which calls itself a 1.7B
custom_small  a CustomVoice like `tiny`, which calls itself a 0.6B
design        a VoiceDesign like `projected`
endless       a Base that never emits the end token
full          a Base with the sizes of the 0.6B, which makes exactly one frame for each token
"""

import itertools
import json
import sys
from pathlib import Path

import official
import torch
from safetensors.torch import save_file
from tokenizers import ByteLevelBPETokenizer
from transformers import EncodecFeatureExtractor
from transformers.modeling_utils import no_init_weights

PAD, BEGIN, END = 2148, 2149, 2150
LANGUAGES = {"english": 2050, "german": 2053, "chinese": 2055, "russian": 2069}
SPEAKERS = {
    "codec_language_id": LANGUAGES | {"sichuan_dialect": 2062},
    "spk_id": {"serena": 3066, "uncle_fu": 3010, "eric": 2875},
    "spk_is_dialect": {"serena": False, "uncle_fu": False, "eric": "sichuan_dialect"},
}
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<tts_pad>", "<tts_bos>", "<tts_eos>"]
CORPUS = "assistant " * 9 + "the ferry's there, then the other. на столе стоит старая лампа, и она"


def layers(count, hidden, mlp, heads, kv_heads, head_dim):
    return {
        "num_hidden_layers": count,
        "hidden_size": hidden,
        "intermediate_size": mlp,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_dim,
    }


TINY = {
    "talker": layers(3, 64, 128, 4, 2, 32) | {"text_hidden_size": 48, "text_vocab_size": 320},
    "predictor": layers(2, 64, 128, 4, 2, 32),
    "speaker": {"enc_channels": [32, 32, 32, 32, 96], "enc_attention_channels": 16},
    "encoder": layers(2, 32, 64, 2, 2, 16)
    | {"num_filters": 4, "upsample_groups": 32, "num_quantizers": 17}
    | {"codebook_dim": 16, "vector_quantization_hidden_dimension": 16},
    "decoder": layers(2, 32, 64, 4, 4, 16)
    | {"codebook_dim": 32, "latent_dim": 48, "decoder_dim": 64},
}
FULL = {
    "talker": layers(28, 1024, 3072, 16, 8, 128)
    | {"text_hidden_size": 2048, "text_vocab_size": 151936},
    "predictor": layers(5, 1024, 3072, 16, 8, 128),
    "speaker": {},
    "encoder": {},
    "decoder": layers(8, 512, 1024, 16, 16, 64) | {"codebook_dim": 512},
}
PROJECTED = TINY | {"talker": TINY["talker"] | {"hidden_size": 128}}
KINDS = {
    "tiny": (TINY, "base", "0b6"),
    "projected": (PROJECTED, "base", "1b7"),
    "custom": (PROJECTED, "custom_voice", "1b7"),
    "custom_small": (TINY, "custom_voice", "0b6"),
    "design": (PROJECTED, "voice_design", "1b7"),
    "endless": (TINY, "base", "0b6"),
    "full": (FULL, "base", "0b6"),
}


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1))


def write_tokenizer(folder, size):
    """A few learned merges, then idle ones, so that it takes the memory of a real vocabulary."""
    learner = ByteLevelBPETokenizer()
    learner.train_from_iterator([CORPUS], vocab_size=290, min_frequency=1, show_progress=False)
    learned = json.loads(learner.to_str())["model"]
    vocab, merges = learned["vocab"], learned["merges"]
    rare = list(vocab)[130:200]
    pairs = itertools.product(rare, rare)
    triples = ((a + b, c) for a, b, c in itertools.product(rare, rare, rare))
    for left, right in itertools.chain(pairs, triples):
        if len(vocab) < size - len(SPECIAL) and left + right not in vocab:
            vocab[left + right] = len(vocab)
            merges.append((left, right))
    special = {token: len(vocab) + i for i, token in enumerate(SPECIAL)}
    write_json(folder / "vocab.json", vocab)
    lines = ["#version: 0.2", *(" ".join(pair) for pair in merges)]
    (folder / "merges.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    added = {i: {"content": token, "special": True} for token, i in special.items()}
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added},
    )
    return special


def model_config(sizes, model_type, model_size, special):
    shared = {"num_code_groups": 16, "rope_theta": 1e6, "rms_norm_eps": 1e-6}
    third = sizes["talker"]["head_dim"] // 6
    sections = [sizes["talker"]["head_dim"] // 2 - 2 * third, third, third]
    speaker_encoder = sizes["speaker"] | {"enc_dim": sizes["talker"]["hidden_size"]}
    return {
        "model_type": "qwen3_tts",
        "tokenizer_type": "qwen3_tts_tokenizer_12hz",
        "tts_model_type": model_type,
        "tts_model_size": model_size,
        "im_start_token_id": special["<|im_start|>"],
        "im_end_token_id": special["<|im_end|>"],
        **{f"tts_{name}_token_id": special[f"<tts_{name}>"] for name in ("pad", "bos", "eos")},
        **({"speaker_encoder_config": speaker_encoder} if model_type == "base" else {}),
        "talker_config": {
            **sizes["talker"],
            **shared,
            "vocab_size": 3072,
            "code_predictor_config": sizes["predictor"] | shared | {"vocab_size": 2048},
            "rope_scaling": {
                "rope_type": "default",
                "interleaved": True,
                "mrope_section": sections,
            },
            "codec_pad_id": PAD,
            "codec_bos_id": BEGIN,
            "codec_eos_token_id": END,
            "codec_think_id": 2154,
            "codec_nothink_id": 2155,
            "codec_think_bos_id": 2156,
            "codec_think_eos_id": 2157,
            "codec_language_id": LANGUAGES,
            "spk_id": {},
            "spk_is_dialect": {},
            **(SPEAKERS if model_type == "custom_voice" else {}),
        },
    }


def randomise(model):
    """Leave no weight at zero or one, where a mistake in its use would not show."""
    for name, tensor in model.state_dict().items():
        if "embedding_sum" in name or "embed_sum" in name:
            tensor.normal_(0, 0.25)
        elif "embedding" in name:
            tensor.normal_(0, 0.02)
        elif tensor.ndim > 1:
            tensor.normal_(0, 0.64 / tensor[0].numel() ** 0.5)  # The official 0.02 at width 1024.
        elif name.endswith(("scale", "gamma")):
            tensor.uniform_(0.2, 0.6)
        elif name.endswith(("alpha", "beta")):
            tensor.normal_(0, 0.3)
        elif name.endswith("bias"):
            tensor.normal_(0, 0.005)
        else:
            tensor.uniform_(0.8, 1.2)


def stop_after_the_text(model, text_pad):
    """Wire the talker to end once its frames, a recording's included, number its text's tokens.

    Channel 0 of its input votes: each token against the end, and each frame for it. One head of
    the first layer averages the votes into channel 1, which only the end token's logit reads.
    """
    talker, layers = model.talker, model.talker.model.layers
    first = talker.model.codec_embedding.weight
    codebooks = [first, *(table.weight for table in talker.code_predictor.model.codec_embedding)]
    writers = [talker.text_projection.linear_fc2]
    writers += [part for layer in layers for part in (layer.self_attn.o_proj, layer.mlp.down_proj)]
    writers += [model.speaker_encoder.fc] if model.speaker_encoder else []
    for tensor in (*(t for part in writers for t in part.parameters()), *(c.T for c in codebooks)):
        tensor[:2] = 0

    def vote(codes, beside, weight):
        """The layer divides by its input's norm, so a vote is scaled to that."""
        share = weight / 10
        first[codes, 0] = beside.norm(dim=-1).mean() * share / (1 - share**2) ** 0.5

    text = talker.text_projection(talker.model.text_embedding.weight[[text_pad, *range(90)]])
    vote(slice(2048), text[0] + sum(codebook[:2048] for codebook in codebooks), 1)
    vote(PAD, text[1:] + first[PAD], -1)
    vote(BEGIN, text[0] + first[BEGIN], 2.5)  # Outweighs the tokens that open and close the text.

    attention = layers[0].self_attn
    attention.q_proj.weight[: attention.head_dim] = 0
    attention.v_proj.weight[0] = talker.codec_head.weight[END] = 0
    attention.v_proj.weight[0, 0] = 1
    attention.o_proj.weight[1, 0] = 3  # Enough to outlast the rounding of 8-bit activations.
    talker.codec_head.weight[END, 1] = 1e5


def write_model(folder, kind):
    special = write_tokenizer(folder, KINDS[kind][0]["talker"]["text_vocab_size"])
    config = model_config(*KINDS[kind], special)
    write_json(folder / "config.json", config)
    write_json(folder / "generation_config.json", {"do_sample": True, "temperature": 0.9})
    model = official.Qwen3TTSForConditionalGeneration(official.Qwen3TTSConfig(**config))
    randomise(model)
    if kind == "endless":
        model.talker.codec_head.weight[END] = 0  # Never among the 50 likeliest.
    else:
        stop_after_the_text(model, config["tts_pad_token_id"])
    save_file(model.bfloat16().state_dict(), folder / "model.safetensors", {"format": "pt"})


def write_speech_tokenizer(folder, sizes):
    folder.mkdir()
    config = official.Qwen3TTSTokenizerV2Config(sizes["encoder"], sizes["decoder"])
    write_json(folder / "config.json", config.to_dict())
    EncodecFeatureExtractor().save_pretrained(folder)
    model = official.Qwen3TTSTokenizerV2Model(config).eval()
    randomise(model)
    model.encoder.encoder.layers[0].conv.weight *= 100  # So that the clip outweighs the biases.
    last = model.decoder.decoder[-1].conv
    for _ in range(3):  # Centre the audio and bring it to the level of speech.
        audio = model.decoder(torch.randint(2048, (1, 16, 4)))
        last.bias -= audio.mean()
        last.weight *= 0.1 / audio.std()
        last.bias *= 0.1 / audio.std()
    save_file(model.state_dict(), folder / "model.safetensors", {"format": "pt"})


if __name__ == "__main__":
    for kind in sys.argv[2:]:
        folder = Path(sys.argv[1], kind)
        folder.mkdir(parents=True)
        torch.manual_seed(0)
        with torch.no_grad(), no_init_weights():
            write_speech_tokenizer(folder / "speech_tokenizer", KINDS[kind][0])
            write_model(folder, kind)
