"""Fixed effects: one slope, and an intercept for each group.

Shift each group's rows so that their means are 0, and fit them together. So the state of that "within" fit is the
merge of the groups' states with their means set to 0:

    b = Σ Sxx_g·b_g / Σ Sxx_g        RSS = Σ RSS_g + Σ Sxx_g·(b_g − b)²

Each group after the first uses up a degree of freedom, so that state's n is the rows less those groups. Everything
that is read from a state then comes out right, but for n itself and the intercept.
"""

import numpy as np
from numpy.typing import NDArray

from .._columns.options import Options
from .._math.factor import MEANS, point_size, variables_in
from .._math.state import WEIGHT, N
from .._states.model import Absorbed, Model
from .._states.runs import for_each_row, merged_runs, run_bounds, run_sums, run_table
from .._states.table import StateTable

_INTERCEPT_FIELDS = ("intercept", "intercept_stderr", "intercept_t")


def means_of(states: NDArray) -> NDArray:
    """A view of the means, in their two parts, of x and then of y."""
    return states[..., MEANS : point_size(variables_in(states.shape[-1]))]


def counted_groups(states: NDArray) -> NDArray:
    """Which groups count. One row is fitted exactly by its group's intercept, so it is dropped, as in pyfixest."""
    return states[..., N] > 1


def absorbing(groups: StateTable, options: Options, threads: int) -> Model:
    """The fits that absorb the last key column of `groups`: one for each key of the other columns."""
    kind = groups.metadata.state_kind
    by_count = len(groups.keys) - 1
    bounds = run_bounds(groups.keys[:by_count], len(groups.states))

    counted = counted_groups(groups.states)
    states = groups.states.copy()
    if not counted.all():
        states[..., N] *= counted
        # An infinite weight marks an infinite value, which must still show.
        states[..., WEIGHT][~counted & np.isfinite(states[..., WEIGHT])] = 0.0
    whole = merged_runs(states, bounds, kind, threads)
    means_of(states)[...] = 0.0
    within = merged_runs(states, bounds, kind, threads)
    means_of(within)[...] = means_of(whole)
    within[..., N] -= np.maximum(run_sums(counted, bounds) - 1, 0)

    table = run_table(groups, by_count, bounds, within)
    shape = table.states.shape[:-1]
    overrides = {name: np.full(shape, np.nan) for name in _INTERCEPT_FIELDS}
    overrides["n"] = whole[..., N].reshape(shape).astype(np.int64)
    absorbed = Absorbed(groups.metadata.names.keys[-1], groups.keys[-1], groups.states, bounds)
    return Model(table, options, overrides=overrides, absorbed=absorbed, threads=threads)


def group_lines(model: Model) -> Model:
    """An ordinary model with a line for each absorbed group: through that group's means, with its fit's slope.

    Its keys are the model's, then the absorbed one. A line's height is as certain as its group's weight makes it.
    """
    assert model.absorbed is not None
    name, labels, groups, bounds = model.absorbed
    if groups is None:
        raise ValueError(f"that index lost the groups of {name!r}: index the key's axis on its own, or use group()")
    fits = model.answering_states().reshape(len(bounds) - 1, *groups.shape[1:])
    lines = for_each_row(fits, bounds).copy()
    means_of(lines)[...] = means_of(groups)
    answers = (groups[..., N] > 0) & np.isfinite(lines[..., WEIGHT])
    lines[..., N] *= answers
    lines[..., WEIGHT] = np.where(answers, groups[..., WEIGHT], 0.0)

    owners = for_each_row(np.arange(len(fits)), bounds)
    keys = (*(column.take(owners) for column in model.table.keys), labels)
    metadata = model.table.metadata
    metadata = metadata._replace(
        key_families=(*metadata.key_families, labels.family()),
        names=metadata.names._replace(keys=(*metadata.names.keys, name)),
    )
    grouped = Model(StateTable(lines, keys, metadata), model.options, cov_type=model.cov_type, threads=model.threads)
    if not model.covariances.size:
        return grouped
    per_fit = model.covariances.reshape(len(model.covariances), len(fits), -1)
    return grouped._replace(covariances=per_fit[:, owners].reshape(len(per_fit), -1))
