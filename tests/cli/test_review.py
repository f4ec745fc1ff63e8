"""The commands for a person who checks the words."""

import pytest

BOOK = "The ferry leaves at nine. Nobody can say Xqzwrtkly here."


def test_a_suspect_is_found_taken_again_and_accepted(cli, tmp_path):
    (tmp_path / "book.txt").write_text(BOOK)
    render = "render", "book.txt", "--listen", "--out", "out", "--slots", 1
    done = cli(*render, "--batch", "b")
    assert done.stdout.endswith("1 segment is suspect; `speechqueue review b` lists it\n")
    assert "segment 2 of 2: the listener doubts" in cli("results", "--suspect").stdout
    assert "Xqzwrtkly" in cli("review", "b").stdout
    before = (tmp_path / "out/book.wav").read_bytes()

    assert "now has take 4" in cli("retake", "b", "book", "--segment", 2, "--slots", 1).stdout
    assert cli.json("accept", "b", "book", "--segment", 2)["accepted"]

    assert cli(*render).stdout.endswith("0 segments are suspect\n")
    assert (tmp_path / "out/book.wav").read_bytes() != before
    assert cli.json("review") == cli.json("results", "--suspect") == []


def test_a_retake_that_cannot_run_says_why_and_stays_queued(cli, tiny_config):
    cli("render", "--text", "Hello.", "--voice", "tiny", "--out", "out", "--batch", "b")

    done = cli("retake", "b", "text-1", "--min-free-memory-mb", 10**9, code=1)

    assert "the take is queued, but cannot run" in done.stderr
    assert "exceeds available host memory" in done.stderr


@pytest.mark.parametrize(
    ("voice", "phonemes"), [("en_US-ljspeech-medium", "aɪ"), ("af_heart", "I")]
)
def test_a_dry_run_lists_rare_words_with_their_phonemes(voice, phonemes, cli, tmp_path):
    text = "Dinah's cats hurried to Morcar. DINAH didn't stop at 5 Quenby Road, said Dinah."
    (tmp_path / "names.csv").write_text("word,say\nQuenby,Kwenbee\n")
    options = "--dry-run", "--rare-words", "--voice", voice, "--lexicon", "names.csv"

    dinah, morcar = cli.json("submit", "--text", text, *options)

    assert (dinah["word"], dinah["count"], morcar["word"]) == ("Dinah", 3, "Morcar")
    assert phonemes in dinah["phonemes"]
    assert cli.json("results") == []


def test_in_other_languages_the_rare_words_are_the_names(cli):
    text = "Demain, Margot part. Elle voit Rose et une rose."

    words = cli.json("submit", "--text", text, "--rare-words", "--voice", "ff_siwis")

    assert [word["word"] for word in words] == ["Margot"]
