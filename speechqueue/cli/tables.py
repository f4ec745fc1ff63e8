"""The tables that commands print. Every cell is plain text, whatever the user put in it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from rich.console import Console, RenderableType
from rich.console import Group as Stack
from rich.live import Live
from rich.table import Table
from rich.text import Text

from speechqueue import BatchStatus, Group, PlanStatus, Result, Status, WebhookStatus, WorkerStatus
from speechqueue.cli.output import duration
from speechqueue.domain.states import OPEN
from speechqueue.domain.times import spell_age
from speechqueue.domain.wording import count
from speechqueue.jobs.logs import printable

if TYPE_CHECKING:
    from speechqueue import (
        BestPlan,
        Comparison,
        Preview,
        Publication,
        RareWord,
        SegmentReview,
        VoiceInfo,
    )

_RowT = TypeVar("_RowT")

_BATCHES_SHOWN = 50
_SPEAKERS_SHOWN = 10
_STYLES = {
    "done": "green",
    "live": "green",
    "chosen": "green",
    "running": "cyan",
    "failed": "red",
    "lost": "red",
}


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=1000)  # A pipe gets whole lines.


def _table(rows: Iterable[_RowT], columns: Mapping[str, Callable[[_RowT], Any]]) -> Table:
    """Build a table without its empty columns. A header that ends in `:format` is aligned right."""
    rows = list(rows)
    table = Table(box=None, pad_edge=False, header_style="bold")
    cells = []
    for heading, cell in columns.items():
        title, _, format = heading.partition(":")
        values = [cell(row) for row in rows]
        if not rows or any(value not in (None, "") for value in values):
            table.add_column(title, justify="right" if format else "left", overflow="fold")
            cells.append(
                ["" if value is None else printable(f"{value:{format}}") for value in values]
            )
    for line in zip(*cells, strict=True):
        table.add_row(*(Text(text, _STYLES.get(text, "")) for text in line))
    return table


def _print(table: RenderableType) -> None:
    _console().print(table)


def _mebibytes(size: int | None) -> float | None:
    return None if size is None else size / 2**20


def print_chapters(previews: "Sequence[Preview]") -> None:
    columns: Mapping[str, Callable[[Preview], Any]] = {
        "id": lambda p: p.id,
        "title": lambda p: p.title,
        "characters:,": lambda p: len(p.text),
        "about:s": lambda p: duration(p.estimated_seconds),
    }
    characters = count(sum(len(p.text) for p in previews), "character")
    hours = sum(p.estimated_seconds for p in previews) / 3600
    jobs = count(len(previews), "chapter" if all(p.is_chapter for p in previews) else "job")
    length = f"about {hours:,.1f}" if hours >= 0.1 else "under 0.1"
    total = Text(f"{jobs}, {characters}, {length} hours of audio\n")
    _print(Stack(_table(previews, columns), total))


def print_results(rows: Sequence[Result], *, with_batch: bool) -> None:
    _print(
        _table(
            rows,
            {
                "batch": lambda r: r.batch if with_batch else None,
                "id": lambda r: r.id,
                "state": lambda r: r.state,
                "audio s:.2f": lambda r: r.audio_seconds,
                "wall s:.2f": lambda r: r.wall_seconds,
                "RTF:.3f": lambda r: r.rtf,
                "SNR dB:.1f": lambda r: r.snr_db,
                "score:.2f": lambda r: r.listen_score,
                "takes:,": lambda r: r.takes if r.takes != 1 else None,
                "reused:s": lambda r: (
                    f"{r.segments_reused}/{r.segments}" if r.segments_reused else None
                ),
                "plan": lambda r: r.plan,
                "version:d": lambda r: r.plan_version,
                "worker": lambda r: r.worker,
                "note": lambda r: r.error or r.suspect or "; ".join(r.warnings),
            },
        )
    )


def print_review(rows: "Sequence[SegmentReview]", *, with_batch: bool) -> None:
    columns: Mapping[str, Callable[[SegmentReview], Any]] = {
        "batch": lambda r: r.batch if with_batch else None,
        "id": lambda r: r.id,
        "segment:d": lambda r: r.segment,
        "at:s": lambda r: duration(r.start_seconds),
        "state": lambda r: "suspect" if r.suspect else r.state,
        "take:d": lambda r: r.take,
        "score:.2f": lambda r: r.listen_score,
        "doubted": lambda r: ", ".join(r.doubted_words),
        "text": lambda r: r.text,
    }
    _print(_table(rows, columns))


def print_rare_words(words: "Sequence[RareWord]") -> None:
    has_several_voices = len({word.voice for word in words}) > 1
    columns: Mapping[str, Callable[[RareWord], Any]] = {
        "word": lambda w: w.word,
        "phonemes": lambda w: w.phonemes,
        "count:,": lambda w: w.count,
        "first in": lambda w: w.first_id,
        "voice": lambda w: w.voice if has_several_voices else None,
    }
    _print(_table(words, columns))


def print_groups(by: str, groups: Sequence[Group]) -> None:
    _print(
        _table(
            groups,
            {
                by: lambda g: g.name or "(none)",
                "jobs:,": lambda g: g.jobs,
                "done:,": lambda g: g.done,
                "failed:,": lambda g: g.failed,
                "median RTF:.3f": lambda g: g.median_rtf,
                "p95 RTF:.3f": lambda g: g.p95_rtf,
                "lowest SNR dB:.1f": lambda g: g.min_snr_db,
            },
        )
    )


def print_comparison(comparison: "Comparison") -> None:
    _print(
        _table(
            comparison.rows,
            {
                "plan": lambda r: r.plan or "(default)",
                "impl": lambda r: r.impl,
                "function": lambda r: r.decode_function or f"({r.mode}: {r.state})",
                "median wall s:.3f": lambda r: r.median_wall_seconds,
                "spread s:.3f": lambda r: r.spread_seconds,
                "decoder s:.3f": lambda r: r.median_decoder_seconds,
                "steps:,": lambda r: r.decoder_steps,
                "first audio s:.3f": lambda r: r.median_first_audio_seconds,
                "SNR dB:.1f": lambda r: r.snr_db,
                "against": lambda r: r.snr_reference,
                "max delta:,": lambda r: r.max_sample_delta,
                "estimated MiB:,.0f": lambda r: _mebibytes(r.estimated_bytes),
                "worker": lambda r: r.timed_on or r.worker,
                "note": lambda r: r.problem and ("cannot run" if r.state in OPEN else "failed"),
            },
        )
    )
    _print(Stack(Text(""), *(Text(printable(_describe_best(best))) for best in comparison.best)))


def _describe_best(best: "BestPlan") -> str:
    where = f" on {best.worker}" if best.worker else ""
    if (row := best.row) is None:
        return f"no best {best.mode} plan{where}: {best.note}"
    line = (
        f"best {best.mode} plan{where}: {row.plan or '(default)'}, {row.median_wall_seconds:.3f} s"
    )
    return f"{line}; {best.note}" if best.note else line


def print_voices(voices: Sequence["VoiceInfo"]) -> None:
    _print(
        _table(
            voices,
            {
                "voice": lambda v: v.name,
                "family": lambda v: v.family,
                "language": lambda v: v.language or " ".join(v.languages),
                "speakers": lambda v: _names_or_count(v.speakers),
                "instructions": lambda v: "yes" if v.takes_instructions else None,
                "plans": lambda v: ", ".join(v.plans),
                "clone of": lambda v: v.clone_digest and v.clone_digest[:8],
                "description": lambda v: v.description and _abridged(v.description),
            },
        )
    )


def print_publications(publications: "Sequence[Publication]") -> None:
    columns: Mapping[str, Callable[[Publication], Any]] = {
        "name": lambda p: p.name,
        "kind": lambda p: p.kind,
        "plan": lambda p: p.plan,
        "version:d": lambda p: p.version,
        "runs on": lambda p: p.target or p.impl,
        "precision": lambda p: p.precision or p.weights,
        "roles": lambda p: ", ".join(file.name for file in p.files if p.plan),
        "MiB:,.1f": lambda p: _mebibytes(p.size_bytes),
        "model": lambda p: p.model_digest[:12],
        "published": lambda p: f"{p.published_at.astimezone():%Y-%m-%d %H:%M}",
    }
    _print(_table(publications, columns) if publications else Text("nothing is published"))


def _abridged(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 40 else f"{line[:39]}…"


def _names_or_count(speakers: Sequence[str]) -> str:
    return (
        ", ".join(speakers) if len(speakers) <= _SPEAKERS_SHOWN else count(len(speakers), "speaker")
    )


@contextmanager
def live_status() -> Iterator[Callable[[Status], None]]:
    """Yield a callback that prints a status: over the last on a terminal, elsewhere below it."""
    console = _console()
    if not console.is_terminal:
        yield lambda status: console.print(_status(status))
        return
    with Live(console=console, auto_refresh=False) as live:
        yield lambda status: live.update(_status(status), refresh=True)


def _status(status: Status) -> Stack:
    shown, rest = status.batches[:_BATCHES_SHOWN], len(status.batches) - _BATCHES_SHOWN
    batches = _table(
        shown,
        {
            "batch": lambda b: b.name,
            "queued:,": lambda b: b.queued,
            "running:,": lambda b: b.running,
            "done:,": lambda b: b.done,
            "failed:,": lambda b: b.failed,
            "cancelled:,": lambda b: b.cancelled,
            "progress:s": lambda b: f"{b.percent_done}%",
            "ETA:s": lambda b: duration(b.eta_seconds),
            "notify": lambda b: ", ".join(b.notify),
            "expires": _expiry,
        },
    )
    workers = _table(
        status.workers,
        {
            "worker": lambda w: w.name,
            "state": lambda w: w.state,
            "seen ago:s": lambda w: duration(
                max(0, (status.as_of - w.heartbeat_at).total_seconds())
            ),
            "busy:s": lambda w: (
                f"{sum(slot.busy for slot in w.slots)}/{len(w.slots)}"
                if w.state == "live"
                else None
            ),
            "estimated MiB:,.0f": lambda w: _slot_total(w, "estimated_bytes"),
            "peak MiB:,.0f": lambda w: _slot_total(w, "peak_rss_bytes"),
            "free MiB:,.0f": lambda w: _mebibytes(w.available_bytes),
            "°C:.0f": lambda w: w.temperature_celsius,
            "NPU %": lambda w: " ".join(map(str, w.npu_load or ())),
            "loaded": lambda w: ", ".join(
                sorted({name for slot in w.slots for name in slot.loaded})
            ),
        },
    )
    totals = ", ".join(f"{number:,} {state}" for state, number in status.counts.items())
    reasons = [
        f"{batch.name}: {count(wait.jobs, 'job')} queued: {wait.reason}"
        for batch in shown
        for wait in batch.waiting
    ]
    problems = [
        f"{worker.name}: {problem}"
        for worker in status.workers
        if worker.state == "live"
        for problem in _problems(worker)
    ]
    plans = [(w.name, plan) for w in status.workers if w.state == "live" for plan in w.plans]
    return Stack(
        Text(f"jobs: {totals}"),
        *((Text(""), batches) if status.batches else ()),
        *([Text(f"and {rest:,} older; see `status BATCH` or --json")] if rest > 0 else []),
        *(Text(printable(line), "yellow") for line in reasons),
        Text(""),
        workers if status.workers else Text("no workers"),
        *((Text(""), _plans(plans)) if plans else ()),
        *(Text(printable(line), "red") for line in problems),
        *((Text(""), _webhooks(status.webhooks)) if status.webhooks else ()),
        *(Text(printable(line), "red") for line in _failed_events(status)),
    )


def _expiry(batch: BatchStatus) -> str | None:
    if batch.expires_at:
        return f"{batch.expires_at.astimezone():%Y-%m-%d %H:%M}"
    seconds = batch.expire_after_seconds
    return None if seconds is None else f"{spell_age(timedelta(seconds=seconds))} after it ends"


def _webhooks(webhooks: Sequence[WebhookStatus]) -> Table:
    return _table(
        webhooks,
        {
            "webhook": lambda w: w.name,
            "pending:,": lambda w: w.pending,
            "failing:,": lambda w: w.failing,
            "given up:,": lambda w: w.given_up,
            "note": lambda w: None if w.is_served else "no running server has it",
        },
    )


def _failed_events(status: Status) -> Iterator[str]:
    for webhook in status.webhooks:
        for event in webhook.failures:
            line = f"{webhook.name}: not told of batch {event.batch}: {event.error}"
            if event.next_attempt_at is None:
                yield f"{line}; given up after {count(event.attempts, 'attempt')}"
            elif webhook.is_served:
                wait = max(0, (event.next_attempt_at - status.as_of).total_seconds())
                yield f"{line}; attempt {event.attempts + 1} is in {duration(wait)}"
            else:
                yield line


def _plans(plans: Sequence[tuple[str, PlanStatus]]) -> Table:
    return _table(
        plans,
        {
            "worker": lambda row: row[0],
            "voice": lambda row: row[1].voice,
            "plan": lambda row: row[1].plan,
            "version:d": lambda row: row[1].version,
            "state": lambda row: row[1].state,
            "decoder RTF:.3f": lambda row: row[1].rtf,
            "SNR dB:.1f": lambda row: row[1].snr_db,
            "note": lambda row: row[1].reason if row[1].state == "skipped" else None,
        },
    )


def _problems(worker: WorkerStatus) -> list[str]:
    """List a worker's problems. A failed engine is listed even when no job waits for it."""
    return [
        *(f"{each.heading}: {each.reason}" for each in worker.obstacles if each.kind != "engine"),
        *(f"Engine {reason}" for reason in worker.out_of_service),
        *([worker.broker_error] if worker.broker_error else []),
    ]


def _slot_total(worker: WorkerStatus, size: str) -> float | None:
    return _mebibytes(sum(getattr(slot, size) or 0 for slot in worker.slots) or None)
