"""Markdown, with the extensions that GitHub, Pandoc, MkDocs and the site generators have made."""

import html
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.attrs import attrs_block_plugin, attrs_plugin
from mdit_py_plugins.container import container_plugin
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.myst_role import myst_role_plugin

from speechqueue.jobs.inputs.documents.chapters import Document, single_chapter
from speechqueue.jobs.inputs.documents.markdown_rules import extensions_plugin
from speechqueue.jobs.inputs.documents.pages.markup import parse_html
from speechqueue.jobs.inputs.documents.pages.reader import BLOCKS, PageReader
from speechqueue.jobs.inputs.documents.pages.styles import Styles, sheets_of
from speechqueue.jobs.inputs.source import Source

_NEVER_CLOSED = {*BLOCKS, "br", "img", "input", "source", "td", "th", "wbr"}
_OPENING_COMMENTS = re.compile(r"(?s)\A(?>[ \t]*(?:<!--.*?-->[ \t]*)?\n)*+")
_TAG = re.compile(r"<(/?)([A-Za-z][\w:-]*)[^<>]*>")
_TITLE = re.compile(r"""\s*(?:\{[^{}]*\}|[\w-]+)?\s*[\["]?(.*?)[\]"]?(?:\{[^{}]*\})?\s*:*\s*""")


def read_markdown(source: Source) -> Document:
    left_out = Counter[str]()
    markdown = _parser()
    text = _OPENING_COMMENTS.sub("", source.text)
    tokens = markdown.parse(text)
    settings = _front_matter(tokens[0], text) if tokens else None
    if settings is not None:
        block_ends = (i for i, token in enumerate(tokens) if token.level == 0 and token.nesting < 1)
        tokens = tokens[next(block_ends) + 1 :]
    elif tokens and tokens[0].type == "front_matter":
        tokens = markdown.disable("front_matter").parse(text)
    page = markdown.renderer.render([*_spoken_tokens(tokens, left_out)], markdown.options, {})
    root = parse_html(_escape_false_tags(page), source.name)
    paragraphs = PageReader(left_out).read(root, Styles(sheets_of(root)))
    title, lang, language = ((settings or {}).get(key) for key in ("title", "lang", "language"))
    # `language` may as well be a program's, so it counts only as a code.
    declared = lang or (language if re.fullmatch(r"[a-z]{2}([-_]\w+)?", language or "") else None)
    return Document(single_chapter(paragraphs, title), left_out, [declared] if declared else [])


def _parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"tasklists": True})
    markdown.enable(["table", "strikethrough"])
    for plugin in (admon_plugin, attrs_block_plugin, deflist_plugin, myst_role_plugin):
        markdown.use(plugin)
    markdown.use(front_matter_plugin).use(extensions_plugin).use(attrs_plugin, spans=True)
    markdown.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    markdown.use(container_plugin, "box", validate=lambda *_: True)
    markdown.use(container_plugin, "toml", "+", validate=lambda info, _: not info.strip())
    markdown.use(
        dollarmath_plugin,
        allow_space=False,
        allow_digits=False,
        allow_blank_lines=False,
        double_inline=True,
        renderer=_mathml,
        label_renderer=lambda _: "",
    )
    markdown.add_render_rule("footnote_ref", lambda *_: '<a role="doc-noteref">*</a>')
    markdown.add_render_rule("footnote_reference_open", lambda *_: '<aside role="doc-footnote">')
    markdown.add_render_rule("footnote_reference_close", lambda *_: "</aside>")
    markdown.add_render_rule("myst_role", lambda _, tokens, i, *__: html.escape(tokens[i].content))
    return markdown


def _front_matter(first: Token, text: str) -> dict[str, str] | None:
    """The plain values of the front matter, or None if the text opens with none."""
    try:
        if first.type == "front_matter":
            found = yaml.load(first.content, yaml.BaseLoader) or {}
        elif first.type == "container_toml_open" and first.map:
            found = tomllib.loads("\n".join(text.split("\n")[1 : first.map[1]]))
        else:
            return None
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        # Site generators forgive more than YAML does, such as a colon in a title.
        return {} if re.match(r"(?:\s*#.*\n)*\s*[a-z][\w-]*:", first.content) else None
    if not isinstance(found, dict) or (found and all(" " in key for key in found)):
        return None  # It is prose between two rules.
    return {key.lower(): value for key, value in found.items() if isinstance(value, str)}


def _spoken_tokens(tokens: Sequence[Token], left_out: Counter[str]) -> Iterator[Token]:
    """Yield the tokens without code and the labels of admonitions, but with their own titles."""
    for index, token in enumerate(tokens):
        opening = tokens[max(0, index - 2)]
        if token.type == "fence":
            left_out["code block"] += 1
        elif opening.type == "admonition_open" and token.content == opening.meta["tag"].title():
            left_out["admonition label"] += 1
        else:
            yield token
        if token.type == "container_box_open" and (found := _TITLE.fullmatch(token.info[:400])):
            left_out["admonition label"] += token.info.strip().isalpha()
            yield Token("html_block", "", 0, content=f"<p>{html.escape(found[1])}</p>")
        left_out["admonition label"] += token.meta.get("had_label", False)


def _escape_false_tags(page: str) -> str:
    """Escape false tags, such as the key in "press <Del>". A real tag is closed somewhere."""
    closed = {name for slash, name in _TAG.findall(page) if slash}

    def escape(tag: re.Match[str]) -> str:
        is_real = tag[2] in closed or tag[2].lower() in _NEVER_CLOSED or tag[0].endswith("/>")
        return tag[0] if is_real else html.escape(tag[0])

    return _TAG.sub(escape, page)


def _mathml(tex: str, options: dict[str, Any]) -> str:
    if "\\" not in tex and re.search(r"[^\W\d]{3}|^[\W\d]+$(?<![\d)}])|\d, ", tex):
        sign = "$" * (1 + options["display_mode"])  # As in `US$7 and 8$`, which is no formula.
        return html.escape(sign + tex + sign)
    from latex2mathml.converter import convert

    try:
        return convert(tex)
    except Exception:  # It has a dozen kinds of error, with no common base.
        return "<math><merror/></math>"
