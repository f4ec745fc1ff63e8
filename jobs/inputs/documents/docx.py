"""A Word document as HTML elements, as it looks with its tracked changes accepted."""

import html
import posixpath
import re
import zipfile
from collections import Counter
from collections.abc import Iterator

from speechqueue.jobs.inputs.documents.chapters import Document, split_at_headings
from speechqueue.jobs.inputs.documents.docx_styles import (
    Properties,
    attribute,
    numbered_levels,
    properties,
    resolve_styles,
)
from speechqueue.jobs.inputs.documents.pages.markup import (
    Element,
    parse_html,
    parse_xml,
    read_member,
    tag_of,
    text_of,
)
from speechqueue.jobs.inputs.documents.pages.reader import PageReader
from speechqueue.jobs.inputs.documents.pages.styles import Styles
from speechqueue.jobs.inputs.source import Source

_SKIPPED = {"del", "moveFrom", "instrText", "Fallback", "rt"}
_REPLACEMENTS = {
    **dict.fromkeys(("tab", "ptab"), " "),
    **dict.fromkeys(("br", "cr"), "<br>"),
    **dict.fromkeys(("blip", "imagedata", "chart", "altChunk", "sym"), "<img>"),
    "noBreakHyphen": "-",
}
_HTML_TAGS = {"tbl": "table", "tr": "tr", "tc": "td", "txbxContent": "aside"}
_SYMBOLS = dict(zip("abgdlmpsDW-£¥°±³´¸¹»", "αβγδλµπσΔΩ−≤∞°±≥×÷≠≈", strict=True))
"""What the commonest codes of the Symbol font show."""
_MATHML_TAGS = (
    {"f": "mfrac", "rad": "msqrt", "d": "mfenced"}
    | {"sSup": "msup", "sSub": "msub", "sSubSup": "msubsup"}
    | dict.fromkeys(("num", "den", "e", "sup", "sub"), "mrow")
)
_ROLES = {"table of contents": "doc-toc", "cover pages": "doc-cover"}
_ROLES_OF_STYLES = {"toc": "doc-toc", "contents": "doc-toc", "index": "doc-index"}
_EAST_ASIAN = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_OFF = ("0", "false", "off", "none")


def read_docx(source: Source) -> Document:
    with source.archive() as archive:
        word = _DocxConverter(archive, source.name)
        # Word cuts text into runs anywhere, even between the digits of an exponent.
        page = re.sub(r"</(s|sub|sup)><\1>", "", "".join(word.html(word.body)))
    root = parse_html(page, source.name)
    chapters = split_at_headings(PageReader(word.left_out).read(root, Styles(())))
    # Word notes a language for every run of text, so the commonest is the document's.
    languages = [name for name, _ in word.languages.most_common(1) if name]
    title, author = word.details if len(chapters) > 1 else (None, None)
    return Document(chapters, word.left_out, languages, title, author)


class _DocxConverter:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        def part(pattern: str) -> list[Element]:
            paths = (path for path in archive.namelist() if re.fullmatch(pattern, path))
            return [parse_xml(read_member(archive, path, name), name) for path in paths]

        def all_in(pattern: str, tag: str) -> list[Element]:
            return [found for root in part(pattern) for found in root.iterfind(f".//{{*}}{tag}")]

        links = all_in("_rels/.rels", "Relationship")
        [main] = [a.get("Target") for a in links if a.get("Type", "").endswith("/officeDocument")]
        [self.body] = all_in(re.escape(posixpath.normpath(main).lstrip("/")), "body")
        title, author = (all_in("docProps/core.xml", tag) for tag in ("title", "creator"))
        self.details = tuple(", ".join(map(text_of, found)) or None for found in (title, author))
        margins = part(r"word/(?:header|footer)\d*\.xml")
        self.left_out = Counter({"running head": sum(bool(text_of(page)) for page in margins)})
        self.languages = Counter[str]()
        styles = part(r"word/styles\d*\.xml")
        self._defaults = properties(*(s.find(".//{*}rPrDefault/{*}rPr") for s in styles))
        self._styles = resolve_styles([s for root in styles for s in root.iterfind("{*}style")])
        numberings = part("word/numbering.xml")
        self._numbered = {level for root in numberings for level in numbered_levels(root)}
        self._is_merging = False

    def html(self, parent: Element, style: Properties | None = None) -> Iterator[str]:
        """Yield the HTML for the children of `parent`, in a paragraph of this `style`."""
        for element in parent:
            tag = tag_of(element)
            if tag in _SKIPPED or tag.endswith("Pr") or element.find("{*}trPr/{*}del") is not None:
                continue
            if tag == "t":
                yield html.escape(element.text or "")
            elif tag == "sym" and attribute(element, "font") == "Symbol":
                yield _SYMBOLS.get(chr(int(attribute(element, "char"), 16) & 0xFF), "<img>")
            elif tag in _REPLACEMENTS:
                yield _REPLACEMENTS[tag]
            elif tag in ("footnoteReference", "endnoteReference"):
                self.left_out["note"] += 1
                if attribute(element, "customMarkFollows") not in ("", *_OFF):
                    return
            elif tag == "p":
                yield from self._paragraph(element)
            elif tag == "r":
                yield from self._run(element, style or {})
            elif tag == "oMath":
                yield from ("<math>", *_formula(element), "</math>")
            elif tag == "sdt" and (role := _ROLES.get(_gallery(element))):
                yield from (f'<div role="{role}">', *self.html(element, style), "</div>")
            elif tag in _HTML_TAGS:
                yield from (f"<{_HTML_TAGS[tag]}>", *self.html(element), f"</{_HTML_TAGS[tag]}>")
            else:
                yield from self.html(element, style)

    def _paragraph(self, paragraph: Element) -> Iterator[str]:
        own = properties(paragraph.find("{*}pPr"), paragraph.find("{*}pPr/{*}numPr"))
        style = self._styles.get(own.get("pStyle", ""), {})
        both, name = style | own, style.get("name", "").lower()
        self.left_out["list number"] += (both.get("numId"), both.get("ilvl", "0")) in self._numbered
        role = _ROLES_OF_STYLES.get(name.partition(" ")[0], "")
        tag = _block_tag(name, both)
        if tag == "p" and _fills_cell(paragraph):
            tag = "span"
        if not self._is_merging:
            yield f'<{tag} role="{role}">'
        yield from self.html(paragraph, style)
        # A drop cap is a paragraph of its own, and so are the halves of one whose end was deleted.
        frame = paragraph.find("{*}pPr/{*}framePr")
        is_initial = frame is not None and attribute(frame, "dropCap") not in ("", *_OFF)
        joins_next = is_initial or paragraph.find("{*}pPr/{*}rPr/{*}del") is not None
        self._is_merging = joins_next and tag == "p"
        if not self._is_merging:
            yield "</span> " if tag == "span" else f"</{tag}>"

    def _run(self, run: Element, paragraph_style: Properties) -> Iterator[str]:
        own = properties(run.find("{*}rPr"))
        style = self._defaults | paragraph_style | self._styles.get(own.get("rStyle", ""), {}) | own
        text = "".join(self.html(run))
        script = "eastAsia" if _EAST_ASIAN.search(text) else "bidi" if "rtl" in style else "val"
        self.languages[style.get(f"lang:{script}", "")] += len(text)
        if style.get("vanish", "0") not in _OFF:
            yield f"<span hidden>{text}</span>"
        elif any(style.get(name, "0") not in _OFF for name in ("strike", "dstrike")):
            yield f"<s>{text}</s>"
        elif tag := {"superscript": "sup", "subscript": "sub"}.get(style.get("vertAlign", "")):
            yield f"<{tag}>{text}</{tag}>"
        else:
            yield text


def _block_tag(style_name: str, style: Properties) -> str:
    """Choose a paragraph's HTML tag. The title takes `h1`, so each heading is one level lower."""
    if style_name == "title":
        return "h1"
    if named := re.fullmatch(r"heading (\d)", style_name):
        return f"h{min(6, int(named[1]) + 1)}"
    level = int(style.get("outlineLvl", 9))
    return f"h{min(6, level + 2)}" if level < 9 else "p"


def _fills_cell(paragraph: Element) -> bool:
    neighbours = (paragraph.getprevious(), paragraph.getnext())
    is_alone = all(other is None or tag_of(other) == "tcPr" for other in neighbours)
    return is_alone and tag_of(paragraph.getparent()) == "tc"


def _gallery(control: Element) -> str:
    """Name the kind of Word building block that a control is, such as a table of contents."""
    found = control.find("{*}sdtPr/{*}docPartObj/{*}docPartGallery")
    return "" if found is None else attribute(found, "val").lower()


def _formula(parent: Element) -> Iterator[str]:
    """Convert a Word formula to MathML. A kind with no simple equivalent becomes `merror`."""
    for element in parent:
        tag = tag_of(element)
        if tag == "r":
            for token in re.findall(r"[\d.,]*\d|[^\W\d]+|\S", text_of(element)):
                yield f"<mtext>{html.escape(token)}</mtext>"
        elif tag == "ins":
            yield from _formula(element)
        elif not (tag in _SKIPPED or tag.endswith("Pr") or (tag == "deg" and not text_of(element))):
            math_tag = _MATHML_TAGS.get(tag, "merror")
            yield from (f"<{math_tag}>", *_formula(element), f"</{math_tag}>")
