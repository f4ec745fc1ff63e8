"""What an element is to a reader: a note or its mark, a page number, or a page such as the index.

Some books say so, in `epub:type`, `role` or a class. In others only its look and place tell.
"""

import re
import unicodedata

from speechqueue.jobs.inputs.documents.pages.markup import Element
from speechqueue.jobs.inputs.documents.pages.styles import ComputedStyle
from speechqueue.jobs.text.language import UNSPACED

NOTES = "notes"
PARTS = {
    **{part: part for part in ("cover", "imprint", "colophon", "index")},
    **dict.fromkeys(("toc", "toc-brief", "landmarks", "page-list", "pagelist"), "contents"),
    **dict.fromkeys(("copyright", "copyright-page"), "copyright"),
    **dict.fromkeys(("note", "footnote", "endnote", "rearnote"), NOTES),
    **dict.fromkeys(("notes", "footnotes", "endnotes", "rearnotes"), NOTES),
}
"""What is not read by default, by the names that EPUB and ARIA have for it."""

# Classes are anyone's choice: `index` may be a home page, and `note` a box in the text.
_PART_CLASSES = {
    "contents": re.compile(r"toc|table-?of-?contents"),
    "copyright": re.compile(r"copyright-?page|pg-boilerplate"),
    NOTES: re.compile(
        r"(?:mso|sd)?(?:foot|end|side|margin)-?notes?(?:-?(?:text|item|\d))?|ft?n(?:ote)?"
    ),
}
_MARK_ROLE = re.compile(
    r"noteref|fnanchor|fnref|backlink|(?:mso|sd)?(?:foot|end)note-?(?:ref|back|link|anc)\w*"
)
_PAGE_ROLE = re.compile(
    r"(?:x-ebookmaker-)?(?:page|pg)-?(?:break|num|number|no|nr|mark|marker)?|pb|folio|newpage"
)
_PAGE_ID = re.compile(r"(?i)(?:page|pg)[-_]?(\w+)")
_LINE_ROLE = re.compile(r"(?:line|l|verse|v)-?(?:num|number|no|nr)|ln")
_NUMBER = re.compile(
    r"(?i)\W{0,2}(?:(?:page|pg|p|seite|s|folio|fol|line|l)\b\.? ?|p(?=\d))?"
    r"(?:\d{1,5}[a-z]?|[ivxlc]{1,8})\W{0,2}"
)
_MULTIPLE_OF_FIVE = re.compile(r"\d{0,4}[05]")
_SIGN = r"(?:[*†‡§¶‖]{1,3}|(?i:(?:foot)?note |fn ?)?\d{1,4}[a-z]?|[a-zA-Z]|[ivx]{1,5})"
_MARK = re.compile(rf"[\[({{]?{_SIGN}[\])}}]?(?:[,;–-]? ?[\[({{]?{_SIGN}[\])}}]?(?<![a-z])){{0,9}}")
_UNAMBIGUOUS_MARK = re.compile(r"[\[{].*[\]}]|[*†‡‖]+|[⁰¹²³⁴-⁹]+")
_NOTE_LINK = re.compile(r"(?i)#.*(?:note|(?<![a-z])(?:fn|ftn|edn))")
_ATTACHED = re.compile(
    rf"(?:[^\W{UNSPACED}]|[.,;:!?…)”’»。，！？」]|\S[\"'])$"
    r"(?<!\b[Pp]\.)(?<!\b(?i:pp|no|ch|eq)\.)(?<!\b(?i:fig|art|sec|vol)\.)"
)
_MAX_LABEL_CHARACTERS = 40


def roles_of(element: Element) -> tuple[list[str], list[str]]:
    """What the book declares an element to be, and its classes."""
    declared = f"{element.get('epub:type', '')} {element.get('role', '')}".lower().split()
    classes = element.get("class", "").lower().replace("_", "-").split()
    return [role.removeprefix("doc-") for role in declared], classes


def part_of(element: Element) -> str | None:
    """The one of `PARTS` that a block is marked as."""
    declared, classes = roles_of(element)
    if element.get("role") == "note":  # Unlike EPUB's, ARIA's is a box in the text.
        declared.remove("note")
    parts = [PARTS[role] for role in declared if role in PARTS]
    parts += [part for part, name in _PART_CLASSES.items() if any(map(name.fullmatch, classes))]
    return next(iter(parts), "contents" if element.tag == "nav" else None)


def number_kind(element: Element, style: ComputedStyle) -> str | None:
    """Return "page number" or "line number" if the element is one, or else None.

    Only its text can settle that: books also put `pagebreak` on a block that starts a new page.
    """
    if not (element.attrib or style.in_margin):
        return None
    declared, classes = roles_of(element)
    roles = [*declared, *classes]
    anchor = _PAGE_ID.fullmatch(element.get("id", ""))
    is_page = any(map(_PAGE_ROLE.fullmatch, roles)) or (anchor and anchor[1] == label_of(element))
    is_line = any(map(_LINE_ROLE.fullmatch, roles))
    label = label_of(element) if is_page or is_line or style.in_margin else None
    if label is None:
        return None
    if is_page:
        is_marker = "pagebreak" in declared and element.tag in ("a", "span")
        return "page number" if is_marker or not label or _NUMBER.fullmatch(label) else None
    # A margin also holds prices, and a first letter. Lines are numbered there in fives.
    return "line number" if (_NUMBER if is_line else _MULTIPLE_OF_FIVE).fullmatch(label) else None


def is_note_mark(element: Element, style: ComputedStyle, lead: str) -> bool:
    """Whether an inline element points to a note, or back from one. `lead` is the text before."""
    declared, classes = roles_of(element)
    is_named = any(map(_MARK_ROLE.fullmatch, [*declared, *classes]))
    if not (is_named or style.raised or element.tag == "a"):
        return False
    label = label_of(element)
    if label is None:
        return False
    if is_named or label.startswith("↩"):
        return not re.search(r"[^\W\d]{4}", label) or bool(_MARK.fullmatch(label))
    href = link_of(element)
    if href is None or not _MARK.fullmatch(unicodedata.normalize("NFKC", label)):
        return False
    return bool(
        style.raised
        or element.find(".//sup") is not None
        or _UNAMBIGUOUS_MARK.fullmatch(label)
        or _NOTE_LINK.search(href)
        or (lead.endswith("[") and (element.tail or "").startswith("]"))
        or (_ATTACHED.search(lead) and not (label.isalpha() and lead[-1].isalpha()))
    )


def link_of(element: Element) -> str | None:
    """Where in the book it leads, if it is or holds a link."""
    hrefs = (link.get("href") for link in element.iter("a"))
    return next((href for href in hrefs if href and ("#" in href or ":" not in href)), None)


def label_of(element: Element) -> str | None:
    """Its text, or None if that is too long for a number or a mark."""
    label = ""
    for text in element.itertext():
        label += re.sub(r"\s+", " ", text[: 10 * _MAX_LABEL_CHARACTERS])
        if len(label) > _MAX_LABEL_CHARACTERS:
            return None
    return " ".join(label.split())
