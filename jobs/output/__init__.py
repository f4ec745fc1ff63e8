"""From stored clips to files. Codecs and numpy are imported only by the paths that need them."""

from speechqueue.jobs.output.archive import zip_batch
from speechqueue.jobs.output.audio.encoding import encode, encode_stream
from speechqueue.jobs.output.audio.formats import MEDIA_TYPES, ExportOptions
from speechqueue.jobs.output.audio.wav import wav_range, wav_size
from speechqueue.jobs.output.batch import BatchExport, check_before_render
from speechqueue.jobs.output.exporter import Exported
from speechqueue.jobs.output.folder.files import ExportError
from speechqueue.jobs.output.names import find_collisions, safe_name
from speechqueue.jobs.output.results import write_csv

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
