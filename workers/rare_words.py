"""The words of a submission that a voice may get wrong, with how it would say them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from threading import Lock

from speechqueue.domain.errors import InputError
from speechqueue.domain.jobs import Job
from speechqueue.domain.reports.review import RareWord
from speechqueue.jobs.text.language import parse_language
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import phonemise
from speechqueue.speech.families.kokoro.phonemes.english import find_rare_words
from speechqueue.speech.families.words import PHONEME_BLOCK
from speechqueue.storage.db.database import Database
from speechqueue.workers.config import WorkerConfig
from speechqueue.workers.published.copies import Copies
from speechqueue.workers.voices import find_models

_WORD = re.compile(r"[^\W\d_]{2,}(?:['’](?![sS]\b)[^\W\d_]+)*")
_STARTS_SENTENCE = re.compile(r"(?:^|[.!?:…“‘\"«„—])\W*$")
_PHONEMISER = Lock()
"""espeak keeps its voice in a global."""


def list_rare_words(db: Database, config: WorkerConfig, jobs: Sequence[Job]) -> list[RareWord]:
    """List each voice's rare words, the most frequent first."""
    by_voice = defaultdict(list)
    for job in jobs:
        by_voice[job.lane.voice, job.options.speaker, job.language].append(job)
    models, found = find_models(db, config, {voice for voice, _, _ in by_voice}), []
    for (voice, speaker, language), its in by_voice.items():
        counts, first_ids, spellings = Counter[str](), dict[str, str](), dict[str, str]()
        for word, id in _find_rare(its, parse_language(language).english):
            word = spellings.setdefault(word.lower(), word)
            counts[word] += 1
            first_ids.setdefault(word, id)
        if voice not in models:
            raise InputError(f"this host has no model for voice {voice!r}; give its --config")
        try:
            with closing(Copies(db, config.published_cache_mb, wait=True)) as copies, _PHONEMISER:
                readings = phonemise(copies.fetch_model(models[voice]), list(counts), speaker)
        except ModelError as error:
            raise InputError(f"voice {voice!r} cannot read the words: {error}") from None
        pairs = zip(counts.items(), readings, strict=True)
        found += [RareWord(word, said, n, first_ids[word], voice) for (word, n), said in pairs]
    return sorted(found, key=lambda rare: -rare.count)


def _find_rare(jobs: Sequence[Job], is_english: bool) -> Iterator[tuple[str, str]]:
    """Yield each use of a rare word, and its job's id. One that a lexicon gave is not rare.

    English has a dictionary to go by. Elsewhere they are the names: the words that are capitalised
    inside a sentence, and never in lower case.
    """
    uses, names = [], set()
    for job in jobs:
        for segment in job.segments:
            spoken, written = PHONEME_BLOCK.sub("-", segment.spoken), _WORD.findall(segment.text)
            for use in _WORD.finditer(spoken):
                if use[0] in written:
                    uses.append((use[0], job.name))
                    if use[0].istitle() and not _STARTS_SENTENCE.search(spoken[: use.start()]):
                        names.add(use[0])
    words = {word for word, _ in uses}
    if is_english:
        rare = find_rare_words(words)
    else:
        rare = {name for name in names if name.lower() not in words}
    return ((word, id) for word, id in uses if word in rare)
