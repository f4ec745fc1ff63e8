"""A web page, or a book saved as one. Only the style sheets inside it are read."""

from collections import Counter

from speechqueue.jobs.inputs.documents.chapters import Document, split_at_headings
from speechqueue.jobs.inputs.documents.pages.markup import (
    decode_page,
    languages_of,
    parse_html,
    text_of,
)
from speechqueue.jobs.inputs.documents.pages.reader import PageReader
from speechqueue.jobs.inputs.documents.pages.styles import Styles, sheets_of
from speechqueue.jobs.inputs.source import Source


def read_html(source: Source) -> Document:
    root = parse_html(decode_page(source.data, source.name, source.code_page), source.name)
    left_out = Counter[str]()
    chapters = split_at_headings(PageReader(left_out).read(root, Styles(sheets_of(root))))
    languages = languages_of(root)[:1]
    if len(chapters) < 2:
        return Document(chapters, left_out, languages)
    authors = root.xpath("head/meta[@name = 'author' or @name = 'dc.creator']/@content")
    title = text_of(root.find("head/title"))
    return Document(chapters, left_out, languages, title or None, ", ".join(authors) or None)
