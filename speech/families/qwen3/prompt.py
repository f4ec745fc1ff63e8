"""Lays out what the talker reads before a segment's first frame.

Each position sums a text token and the codec's codes. This is the official non-streaming layout,
in which all text comes first, since speech that is fed its text frame by frame speeds up:

    text    style prompt  role  pad       pad      begin  transcript, text, end  pad    pad
    codec                       language  speaker  pad    pad                    begin  recording
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from speechqueue.domain.segments import Segment, SpeechOptions
from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import ModelError, SegmentError
from speechqueue.speech.families.qwen3.checkpoint import Checkpoint
from speechqueue.speech.families.qwen3.cloning.clone import Clone
from speechqueue.speech.families.qwen3.config import LANGUAGES

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""How Qwen's vocabulary was split when it was learned."""


class Position(NamedTuple):
    """One position of a prompt. It is embedded only as it is fed, which keeps a prompt small."""

    token: int
    codes: Sequence[int] | Array = ()
    """One for each codebook from the first: none, a control token or a whole frame."""
    speaker: Array | None = None
    """A recording's speaker embedding, in place of codes."""


class Prompter:
    """Makes prompts for one checkpoint."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config, self._talker = checkpoint.config, checkpoint.config.talker_config
        self._tokenizer = _read_tokenizer(checkpoint).compile()

    def check(self, segment: Segment) -> None:
        """Refuse what this checkpoint cannot do. A job's voice may have stood for another model."""
        config, options = self._config, segment.options
        if config.clones and segment.recording is None:
            raise SegmentError(
                "a Qwen3-TTS Base voice needs a recording: add one with "
                "`speechqueue voices add NAME --model MODEL --reference FILE`"
            )
        if segment.recording and not config.clones:
            raise SegmentError("this model cannot clone a recording: that needs a Base checkpoint")
        if config.designs and not options.style_prompt:
            raise SegmentError("a Qwen3-TTS VoiceDesign voice needs a description or instructions")
        if options.style_prompt and not config.takes_instructions:
            raise SegmentError("this model takes no description or instructions")
        if options.speaker not in (None, *config.speakers):
            known = ", ".join(config.speakers) or "no speakers"
            raise SegmentError(f"this model has no speaker {options.speaker!r}: it has {known}")
        if segment.speed != 1:
            raise SegmentError("Qwen3-TTS has no speed setting: it keeps its voice's own pace")
        if "[[" in segment.spoken:
            raise SegmentError("Qwen3-TTS cannot read [[phonemes]]: spell the word as it sounds")

    def prompt(self, segment: Segment, clone: Clone | None) -> list[Position]:
        config, talker, options = self._config, self._talker, segment.options
        pad = config.tts_pad_token_id
        # The transcript and the recording's frames lead, as if the talker had just said them.
        transcript, frames = (clone.transcript, list(clone.frames)) if clone else ("", [])
        text = [*self._tokens(transcript), *self._tokens(segment.spoken)]
        return [
            *map(Position, self._chat_tokens(options.style_prompt)),
            *self._voice(options, clone),
            *(
                Position(token, [talker.codec_pad_id])
                for token in (config.tts_bos_token_id, *text, config.tts_eos_token_id)
            ),
            Position(pad, [talker.codec_bos_id]),
            *(Position(pad, frame) for frame in frames),
        ]

    def _chat_tokens(self, style_prompt: str | None) -> list[int]:
        """The user's turn, if there is a style prompt, and the opening of the assistant's."""
        start, end = self._config.im_start_token_id, self._config.im_end_token_id
        answer = [start, *self._tokens("assistant\n")]
        if not style_prompt:
            return answer
        return [start, *self._tokens(f"user\n{style_prompt}"), end, *self._tokens("\n"), *answer]

    def _voice(self, options: SpeechOptions, clone: Clone | None) -> list[Position]:
        """The language, and then the speaker, which a designed voice lacks."""
        pad = self._config.tts_pad_token_id
        speaker = options.speaker or next(iter(self._config.speakers), None)
        positions = [Position(pad, [c]) for c in self._language_codes(options.language, speaker)]
        if clone:
            positions.append(Position(pad, speaker=clone.speaker))
        elif speaker:
            positions.append(Position(pad, [self._talker.spk_id[speaker]]))
        return positions

    def _language_codes(self, language: str | None, speaker: str | None) -> list[int]:
        """The codes for a language's code, locale or English name. With none, the talker guesses.

        A dialect speaker's dialect takes the place of Chinese, and of the guess.
        """
        talker = self._talker
        opening, closing = talker.codec_think_bos_id, talker.codec_think_eos_id
        word = re.split(r"[-_]", (language or "auto").strip().lower())[0]
        name = LANGUAGES.get(word, word)
        if speaker and name in ("chinese", "auto"):
            name = talker.spk_is_dialect.get(speaker) or name
        if name == "auto":
            return [talker.codec_nothink_id, opening, closing]
        if name not in talker.codec_language_id:
            known = ", ".join(self._config.languages)
            raise SegmentError(
                f"this model does not speak {language!r}; choose from {known} or auto"
            )
        return [talker.codec_think_id, opening, talker.codec_language_id[name], closing]

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids


def _read_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """Read the tokeniser with no special tokens, so that a user's `<|im_end|>` stays text."""
    try:
        pairs = models.BPE(checkpoint.vocabulary_path, checkpoint.merges_path, byte_level=True)
    except Exception as error:  # The library raises nothing narrower.
        raise ModelError(
            f"vocab.json or merges.txt in {checkpoint.folder} is damaged; "
            f"download both again ({error})"
        ) from None
    tokenizer = Tokenizer(pairs)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_WORDS))
    return tokenizer
