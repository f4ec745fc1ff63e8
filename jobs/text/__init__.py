"""From a job's text to its segments. Start reading at `script.prepare`."""

from speechqueue.jobs.text.lexicon import Lexicon
from speechqueue.jobs.text.script import Script, Segment, prepare
from speechqueue.jobs.text.sentences import sentences_of

__all__ = ["Lexicon", "Script", "Segment", "prepare", "sentences_of"]
