"""One key column to a digit: codes that rise in the keys' sorted order, and the key for each code."""

import collections
import ctypes
import datetime
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.categories import Categories
from .._columns.column import UNFORESEEN_WORD, Column, array_column, as_words, items_of
from .._columns.described import Described
from .._columns.labels import Labels, objects, rank, with_missing_last
from .._columns.pyarrow_columns import NOT_UTF8
from .._columns.reading import CHUNK
from .._columns.scalars import typed
from .._columns.text import FIXED, Text
from .._columns.values import Objects, Values, from_labels
from .._compile import pool
from .._compile.arrays import address_of
from . import codes, hashing
from .numbering import numbered

NOTHING = np.zeros(0, np.int64)
_ROWS_PER_SLOT = 32  # With this many rows per code, unused codes cost less than one code per row.
_ALWAYS_DENSE = 1 << 14  # Keys that span no more than this, or than the rows, need no hashing.
_SAMPLE = 4096  # Objects looked at to see whether rows share them.


class KeyEncoding(NamedTuple):
    """As `codes` describes. Some labels may have no rows."""

    words: Column
    base: int
    span: int
    lookup: NDArray | None
    labels: Any  # Labels, or a tuple of them for a digit that stands for several columns.
    size: int
    chunk_ranges: NDArray | None = None  # The lowest and highest code in each chunk of rows, if no key is missing.


def describe(digits: list[KeyEncoding]) -> Described:
    extra = [(d.base, d.span, 0 if d.lookup is None else address_of(d.lookup), d.size) for d in digits]
    described = Described(*(digit.words for digit in digits), extra=extra)
    described.keep(digits)
    return described


def affordable(slots: int, length: int) -> bool:
    """Whether `length` rows justify a state for each of `slots` codes, used or not."""
    return slots <= max(256, length // _ROWS_PER_SLOT)


def occurring(digits: list[KeyEncoding], slots: int, length: int, threads: int) -> NDArray:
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


def _chunk_ranges(column: Column, threads: int) -> NDArray:
    """The lowest and the highest word in each chunk of rows, leaving out `column.null`."""
    length, described = column.shape[0], Described(column)
    ranges = np.empty((-(-length // CHUNK), 2), np.int64)
    pool.run_ranges(
        lambda first, last: codes.scan_words(first, last, described.words[0], length, ranges),
        len(ranges), length, threads,
    )  # fmt: skip
    return ranges


def _ranges_of_keys(column: Column, threads: int) -> tuple[NDArray, bool]:
    """The ranges of the keys that are present, and whether it is sure that all are."""
    if column.mask is None:
        # NaT and the category code -1 lie below every key, so a scan that counts them in shows whether any occurs.
        ranges = _chunk_ranges(column._replace(null=UNFORESEEN_WORD), threads)
        if min(ranges[:, 0].tolist(), default=None) != column.null:
            return ranges, True
    return _chunk_ranges(column, threads), False


def _compacted(digit: KeyEncoding, threads: int) -> KeyEncoding | None:
    """A dense digit without its unused codes, if those are more than half."""
    span, length = digit.span, digit.words.shape[0]
    for rows in sorted({min(span, length), length}):  # Of shuffled keys, the first rows often show enough.
        used = occurring([digit], digit.size, rows, threads)[:span]
        if 2 * np.count_nonzero(used) >= span:
            return None
    offsets = np.flatnonzero(used)
    lookup = np.zeros(span + 1, np.int32)
    lookup[offsets], lookup[span] = np.arange(len(offsets)), len(offsets)
    labels = with_missing_last(_word_labels(offsets + digit.base, digit.words))
    return KeyEncoding(digit.words, digit.base, span, lookup, labels, len(offsets) + 1)


def _dense(column: Column, threads: int) -> KeyEncoding | None:
    """Integers or times that lie close together are their own codes."""
    length, (ranges, complete) = column.shape[0], _ranges_of_keys(column, threads)
    lows, highs = ranges.T.tolist()
    base, top = min(lows, default=0), max(highs, default=-1)
    span = max(top - base + 1, 0)
    if span > max(length, _ALWAYS_DENSE) or (column.dtype.kind == "u" and base < 0):
        return None
    digit = KeyEncoding(column, base, span, None, None, span + 1, ranges - base if complete else None)
    compact = None if affordable(span, length) else _compacted(digit, threads)
    return compact or digit._replace(labels=with_missing_last(_word_labels(np.arange(span) + base, column)))


def _hashed(source: Column | Text, threads: int) -> tuple[KeyEncoding, NDArray]:
    """A digit whose codes index the distinct entries returned with it, in no particular order."""
    numbers, lookup, entries = numbered(source, threads)
    return KeyEncoding(as_words(array_column(numbers)), 0, len(lookup) - 1, lookup, None, len(entries)), entries


def _sorted(digit: KeyEncoding, labels: Labels) -> KeyEncoding:
    """The digit renumbered so that its codes follow the order of `labels`, which has one for each code."""
    if not len(labels.values):
        return digit._replace(labels=labels)
    ranks, distinct = rank(labels)
    lookup = (ranks if digit.lookup is None else ranks[digit.lookup]).astype(np.int32)
    return KeyEncoding(digit.words, digit.base, digit.span, lookup, distinct, len(distinct.values))


def _is_utf8(content: bytes) -> bool:
    return content.isascii() or content.decode(errors="ignore").encode() == content


def _text_labels(spans: NDArray) -> Labels:
    joined = np.empty(int(spans[:, 1].clip(0).sum()) + len(spans), np.uint8)
    hashing.join_text(spans, 0xFF, joined)  # A byte that UTF-8 never uses.
    texts = str(joined.data, "utf-8", "surrogateescape").split("\udcff")[:-1]
    if len(texts) != len(spans) or not _is_utf8(joined.tobytes().replace(b"\xff", b" ")):
        raise ValueError(NOT_UTF8)
    return Labels(objects(texts), spans[:, 1] < 0)


def _text_digit(text: Text, threads: int) -> KeyEncoding:
    """Python sorts the labels, which is quick only if they come nearly sorted. So NumPy roughly sorts them first."""
    digit, spans = _hashed(text, threads)
    if text.layout == FIXED:
        found = text.owner[(spans[:, 0] - address_of(text.owner)) // (text.owner.strides[0] or 1)]
        order = found.argsort()
        labels = Labels(found[order].astype(object))
    else:
        hashing.leading_words(spans, words := np.empty(len(spans), np.uint64))
        order = words.argsort()
        labels = _text_labels(spans.take(order, 0))
    places = np.zeros(max(len(order), 1), np.int32)
    places[order] = np.arange(len(order))
    return _sorted(digit._replace(lookup=places[digit.lookup]), labels)


def _column_digit(column: Column, threads: int) -> KeyEncoding:
    words = as_words(column)
    digit = None if column.dtype.kind == "f" else _dense(words, threads)
    if digit is not None:
        return digit
    digit, entries = _hashed(words, threads)
    return _sorted(digit, _word_labels(entries[:, 0], column)._replace(missing=entries[:, 0] == column.null))


def _object_digit(items: NDArray, threads: int) -> KeyEncoding:
    sample = items[:: len(items) // _SAMPLE].tolist() if len(items) > _SAMPLE else []
    if len(set(map(id, sample))) < 0.95 * len(sample):
        # Rows share their objects, so threads can number the pointers without the GIL.
        pointers = array_column(np.zeros(0, np.int64))._replace(shape=items.shape, values=items_of(items))
        digit, entries = _hashed(as_words(pointers), threads)
        return _sorted(digit, typed([ctypes.cast(at, ctypes.py_object).value for at in entries[:, 0].tolist()]))
    numbers: dict[object, int] = collections.defaultdict(itertools.count().__next__)
    column = array_column(np.fromiter(map(numbers.__getitem__, items.tolist()), np.int32, len(items)))
    if datetime.datetime in set(map(type, numbers)):  # Python takes the hour that a clock repeats to equal itself.
        return make_digit(from_labels(typed(items.tolist())), threads)
    digit = KeyEncoding(as_words(column), 0, max(len(numbers) - 1, 0), None, None, len(numbers))
    return _sorted(digit, typed(list(numbers)))


def _category_digit(values: Categories, threads: int) -> KeyEncoding:
    digit = _column_digit(values.codes, threads)
    labels = values.labels_of(digit.labels.present())
    if digit.labels.missing is not None:
        labels = with_missing_last(labels)
    return digit._replace(labels=labels) if values.in_order else _sorted(digit, labels)


def _label_digit(labels: Labels, threads: int) -> KeyEncoding:
    """The digit of keys that were found before, as when partial results merge."""
    digit = make_digit(from_labels(labels), threads)
    if labels.categories is None:
        return digit
    # A code without rows may stand for a value that is no category. As a missing key, it does no harm.
    unused = ~occurring([digit], digit.size, len(labels.values), threads)
    missing = unused if digit.labels.missing is None else unused | digit.labels.missing
    return _sorted(digit, digit.labels._replace(categories=labels.categories, missing=missing))


def make_digit(values: Values | Labels, threads: int) -> KeyEncoding:
    if isinstance(values, Column):
        return _column_digit(values, threads)
    if isinstance(values, Text):
        return _text_digit(values, threads)
    if isinstance(values, Categories):
        return _category_digit(values, threads)
    if isinstance(values, Objects):
        return _object_digit(values.items, threads)
    return _label_digit(values, threads)
