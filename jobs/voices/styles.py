"""A job's style prompt: its voice's description and its own instructions, as one text."""

from speechqueue.domain.errors import InputError
from speechqueue.domain.limits import MAX_STYLE_PROMPT_BYTES
from speechqueue.domain.voices import Voice


def make_style_prompt(voice: Voice, instructions: str | None) -> str | None:
    """Join the description and the instructions, or refuse what the voice cannot take."""
    if instructions and not voice.takes_instructions:
        raise InputError(
            f"voice {voice.name!r} takes no instructions, which need Qwen3-TTS's VoiceDesign or "
            "1.7B CustomVoice; leave them out, or rename a column that means something else"
        )
    parts = {"description": voice.description, "instructions": instructions}
    given = {name: text for name, text in parts.items() if text}
    if voice.designs and not given:
        raise InputError(
            f"voice {voice.name!r} needs a description; give it as instructions, or make a voice "
            f"with `speechqueue voices add NAME --model {voice.name} --description TEXT`"
        )
    prompt = "\n".join(given.values())
    if (size := len(prompt.encode())) > MAX_STYLE_PROMPT_BYTES:
        raise InputError(
            f"{size:,} bytes is past the limit of {MAX_STYLE_PROMPT_BYTES:,} for a description "
            f"and instructions together; shorten the {' or the '.join(given)}"
        )
    return prompt or None
