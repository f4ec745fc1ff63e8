"""A job's result columns, worked out once from its segments when it ends."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, bindparam, select

from speechqueue.domain.clips import SUMMED_COSTS, Fidelity
from speechqueue.domain.segments import pause_samples
from speechqueue.storage.db.bulk import update_rows
from speechqueue.storage.db.database import AnyRow
from speechqueue.storage.db.schema import clips, jobs, segments

_MAX_WARNINGS = 20
_OF_PLAN = ("plan_version", "plan_check_rtf", "plan_check_snr_db")

_JOBS = select(jobs.c.id, jobs.c.settings, jobs.c.text_warnings).where(
    jobs.c.id.in_(bindparam("ids", expanding=True))
)
_SEGMENTS = (
    select(
        *segments.c["job_id", "position", "state", "error", "reused", "worker", "plan", "clip_id"],
        *segments.c["pause_before_seconds", "pause_after_seconds", "first_audio_seconds"],
        *segments.c["estimated_bytes", "peak_rss_bytes", *SUMMED_COSTS],
        *clips.c["key", "created_at", "impl", "decode_function", "sample_rate", "samples"],
        *clips.c["warnings", "snr_reference", "signal_energy", "noise_energy", "max_sample_delta"],
        *segments.c["id", "text", "marks", "takes", "listen_score", "listen_seconds", "suspect"],
        *clips.c["model_digest", "take", *_OF_PLAN],
    )
    .outerjoin_from(segments, clips)
    .where(segments.c.job_id.in_(bindparam("ids", expanding=True)))
    .order_by(segments.c.job_id, segments.c.position)
)

SegmentRows = Sequence[AnyRow]


def roll_up(connection: Connection, job_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    """Work out each job's columns, and note where its segments start in its audio."""
    if not job_ids:
        return {}
    ids = {"ids": list(job_ids)}
    by_id = {job.id: job for job in connection.execute(_JOBS, ids)}
    totals, starts = {}, dict[int, dict[str, float]]()
    for id, rows in groupby(connection.execute(_SEGMENTS, ids), lambda row: row.job_id):
        parts = list(rows)
        totals[id] = _totals(by_id[id], parts)
        if not totals[id]["error"]:
            starts |= _starts(parts)
    update_rows(connection, segments, starts)
    return totals


def _totals(job: AnyRow, parts: SegmentRows) -> dict[str, Any]:
    with_clip = [part for part in parts if part.clip_id is not None]
    rendered = [part for part in with_clip if not part.reused]
    warnings = [*job.text_warnings, *(warning for part in with_clip for warning in part.warnings)]
    error = _error(parts)
    return {
        "error": error,
        "warnings": _first_warnings(list(dict.fromkeys(warnings))),
        "segments_reused": len(with_clip) - len(rendered),
        "worker": _join_names(part.worker for part in rendered or parts),
        "plan": _join_names(part.plan for part in parts),
        "impl": _join_names(part.impl for part in with_clip),
        "decode_function": _join_names(part.decode_function for part in with_clip),
        "model_digest": _join_names(part.model_digest for part in with_clip),
        **_published_plan(with_clip),
        **_audio([] if error else parts),
        **_cost(rendered),
        **_takes(parts),
        **_fidelity(with_clip, job.settings.get("reference")),
    }


def _published_plan(with_clip: SegmentRows) -> dict[str, Any]:
    """Describe the published plan that made the newest of the clips that one made."""
    published = (part for part in with_clip if part.plan_version)
    newest = max(published, key=lambda part: part.clip_id, default=None)
    return {name: newest and getattr(newest, name) for name in _OF_PLAN}


def _error(parts: SegmentRows) -> str | None:
    for part in parts:
        if part.state == "failed":
            return f"{_where(part, parts)}{part.error}"
    return None


def _where(part: AnyRow, parts: SegmentRows) -> str:
    return f"segment {part.position + 1} of {len(parts)}: " if len(parts) > 1 else ""


def _takes(parts: SegmentRows) -> dict[str, Any]:
    heard = [part for part in parts if part.listen_score is not None]
    suspects = [part for part in heard if part.suspect]
    worst = min(suspects, key=lambda part: part.listen_score, default=None)
    return {
        "takes": max((part.takes for part in parts if part.takes), default=None),
        "listen_score": min((part.listen_score for part in heard), default=None),
        "listen_seconds": sum(part.listen_seconds for part in heard) if heard else None,
        "suspect": worst and f"{_where(worst, parts)}{worst.suspect}",
        "suspect_segments": len(suspects) if heard else None,
    }


def _starts(parts: SegmentRows) -> dict[int, dict[str, float]]:
    rate, sample, starts = parts[0].sample_rate, 0, {}
    for part in parts:
        sample += pause_samples(part.pause_before_seconds, rate)
        starts[part.id] = {"start_seconds": sample / rate}
        sample += part.samples + pause_samples(part.pause_after_seconds, rate)
    return starts


def _first_warnings(warnings: list[str]) -> list[str]:
    if len(warnings) <= _MAX_WARNINGS:
        return warnings
    return [*warnings[:_MAX_WARNINGS], f"and {len(warnings) - _MAX_WARNINGS} more warnings"]


def _join_names(names: Iterable[str | None]) -> str | None:
    return ", ".join(sorted({name for name in names if name})) or None


def _audio(parts: SegmentRows) -> dict[str, Any]:
    if not parts:
        return dict.fromkeys(("sample_rate", "samples", "audio_seconds", "audio_digest"))
    rate = parts[0].sample_rate
    samples, digest = 0, hashlib.sha256()
    for part in parts:
        before = pause_samples(part.pause_before_seconds, rate)
        after = pause_samples(part.pause_after_seconds, rate)
        samples += before + part.samples + after
        digest.update(repr((part.key, str(part.created_at), before, after, part.text)).encode())
        if part.marks:
            digest.update(repr(part.marks).encode())
        if (part.take or 1) > 1 or part.listen_score is not None:  # Listening may time its words.
            digest.update(repr(part.take).encode())
    return {
        "sample_rate": rate,
        "samples": samples,
        "audio_seconds": samples / rate,
        "audio_digest": digest.hexdigest()[:32],
    }


def _cost(rendered: SegmentRows) -> dict[str, Any]:
    cost = {name: sum(getattr(part, name) for part in rendered) for name in SUMMED_COSTS}
    audio_seconds = sum(part.samples / part.sample_rate for part in rendered)
    return cost | {
        "estimated_bytes": max((part.estimated_bytes for part in rendered), default=None),
        "peak_rss_bytes": max((part.peak_rss_bytes for part in rendered), default=None),
        "first_audio_seconds": rendered[0].first_audio_seconds if rendered else None,
        "rtf": cost["wall_seconds"] / audio_seconds if audio_seconds else None,
    }


def _fidelity(with_clip: SegmentRows, reference: str | None) -> dict[str, Any]:
    # A reused clip may have been measured against another reference, which says nothing here.
    measured = [p for p in with_clip if p.snr_reference == (reference or p.decode_function)]
    if not measured:
        return dict.fromkeys(("snr_db", "snr_reference", "max_sample_delta"))
    signal = sum(part.signal_energy for part in measured)
    noise = sum(part.noise_energy for part in measured)
    delta = max(part.max_sample_delta for part in measured)
    whole = Fidelity(measured[0].snr_reference, signal, noise, delta)
    return {"snr_db": whole.snr_db, "snr_reference": whole.reference, "max_sample_delta": delta}
