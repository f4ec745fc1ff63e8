"""Short ways to put a text through `prepare`."""

from collections import namedtuple

from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.voices import Voice
from speechqueue.jobs.cleaning import clean
from speechqueue.jobs.request import Options
from speechqueue.jobs.text.lexicon import Lexicon
from speechqueue.jobs.text.script import prepare

Script = namedtuple("Script", "segments warnings")
PIPER = "piper_tts"
QWEN = "qwen3_tts"


def script(text, *, language="en_US", cap=400, family=PIPER, lexicon=None, titled=False, **options):
    lexicon = Lexicon(lexicon) if lexicon else None
    piper = family == PIPER
    voice = Voice("v", family, language, cap, packs_sentences=not piper, has_phonemiser=piper)
    return Script(
        *prepare(clean(text), DEFAULTS | Options(**options).given, voice, lexicon, titled)
    )


def spoken(text, **settings):
    return [segment.spoken for segment in script(text, **settings).segments]


def written(text, **settings):
    return [segment.text for segment in script(text, **settings).segments]


def pauses(text, **settings):
    return [segment.pause_before_seconds for segment in script(text, **settings).segments]
