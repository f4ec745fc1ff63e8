"""The keywords of `Client.export`: its options, and the filters of `results`."""

from typing import TYPE_CHECKING, TypedDict

from speechqueue.domain.options import ExportValues
from speechqueue.domain.reports.results import Filter

if TYPE_CHECKING:

    class ChosenExportValues(ExportValues, Filter, total=False):
        pass

else:  # `Filter` comes from typing_extensions, whose classes share no subclass with typing's.
    _KEYWORDS = ExportValues.__annotations__ | Filter.__annotations__
    ChosenExportValues = TypedDict("ChosenExportValues", _KEYWORDS, total=False)
