"""What is known of a voice's graph without loading it."""

from dataclasses import dataclass

MAX_SEGMENT_FRAMES = 16_000
"""Three minutes: a segment at the cap, at a quarter of the speed, with half as much to spare."""


@dataclass
class GraphInfo:
    acoustic_bytes: int
    decoder_bytes: int = 0
    """0 if the voice cannot be cut, and so is all acoustic model."""
    samples_per_frame: int = 1
    latent_channels: int = 0
    speaker_channels: int = 0
    delay_samples: int = 0
    cache_size: int = 0
    unsupported: str | None = None
    """Why the decoder cannot be read as layers, and so has no step graph."""
    fused_decoder_bytes: int = 0
    """The decoder's weights as packed for the kernels, or 0 if it does not fit them."""
    fused_flow_bytes: int = 0
    unfused: str | None = None
    """Why the decoder does not fit them."""
