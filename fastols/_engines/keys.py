"""One key column to a digit: codes that rise in the keys' sorted order, and the key for each code."""

import collections
import ctypes
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.arrow import Text
from .._inputs.column import Column, Described, address_of, array_column, as_words, items_of
from .._inputs.convert import Categories, Objects, Values, from_labels
from .._inputs.labels import Labels, objects, rank, with_missing_last
from .._inputs.scalars import typed
from .._kernels import codes, hashing
from .._kernels.along import CHUNK
from .._kernels.columns import BLOCK
from . import pool

NOTHING = np.zeros(0, np.int64)
_ROWS_PER_SLOT = 32  # With this many rows per code, unused codes cost less than one code per row.


class Digit(NamedTuple):
    """As `_kernels.codes` describes. Some labels may have no rows."""

    words: Column
    base: int
    span: int
    lookup: NDArray | None
    labels: Any  # Labels, or a tuple of them for a digit that stands for several columns.
    size: int
    chunk_ranges: NDArray | None = None  # The lowest and highest code in each chunk of rows, if known.


def describe(digits: list[Digit]) -> Described:
    extra = [(d.base, d.span, 0 if d.lookup is None else address_of(d.lookup), d.size) for d in digits]
    described = Described(*(digit.words for digit in digits), extra=extra)
    described.keep(digits)
    return described


def affordable(slots: int, length: int) -> bool:
    """Whether `length` rows justify a state for each of `slots` codes, used or not."""
    return slots <= max(256, length // _ROWS_PER_SLOT)


def occurring(digits: list[Digit], slots: int, length: int, threads: int) -> NDArray:
    """True for each code that some row has."""
    described, marks = describe(digits), np.zeros(slots // 8 + 1, np.int64)
    pool.run_ranges(
        lambda first, last: codes.visit_codes(first, last, described.words, codes.MARK, marks, NOTHING),
        length, 2 * length, threads,
    )  # fmt: skip
    return marks.view(bool)[:slots]


def _word_labels(words: NDArray, column: Column) -> Labels:
    kind = column.dtype.kind
    with np.errstate(all="ignore"):  # The missing word may be any bits.
        values = words.view(column.dtype) if kind in "mM" else (words.view("f8") if kind == "f" else words)
        return Labels(values.astype(column.dtype, copy=False), None, column.zone)


def _dense(column: Column, threads: int) -> Digit | None:
    """Integers or times that lie close together are their own codes."""
    length, described = column.shape[0], Described(column)
    ranges = np.empty((-(-length // CHUNK), 2), np.int64)
    pool.run_ranges(
        lambda first, last: codes.scan_words(first, last, described.words[0], length, ranges),
        len(ranges), length, threads,
    )  # fmt: skip
    lows, highs = ranges.T.tolist()
    base, top = min(lows, default=0), max(highs, default=-1)
    span = max(top - base + 1, 0)
    if span > max(length, 1 << 14) or (column.dtype.kind == "u" and base < 0):
        return None
    digit = Digit(column, base, span, None, None, span + 1, ranges - base if column.mask is None else None)
    if not affordable(span, length):
        used = occurring([digit], span + 1, length, threads)
        if 2 * np.count_nonzero(used) < span:
            offsets, lookup = np.flatnonzero(used[:span]), np.zeros(span + 1, np.int32)
            lookup[offsets], lookup[span] = np.arange(len(offsets)), len(offsets)
            labels = with_missing_last(_word_labels(offsets + base, column))
            return Digit(column, base, span, lookup, labels, len(offsets) + 1)
    return digit._replace(labels=with_missing_last(_word_labels(np.arange(span) + base, column)))


def _number(
    source: NDArray, layout: int, width: int, first: int, last: int, step: int, tag: int, out: NDArray
) -> NDArray:
    """Run `hashing.number_keys`, growing its table as needed. Returns the entries."""
    slot_words, known = 2 if layout == hashing.WORDS else 4, 0
    table, entries = np.zeros((0, slot_words), np.int64), np.zeros((0, slot_words // 2), np.int64)
    while first < last:
        room = min(max(4 * known, 2 * BLOCK), known + last - first)
        bits = (room * (4 if room < 1 << 17 else 3) // 2).bit_length()
        table, old = np.zeros((1 << bits, slot_words), np.int64), table
        if known:
            hashing.rehash(old, table, 64 - bits)
        entries, old = np.empty((room, slot_words // 2), np.int64), entries
        entries[:known] = old[:known]
        first, known = hashing.number_keys(
            first, last, source, layout, width, table, 64 - bits, entries, known, step, tag, out
        )
    return entries[:known]


def _hashed(source: Column | Text, threads: int) -> tuple[Digit, NDArray]:
    """A digit whose codes index the distinct entries returned with it, in no particular order."""
    length = source.shape[0]
    rows: tuple[NDArray, int, int]
    if isinstance(source, Text):
        described, rows = None, (source.pieces, source.layout, source.width)
    else:
        described = Described(source)
        rows = (described.words, hashing.WORDS, 0)
    tasks = pool.useful_threads(threads, 8 * length)
    numbers = np.empty(length, np.int32 if length < 1 << 30 else np.int64)

    def number(task: int, _owners: object = (source, described)) -> NDArray:
        return _number(*rows, length * task // tasks, length * (task + 1) // tasks, tasks, task, numbers)

    found = pool.run(number, tasks, threads)
    span = tasks * max(map(len, found))
    lookup, entries = np.zeros(span + 1, np.int32), np.concatenate(found)
    merged = np.arange(len(entries), dtype=np.int32)
    if tasks > 1:
        again = Described(as_words(array_column(entries[:, 0])))
        spans = np.array([[0, len(entries), address_of(entries), 0, 0]], np.int64)
        rows = (again.words, hashing.WORDS, 0) if described else (spans, hashing.SPANS, 0)
        entries = _number(*rows, 0, len(entries), 1, 0, merged)
    start = 0
    for task, part in enumerate(found):
        lookup[task::tasks][: len(part)] = merged[start : start + len(part)]
        start += len(part)
    return Digit(as_words(array_column(numbers)), 0, span, lookup, None, len(entries)), entries


def _sorted(digit: Digit, labels: Labels) -> Digit:
    """The digit renumbered so that its codes follow the order of `labels`, which has one for each code."""
    if not len(labels.values):
        return digit._replace(labels=labels)
    ranks, distinct = rank(labels)
    lookup = (ranks if digit.lookup is None else ranks[digit.lookup]).astype(np.int32)
    return Digit(digit.words, digit.base, digit.span, lookup, distinct, len(distinct.values))


def _text_labels(text: Text, spans: NDArray) -> Labels:
    if text.layout == hashing.FIXED:
        return Labels(text.owner[(spans[:, 0] - address_of(text.owner)) // (text.owner.strides[0] or 1)].astype(object))
    joined = np.empty(int(spans[:, 1].clip(0).sum()) + len(spans), np.uint8)
    hashing.join_text(spans, 0xFF, joined)  # A byte that UTF-8 never uses.
    return Labels(objects(str(joined.data, "utf-8", "surrogateescape").split("\udcff")[:-1]), spans[:, 1] < 0)


def _column_digit(column: Column, threads: int) -> Digit:
    words = as_words(column)
    digit = None if column.dtype.kind == "f" else _dense(words, threads)
    if digit is not None:
        return digit
    digit, entries = _hashed(words, threads)
    return _sorted(digit, _word_labels(entries[:, 0], column)._replace(missing=entries[:, 0] == column.null))


def _object_digit(items: NDArray, threads: int) -> Digit:
    sample = items[:: max(1, len(items) // 4096)].tolist()
    if len(items) > 4096 and len(set(map(id, sample))) < 0.95 * len(sample):
        # Rows share their objects, so threads can number the pointers without the GIL.
        pointers = array_column(np.zeros(0, np.int64))._replace(shape=items.shape, values=items_of(items))
        digit, entries = _hashed(as_words(pointers), threads)
        return _sorted(digit, typed([ctypes.cast(at, ctypes.py_object).value for at in entries[:, 0].tolist()]))
    numbers = collections.defaultdict(itertools.count().__next__)  # type: ignore[var-annotated]
    column = array_column(np.fromiter(map(numbers.__getitem__, items.tolist()), np.int32, len(items)))
    digit = Digit(as_words(column), 0, max(len(numbers) - 1, 0), None, None, len(numbers))
    return _sorted(digit, typed(list(numbers)))


def _category_digit(values: Categories, threads: int) -> Digit:
    digit, declared = _column_digit(values.codes, threads), values.labels
    chosen = digit.labels.present()
    if len(chosen) and not 0 <= chosen[0] <= chosen[-1] < len(declared.values):
        raise ValueError(f"category codes run from {chosen[0]} to {chosen[-1]}, for {len(declared.values)} categories")
    labels = declared.take(chosen)
    if digit.labels.missing is not None:
        missing = np.append(np.zeros(len(chosen), bool) if labels.missing is None else labels.missing, True)
        labels = with_missing_last(labels)._replace(missing=missing)
    in_order = declared.categories is not None and len(declared.categories) == len(declared.values)
    return digit._replace(labels=labels) if in_order else _sorted(digit, labels)


def make_digit(values: Values | Labels, threads: int) -> Digit:
    if isinstance(values, Labels):
        digit = make_digit(from_labels(values), threads)
        if values.categories is None:
            return digit
        used = np.flatnonzero(occurring([digit], digit.size, len(values.values), threads))
        labels = digit.labels._replace(categories=values.categories, missing=np.ones(digit.size, bool))
        labels.missing[used] = False if digit.labels.missing is None else digit.labels.missing[used]
        return _sorted(digit, labels)
    if isinstance(values, Categories):
        return _category_digit(values, threads)
    if isinstance(values, Objects):
        return _object_digit(values.items, threads)
    if isinstance(values, Text):
        digit, spans = _hashed(values, threads)
        return _sorted(digit, _text_labels(values, spans))
    return _column_digit(values, threads)
