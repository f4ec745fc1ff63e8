"""Pages from templates. Everything is escaped, and no template marks a user's text as safe."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from speechqueue.domain.states import STATES
from speechqueue.domain.wording import count
from speechqueue.server import charts, urls
from speechqueue.server.field_names import LABELS

ROWS = 50
"""In one page of a table."""

_UNKNOWN = "–"
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def render_page(
    request: Request, page: str, status: int = 200, /, **values: object
) -> HTMLResponse:
    html = _TEMPLATES.get_template(f"{page}.html").render(request=request, **values)
    return HTMLResponse(html.encode(errors="replace"), status)


def _number(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}"


def _duration(seconds: float, units: int = 2) -> str:
    """Format a duration in its largest units, such as `3 min 20 s`."""
    left, parts = max(0, round(seconds)), list[tuple[int, str]]()
    for size, unit in _UNITS:
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append((amount, unit))
    return " ".join(f"{amount} {unit}" for amount, unit in parts[:units] if amount) or "0 s"


def _seconds(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else _duration(seconds)


def _ago(moment: datetime, now: datetime) -> str:
    return f"{_duration((now - moment).total_seconds(), units=1)} ago"


def _ahead(moment: datetime, now: datetime) -> str:
    return f"in {_duration((moment - now).total_seconds())}" if moment > now else "now"


def _size(bytes: int) -> str:
    return f"{bytes / 2**30:.1f} GiB" if bytes >= 2**30 else f"{bytes / 2**20:.0f} MiB"


def _if_known(format: Callable[..., str]) -> Callable[..., str]:
    def formatted(value: Any, *more: Any) -> str:
        return _UNKNOWN if value is None else format(value, *more)

    return formatted


_TEMPLATES = Environment(
    loader=FileSystemLoader([Path(__file__).with_name(name) for name in ("templates", "static")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    "text": _if_known(str),
    "number": _if_known(_number),
    "duration": _if_known(_duration),
    "seconds": _if_known(_seconds),
    "size": _if_known(_size),
    "of": count,
    "ago": _ago,
    "ahead": _ahead,
}
_TEMPLATES.globals |= {
    "LABELS": LABELS,
    "ROWS": ROWS,
    "STATES": STATES,
    "charts": charts,
    **{name: getattr(urls, name) for name in ("link", "batch_path", "job_path", "audio_path")},
}
