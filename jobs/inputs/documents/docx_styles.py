"""The formatting of a Word document: what its styles set, and which lists show numbers."""

from collections.abc import Iterator, Sequence

from speechqueue.jobs.inputs.documents.pages.markup import Element, tag_of

Properties = dict[str, str]
"""Each one's value by its tag. A language is given for each script, as in `lang:eastAsia`."""

_MAX_ANCESTORS = 20


def attribute(element: Element, name: str, default: str = "") -> str:
    """Get an attribute in any namespace, since Strict Open XML has its own."""
    values = (value for key, value in element.items() if key.rpartition("}")[2] == name)
    return next(values, default)


def properties(*holders: Element | None) -> Properties:
    found: Properties = {}
    for element in (child for holder in holders if holder is not None for child in holder):
        if (tag := tag_of(element)) == "lang":
            found |= {f"lang:{key.rpartition('}')[2]}": value for key, value in element.items()}
        else:
            found[tag] = attribute(element, "val", "1")
    return found


def resolve_styles(styles: Sequence[Element]) -> dict[str, Properties]:
    """Each style by its id, with what it takes from those that it is based on."""
    own = {
        attribute(style, "styleId"): properties(
            style, *map(style.find, ("{*}pPr", "{*}pPr/{*}numPr", "{*}rPr"))
        )
        for style in styles
    }

    def resolve(id: str, depth: int) -> Properties:
        style = own.get(id, {})
        has_base = "basedOn" in style and depth < _MAX_ANCESTORS
        return (resolve(style["basedOn"], depth + 1) if has_base else {}) | style

    return {id: resolve(id, 0) for id in own}


def numbered_levels(numbering: Element) -> Iterator[tuple[str, str]]:
    """The id and level of each list that shows numbers, and not bullets."""
    kinds = {
        attribute(kind, "abstractNumId"): kind for kind in numbering.iterfind("{*}abstractNum")
    }
    for entry in numbering.iterfind("{*}num"):
        for level in kinds.get(properties(entry).get("abstractNumId", ""), ()):
            if properties(level).get("numFmt", "none") not in ("bullet", "none"):
                yield attribute(entry, "numId"), attribute(level, "ilvl")
