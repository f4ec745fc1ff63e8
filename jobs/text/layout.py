"""Plain text as blocks: which line breaks the writer meant, and which only wrap a line."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from speechqueue.domain.options import RequestOptions
from speechqueue.jobs.text.language import UNSPACED
from speechqueue.jobs.text.marks import BULLETS
from speechqueue.jobs.text.passages import Block, Passage
from speechqueue.jobs.text.rules import word_set
from speechqueue.jobs.text.sentences import ends_with_stop

# These widths are fixed, not measured from the text, so that an edit which lengthens one line
# does not change how the others are read.
_NARROWEST_WRAP = 50
_WIDEST_WRAP = 160
_WIDEST_HEADING = 80

_HARD_BREAKS = ("\u2028", "\v")
_COLONS = (":", "：")
_DIVIDER = re.compile(r"[-*_=~#+|:•·—–\u2500-\u257f ]{3,}|[*#⁂§]")
_ITEM = re.compile(rf"(?:[{BULLETS}]|\d{{1,3}}[.)]|\(?[a-z]\)|#{{1,6}}) ")
_LETTER_ITEM = re.compile(r"\W{0,4}[A-Za-z](?:[.):] |\W{0,4}$)")
_NO_SPACE_BETWEEN = re.compile(rf"\w-\n\w|.[{UNSPACED}]\n[{UNSPACED}]")
_NEVER_LAST = word_set("a an and as at by for from in is of on or that the to was with Mr Mrs Dr")


def plain_blocks(text: str, options: RequestOptions, titled: bool) -> Iterator[Block]:
    """Split plain text into blocks. A `titled` text is a chapter: its heading may stand alone."""
    previous = ""
    items = chain(_items_and_pauses(text, options), [("", 0.0)])
    for (item, pause_seconds), (following, _) in pairwise(items):
        heads_something = bool(following) or (titled and not previous)
        is_heading = heads_something and _is_heading(previous, item, following)
        yield Block(Passage(item), pause_seconds, options["speed"], is_heading)
        previous = item


def _is_heading(previous: str, item: str, following: str) -> bool:
    """Whether an item is short, no sentence, no answer to a question, and in no lettered list."""
    is_sentence = ends_with_stop(item) and " " in item.lstrip("# ") and not item.istitle()
    is_answer = len(previous) <= _WIDEST_HEADING and previous.endswith(("?", *_COLONS))
    if len(item) > _WIDEST_HEADING or (is_sentence and not item.isupper()):
        return False
    if is_answer and " " not in item:
        return False
    return not (_LETTER_ITEM.match(previous) or _LETTER_ITEM.match(following))


def _items_and_pauses(text: str, options: RequestOptions) -> Iterator[tuple[str, float]]:
    """Yield each item, with the pause before it.

    A paragraph ends at a blank line, a row of asterisks, or a line too long to wrap.
    """
    lines: list[str] = []
    pause_seconds = options["paragraph_pause"]
    for written in (*text.replace("\u2029", "\n\n").splitlines(keepends=True), ""):
        line = " ".join(written.split())
        blank = not line or _DIVIDER.fullmatch(line)
        if not blank:
            lines.append(line)
        is_broken = written.endswith(_HARD_BREAKS)
        if blank or is_broken or (len(line) > _WIDEST_WRAP and ends_with_stop(line)):
            for item in _items(lines):
                yield item, pause_seconds
                pause_seconds = options["sentence_pause"]
            lines = []
            if blank or not is_broken:
                pause_seconds = options["paragraph_pause"]


def _items(lines: Sequence[str]) -> Iterator[str]:
    """Join lines into one string, but for their headings and list items, which stand alone."""
    if len(lines) < 2 or _is_bare_list(lines):
        yield from lines
        return
    runs_on = any(line[0].islower() or line[-1] in ",;" for line in lines)
    flows = runs_on or _stops_only_at_the_end(lines)  # as wrapped prose and verse do
    start, listing = 0, False
    for end in range(1, len(lines)):
        line, following = lines[end - 1], lines[end]
        if _ITEM.match(following):
            after_a_pause = line.endswith(_COLONS) or ends_with_stop(line)
            meant = after_a_pause or _is_short(line, following) or bool(_ITEM.match(lines[start]))
            listing = False
        elif line.endswith(_COLONS):
            meant = listing = _is_lead_in(line, lines[end : end + 2], runs_on)
        elif listing:
            meant = listing = _is_listed(line, runs_on)
        else:
            opens = end - 1 == start or ends_with_stop(lines[end - 2])
            meant = _may_end_item(line, following) and (
                (opens and _is_title(line, following)) or (not flows and _is_entry(line, following))
            )
        if meant or line.startswith(("# ", "## ", "### ")):
            yield _unwrap(lines[start:end])
            start = end
    yield _unwrap(lines[start:])


def _stops_only_at_the_end(lines: Sequence[str]) -> bool:
    return len(lines) > 2 and [*filter(ends_with_stop, lines)] == [lines[-1]]


def _is_bare_list(lines: Sequence[str]) -> bool:
    """Whether there are three or more lines that start alike and end with no punctuation."""
    if len(lines) < 3 or not all(line[-1].isalnum() for line in lines):
        return False
    return all(line[0].isupper() for line in lines) or all(
        line[0].islower() and line.count(" ") < 2 for line in lines
    )


def _is_lead_in(line: str, next_two: Sequence[str], runs_on: bool) -> bool:
    """Whether a colon opens a list, and does not merely end a line of verse or of prose."""
    if any(other.endswith(",") and other.count(" ") >= 3 for other in next_two):
        return False
    first, *others = next_two
    if first[0] in '“‘"' and first.rstrip(".,;!?")[-1:] not in '”’"':  # a speech that goes on
        return False
    return _is_short(line, first) or (bool(others) and _is_listed(first, runs_on))


def _is_listed(line: str, runs_on: bool) -> bool:
    """Whether a line under a lead-in is a whole item."""
    if line.count(" ") >= 3 and line.rpartition(" ")[2] in _NEVER_LAST:
        return False
    return len(line) < _NARROWEST_WRAP or not runs_on or line.endswith(";")


def _may_end_item(line: str, following: str) -> bool:
    """Whether an unpunctuated line could end an item. Punctuation sets a pause by itself."""
    is_bare = line[-1].isalnum() or line[-1] in ")]%*_"
    return is_bare and line.rpartition(" ")[2] not in _NEVER_LAST and not following[0].islower()


def _is_title(line: str, following: str) -> bool:
    if len(following) <= _WIDEST_WRAP and not _is_short(line, following):
        return False
    return _width_with_next_word(line, following) < 0.7 * len(following)


def _is_entry(line: str, following: str) -> bool:
    """Whether a line is one of an address or a title page. Caseless scripts give no sign of it."""
    return _is_short(line, following) and (following[0].isupper() or following[0].isdigit())


def _is_short(line: str, following: str) -> bool:
    return _width_with_next_word(line, following) < _NARROWEST_WRAP


def _width_with_next_word(line: str, following: str) -> int:
    """The width at which wrapping would have kept the next word on this line."""
    return len(line) + 1 + len(following.partition(" ")[0])


def _unwrap(lines: Sequence[str]) -> str:
    parts = [lines[0]]
    for line in lines[1:]:
        seam = f"{parts[-1][-2:]:>2}\n{line[0]}"
        parts += [line] if _NO_SPACE_BETWEEN.match(seam) else [" ", line]
    return "".join(parts)
