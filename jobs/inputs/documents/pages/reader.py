"""From a tree of HTML elements to the paragraphs that a reader would read out."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from cssselect2 import ElementWrapper

from speechqueue.jobs.inputs.documents.pages import roles, scripts
from speechqueue.jobs.inputs.documents.pages.markup import Element, tag_of
from speechqueue.jobs.inputs.documents.pages.mathml import formula_text
from speechqueue.jobs.inputs.documents.pages.paragraphs import Paragraph, ParagraphBuilder
from speechqueue.jobs.inputs.documents.pages.styles import ComputedStyle, Styles

HEADINGS = {f"h{level}": level for level in range(1, 7)}
BLOCKS = {
    *HEADINGS,
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details"),
    *("div", "dl", "dt", "figcaption", "figure", "footer", "header", "hgroup", "hr", "li", "main"),
    *("nav", "ol", "p", "pre", "section", "summary", "table", "tr", "ul"),
}
_NOT_SHOWN = {"case", "noscript", "rp", "rt", "script", "select", "style", "template", "title"}
_PICTURES = {"audio", "canvas", "iframe", "img", "object", "svg", "video"}
_INITIAL = re.compile(
    r"(?i)(?:.{0,30}\b(?:drop ?cap|initial|letter|capital)\W{1,3}?)?([\"'“‘«„]?[^\W\d_])[”\"]?"
)
_INITIAL_CLASS = re.compile(r"drop-?cap|initial")
_MAX_NOTE_CHARACTERS = 3000


class Hyperlink(NamedTuple):
    path: str
    anchor: str


def resolve(href: str, base: str) -> Hyperlink:
    """Where `href` leads from the page at `base`."""
    path, _, anchor = href.partition("#")
    if path:
        base = posixpath.normpath(posixpath.join(posixpath.dirname(base), unquote(path)))
    return Hyperlink(base, unquote(anchor))


class _Inherited(NamedTuple):
    """What an element hands down to those inside it."""

    level: int = 0
    part: str | None = None
    keeps_lines: bool = False


class PageReader:
    """Reads the pages of one document in order, and counts in `left_out` what it leaves out."""

    def __init__(self, left_out: Counter[str]) -> None:
        self._left_out = left_out
        self._notes: set[Hyperlink] = set()
        """Where the marks that were met so far lead."""
        self._path = ""
        self._text = ParagraphBuilder()

    def read(self, root: Element, styles: Styles, path: str = "") -> list[Paragraph]:
        self._path, self._text = path, ParagraphBuilder()
        # Each entry is an open element, with the children that are still to come.
        stack = [(root, False, _Inherited(), ElementWrapper.from_html_root(root).iter_children())]
        while stack:
            element, own_line, context, children = stack[-1]
            if (wrapper := next(children, None)) is None:
                stack.pop()
                self._break_at_boundary(element, own_line, context)
                self._text.add(element.tail, stack[-1][2].keeps_lines if stack else False)
                continue
            child, style = wrapper.etree_element, styles.compute(wrapper)
            if self._read_whole(child, style):
                self._text.anchors += (id for inner in child.iter() for id in _ids(inner))
                self._text.add(child.tail, context.keeps_lines)
            else:
                self._break_at_boundary(child, style.own_line, context)
                inner = self._open(child, style, context)
                stack.append((child, style.own_line, inner, wrapper.iter_children()))
        return self._text.paragraphs

    def _read_whole(self, element: Element, style: ComputedStyle) -> bool:
        """Read or leave out an element with all that it holds, if it is of such a kind."""
        tag, text = tag_of(element), self._text
        if tag in _NOT_SHOWN:
            return True
        if tag == "body":
            return False  # Some pages hide it until a script has run.
        if tag not in HEADINGS and (kind := roles.number_kind(element, style)):
            self._leave_out(kind, element)
            text.opens_page |= kind == "page number" and (tag in BLOCKS or not text.lead)
        elif style.hidden or style.struck:
            self._leave_out("hidden passage" if style.hidden else "struck-out passage", element)
        elif tag in _PICTURES:
            self._read_picture(element)
        elif tag == "math":
            formula = formula_text(element)
            self._left_out["complex formula"] += formula is None
            text.add_separated("…" if formula is None else formula)
        else:
            return tag not in BLOCKS and self._read_inline(element, style)
        return True

    def _read_inline(self, element: Element, style: ComputedStyle) -> bool:
        text = self._text
        is_note = bool(element.attrib) and roles.part_of(element) == roles.NOTES
        if roles.is_note_mark(element, style, text.lead):
            self._leave_out("note mark", element)
            self._record_note_link(element)
            if text.lead.endswith("[") and (element.tail or "").startswith("]"):
                text.drop_brackets()
        elif is_note and text.lead:
            self._leave_out("note paragraph", element)
        elif (style.raised or style.lowered) and (label := roles.label_of(element)):
            rest = element.tail or ""
            read = scripts.read_superscript(label, text.lead, rest) if style.raised else None
            self._left_out["note mark"] += style.raised and read is None
            text.add(read if style.raised else scripts.subscript(label))
            text.add(" " * "".join(element.itertext())[-1].isspace())
        else:
            text.is_note |= is_note
            return False
        return True

    def _record_note_link(self, mark: Element) -> None:
        """Remember a mark's note. A mark that opens its paragraph is the note's own number."""
        if self._text.lead and not self._text.is_note and (href := roles.link_of(mark)):
            self._notes.add(resolve(href, self._path))
        elif not self._text.lead:
            self._text.is_note |= any(map(self._is_note, mark.iter()))

    def _read_picture(self, element: Element) -> None:
        letter = _INITIAL.fullmatch(element.get("alt", "").strip())
        is_in_a_word = (self._text.lead[-1:] + (element.tail or "")[:1]).strip().isalpha()
        if letter and (is_in_a_word or letter[1].isupper()):
            self._text.add_initial(letter[1])
        else:
            self._left_out["picture"] += 1

    def _leave_out(self, kind: str, element: Element) -> None:
        self._left_out[kind] += any(text.strip() for text in element.itertext())

    def _open(self, element: Element, style: ComputedStyle, outer: _Inherited) -> _Inherited:
        tag, text, part = element.tag, self._text, outer.part
        if element.attrib or tag == "nav":
            text.anchors += _ids(element)
            if tag in BLOCKS:
                part = part or roles.part_of(element)
                part = part or (roles.NOTES if self._is_note(element) else None)
            elif not text.lead:
                text.is_note |= self._is_note(element)
            is_dropped = style.in_margin or _INITIAL_CLASS.search(element.get("class", ""))
            text.is_initial |= bool(is_dropped) and not text.lead
        if tag == "br":
            text.break_line(always=True)
        elif tag in ("td", "th"):
            text.end_cell()
        elif tag == "li" and not part:
            self._number_item(element)
        context = _Inherited(
            HEADINGS.get(tag, outer.level), part, outer.keeps_lines or style.keeps_lines
        )
        text.add(element.text, context.keeps_lines)
        return context

    def _number_item(self, item: Element) -> None:
        """Count an item's number as left out, or speak it if the list is really a sentence.

        A list of one item, or from 1984, is a sentence that Markdown has mistaken for one.
        """
        items = item.getparent()
        if items.tag != "ol":
            return
        start, is_first = items.get("start", "1"), item.getprevious() is None
        if is_first and (item.getnext() is None or len(start) > 2):
            self._text.add(f"{start}. ")
        else:
            self._left_out["list number"] += 1

    def _is_note(self, element: Element) -> bool:
        if not any(Hyperlink(self._path, id) in self._notes for id in _ids(element)):
            return False
        is_section = next(element.iter(*HEADINGS), None) is not None
        return not is_section and sum(map(len, element.itertext())) <= _MAX_NOTE_CHARACTERS

    def _break_at_boundary(self, element: Element, own_line: bool, context: _Inherited) -> None:
        if element.tag in BLOCKS or element.tag == "html":
            self._text.end_paragraph(context.level, context.part)
        elif own_line:
            self._text.break_line(always=False)


def _ids(element: Element) -> Iterator[str]:
    return (id for name in ("id", "name") if (id := element.get(name)))
