"""The tags and attributes of SSML and of its vendors, and what their values mean."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from speechqueue.domain.errors import InputError
from speechqueue.jobs.request import Options

Attributes = Mapping[str, str]

_SUPPORTED_TAGS = {
    "speak": ("version",),
    "p": (),
    "s": (),
    "break": ("time", "strength"),
    "sub": ("alias",),
    "say-as": ("interpret-as", "format", "detail"),
    "phoneme": ("ph", "alphabet"),
    "prosody": ("rate",),
    "mark": ("name",),
    "bookmark": ("mark",),
}
"""The tags that have an effect, with the attributes that do."""
_IGNORED_ATTRIBUTES = {
    "speak": ("onlangfailure", "startmark", "endmark"),
    "p": ("onlangfailure",),
    "s": ("onlangfailure",),
    "say-as": ("language",),
    "phoneme": ("type",),
    "prosody": ("pitch", "volume", "contour", "range", "duration"),
}
_IGNORED_TAGS = ("emphasis", "lang", "w", "token", "voice", "lookup", "lexicon")
_DESCRIPTIVE_TAGS = ("metadata", "meta", "desc")
UNSPOKEN_TAGS = (*_DESCRIPTIVE_TAGS, "lexicon")
_MEDIA_TAGS = ("audio", "par", "seq", "media")

_SSML_NAMESPACE = re.compile(r"https?://www\.w3\.org/2001/10/synthesis")
_VENDOR = re.compile("amazon|alexa|google|mstts")
_XML_PREFIXES = ("xml", "xmlns", "xsi")

_STRENGTH_SECONDS = {
    "none": 0,
    "x-weak": 0.1,
    "weak": 0.2,
    "medium": 0.4,
    "strong": 0.7,
    "x-strong": 1.2,
}
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.75}
_DECIMAL = r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})"
_AZURE_VOICE = re.compile(r"Neural\)?$")
_SYLLABLE_DOT = re.compile(r"(?<=\S)\.(?=\S)")
_TO_PIPER_IPA = str.maketrans("g':", "ɡˈː", "\u0361")


class Tag(NamedTuple):
    name: str
    attributes: Attributes

    def required(self, attribute: str) -> str:
        value = " ".join(self.attributes.get(attribute, "").split())
        if not value:
            raise InputError(f'<{self.name}> needs {attribute}="..."')
        return value


class Namespaces:
    """Resolves prefixes. An XML parser would refuse those that vendors leave undeclared."""

    def __init__(self) -> None:
        self._usual_prefixes = {"ssml": ""}

    def resolve(self, name: str, attributes: Attributes) -> Tag:
        """Return the tag with no prefix on SSML's names, and the usual one on a vendor's."""
        for attribute, uri in attributes.items():
            if attribute.startswith("xmlns:"):
                self._declare(attribute.removeprefix("xmlns:"), uri)
        return Tag(self._name(name), {self._name(key): value for key, value in attributes.items()})

    def _declare(self, prefix: str, uri: str) -> None:
        if vendor := _VENDOR.fullmatch(prefix) or _VENDOR.search(uri):
            self._usual_prefixes[prefix] = f"{vendor[0]}:"
        elif _SSML_NAMESPACE.match(uri):
            self._usual_prefixes[prefix] = ""
        elif uri.endswith("XMLSchema-instance"):
            self._usual_prefixes[prefix] = "xsi:"

    def _name(self, name: str) -> str:
        prefix, colon, local = name.rpartition(":")
        return self._usual_prefixes.get(prefix, prefix + colon) + local


def find_ignored(tag: Tag) -> Iterator[str]:
    """Name what has no effect in a tag. Raises for what is neither SSML's nor a vendor's."""
    if tag.name in _IGNORED_TAGS or _is_vendors(tag.name):
        yield f"<{tag.name:.40}>" + " (the job's voice speaks)" * (tag.name == "voice")
    elif tag.name in _SUPPORTED_TAGS:
        followed, ignored = _SUPPORTED_TAGS[tag.name], _IGNORED_ATTRIBUTES.get(tag.name, ())
        for name in tag.attributes:
            if name in ignored or _is_vendors(name):
                yield f"{tag.name} {name:.40}"
            elif name not in followed and name.partition(":")[0] not in _XML_PREFIXES:
                takes = ", ".join((*followed, *ignored))
                raise InputError(
                    f"{name:.40} is not supported on <{tag.name}>, which takes {takes}"
                )
    elif tag.name in _MEDIA_TAGS:
        raise InputError(f"<{tag.name}> is not supported, as no sound is mixed in; remove it")
    elif tag.name not in _DESCRIPTIVE_TAGS:
        tags = ", ".join((*_SUPPORTED_TAGS, *_IGNORED_TAGS))
        raise InputError(f"<{tag.name:.40}> is not supported; the tags are {tags}")


def _is_vendors(name: str) -> bool:
    return bool(_VENDOR.fullmatch(name.rpartition(":")[0]))


def voice_of(tag: Tag) -> str | None:
    """Return a key for the voice that a tag asks for, or None if it asks for none."""
    if tag.name not in ("voice", "mstts:turn"):
        return None
    return tag.attributes.get("name") or repr(sorted(tag.attributes.items()))


def phonemes_of(tag: Tag) -> str:
    """Return the IPA in Piper's brackets, less the syllable dots that it would take for stops."""
    phonemes = _SYLLABLE_DOT.sub("", tag.required("ph").strip("/[] ")).translate(_TO_PIPER_IPA)
    if not phonemes or re.search(r"[\[\]]", phonemes):
        raise InputError(f"ph={tag.attributes['ph']!r:.60} is not IPA")
    return f"[[{phonemes}]]"


def break_seconds(tag: Tag) -> float:
    if "time" in tag.attributes:
        written = tag.attributes["time"].strip().lower()
        time = re.fullmatch(rf"\+?{_DECIMAL} ?(m?s)", written + "ms" * written.isdecimal())
        if not time:
            raise InputError(f"break time {written!r:.40} should be like 500ms or 1.5s")
        return float(time[1]) / (1000 if time[2] == "ms" else 1)
    strength = tag.attributes.get("strength", "medium").lower()
    if strength not in _STRENGTH_SECONDS:
        choices = ", ".join(_STRENGTH_SECONDS)
        raise InputError(f"break strength {strength!r:.40} should be one of {choices}")
    return float(_STRENGTH_SECONDS[strength])


def speed_of(tag: Tag, outer_speed: float, voice: str) -> float:
    """Apply a rate of `slow`, `80%`, `-20%` or `0.8` to the speed around the tag.

    A percentage with no sign is a factor, but a change in the text of one of Azure's voices.
    """
    if tag.name != "prosody" or "rate" not in tag.attributes:
        return outer_speed
    rate = tag.required("rate").lower()
    if rate in _RATES:
        factor = _RATES[rate]
    elif percent := re.fullmatch(rf"([-+]?){_DECIMAL}%", rate):
        share = float(percent[1] + percent[2]) / 100
        is_change = percent[1] or not share or _AZURE_VOICE.search(voice)
        factor = 1 + share if is_change else share
    elif re.fullmatch(_DECIMAL, rate):
        factor = float(rate)
    else:
        raise InputError(f"prosody rate {rate!r:.40} should be like 80%, or {', '.join(_RATES)}")
    if factor == 1:
        return outer_speed
    speed = round(outer_speed * factor, 6)
    return Options.parse({"speed": speed}, f"prosody rate {rate}").given["speed"]
