"""What `--preset acx` sets, and which other values would still be within ACX's rules."""

from collections.abc import Mapping
from typing import Any

ACX = {
    "format": "mp3",
    "sample_rate": 44_100,
    "bitrate": 192,
    "peak": -3.5,
    "head_silence": 1.5,
    "tail_silence": 3,
    "room_tone": -75,
}


def refuse_contradictions(options: Mapping[str, Any]) -> None:
    """Raise a `ValueError` for an option that would break one of the rules."""
    needs = {
        "format": ("mp3", options["format"] == "mp3"),
        "sample_rate": ("44100", options["sample_rate"] == 44_100),
        "bitrate": ("192 or more", options["bitrate"] >= 192),
        "loudness": ("left out, as ACX goes by RMS", options["loudness"] is None),
        "peak": ("-3 or lower", options["peak"] <= -3),
        "head_silence": ("from 1 to 5", 1 <= options["head_silence"] <= 5),
        "tail_silence": ("from 1 to 5", 1 <= options["tail_silence"] <= 5),
        "room_tone": ("below -60", options["room_tone"] < -60),
    }
    for name, (needed, is_met) in needs.items():
        if not is_met:
            raise ValueError(f"with the preset acx, {name} must be {needed}")
