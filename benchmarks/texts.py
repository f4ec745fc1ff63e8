"""The texts that are timed: short prompts, sentences and a book, made up or read from files."""

import random
from itertools import product

_OPENINGS = "Calling,Closed today:,Welcome to,Please hold for,Goodbye from"
_PLACES = "north,south,east,west,central,city,harbour,airport,valley,campus"
_DESKS = "sales,billing,support,repairs,bookings,returns,accounts,reception,security,stores"

_WHO = "the harbour master,her eldest brother,a tired passenger,the new engineer,nobody on board"
_DID = "counted,remembered,quietly inspected,had forgotten,was asking about,refused to carry"
_WHAT = "every boat,the morning's letters,a crate of oranges,the broken lantern,those old charts"
_WHEN = "before dark,while the tide turned,as the rain set in,long after supper,on the way home"


def prompts():
    """500 of about four words."""
    parts = (part.split(",") for part in (_OPENINGS, _PLACES, _DESKS))
    lines = [f"{' '.join(words)}." for words in product(*parts)]
    random.Random(0).shuffle(lines)
    return lines


def sentences(manifest=None):
    """The texts of a file of `id|text` rows, or 500 sentences of one to three clauses."""
    if manifest:
        return [row.split("|", 1)[1] for row in manifest.read_text().splitlines()]
    dice = random.Random(0)

    def clause():
        return " ".join(dice.choice(part.split(",")) for part in (_WHO, _DID, _WHAT, _WHEN))

    clauses = ([clause() for _ in range(dice.randint(1, 3))] for _ in range(500))
    return [f"{', and '.join(some).capitalize()}." for some in clauses]


def paragraphs(book=None):
    """Those of a text file, or made of four sentences each."""
    if book:
        return book.read_text(encoding="utf-8-sig").split("\n\n")
    lines = sentences()
    return [" ".join(lines[start : start + 4]) for start in range(0, len(lines), 4)]


def write_rows(path, texts):
    path.write_text("".join(f"row-{number}|{text}\n" for number, text in enumerate(texts)))
    return path


def write_book(path, paragraphs, characters):
    """As many whole paragraphs as fit."""
    path.write_text("\n\n".join(paragraphs)[:characters].rpartition("\n\n")[0])
    return path
