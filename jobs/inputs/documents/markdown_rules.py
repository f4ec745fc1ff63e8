"""A markdown-it plugin for the common extensions that no maintained plugin reads safely.

`mdit-py-plugins` has superscripts and subscripts, but would take `x^2+y^2` and `3~5,7~9` for them.
Its inline notes take minutes on a long run of `^[`.
"""

import html
import re
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.attrs.parse import ParseError, parse

_INLINE = {
    "superscript": (r"\^([^\s^\[]{1,20})\^(?![\w(])", "<sup>{}</sup>"),
    "note": (
        r"\^\[((?:[^\[\]]{1,2000}+|\[[^\[\]]{0,200}\]){1,20})\]",
        '<i role="doc-footnote">{}</i>',
    ),
    "subscript": (r"(?<=[A-Za-z)])~([A-Za-z\d+-]{1,8})~(?!~)", "<sub>{}</sub>"),
    "single_tilde": (r"(?<![\w~])~([^\s~](?:[^~\n]{0,200}[^\s~])?)~(?![\w~$£€])", "<s>{}</s>"),
    "highlight": (r"(?<![\w=])==([^\s=](?:[^=\n]{0,400}[^\s=])?)==(?![\w=])", "{}"),
    "picture": (r"!\[\[([^\[\]\n]{1,200})\]\]", "<img>"),
    "contents": (r"^(\[TOC\]|\[\[_?(?i:toc)_?\]\])$", ""),
    "wiki_link": (r"\[\[(?:[^\[\]|\n]{1,200}\|)?([^\[\]|\n]{1,200})\]\](?!\()", "{}"),
    "shortcode": (r"(\{\{[<%][^{}]{0,400}+(?<=[>%])\}\}|\{%[^{}]{0,400}+(?<=%)\})", ""),
    "inline_attributes": (r"(\{: ?[#.][^{}\n]{0,200}\})", ""),
    "abbreviation": (r"(?m)^(\*\[[^\]\n]{1,40}\]:.*)", ""),
    "emoji": (r"(?<![\w:]):([a-z][a-z_]{2,30}|[-+]1):(?![\w:])", "<img>"),
}
"""A pattern for each, and the HTML that takes its place."""
_RULES = [(re.compile(pattern), page) for pattern, page in _INLINE.values()]
_OPENERS = "^~=![{*:"
"""The characters that those patterns start with."""

_ALERT = re.compile(r"\[![\w-]+\][-+]?[ \t]*(.*)\n?")
"""GitHub's, which markdown-it knows, and Obsidian's, which may have any label and a title."""


def extensions_plugin(markdown: MarkdownIt) -> None:
    markdown.core.ruler.after("block", "heading_attributes", _drop_heading_attributes)
    markdown.core.ruler.after("block", "alert_labels", _drop_alert_labels)
    markdown.inline.ruler.before("strikethrough", "extensions", _read_inline)


def _read_inline(state: StateInline, silent: bool) -> bool:
    if state.src[state.pos] not in _OPENERS:
        return False
    for pattern, page in _RULES:
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                is_markdown = page == "{}" and "*" in found[1]
                words = state.md.renderInline(found[1]) if is_markdown else html.escape(found[1])
                state.push("html_inline", "", 0).content = page.format(words)
            state.pos = found.end()
            return True
    return False


def _drop_heading_attributes(state: StateCore) -> None:
    """Remove a heading's attributes, as in `## Setup {#setup}` and Pandoc's `{-}`."""
    for opening, inline in pairwise(state.tokens):
        words, brace, attributes = inline.content.rpartition("{")
        if opening.type == "heading_open" and brace and attributes.endswith("}"):
            try:
                parse(brace + attributes.lstrip(":-"))
            except ParseError:
                continue
            inline.content = words.rstrip()


def _drop_alert_labels(state: StateCore) -> None:
    for opening, inline in zip(state.tokens, state.tokens[2:], strict=False):
        if opening.type == "blockquote_open" and (alert := _ALERT.match(inline.content)):
            title = f"{alert[1]}  \n" if alert[1] else ""
            inline.content = title + inline.content[alert.end() :]
            inline.meta["had_label"] = not title
