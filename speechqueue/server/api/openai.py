"""OpenAI's speech route and its lists, so that tools which were written for it can use a fleet."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field, model_validator

from speechqueue.domain.errors import NoWordsError
from speechqueue.jobs.live import short_silence
from speechqueue.jobs.output.audio.formats import MEDIA_TYPES
from speechqueue.jobs.request import Name
from speechqueue.server.api.responses.streams import StreamResponse, file_response
from speechqueue.server.dependencies import Queue
from speechqueue.server.urls import job_path

_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")


async def _take_api_version(
    _: Annotated[str | None, Query(alias="api-version", include_in_schema=False)] = None,
) -> None:
    """Declare the parameter that clients of Azure's OpenAI add to every request."""


router = APIRouter(prefix="/v1", tags=["OpenAI"], dependencies=[Depends(_take_api_version)])


@dataclass(frozen=True)
class SpeechModel:
    id: str
    """One of OpenAI's names. They all speak alike, since the voice decides the model."""
    object: Literal["model"] = "model"
    """As OpenAI has it."""
    created: int = 0
    """A Unix time that clients require, and that means nothing here."""
    owned_by: str = "speechqueue"
    """Always `speechqueue`."""


@dataclass(frozen=True)
class ModelList:
    data: list[SpeechModel]
    """OpenAI's speech models."""
    object: Literal["list"] = "list"
    """As OpenAI has it."""


@dataclass(frozen=True)
class MenuItem:
    id: str
    """What a request gives."""
    name: str
    """What a menu shows."""


@dataclass(frozen=True)
class ModelMenu:
    models: list[MenuItem]
    """The same as in `/v1/models`."""


@dataclass(frozen=True)
class VoiceMenu:
    voices: list[MenuItem]
    """The aliases, OpenAI's names, and then the voices that live workers serve."""


class VoiceId(BaseModel):
    id: Name
    """The voice's name."""


class Speech(BaseModel):
    """Other fields, `model` among them, are taken and have no effect. `null` is the default."""

    input: str
    """Plain text or SSML. One with no words gives a short silence."""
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

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value is not None}


@router.get("/models")
def list_models() -> ModelList:
    """The names that a client may ask for as `model`, in OpenAI's shape."""
    return ModelList([SpeechModel(name) for name in _MODELS])


@router.get("/audio/models")
def list_audio_models() -> ModelMenu:
    """The same names, in the shape that Open WebUI reads."""
    return ModelMenu([MenuItem(name, name) for name in _MODELS])


@router.get("/audio/voices")
def list_audio_voices(queue: Queue) -> VoiceMenu:
    """The names that a client may ask for as `voice`, in the shape that Open WebUI reads."""
    meanings = queue.voice_names.list_meanings().items()
    return VoiceMenu([MenuItem(id, id if id == it else f"{id} ({it})") for id, it in meanings])


@router.post("/audio/speech", **file_response("audio/*", "text/event-stream"))
def create_speech(queue: Queue, speech: Speech) -> Response:
    """Speak a text ahead of the batches. Leaving cancels it; with no worker for it, 503."""
    name = speech.voice.id if isinstance(speech.voice, VoiceId) else speech.voice
    format = speech.response_format
    headers = {"X-Accel-Buffering": "no"}  # Or nginx would hold the first segments back.
    try:
        job = queue.speak(speech.input, name, speech.speed, speech.instructions)
    except NoWordsError:  # A chat is sent sentence by sentence, and an error would end it.
        chunks, on_end = short_silence(format), None
    else:
        chunks, on_end = job.audio(format), job.cancel
        headers["Link"] = f'</v1{job_path(job.batch, job.id)}>; rel="describedby"'
    media_type = MEDIA_TYPES[format]
    if speech.stream_format == "sse":
        chunks, media_type = _as_events(chunks), "text/event-stream"
    return StreamResponse(chunks, media_type, headers, on_end=on_end)


def _as_events(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Wrap audio in server-sent events. The last omits OpenAI's token counts: there are none."""

    def event(**fields: str) -> bytes:
        return f"data: {json.dumps(fields)}\n\n".encode()

    for chunk in chunks:
        yield event(type="speech.audio.delta", audio=base64.b64encode(chunk).decode())
    yield event(type="speech.audio.done")
