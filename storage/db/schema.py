"""The tables. A change here needs a migration; a test proves that the two agree."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    literal_column,
    text,
)

from speechqueue.domain.reports.meters import KEY as METER_KEY
from speechqueue.domain.states import STATES


class UtcDateTime(TypeDecorator[datetime]):
    """A time in UTC, also on SQLite, which stores no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


Id = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only INTEGER keys by itself.
Json = JSON(none_as_null=True)


def _key() -> Column[int]:
    return Column("id", Id, primary_key=True)


def _required(name: str, type: Any) -> Column[Any]:
    return Column(name, type, nullable=False)


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


def _owner(name: str, target: str, *, primary_key: bool = False) -> Column[Any]:
    owner = ForeignKey(target, ondelete="CASCADE")
    return Column(name, owner, nullable=False, primary_key=primary_key, autoincrement=False)


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where), sqlite_where=text(where))


def _cost_columns() -> list[Column[Any]]:
    """Make the columns for the cost of rendering a segment, or all of a job's segments."""
    return [
        Column("estimated_bytes", BigInteger),
        Column("peak_rss_bytes", BigInteger),
        Column("load_seconds", Double),
        Column("acoustic_seconds", Double),
        Column("decoder_seconds", Double),
        Column("decoder_steps", Integer),
        Column("first_audio_seconds", Double),
        Column("wall_seconds", Double),
    ]


def _take_columns() -> list[Column[Any]]:
    """Make the columns for how a segment's takes came out, or those of all a job's segments."""
    return [
        Column("takes", Integer),
        Column("listen_score", Double),
        Column("listen_seconds", Double),
        Column("suspect", Text),
    ]


def _plan_columns() -> list[Column[Any]]:
    """Make the columns for the published plan that made a clip, and its check on that worker."""
    return [
        Column("plan_version", Integer),
        Column("plan_check_rtf", Double),
        Column("plan_check_snr_db", Double),
    ]


metadata = MetaData()

voices = Table(
    "voices",
    metadata,
    Column("name", Text, primary_key=True),
    _required("family", Text),
    Column("language", Text),
    _required("languages", Json),
    _required("speakers", Json),
    _required("segment_cap", Integer),
    _required("plans", Json),
    Column("model", Text),
    _required("added", Boolean),
    Column("clone_digest", ForeignKey("reference_clips.digest")),
    _required("clones", Boolean),
    _required("packs_sentences", Boolean),
    _required("has_phonemiser", Boolean),
    Column("model_digest", Text),
    _required("has_speed", Boolean),
    _required("takes_instructions", Boolean),
    _required("designs", Boolean),
    Column("description", Text),
)

# The languages that a worker's configuration has named a listener for.
listeners = Table("listeners", metadata, Column("language", Text, primary_key=True))

reference_clips = Table(
    "reference_clips",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("transcript", Text),
    _required("sample_rate", Integer),
    _required("pcm", LargeBinary),
)

# Every change to a batch's jobs, segments or lanes first takes its lock: see queue/states.py.
batches = Table(
    "batches",
    metadata,
    _key(),
    Column("name", Text, nullable=False, unique=True),
    _required("submitted_at", UtcDateTime),
    Column("resume_key", Text, index=True),
    Column("waiter", Text),
    sqlite_autoincrement=True,
)

books = Table(
    "books",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    Column("title", Text),
    Column("author", Text),
    Column("cover", LargeBinary),
)

# The lexicons that a batch's jobs were read with, so that an edited text is read in the same way.
lexicons = Table(
    "lexicons",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    Column("digest", Text, primary_key=True),
    _required("entries", Json),
)

# The ids that a submission dropped from a batch. An export removes their files.
dropped_jobs = Table(
    "dropped_jobs",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    Column("name", Text, primary_key=True),
)

# What follows when a batch ends. Only one that asked for something has a row.
endings = Table(
    "endings",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    _required("notify", Json),  # The names of webhooks.
    Column("expire_after_seconds", Double),
    Column("expires_at", UtcDateTime, index=True),  # It means nothing while the batch is open.
)

# The takes that people chose. storage/review/choices.py explains the columns.
choices = Table(
    "choices",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    Column("job", Text, primary_key=True),
    Column("sound", Text, primary_key=True, index=True),
    Column("occurrence", Integer, primary_key=True),
    Column("context", Text),
    _required("take", Integer),
    Column("accepted_key", Text),
    _required("made_at", UtcDateTime),
)

# A lane is the jobs of a batch that need the same engines and share a priority. Scheduling and
# status read only lanes, which is why neither slows down as jobs pile up.
lanes = Table(
    "lanes",
    metadata,
    _key(),
    _owner("batch_id", "batches.id"),
    _required("voice", Text),
    Column("clone_digest", ForeignKey("reference_clips.digest")),
    Column("plan", Text),
    _required("mode", Text),
    _required("frames_per_event", Integer),
    _required("priority", Integer),
    *map(_count, STATES),
    _count("segments"),
    _count("segments_left"),
    Column("claimed_at", UtcDateTime),
    # The pace behind the ETA: the segments that have ended since the lane was last taken up.
    Column("pace_since", UtcDateTime),
    _count("pace_segments"),
    # The model that the voice is, in all of the batch's lanes. Null until one has been chosen.
    Column("model_digest", Text),
    Column("worker", Text),  # The name of the only worker that may take it, as in a comparison.
    Index("ix_lanes_batch", "batch_id"),
    _partial_index("ix_lanes_open", "id", where="segments_left > 0"),
    sqlite_autoincrement=True,
)
LANE_IS_OPEN = lanes.c.segments_left > literal_column("0")

INDEXED_SORTS = ("audio_seconds", "rtf", "snr_db")  # What the monitor sorts a batch's jobs by.
jobs = Table(
    "jobs",
    metadata,
    _key(),
    _owner("batch_id", "batches.id"),
    _required("lane_id", Id),
    _required("name", Text),  # The user's `id`.
    _required("position", Integer),
    Column("title", Text),
    _required("extra", Json),
    _required("request_digest", Text),
    _required("seed", BigInteger),
    _required("settings", Json),
    _required("text_warnings", Json),
    # domain/job_ids.py explains these four.
    Column("name_key", BigInteger),
    Column("series", Text),
    Column("number", Integer),
    Column("text_digest", Text),
    Column("text_options", Json),  # How its text became segments. Format 0001 did not record it.
    Column("speaker", Text),
    Column("speed", Double),
    Column("language", Text),
    Column("instructions", Text),
    _required("segments", Integer),
    _required("state", Text),
    Column("pin", Text),
    _count("attempts"),
    _required("submitted_at", UtcDateTime),
    Column("started_at", UtcDateTime),
    Column("queue_seconds", Double),
    # The rest is rolled up from the segments when the job ends.
    Column("finished_at", UtcDateTime),
    Column("error", Text),
    Column("warnings", Json),
    _count("segments_reused"),
    Column("worker", Text),
    Column("plan", Text),
    Column("impl", Text),
    Column("decode_function", Text),
    Column("model_digest", Text),
    Column("sample_rate", Integer),
    Column("samples", BigInteger),
    Column("audio_seconds", Double),
    Column("audio_digest", Text),
    *_cost_columns(),
    Column("rtf", Double),
    Column("snr_db", Double),
    Column("snr_reference", Text),
    Column("max_sample_delta", Integer),
    *_take_columns(),
    Column("suspect_segments", Integer),
    *_plan_columns(),
    _partial_index("ix_jobs_suspect", "batch_id", "listen_score", where="suspect IS NOT NULL"),
    Index("ix_jobs_name", "batch_id", "name", unique=True),
    Index("ix_jobs_name_key", "name_key", "batch_id"),
    _partial_index("ix_jobs_series", "series", "batch_id", "number", where="series IS NOT NULL"),
    _partial_index(
        "ix_jobs_text_digest", "text_digest", "batch_id", where="text_digest IS NOT NULL"
    ),
    Index("ix_jobs_position", "batch_id", "position"),
    Index("ix_jobs_state", "state", "batch_id", "position"),
    _partial_index("ix_jobs_finished", "finished_at", where="finished_at IS NOT NULL"),
    *(
        _partial_index(f"ix_jobs_{name}", "batch_id", name, "position", where=f"{name} IS NOT NULL")
        for name in INDEXED_SORTS
    ),
    sqlite_autoincrement=True,
)
_JOB_COLUMNS = jobs.c.keys()
JOB_PROGRESS = _JOB_COLUMNS[_JOB_COLUMNS.index("state") :]
"""The columns that rendering fills in, and the time of submission among them."""

# Apart from `jobs`, because SQLite rewrites a whole row on update and a text can be a book.
texts = Table(
    "texts",
    metadata,
    _owner("job_id", "jobs.id", primary_key=True),
    _required("text", Text),
)

_IN_REVIEW = "suspect IS NOT NULL OR chosen_take IS NOT NULL AND accepted_key IS NULL"
segments = Table(
    "segments",
    metadata,
    _key(),
    _owner("job_id", "jobs.id"),
    _required("lane_id", Id),
    _required("position", Integer),
    _required("text", Text),
    _required("spoken", Text),
    _required("speed", Double),
    _required("pause_before_seconds", Double),
    _required("pause_after_seconds", Double),
    Column("marks", Json),  # A list of the fields of `Mark`; null where there are none.
    Column("chosen_take", Integer),  # With the next, its `Choice`.
    Column("accepted_key", Text),
    _required("state", Text),
    Column("token", Id),  # Its lease's id, exactly while it is running.
    _count("attempts"),
    Column("not_before", UtcDateTime),
    Column("error", Text),
    Column("clip_id", ForeignKey("clips.id")),
    Column("reused", Boolean),
    Column("worker", Text),
    Column("plan", Text),
    Column("started_at", UtcDateTime),
    Column("finished_at", UtcDateTime),
    *_cost_columns(),
    *_take_columns(),
    Column("doubted_words", Json),
    Column("doubted_places", Json),
    Column("start_seconds", Double),
    _partial_index("ix_segments_review", "job_id", where=_IN_REVIEW),
    Index("ix_segments_position", "job_id", "position", unique=True),
    Index("ix_segments_state", "job_id", "state"),
    _partial_index("ix_segments_queued", "lane_id", "id", where="state = 'queued'"),
    _partial_index("ix_segments_token", "token", where="token IS NOT NULL"),
    _partial_index("ix_segments_clip", "clip_id", where="clip_id IS NOT NULL"),
    sqlite_autoincrement=True,
)
_SEGMENT_COLUMNS = segments.c.keys()
SEGMENT_PROGRESS = _SEGMENT_COLUMNS[_SEGMENT_COLUMNS.index("state") :]
"""The columns that rendering fills in."""
IN_REVIEW = segments.c.suspect.is_not(None) | (
    segments.c.chosen_take.is_not(None) & segments.c.accepted_key.is_(None)
)


def queued_in(lane: ColumnElement[int]) -> ColumnElement[bool]:
    """Match a lane's queued segments, so that only `ix_segments_queued` can serve `QUEUE_ORDER`.

    Given `lane_id = ...`, PostgreSQL may walk the primary key instead, past every segment that has
    ended since its statistics were taken. The state is written out, since a planner cannot match a
    bound parameter to a partial index.
    """
    return segments.c.lane_id.between(lane, lane) & (segments.c.state == literal_column("'queued'"))


QUEUE_ORDER = (segments.c.lane_id, segments.c.id)

# A lease's id is the fencing token: it is never given out twice.
leases = Table(
    "leases",
    metadata,
    _key(),
    _owner("lane_id", "lanes.id"),
    _required("worker", Text),
    _required("slot_process", Text),
    _required("expires_at", UtcDateTime),
    sqlite_autoincrement=True,
)

clips = Table(
    "clips",
    metadata,
    _key(),
    Column("key", Text, nullable=False, index=True),
    _required("created_at", UtcDateTime),
    _required("worker_id", Text),
    _required("engine", Text),
    _required("engine_checked", Boolean),
    Column("plan", Text),
    _required("impl", Text),
    _required("decode_function", Text),
    _required("precision", Text),
    _required("model_digest", Text),
    _required("engine_digests", Json),
    _required("runtime_versions", Json),
    _required("seed", BigInteger),
    _required("sample_rate", Integer),
    _required("samples", Integer),
    _required("warnings", Json),
    Column("word_spans", Json),
    Column("snr_db", Double),
    Column("snr_reference", Text),
    Column("signal_energy", Double),
    Column("noise_energy", Double),
    Column("max_sample_delta", Integer),
    # A segment's takes share its key. Null is a first take that the free checks have not seen.
    Column("take", Integer),
    Column("fault", Text),  # Such a take has no audio. Its row keeps it from being made again.
    Column("listener", Text),  # With the next, the last `Hearing` of it.
    Column("word_scores", Json),
    *_plan_columns(),
    _partial_index("ix_clips_retaken", "key", where="take > 1"),
    Index("ix_clips_engine", "worker_id", "engine", "engine_checked", "id"),
    sqlite_autoincrement=True,
)

clip_audio = Table(
    "clip_audio",
    metadata,
    _owner("clip_id", "clips.id", primary_key=True),
    _required("data", LargeBinary),
    Column("codec", Text),  # `flac`, or null for the plain PCM that formats up to 0005 stored.
)

# storage/freeing.py explains these two. Neither has a foreign key to `clips`, whose check would
# wait for a clip while holding a batch's lock: a recall takes those two in the other order.
former_clips = Table(
    "former_clips",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    Column("job", Text, primary_key=True),
    Column("clip_id", Id, primary_key=True, autoincrement=False),
)

released_clips = Table(
    "released_clips",
    metadata,
    _key(),
    _required("batch_id", Id),
    _required("clip_id", Id),
    Column("sweep_at", UtcDateTime, nullable=False, index=True),
    sqlite_autoincrement=True,
)

# What the jobs of a comparison all decode.
frames = Table(
    "frames",
    metadata,
    _owner("batch_id", "batches.id", primary_key=True),
    Column("key", Text, primary_key=True),
    _required("data", LargeBinary),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("name", Text),
    _required("process", Text),
    _required("started_at", UtcDateTime),
    _required("heartbeat_at", UtcDateTime),
    _required("expires_at", UtcDateTime),
    Column("stopped_at", UtcDateTime),
    _required("report", Json),
)

# Why a slot cannot run a lane. It outlives the worker, so that the command which ran that can say.
obstacles = Table(
    "obstacles",
    metadata,
    _owner("lane_id", "lanes.id", primary_key=True),
    Column("worker", Text, primary_key=True),  # Its id, since two workers may share a name.
    Column("slot", Integer, primary_key=True),
    _required("kind", Text),
    _required("reason", Text),
    _required("seen_at", UtcDateTime),
)

# Engines that failed a check. They stay out of service on that worker until it is restarted.
failed_engines = Table(
    "failed_engines",
    metadata,
    _owner("worker_id", "workers.id", primary_key=True),
    Column("engine", Text, primary_key=True),
    _required("reason", Text),
)

# The files of publications, by their SHA-256. Each is stored once, however many name it.
files = Table(
    "files",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("size_bytes", BigInteger),
    _required("is_whole", Boolean),  # False while it is uploaded, or if that was cut off.
    _required("touched_at", UtcDateTime),
)

file_chunks = Table(
    "file_chunks",
    metadata,
    _owner("digest", "files.digest", primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    _required("data", LargeBinary),
)

# Each version of a model, plan or listener. A withdrawn one stays, so that no number is used twice.
publications = Table(
    "publications",
    metadata,
    _key(),
    _required("kind", Text),
    _required("name", Text),
    Column("plan", Text),
    _required("version", Integer),
    _required("model_digest", Text),
    _required("files", Json),
    _required("details", Json),
    _required("published_at", UtcDateTime),
    Column("withdrawn_at", UtcDateTime),
    sqlite_autoincrement=True,
)

# How published plans did in their check on each worker. One that failed stays out until a restart.
plan_checks = Table(
    "plan_checks",
    metadata,
    _owner("worker_id", "workers.id", primary_key=True),
    Column("publication_id", ForeignKey("publications.id"), primary_key=True, autoincrement=False),
    Column("rtf", Double),
    Column("snr_db", Double),
    Column("fault", Text),
)

# Running totals for metrics and charts, which outlive the jobs that they count.
meters = Table(
    "meters",
    metadata,
    *(Column(name, Text, primary_key=True) for name in METER_KEY),
    _required("updated_at", UtcDateTime),
    _required("reading", Json),
)

# Browsers that are signed in to the monitor.
sessions = Table(
    "sessions",
    metadata,
    Column("key", Text, primary_key=True),
    _required("expires_at", UtcDateTime),
)

# The names that servers have given their webhooks. A URL may hold a secret, so none is stored.
webhooks = Table(
    "webhooks",
    metadata,
    Column("name", Text, primary_key=True),
    _required("served_until", UtcDateTime),
)

# What webhooks have yet to be told. An event outlives its batch, and goes once it is delivered.
events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    _required("webhook", Text),
    Column("batch", Text, nullable=False, index=True),
    Column("made_at", UtcDateTime, nullable=False, index=True),
    _count("attempts"),
    Column("next_attempt_at", UtcDateTime),  # Null once it is given up.
    Column("error", Text),
    _required("body", Text),  # Last, so that SQLite reads the others without it.
    Index("ix_events_due", "webhook", "next_attempt_at"),
)

# What requests with an idempotency key came to. storage/receipts.py explains them.
receipts = Table(
    "receipts",
    metadata,
    Column("key", Text, primary_key=True),
    _required("request_digest", Text),
    _required("outcome", Text),
    Column("made_at", UtcDateTime, nullable=False, index=True),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    _required("value", BigInteger),
)
