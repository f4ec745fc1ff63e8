"""The texts that are timed: short prompts, sentences and a book, made up or read from files."""

import random
import re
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


def short_texts():
    """60 single words, and 40 prompts of two to four."""
    words = """
        bag bank bell box bread brush cake coat cow duck egg farm flag goat grass hat hill horse
        jam king lake milk mouse nest pig plate queen ring salt sheep spoon star tent train wolf
        apple basket candle doctor garden kitchen mirror pencil river yellow Tuesday August Eleven
        Accounts Support Return Undo Search Zero Forward No. Okay. Help! Again? Finished?
    """
    prompts = """
        Please hold.|Thank you.|Good morning|Say your name|Press star|Wrong number|Mailbox full
        One moment|Call waiting|Are you there?|Go back|Start over|Doors closing|Ground floor
        Going up|Stand clear|Watch your step|Platform six|Last orders|Turn right|Slow down
        Keep left|You have arrived.|Signal lost|Power off|Timer set|Alarm cleared|Update ready
        Saved to drafts|Access denied|Is that correct?|Anything else?|Not today.|See you soon!
        Insert a coin|Take your ticket|Out of order|Happy birthday!|What time is it?|Chapter twelve
    """
    return words.split() + re.split(r"\s*[|\n]\s*", prompts.strip())
