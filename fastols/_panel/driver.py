"""`absorb` and `cluster`: from a source, or from an accumulator's table, to a model."""

from typing import Any, NamedTuple

from .._columns.options import Options
from .._columns.request import Request
from .._columns.selecting import select
from .._columns.tables import unknown_column
from .._keys.grouping import group
from .._robust.covariance import Robust
from .._sources.extra_keys import names_by_role, one_key, rows_and_keys, with_key_names
from .._sources.source import InMemory, Source
from .._states.kind import ONE_PREDICTOR
from .._states.model import Model
from .._states.runs import coarser, omitting_missing_keys
from .._states.table import StateTable, combine
from .._wording import option
from .absorb import absorbing
from .clusters import clustered, clusters_of_cells
from .second_pass import cluster_codes, clusters_of_rows


def _are_same(absorb: Any, cluster: Any) -> bool:
    return cluster is absorb or (isinstance(absorb, str) and isinstance(cluster, str) and absorb == cluster)


def only_key(absorb: Any, cluster: Any) -> Any:
    """The one key column that these give between them, or None if they give two."""
    if absorb is None:
        return cluster
    return absorb if cluster is None or _are_same(absorb, cluster) else None


class Panel(NamedTuple):
    """The key columns that come after those of `by`."""

    keys: dict[str, Any]  # The argument for "absorb", then that for "cluster" unless it is the same.
    clusters: bool

    @classmethod
    def of(cls, absorb: Any, cluster: Any, options: Options) -> "Panel":
        """Each argument is one column, a name, or None."""
        if absorb is not None and not options.intercept:
            raise ValueError(
                f"{option('absorb')} gives each group an intercept, so the fit can't be through the origin"
            )
        keys = {} if absorb is None else {"absorb": absorb}
        if cluster is not None and not _are_same(absorb, cluster):
            keys["cluster"] = cluster
        return cls(keys, cluster is not None)

    @classmethod
    def checked(
        cls, absorb: Any, cluster: Any, request: Request, options: Options, robust: Robust | None
    ) -> "Panel | None":
        if absorb is None and cluster is None:
            return None
        if robust and cluster is not None:
            raise ValueError(f"{option('cluster')} sets the standard errors, so it takes no {option('cov_type')}")
        absorbed = None if absorb is None else one_key("absorb", absorb, request)
        if cluster is absorb:
            return cls.of(absorbed, absorbed, options)
        return cls.of(absorbed, None if cluster is None else one_key("cluster", cluster, request), options)


def model_of_cells(cells: StateTable, panel: Panel, options: Options, threads: int) -> Model:
    """The last key columns of `cells` are the panel's."""
    by_count = len(cells.keys) - len(panel.keys)
    absorbs = "absorb" in panel.keys
    cells = omitting_missing_keys(cells, by_count, options.nan_policy)
    groups, bounds = coarser(cells, by_count + absorbs, threads)
    model = absorbing(groups, options, threads) if absorbs else Model(groups, options)
    return clustered(model, clusters_of_cells(cells, bounds, model, threads)) if panel.clusters else model


def _model_in_memory(source: InMemory, panel: Panel, options: Options, threads: int) -> Model:
    roles = list(panel.keys)
    rows, keys = rows_and_keys(select(source.request), roles, options, threads)
    names = names_by_role(rows.metadata.names.keys, roles)
    if len(roles) == 2 and rows.metadata.state_kind == ONE_PREDICTOR:
        clustering = group([*keys[:-2], keys[-1]], threads)
        used = cluster_codes(clustering)
        # Rows without a cluster must be left out of the first pass too, which only their cells can do.
        if clustering.labels(used)[-1].missing is None:
            rows = rows._replace(grouping=group(keys[:-1], threads))
            groups = with_key_names(source.reduce_rows(rows, options, threads), names[:-1])
            model = absorbing(omitting_missing_keys(groups, len(keys) - 2, options.nan_policy), options, threads)
            return clustered(model, clusters_of_rows(rows, clustering, used, names[-1], model, threads))
    cells = source.reduce_rows(rows._replace(grouping=group(keys, threads)), options, threads)
    return model_of_cells(with_key_names(cells, names), panel, options, threads)


def panel_model(source: Source, panel: Panel, options: Options, threads: int) -> Model:
    """The source's request has the panel's keys."""
    if isinstance(source, InMemory):
        return _model_in_memory(source, panel, options, threads)
    cells = source.reduce(options, threads)
    names = names_by_role(cells.metadata.names.keys, list(panel.keys))
    return model_of_cells(with_key_names(cells, names), panel, options, threads)


def panel_model_of_table(table: StateTable, absorb: Any, cluster: Any, options: Options, threads: int) -> Model:
    """`absorb` and `cluster` name key columns of the table. There is a fit for each key of its other columns."""
    panel = Panel.of(absorb, cluster, options)
    names = table.metadata.names.keys
    for role, name in panel.keys.items():
        if not names:
            raise ValueError(f"{option(role)} names a key column, but these rows were added without {option('by')}")
        if not isinstance(name, str):
            raise TypeError(f"{role} must be the name of one key column, one of {names}; found {type(name).__name__}")
        if name not in names:
            raise ValueError(f"{option(role)} must name a key column, but there is {unknown_column(name, list(names))}")
    last = [names.index(name) for name in panel.keys.values()]
    order = [i for i in range(len(names)) if i not in last] + last
    if order != sorted(order):
        metadata = table.metadata._replace(key_families=tuple(table.metadata.key_families[i] for i in order))
        table = StateTable(table.states, tuple(table.keys[i] for i in order), metadata)
        table = combine([with_key_names(table, tuple(names[i] for i in order))], threads)  # That sorts the rows again.
    return model_of_cells(table, panel, options, threads)
