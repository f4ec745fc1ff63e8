"""What a page's CSS does to its text: hiding, striking, raising and breaking it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse
from typing import Any, NamedTuple

import cssselect2
import tinycss2

from speechqueue.jobs.inputs.documents.pages.markup import Element
from speechqueue.jobs.text.rules import word_set

_Declarations = list[tuple[bool, str, str]]
"""Whether each is `!important`, its property, and its value."""

_PROPERTIES = {
    name: name.removesuffix("-line")
    for name in word_set(
        "bottom display float font-size position text-decoration text-decoration-line top "
        "vertical-align visibility white-space"
    )
}
_BY_TAG = {
    **{tag: {"text-decoration": "line-through"} for tag in ("del", "s", "strike")},
    "sup": {"vertical-align": "super"},
    "sub": {"vertical-align": "sub"},
    "pre": {"white-space": "pre"},
}
_ON_SCREEN = re.compile(r"(?:^|,) ?(?:only )?(?:all|screen|amzn-kf8) ?(?:,|$)")
_SELECTOR = re.compile(r"(?:[^,(]|\([^()]*\))+")
_SLOW_TO_MATCH = re.compile(r"~(?!=)|:nth-(?:last-)?of-type|:has\(|(?:(?<![>+ ]) (?![>+])\S++){4}")
"""These look at all of an element's siblings, or at every choice among its ancestors."""
_LENGTH = re.compile(r"(-?)[0.]*[1-9][\d.]*(?:%|[a-z]+)")
_SMALL = re.compile(r"0?\.\d+r?em|\d\d?(?:\.\d+)?%|\d(?:\.\d+)?p[tx]|.*small.*")


class ComputedStyle(NamedTuple):
    hidden: bool = False
    struck: bool = False
    raised: bool = False
    lowered: bool = False
    own_line: bool = False
    """It is shown as a block, though its tag may be `span`."""
    in_margin: bool = False
    keeps_lines: bool = False


_DEFAULT_STYLE = ComputedStyle()


class Styles:
    """The rules of some style sheets. `fetch` gives the sheet that an `@import` names."""

    def __init__(self, sheets: Iterable[str], fetch: Callable[[str], str] = lambda _: "") -> None:
        self._matcher = cssselect2.Matcher()
        self._has_rules = False
        for sheet in sheets:
            self._add_sheet(sheet, fetch)

    def compute(self, wrapper: cssselect2.ElementWrapper) -> ComputedStyle:
        element = wrapper.etree_element
        matches = self._matcher.match(wrapper) if self._has_rules else ()
        found = [each for _, _, pseudo, block in matches if not pseudo for each in block]
        if inline := element.get("style"):
            found += _declarations(inline)
        values = _BY_TAG.get(element.tag, {})
        if element.get("hidden") is not None:
            values = values | {"display": "none"}
        if found:
            in_order = sorted(found, key=lambda declaration: declaration[0])
            values = values | {name: value for _, name, value in in_order}
        return _computed_style(values, element.tag) if values else _DEFAULT_STYLE

    def _add_sheet(self, sheet: str, fetch: Callable[[str], str] | None) -> None:
        # The page is parsed as HTML, where a prefix is part of the attribute's name.
        rules = tinycss2.parse_stylesheet(sheet.replace("epub|", r"epub\:"), True, True)
        for rule in _on_screen(rules):
            if rule.type == "qualified-rule":
                self._add_rule(rule)
            elif fetch and rule.type == "at-rule" and rule.lower_at_keyword == "import":
                href = re.sub(r"""^url|[("')]""", "", _serialize(rule.prelude))
                self._add_sheet(fetch(href), None)

    def _add_rule(self, rule: Any) -> None:
        declarations = _declarations(rule.content)
        written = _SELECTOR.findall(_serialize(rule.prelude)) if declarations else ()
        # A browser too passes over a selector that it cannot parse.
        with suppress(cssselect2.SelectorError):
            for text in filterfalse(_SLOW_TO_MATCH.search, written):
                for selector in cssselect2.compile_selector_list(text):
                    self._matcher.add_selector(selector, declarations)
                    self._has_rules = True


def sheets_of(root: Element, fetch: Callable[[str], str] = lambda _: "") -> tuple[str, ...]:
    """The text of each sheet that a page holds or links to."""
    return tuple(
        (element.text or "") if element.tag == "style" else fetch(element.get("href", ""))
        for element in root.iter("style", "link")
        if element.get("rel", "stylesheet").lower() == "stylesheet"
        and _ON_SCREEN.search(element.get("media", "all").lower())
    )


def _on_screen(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type != "at-rule" or rule.lower_at_keyword != "media":
            yield rule
        elif rule.content and _ON_SCREEN.search(_serialize(rule.prelude).lower()):
            yield from tinycss2.parse_rule_list(rule.content, True, True)


def _declarations(block: Any) -> _Declarations:
    return [
        (item.important, _PROPERTIES[item.lower_name], _serialize(item.value).lower())
        for item in tinycss2.parse_blocks_contents(block, True, True)
        if item.type == "declaration" and item.lower_name in _PROPERTIES
    ]


def _serialize(tokens: Any) -> str:
    return " ".join(tinycss2.serialize(tokens).split())


def _computed_style(values: dict[str, str], tag: str) -> ComputedStyle:
    display, align = values.get("display"), values.get("vertical-align", "")
    shift = _shift(values) if _SMALL.fullmatch(values.get("font-size", "")) else 0
    in_margin = values.get("float") in ("left", "right") or values.get("position") == "absolute"
    return ComputedStyle(
        hidden=display == "none" or values.get("visibility") in ("hidden", "collapse"),
        struck="line-through" in values.get("text-decoration", ""),
        # Sheets often reset the alignment of these two tags, and then move them another way.
        raised=tag == "sup" or align == "super" or shift > 0,
        lowered=tag == "sub" or align == "sub" or shift < 0,
        own_line=display in ("block", "list-item") and not in_margin,
        in_margin=in_margin,
        keeps_lines=values.get("white-space") in ("pre", "pre-line", "pre-wrap"),
    )


def _shift(values: dict[str, str]) -> int:
    """1 if a length moves it up from the line, -1 if down, and otherwise 0."""
    moves = {"vertical-align": 1}
    if values.get("position") == "relative":
        moves |= {"top": -1, "bottom": 1}
    for name, direction in moves.items():
        if length := _LENGTH.fullmatch(values.get(name, "")):
            return -direction if length[1] else direction
    return 0
