"""`fastols fit` and `fastols merge`."""

from argparse import Namespace

from .._accumulator import Accumulator
from .._accumulator import merge as merge_accumulators
from .._columns.options import Options
from .._columns.request import Request
from .._compile.pool import thread_count
from .._fit import Plan, fit_source
from .._results.errors import answered
from .._results.fit import Fit
from .._robust.covariance import Robust
from .._sources.files.csv.options import CsvOptions
from .._sources.files.paths import File, expand
from .._sources.files.scan import FileSet
from .._sources.source import Source
from .._sources.streams.batches import naming
from .._sources.streams.source import StreamSource
from .._states.model import Model
from .._states.table import StateTable
from . import inputs, output, picture

_SHARD_STATUSES = ("too_few_rows", "constant_x", "collinear", "one_cluster")  # Other shards may make up for these.


class _Files(StreamSource):
    """Keeps its states for --save. With --absorb or --cluster, they have more keys than the fit."""

    def reduce(self, options: Options, threads: int) -> StateTable:
        self.table = super().reduce(options, threads)
        return self.table


def _answer(model: Model, source: Source | None, saving: bool) -> Fit:
    unchecked = Fit(model)
    if saving and not model.shape and unchecked.status in _SHARD_STATUSES:
        return unchecked
    return answered(model, source)


def _request(arguments: Namespace, files: list[File]) -> Request:
    csv = CsvOptions(
        separator=arguments.separator,
        decimal=arguments.decimal,
        date_format=arguments.date_format,
        encoding=arguments.encoding,
        missing=tuple(arguments.missing),
        skip_rows=arguments.skip_rows,
        skip_footer=arguments.skip_footer,
    )
    data = FileSet(files, csv, needs_rows=not arguments.save)
    y = arguments.y[0] if len(arguments.y) == 1 else arguments.y
    x = arguments.x[0] if len(arguments.x) == 1 else arguments.x
    return Request(x, y, data, arguments.by, weights=arguments.weights)


def fit(arguments: Namespace) -> None:
    options = Options.checked(arguments.intercept, arguments.per, "omit")
    plan = Plan(options, Robust.checked(arguments.cov_type, arguments.lags), thread_count(None))
    given = inputs.files_named(arguments.files)
    output.check(arguments, list(inputs.locations(given)))
    kind = arguments.plot and picture.checked_kind(arguments.plot)
    with inputs.rereadable(given) as files:
        request = _request(arguments, files)
        plan, with_all_columns = plan.extended(request, arguments.counts, arguments.absorb, arguments.cluster)
        source = _Files(with_all_columns)

        def answer(model: Model, source: Source) -> Fit:
            with naming([files[0].name] if len(files) == 1 else []):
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
        with naming([file.name]):
            whole = merge_accumulators([part] if whole is None else [whole, part])
    assert whole is not None
    model = whole._model(arguments.absorb, arguments.cluster)
    output.write(arguments, _answer(model, None, bool(arguments.save)), whole)


def warm(arguments: Namespace) -> None:
    from .._warm.workers import FEATURES, compile_features

    for name in compile_features(FEATURES, arguments.cpu):
        print(f"compiled: {name}", flush=True)
