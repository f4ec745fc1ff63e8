"""What the listener makes of real speech, good and damaged."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechqueue.domain.takes import DEFAULT_THRESHOLD
from speechqueue.speech.listening.alignment import Alphabet, align, time_words
from speechqueue.speech.listening.scoring import score_words
from support.misreadings import MISREADINGS, misread
from support.speech import new_listener, new_loader, route, say

TEXT = "Seven travellers crossed frozen mountains before winter storms arrived."
TOKENS = ["<pad>", "|", "'", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
ALPHABET = Alphabet({token: id for id, token in enumerate(TOKENS)})


@pytest.fixture(scope="module")
def listener():
    return new_listener()


@pytest.fixture(scope="module")
def clip(kokoro_model):
    return say(new_loader(), route(kokoro_model), TEXT, verify="none")


def doubted(scores, text):
    return [w for w, score in zip(text.split(), scores, strict=True) if score < DEFAULT_THRESHOLD]


def test_a_good_clip_passes(listener, clip):
    assert listener.hear(clip, TEXT).score > 0.7


@pytest.mark.parametrize("kind", MISREADINGS)
def test_a_damaged_clip_is_doubted(kind, listener, clip):
    damaged = misread(kind, clip, TEXT, np.random.default_rng(0))

    assert listener.hear(damaged, TEXT).score < DEFAULT_THRESHOLD


def test_only_the_word_that_was_not_said_is_doubted(listener, clip):
    text = TEXT.replace("frozen", "frozen purple")

    assert doubted(listener.hear(clip, text).word_scores, text) == ["purple"]


def test_word_onsets_are_within_50_ms_of_kokoros(listener, clip):
    heard = listener.hear(replace(clip, word_spans=None), TEXT).word_spans

    lags = np.abs(np.subtract(heard, clip.word_spans)) / clip.sample_rate
    assert (np.median(lags, axis=0) < 0.05).all()
    assert listener.hear(clip, TEXT).word_spans is None  # The voice's own stand.


def judge(text, heard):
    """Score a text against a recogniser that is sure of each letter, and gives it two frames."""
    tokens = [id for c in heard.upper().replace(" ", "|") for id in (TOKENS.index(c), 0)]
    chances = np.eye(len(TOKENS))[[0, *tokens, 0]]
    words = [ALPHABET.spell(word, number) for number, word in enumerate(text.split())]
    pairs = align(words, ALPHABET.decode(chances), len(chances))
    scores = score_words(pairs, words, chances, np.ones(len(chances), bool), False)
    return scores, list(time_words(pairs, words))


@pytest.mark.parametrize(
    ("text", "heard", "expected"),
    [
        ("The Gryphon sighed at the centre.", "the griffin sighd at the center", []),
        ("A café — “well-known”, isn’t it?", "a cafe well known isn't it", []),
        ("It was 1984 in [[lˈʌndən]] then.", "it was nineteen eighty four in london then", []),
        ("Up 5% & rising", "up five per cent and rising", []),
        ("She did not go there.", "she did go there", ["not"]),
        ("And then nobody knew why.", "and then nobody", ["knew", "why."]),
        ("Bed", "", ["Bed"]),
    ],
)
def test_spelling_is_forgiven_and_a_lost_word_is_not(text, heard, expected):
    assert doubted(judge(text, heard)[0], text) == expected


@given(
    st.lists(st.sampled_from(["a", "cat", "sat", "—", "42", "[[k]]", "Да", "on,"]), min_size=1),
    st.text("acnost ", max_size=30),
)
def test_every_word_gets_a_score_and_a_time_in_order(words, heard):
    scores, spans = judge(" ".join(words), heard)

    edges = [edge for span in spans for edge in span]
    assert len(scores) == len(spans) == len(words)
    assert all(0 <= score <= 1 for score in scores)
    assert edges == sorted(edges)
