"""From stored clips to files. Codecs and numpy are imported only by the paths that need them."""

from speechqueue.jobs.export.archive import zip_batch
from speechqueue.jobs.export.audio import encode, encode_stream
from speechqueue.jobs.export.batch import BatchExport, check_before_render
from speechqueue.jobs.export.exporter import Exported
from speechqueue.jobs.export.folder import ExportError
from speechqueue.jobs.export.formats import MEDIA_TYPES, ExportOptions
from speechqueue.jobs.export.names import find_collisions, safe_name
from speechqueue.jobs.export.results import write_csv
from speechqueue.jobs.export.wav import wav_range, wav_size

__all__ = [
    "MEDIA_TYPES",
    "BatchExport",
    "ExportError",
    "ExportOptions",
    "Exported",
    "check_before_render",
    "encode",
    "encode_stream",
    "find_collisions",
    "safe_name",
    "wav_range",
    "wav_size",
    "write_csv",
    "zip_batch",
]
