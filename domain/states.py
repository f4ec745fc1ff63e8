"""The states of a job or a segment. docs/architecture.md draws the moves between them."""

from typing import Literal, get_args

State = Literal["queued", "running", "done", "failed", "cancelled"]
STATES: tuple[State, ...] = get_args(State)
OPEN: tuple[State, ...] = ("queued", "running")
