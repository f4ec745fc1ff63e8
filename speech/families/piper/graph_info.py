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
    rewritten_bytes: int = 0
    """The decoder's weights after the rewrites."""
    unsupported: str | None = None
    """Why the decoder cannot be rewritten, and so has no step graph."""
