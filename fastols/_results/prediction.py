"""A fit's values at new rows: fitted values, residuals and intervals, in the caller's terms."""

import functools
import sys
from typing import Any

from numpy.typing import NDArray

from .._columns.libraries import is_lazy
from .._columns.request import columns_of
from .._states.metadata import series_labels
from .._states.model import Model
from .lazy_arrays import of_blocks
from .lazy_frames import of_partitions
from .new_arguments import selected
from .new_rows import rows_of
from .several.new_predictors import by_predictor


def _at_columns(model: Model, which: int, critical: NDArray | None, x: Any, y: Any, by: Any, data: Any) -> Any:
    metadata = model.table.metadata
    selection, singles = selected(metadata, x, y, by, data, lazy=True)
    if any(map(is_lazy, columns_of(selection))):
        values = of_blocks(model, which, critical, selection, singles)
        if values is not None:
            return values
        selection, singles = selected(metadata, x, y, by, data)
    rows = rows_of(model, selection, singles)
    values = rows.values(which, critical)
    return rows.shaped(values) if critical is None else tuple(map(rows.shaped, values))


def at_new_rows(model: Model, which: int, x: Any, y: Any, by: Any, data: Any, critical: NDArray | None = None) -> Any:
    """One of `evaluate`'s row values; with each fit's `critical` t, an interval's two ends."""
    values = None
    evaluate = functools.partial(_at_columns, model, which, critical)
    metadata = model.table.metadata
    if model.predictors:
        x = by_predictor(x, y, data, model.predictors)
    fits_a_frame = not metadata.axis and len(metadata.series_shape) <= 1  # Rows down, and series across.
    if fits_a_frame and "dask.dataframe" in sys.modules:
        values = of_partitions(evaluate, [x, y, by, data], series_labels(metadata), interval=critical is not None)
    return evaluate(x, y, by, data) if values is None else values
