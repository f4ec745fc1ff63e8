"""A job's text becomes blocks, then sentences with readings, then segments that fit the cap."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from speechqueue.domain.errors import InputError, NoWordsError
from speechqueue.domain.options import RequestOptions
from speechqueue.domain.segments import Mark, Segment
from speechqueue.domain.voices import Voice
from speechqueue.jobs.text.characters import CharacterWarnings, strip_unprintable
from speechqueue.jobs.text.cuts import Fragment, cut, pack
from speechqueue.jobs.text.language import Language, parse_language
from speechqueue.jobs.text.layout import plain_blocks
from speechqueue.jobs.text.lexicon import Lexicon
from speechqueue.jobs.text.passages import Block, ParsedText, Passage, has_words
from speechqueue.jobs.text.rulebooks import rulebook
from speechqueue.jobs.text.sentences import ends_with_stop, split_sentences
from speechqueue.jobs.text.ssml import is_ssml, read_ssml
from speechqueue.jobs.text.ssml.marks import distribute_marks

_CLAUSE_PAUSE_SECONDS = 0.1

_CLAUSE_END = re.compile(r"[,;:،，、；：]\W{0,2}$")
_MARKUP = re.compile(
    r"</[a-z][\w:-]{0,20}>|<br\b ?/?>|<break\b[^<>\n]{0,40}>|&(?:nbsp|amp|quot);", re.I
)


def prepare(
    text: str,
    options: RequestOptions,
    voice: Voice,
    lexicon: Lexicon | None = None,
    titled: bool = False,
) -> tuple[list[Segment], list[str]]:
    """Split a cleaned `text` into segments that fit the voice's cap, and list any warnings.

    Where no language is known, the model is to guess it, and no words are put in. Raises
    `InputError` for bad SSML, for phonemes that the voice cannot take, and for nothing to say.
    A `titled` text is a chapter, and so may consist of its heading alone.
    """
    language, cap = parse_language(voice.language or options["language"]), voice.segment_cap
    character_warnings = CharacterWarnings(text, language, one_alphabet=voice.has_phonemiser)

    def read_sentences(block: Block) -> Iterator[Passage]:
        rules = rulebook(language, normalize=not options["no_normalize"], heading=block.is_heading)
        for sentence in split_sentences(block.passage, language):
            if lexicon:
                sentence = lexicon.apply(sentence, language)
            if not voice.has_phonemiser:
                _refuse_phonemes(sentence, voice.family)
            sentence = rules.apply(sentence, language)
            character_warnings.note(sentence)
            yield sentence

    document = _read(strip_unprintable(text), options, language, titled)
    segments: list[Segment] = []
    unplaced: list[Mark] = []  # Those of a block with nothing to say go to the next.
    for block in document.blocks:
        sentences = list(read_sentences(block))
        sayable = _sayable(fragment for sentence in sentences for fragment in cut(sentence, cap))
        fitted = list(pack(sayable, cap) if voice.packs_sentences else sayable)
        if not fitted:
            unplaced += [Mark(mark.name, 0) for mark in block.marks]
            continue
        marks, unplaced = distribute_marks([*unplaced, *block.marks], sentences, fitted), []
        pause_seconds = block.pause_before_seconds if segments else document.opening_pause_seconds
        segments += _segments(fitted, marks, block.speed, pause_seconds, options)
    if not segments:
        raise NoWordsError(_nothing_to_say(text))
    if unplaced or document.closing_pause_seconds:
        last = segments[-1]
        segments[-1] = replace(
            last,
            pause_after_seconds=document.closing_pause_seconds,
            marks=(*last.marks, *(Mark(mark.name, len(last.text)) for mark in unplaced)),
        )
    return segments, [*document.warnings, *character_warnings.warnings()]


def _read(text: str, options: RequestOptions, language: Language, titled: bool) -> ParsedText:
    if is_ssml(text):
        return read_ssml(text, options, language)
    warnings = [
        f"{found[0]} is read as plain text; remove it, or for SSML start the text with <speak>"
        for found in islice(_MARKUP.finditer(text), 1)
    ]
    return ParsedText(plain_blocks(text, options, titled), warnings=warnings)


def _refuse_phonemes(sentence: Passage, family: str) -> None:
    for start, end, words in sentence.readings:
        if "[[" in words:
            raise InputError(
                f"a {family} voice takes no phonemes, but {sentence.text[start:end]!r:.60} is "
                "given as phonemes; give it a respelling"
            )


def _sayable(fragments: Iterable[Fragment]) -> Iterator[Fragment]:
    """Leave out fragments with nothing to say. Their text stays in a neighbour's subtitle."""
    texts: list[str] = []
    spoken = ""
    for fragment in fragments:
        if has_words(fragment.spoken):
            if spoken:
                yield Fragment("".join(texts), spoken)
                texts = []
            spoken = fragment.spoken
        texts.append(fragment.text)
    if spoken:
        yield Fragment("".join(texts), spoken)


def _segments(
    fragments: Iterable[Fragment],
    marks: Iterable[Sequence[Mark]],
    speed: float,
    pause_seconds: float,
    options: RequestOptions,
) -> Iterator[Segment]:
    """Yield a block's segments. `pause_seconds` precedes the first; punctuation sets the rest."""
    previous = ""
    for (text, spoken), its_marks in zip(fragments, marks, strict=True):
        if previous:
            pause_seconds = _pause_after(previous, options)
        yield Segment(text.strip(), spoken, speed, pause_seconds, marks=tuple(its_marks))
        previous = spoken


def _pause_after(spoken: str, options: RequestOptions) -> float:
    if ends_with_stop(spoken):
        return options["sentence_pause"]
    ends_clause = _CLAUSE_END.search(spoken[-3:])
    return min(options["sentence_pause"], _CLAUSE_PAUSE_SECONDS) if ends_clause else 0.0


def _nothing_to_say(text: str) -> str:
    if not text.strip():
        return "the text is empty"
    return f"the text has nothing to say: {text.strip()!r:.60} holds no words"
