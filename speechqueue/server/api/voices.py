"""The routes that list and add voices. Their docstrings are the OpenAPI descriptions."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, UploadFile
from pydantic import BaseModel, ConfigDict, field_validator

from speechqueue.domain.voices import VoiceInfo
from speechqueue.jobs.request import Name
from speechqueue.server.dependencies import KeyedQueue, Queue

router = APIRouter(prefix="/v1/voices", tags=["Fleet"])


class NewVoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    """What jobs will call it. It replaces a voice that was added under that name."""
    model: Name
    """A voice that workers already offer. No request can name a path, or a model to download."""
    reference: UploadFile | None = None
    """A recording to clone, of 60 s at most."""
    transcript: str | None = None
    """The recording's words, for a closer likeness."""
    description: str | None = None
    """What the voice sounds like, for Qwen3-TTS VoiceDesign."""

    @field_validator("reference", mode="before")
    @classmethod
    def _blank_is_none(cls, file: object) -> object:
        return file or None


@router.get("")
def list_voices(
    queue: Queue, language: Annotated[str | None, Query(description="Such as `de`.")] = None
) -> list[VoiceInfo]:
    """The hub's voices, those that workers have offered, and those that were added."""
    return queue.voices(language)


@router.post("", status_code=201)
def add_voice(
    queue: KeyedQueue, voice: Annotated[NewVoice, Form(media_type="multipart/form-data")]
) -> VoiceInfo:
    """Name a voice, clone a recording or design a voice, as `speechqueue voices add` does."""
    recording = voice.reference.file.read() if voice.reference else None
    return queue.add_voice(
        voice.name, voice.model, recording, voice.transcript, description=voice.description
    )
