"""OpenAI's speech route, so that tools which were written for it can use a fleet."""

import base64
import json
from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from speechqueue.jobs.output.audio.formats import MEDIA_TYPES
from speechqueue.jobs.request import Name
from speechqueue.server.api.streams import StreamResponse, file_response
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import job_path

router = APIRouter(tags=["OpenAI"])

OPENAI_VOICES = (
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
)


class VoiceId(BaseModel):
    id: Name
    """The voice's name."""


class Speech(BaseModel):
    """Other fields, `model` among them, are taken and have no effect."""

    input: str
    """Plain text or SSML."""
    voice: Name | VoiceId
    """An alias of the server's, one of your voices, or one of OpenAI's names."""
    instructions: str | None = None
    """How to speak. They have no effect on a voice that takes none."""
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    """`wav` and `flac` wait for the last segment; the others are sent as segments finish."""
    speed: float = Field(1.0, ge=0.25, le=4.0)
    """How many times as fast as the voice's own pace."""
    stream_format: Literal["audio", "sse"] = "audio"
    """`sse` sends the same bytes in base64, as server-sent events."""


@router.post("/v1/audio/speech", **file_response("audio/*", "text/event-stream"))
def create_speech(queue: Queue, speech: Speech) -> Response:
    """Speak a text ahead of the batches. Leaving cancels it; with no worker for it, 503."""
    name = speech.voice.id if isinstance(speech.voice, VoiceId) else speech.voice
    job = queue.speak(
        speech.input, name, speech.speed, speech.instructions, is_placeholder=name in OPENAI_VOICES
    )
    format = speech.response_format
    headers = {
        "Link": f'</v1{job_path(job.batch, job.id)}>; rel="describedby"',
        "X-Accel-Buffering": "no",  # Or nginx would hold the first segments back.
    }
    chunks, media_type = job.audio(format), MEDIA_TYPES[format]
    if speech.stream_format == "sse":
        chunks, media_type = _as_events(chunks), "text/event-stream"
    return StreamResponse(chunks, media_type, headers, on_end=job.cancel)


def _as_events(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Wrap audio in server-sent events. The last omits OpenAI's token counts: there are none."""

    def event(**fields: str) -> bytes:
        return f"data: {json.dumps(fields)}\n\n".encode()

    for chunk in chunks:
        yield event(type="speech.audio.delta", audio=base64.b64encode(chunk).decode())
    yield event(type="speech.audio.done")
