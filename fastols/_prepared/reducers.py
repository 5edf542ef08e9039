"""Prepared reductions: one call of the general path's kernel, into memory that is ready for it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._columns.column import array_column, as_words
from .._columns.described import Described
from .._columns.labels import Labels
from .._columns.reading import BLOCK, CHUNK, COLUMN_WORDS
from .._columns.request import Names, Selection
from .._compile.arrays import address_of, aligned
from .._compile.decorators import bound
from .._compile.structs import pack
from .._keys.encoding import DescribedKeys, KeyEncoding
from .._math.state import FIELDS, MISSING, WEIGHT, N
from .._reduce import across, along
from .._reduce.driver import table_of
from .._reduce.grouped import batches, sums
from .._reduce.grouped.strategies import row_parts
from .._reduce.rows import Rows, prepare
from .._reduce.series import suits_across
from .._states.kind import ONE_PREDICTOR
from .._states.metadata import Metadata
from .._states.table import StateTable
from .pointing import point_columns, reads_in_place, stand_in
from .signatures import MOST_VALUES, Arrays

_MOST_CODES = 2048  # Each call clears a state for each code. Benchmark: "small: 30,000 rows, 900 int keys".
_MOST_SEARCHES = 4096  # For more keys, the general path's hash table is quicker than a search for each.


def stand_in_rows(arrays: Arrays, axis: Any) -> Rows | None:
    """What the general path makes of ungrouped arrays like these, if it reads them where they lie."""
    x, y, weights = map(stand_in, arrays[:3])
    if any(array is not None and (array.dtype.kind not in "biufmM" or not array.size) for array in (x, y, weights)):
        return None
    rows = prepare(Selection(x, [y], [], axis, weights, None, Names()), 1)
    rank = len(rows.layout.shape)
    small = rank == 1 or (rank == 2 and rows.length <= CHUNK and rows.length * rows.width <= MOST_VALUES)
    return rows if small and all(map(reads_in_place, (rows.x, rows.ys[0], rows.weights), (x, y, weights))) else None


class ColumnPointer:
    """Points described columns at a call's arrays, once it has seen that their lengths agree."""

    def __init__(self, words: NDArray, arrays: Arrays, length: int | None, key_words: NDArray | None = None) -> None:
        """Without a `length`, every array is 1-D and any length will do."""
        addresses = [address_of(words) + 8 * COLUMN_WORDS * i for i in range(3)]
        addresses.append(0 if key_words is None else address_of(key_words))
        self._addresses = np.array([0 if array is None else at for array, at in zip(arrays, addresses)])
        self._columns = [i for i, array in enumerate(arrays) if array is not None and array.ndim == 1]
        self._length = length
        self._point = bound(point_columns, self._addresses, 0, 0, 0, 0).func

    def point(self, arrays: Arrays) -> int:
        """Returns the rows, or 0 if the lengths are not as prepared."""
        x, y, weights, keys = arrays
        length = self._length or len(y)
        for i in self._columns:
            if len(arrays[i]) != length:
                return 0
        self._point(self._addresses, id(x), id(y), id(weights), id(keys))
        return length


def _table(states: NDArray, keys: tuple[Labels, ...], metadata: Metadata) -> StateTable | None:
    if metadata.weighted and not states[..., WEIGHT].min() >= 0:  # The general path names the negative weight.
        return None
    return StateTable(states, keys, metadata) if states.item(N) else table_of([states], keys, metadata)


class Series:
    """One fit, or one for each series of a 2-D array."""

    def __init__(self, rows: Rows, arrays: Arrays, metadata: Metadata) -> None:
        columns = (rows.x, rows.ys[0], rows.weights)
        self.described = Described(*columns)
        self.bounds = np.array([0, rows.length])
        self._metadata = metadata
        is_one_line = all(array is None or array.ndim == 1 for array in arrays)
        self._pointer = ColumnPointer(self.described.words, arrays, None if is_one_line else rows.length)
        out = np.empty((1, rows.width, FIELDS))
        self._states = out.reshape(*rows.layout.shape[1:], FIELDS)
        if suits_across(columns, 1, None):
            job = across.Job(self.described.words, self.bounds, 0, rows.width, out)
            work = aligned(across.workspace_size(rows.length, rows.width), np.zeros)
            self._reduce = bound(across.reduce_across, 0, across.band_count(rows.width, rows.width), job, work)
        else:
            self._reduce = bound(along.reduce_along, 0, rows.width, self.described.words, self.bounds, 0, out)

    def __call__(self, arrays: Arrays, index: object = None) -> StateTable | None:
        length = self.bounds[1] = self._pointer.point(arrays)
        if not length:
            return None
        self._reduce()
        return _table(self._states.copy(), (), self._metadata)


class Groups:
    """One fit for each of the keys that are foreseen. Any other key lands in a last slot, which gives it away.

    Integers that lie close together are their own codes, and their whole range is foreseen. Other keys are searched for
    among those that the preparing call had.
    """

    def __init__(self, rows: Rows, arrays: Arrays, table: StateTable) -> None:
        seen = table.keys[0].values
        lowest, highest = (int(seen[0]), int(seen[-1])) if seen.dtype.kind in "iu" else (0, _MOST_CODES)
        self._sorted_keys = None
        if highest - lowest < _MOST_CODES and max(-lowest, highest) < 1 << 62:
            is_saturated = len(arrays[3]) > 16 * (highest - lowest)  # Further keys are then unlikely.
            margin = 0 if is_saturated else (highest - lowest) // 16 + 1
            base = max(lowest - margin, 0) if lowest >= 0 else lowest - margin
            span = highest + margin + 1 - base
            codes = np.zeros(0, arrays[3].dtype)
            self._labels = Labels(np.arange(base, base + span).astype(seen.dtype))
        else:
            base, span = 0, len(seen)
            codes = np.zeros(0, np.intp)
            self._labels = table.keys[0]
            self._sorted_keys = seen.astype(arrays[3].dtype)
        self._metadata = table.metadata
        self._described = Described(rows.x, rows.ys[0], rows.weights)
        self._keys = DescribedKeys([KeyEncoding(as_words(array_column(codes)), base, span, None, None, span + 1)])
        self._pointer = ColumnPointer(self._described.words, arrays, None, self._keys.words)
        self._states = np.zeros((span + 1, FIELDS))
        self._used_rows = self._states[:, N]
        self._missing_rows = self._states[:, MISSING]
        self._task = pack([batches.Task(0, 0, 0, span + 1, address_of(self._states))])
        self._last_row = batches.Task(*self._task.T).last
        job = batches.Job(self._described.words, self._keys.words, self._task, span + 1, span + 1)
        self._reduce = bound(batches.scatter_rows, 0, 1, job, aligned(sums.workspace_size(span + 1), np.zeros))
        self._latest: tuple[bytes, tuple[Labels, ...]] = b"", ()

    def _codes(self, keys: NDArray) -> NDArray | None:
        assert self._sorted_keys is not None
        if len(keys) > _MOST_SEARCHES:
            return None
        codes = self._sorted_keys.searchsorted(keys)
        return codes if (self._sorted_keys.take(codes, mode="clip") == keys).all() else None

    def __call__(self, arrays: Arrays, index: object = None) -> StateTable | None:
        x, y, weights, keys = arrays
        if len(keys) > CHUNK and len(row_parts(len(keys), 1)) > 2:  # The general path shares such rows among threads.
            return None
        codes = keys if self._sorted_keys is None else self._codes(keys)
        length = 0 if codes is None else self._pointer.point((x, y, weights, codes))
        # Rows of weight 0 leave no trace in a state, yet their key occurs.
        if not length or (weights is not None and not weights.all()):
            return None
        self._last_row[0] = length  # type: ignore[index]
        self._states.fill(0.0)
        self._reduce()
        (used,) = (self._used_rows + self._missing_rows).nonzero()
        if not len(used) or used[-1] == len(self._states) - 1:
            return None
        # The general path would take no fewer codes than this. Cutting the rows elsewhere would change the last bits.
        fewest_codes = len(used) + (self._sorted_keys is None)
        if length > BLOCK:
            general_rows = batches.first_batch_rows(length, fewest_codes)
            if general_rows != batches.first_batch_rows(length, len(self._states)):
                return None
        if used.tobytes() != self._latest[0]:  # Tables that share their keys merge without grouping them again.
            self._latest = used.tobytes(), (self._labels.take(used),)
        return _table(self._states.take(used, 0), self._latest[1], self._metadata)


def prepare_reducer(axis: Any, table: StateTable, arrays: Arrays) -> Series | Groups | None:
    """For calls like the one that gave `table`, if they are of a kind that can be prepared."""
    x, _, _, keys = arrays
    is_plain_fit = table.metadata.x_kind and table.metadata.state_kind == ONE_PREDICTOR
    rows = stand_in_rows(arrays, axis) if is_plain_fit else None
    if rows is None:
        return None
    if keys is None:
        return Series(rows, arrays, table.metadata)
    one_series = x is not None and all(array is None or array.ndim == 1 for array in arrays)
    labels = table.keys[0]
    foreseeable = keys.dtype.kind in "iuUM" and labels.missing is None and len(labels.values) <= _MOST_CODES
    return Groups(rows, arrays, table) if one_series and foreseeable else None
