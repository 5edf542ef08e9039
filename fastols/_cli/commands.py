"""`fastols fit` and `fastols merge`."""

import contextlib
import io
import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from .._accumulator import Accumulator
from .._accumulator import merge as merge_accumulators
from .._columns.options import Options
from .._columns.request import Request
from .._compile.pool import thread_count
from .._fit import Plan, fit_source
from .._results.errors import answered
from .._results.fit import Fit
from .._robust.covariance import Robust
from .._sources.files.csv_cells import CsvOptions
from .._sources.files.csv_file import open_text
from .._sources.files.paths import File, FileSet, expand
from .._sources.source import Source
from .._sources.streams.batches import naming
from .._sources.streams.source import StreamSource
from .._states.model import Model
from .._states.table import StateTable
from . import output, picture

_SHARD_STATUSES = ("too_few_rows", "constant_x", "one_cluster")  # Other shards may make up for these.


class _Files(StreamSource):
    """Keeps its states for --save. With --absorb or --cluster, they have more keys than the fit."""

    def reduce(self, options: Options, threads: int) -> StateTable:
        self.table = super().reduce(options, threads)
        return self.table


def _readable(file: File | None, encoding: str | None, copy: Path) -> File:
    """The reader needs UTF-8 in a file that it can read twice. Anything else is copied. None is standard input."""
    if file is None or not file.path.is_file():
        with open(file.path, "rb") if file else contextlib.nullcontext(sys.stdin.buffer) as pipe:
            file = File(copy.with_suffix(file.path.suffix if file else ""), file.name if file else "standard input")
            with file.path.open("wb") as target:
                shutil.copyfileobj(pipe, target)
    if encoding and file.is_csv:
        recoded = File(copy.with_name(f"{copy.name}-utf8"), file.name)
        with naming(file.name), open_text(file.path, encoding, "strict") as text, recoded.path.open("wb") as target:
            try:
                while chunk := text.read(1 << 20):
                    target.write(chunk.encode())
            except UnicodeError as error:
                raise ValueError(f"the text is not {encoding}: {error}") from None
        return recoded
    return file


def _answer(model: Model, source: Source | None, saving: bool) -> Fit:
    unchecked = Fit(model)
    if saving and not model.shape and unchecked.status in _SHARD_STATUSES:
        return unchecked
    return answered(model, source)


def _standard_input() -> list[int]:
    """Its descriptor: it may be a redirected file."""
    with contextlib.suppress(io.UnsupportedOperation):
        return [sys.stdin.fileno()]
    return []


def fit(arguments: Namespace) -> None:
    options = Options.checked(arguments.intercept, arguments.per, "omit")
    plan = Plan(options, Robust.checked(arguments.cov_type, arguments.lags), thread_count(None))
    given = [file for name in arguments.files for file in ([None] if name == "-" else expand([name]))]
    output.check(arguments, [*(file.path for file in given if file), *(_standard_input() if None in given else ())])
    kind = arguments.plot and picture.checked_kind(arguments.plot)
    with tempfile.TemporaryDirectory(prefix="fastols-") as folder:
        files = [_readable(file, arguments.encoding, Path(folder, str(i))) for i, file in enumerate(given)]
        csv = CsvOptions(arguments.decimal, arguments.date_format, arguments.skip_rows, arguments.separator)
        y = arguments.y[0] if len(arguments.y) == 1 else arguments.y
        request = Request(
            arguments.x[0], y, FileSet(files, csv, not arguments.save), arguments.by, None, arguments.weights
        )
        plan, with_all_columns = plan.extended(request, arguments.counts, arguments.absorb, arguments.cluster)
        source = _Files(with_all_columns)

        def answer(model: Model, source: Source) -> Fit:
            with naming(files[0].name if len(files) == 1 else None):
                return _answer(model, source, bool(arguments.save))

        result = fit_source(source, plan, answer)
        image = picture.draw(result, request, source, kind, plan.threads) if kind else None
    output.write(arguments, result, Accumulator._holding(options, source.table), image)


def merge(arguments: Namespace) -> None:
    paths = expand(arguments.files)
    output.check(arguments, [file.path for file in paths])
    whole = None
    for file in paths:
        part = Accumulator.load(file.name)
        with naming(file.name):
            whole = merge_accumulators([part] if whole is None else [whole, part])
    assert whole is not None
    model = whole._model(arguments.absorb, arguments.cluster)
    output.write(arguments, _answer(model, None, bool(arguments.save)), whole)


def warm(arguments: Namespace) -> None:
    from .._warm.workers import FEATURES, compile_features

    for name in compile_features(FEATURES, arguments.cpu):
        print(f"compiled: {name}", flush=True)
