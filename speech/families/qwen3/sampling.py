"""Chooses a frame's codes from logits, by the official package's rules."""

import hashlib
from dataclasses import dataclass

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.families.qwen3.config import GenerationConfig

MIN_FRAMES = 2
CONTROL_TOKENS = 1024
"""The talker's vocabulary ends with this many tokens that are not codes."""


@dataclass(frozen=True)
class SamplingRule:
    sampled: bool
    temperature: float
    top_k: int
    """0 is no limit."""
    top_p: float

    def chances(self, logits: Array) -> tuple[Array, Array]:
        """The tokens that may be drawn, likeliest first, and their probabilities."""
        count = min(self.top_k or len(logits), len(logits))
        tokens = np.argpartition(logits, -count)[-count:]
        tokens = tokens[np.argsort(-logits[tokens], kind="stable")]
        odds = np.exp((logits[tokens] - logits[tokens[0]]).astype(np.float64) / self.temperature)
        kept = np.searchsorted(np.cumsum(odds), self.top_p * odds.sum()) + 1
        return tokens[:kept], odds[:kept] / odds[:kept].sum()


class Sampler:
    """Draws the codes for one take of a segment, from its seed and text and never its bundle."""

    def __init__(
        self, config: GenerationConfig, end_token: int, text: str, seed: str, greedy: bool
    ) -> None:
        self._first_rule = SamplingRule(
            config.do_sample and not greedy, config.temperature, config.top_k, config.top_p
        )
        self._later_rule = SamplingRule(
            config.subtalker_dosample and not greedy,
            config.subtalker_temperature,
            config.subtalker_top_k,
            config.subtalker_top_p,
        )
        self._penalty = config.repetition_penalty
        self._end_token = end_token
        digest = hashlib.sha256(f"{seed}\n{text}".encode()).digest()
        self._random = np.random.default_rng(int.from_bytes(digest))

    def first_code(self, logits: Array, history: list[int]) -> int | None:
        """Draw the talker's code after those of `history`, or None at the end of the speech."""
        logits = penalised(logits, history, self._penalty)
        end_logit = logits[self._end_token]
        logits[-CONTROL_TOKENS:] = -np.inf
        if len(history) >= MIN_FRAMES:
            logits[self._end_token] = end_logit
        token = self._draw(self._first_rule, logits)
        return None if token == self._end_token else token

    def later_code(self, logits: Array) -> int:
        """Draw one of the code predictor's codes."""
        return self._draw(self._later_rule, logits)

    def _draw(self, rule: SamplingRule, logits: Array) -> int:
        if not rule.sampled:
            return int(logits.argmax())
        tokens, chances = rule.chances(logits)
        return int(tokens[np.searchsorted(np.cumsum(chances[:-1]), self._random.random())])


def penalised(logits: Array, history: list[int], penalty: float) -> Array:
    """A copy in which the tokens of `history` are less likely."""
    logits = logits.copy()
    seen = logits[history]
    logits[history] = np.where(seen < 0, seen * penalty, seen / penalty)
    return logits
