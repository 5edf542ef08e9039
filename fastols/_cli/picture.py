"""`--plot`: the fit of all rows, drawn over a sample of them so that memory stays bounded."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from .._columns.request import Request
from .._extras import require
from .._results.fit import Fit
from .._sources.streams.arrow_arrays import pyarrow
from .._sources.streams.source import StreamSource

MOST_ROWS = 200_000
_KINDS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def checked_kind(path: str) -> str:
    require("matplotlib", "--plot")
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _KINDS:
        raise ValueError(f"--plot {path}: the name must end in .{', .'.join(_KINDS)}")
    return kind


def _picked(column: Any, rows: np.ndarray) -> list[Any]:
    """As Python objects, since batches may differ in type."""
    arrow = pyarrow()
    if isinstance(column, np.ndarray):
        return column[rows].tolist()
    if arrow.types.is_timestamp(column.type):
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    elif arrow.types.is_string_view(column.type):
        column = column.cast(arrow.large_string())
    return column.take(rows).to_pylist()


def _sample(source: StreamSource, share: float, threads: int) -> dict[str, list[Any]]:
    def task(request: Request, region: tuple[slice, ...], threads: int) -> dict[str, list[Any]]:
        rows = np.flatnonzero(np.random.default_rng(0).random(len(request.data[request.x])) < share)
        return {name: _picked(column, rows) for name, column in request.data.items()}

    return source.fold(task, lambda a, b: {name: a[name] + b[name] for name in a}, threads)


def draw(fit: Fit, request: Request, source: StreamSource, kind: str, threads: int) -> bytes:
    rows = _sample(source, MOST_ROWS / max(source.count, 1), threads)
    figure = require("matplotlib.figure", "--plot").Figure(figsize=(8, 5), layout="constrained")
    axes = fit.plot(request.x, request.y, by=request.by, data=rows, ax=figure.add_subplot())
    if source.count > MOST_ROWS:
        axes.set_title(f"{len(rows[request.x]):,} of {source.count:,} rows shown", loc="right", fontsize="small")
    figure.savefig(image := io.BytesIO(), format=kind, dpi=150)
    return image.getvalue()
