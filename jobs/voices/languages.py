"""Which language a job is spoken in, and whether its voice suits what its document declares."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import cast

from speechqueue.domain.errors import InputError
from speechqueue.domain.options import DEFAULTS, RequestOptions
from speechqueue.domain.voices import Voice
from speechqueue.jobs.request import Request
from speechqueue.jobs.text.language import parse_language
from speechqueue.jobs.voices.catalogue import KnownVoices
from speechqueue.jobs.voices.speakers import choose_speaker


def find_language(
    known: KnownVoices, shared: RequestOptions, request: Request | None
) -> str | None:
    """Find the language of a request, or of the submission, before either has been checked."""
    own = request.given if request else shared
    options = DEFAULTS | shared | own
    if voice := known.get(options["voice"]):
        with suppress(InputError):
            speaker = cast(str | None, options["speaker"])
            voice, _ = choose_speaker(voice, speaker, options["language"])
    return (voice and voice.language) or own.get("language") or shared.get("language")


def choose_language(
    voice: Voice, given: RequestOptions, declared: Sequence[str], known: KnownVoices
) -> tuple[str | None, str | None]:
    """Return the language to pass to the voice, and a warning if the document's is another.

    A voice of one language is passed None. A voice that nobody chose must speak the document's.
    """
    spoken = [parse_language(voice.language).code] if voice.language else voice.languages
    written = {parse_language(name).code: name for name in declared}
    written.pop("", None)
    chosen = given.get("language") or next(
        (written[code] for code in written if code in spoken), None
    )
    chosen = None if chosen and chosen.lower() == "auto" else chosen
    code = chosen and parse_language(chosen).code
    if chosen and code not in spoken:
        raise InputError(f"voice {voice.name!r} speaks {', '.join(spoken)}, not {chosen!r}")
    passed = None if voice.language else chosen
    if not written or not written.keys().isdisjoint([code] if code else spoken):
        return passed, None
    first = next(iter(written))
    mismatch = f"it is written in {_in_english(first)}, but "
    if given.keys().isdisjoint(("voice", "language")):
        example = known.suggest(written[first])
        raise InputError(
            f"{mismatch}the default voice speaks {_in_english(spoken[0])}; name a voice"
            f"{f' such as {example!r}' if example else ''} "
            f"(`speechqueue voices --language {first}` lists them)"
        )
    if code or voice.language:
        return passed, f"{mismatch}is spoken as {_in_english(code or spoken[0])} by {voice.name!r}"
    return passed, f"{mismatch}voice {voice.name!r} does not speak that"


def require_listener(language: str | None, listened: Collection[str]) -> None:
    """Refuse to listen to a language that is not among those codes."""
    if not (code := parse_language(language).code):
        raise InputError("listening needs to know the language; give --language")
    if code not in listened:
        raise InputError(
            f"there is no listener for {_in_english(code)}; publish a CTC model with `speechqueue "
            f"publish --listener {code} --model MODEL`, name one under [listeners.{code}] in a "
            "worker's configuration, or do without listening"
        )


def _in_english(code: str) -> str:
    from babel import Locale

    return str(Locale("en").languages.get(code, repr(code)))
