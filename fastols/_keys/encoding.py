"""One key column to an encoding: codes that rise in the keys' sorted order, and the key for each code."""

import collections
import datetime
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._columns.categories import Categories
from .._columns.column import UNFORESEEN_WORD, Column, array_column, as_words, items_of
from .._columns.described import Described, column_struct
from .._columns.labels import Labels, objects, rank, with_missing_last
from .._columns.pyarrow_columns import NOT_UTF8
from .._columns.reading import CHUNK
from .._columns.scalars import typed
from .._columns.text import Text
from .._columns.values import Objects, Values, from_labels
from .._compile import pool
from .._compile.arrays import address_of
from .._compile.structs import pack
from . import codes
from .fingerprints import Entry, join_text, leading_words
from .numbering import numbered

NOTHING = np.zeros(0, np.int64)
# With this many rows per code, unused codes cost less than a pass to drop them. Benchmark: "groups, two int keys".
_ROWS_PER_SLOT = 32
# Keys that span no more than this, or than the rows, need no hashing. Benchmark: "groups, 1M int keys".
_ALWAYS_DENSE = 1 << 14
_SAMPLE = 4096  # Objects looked at to see whether rows share them.


class KeyEncoding(NamedTuple):
    """As `codes` describes. Some labels may have no rows."""

    words: Column
    base: int
    span: int
    lookup: NDArray | None
    labels: Any  # Labels, or a tuple of them for an encoding that stands for several columns.
    size: int
    chunk_ranges: NDArray | None = None  # The lowest and highest code in each chunk of rows, if no key is missing.


class DescribedKeys:
    """`words` has an `EncodingStruct` for each key column. As with `Described`, keep this while a kernel uses them."""

    def __init__(self, encodings: list[KeyEncoding]) -> None:
        self._owners: list[object] = [encodings]
        self.words = pack([self._struct(encoding) for encoding in encodings])

    def _struct(self, encoding: KeyEncoding) -> codes.EncodingStruct:
        return codes.EncodingStruct(
            words=column_struct(encoding.words, self._owners),
            base=encoding.base,
            span=encoding.span,
            lookup=0 if encoding.lookup is None else address_of(encoding.lookup),
            radix=encoding.size,
        )


def affordable(slots: int, length: int) -> bool:
    """Whether `length` rows justify a state for each of `slots` codes, used or not."""
    return slots <= max(256, length // _ROWS_PER_SLOT)


def occurring(encodings: list[KeyEncoding], slots: int, length: int, threads: int) -> NDArray:
    """True for each code that some row has."""
    described = DescribedKeys(encodings)
    marks = np.zeros(slots // 8 + 1, np.int64)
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
    length = column.shape[0]
    described = Described(column)
    ranges = np.empty((-(-length // CHUNK), 2), np.int64)
    pool.run_ranges(
        lambda first, last: codes.scan_words(first, last, described.words, length, ranges),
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


def _compacted(encoding: KeyEncoding, threads: int) -> KeyEncoding | None:
    """A dense encoding without its unused codes, if those are more than half."""
    span = encoding.span
    length = encoding.words.shape[0]
    for rows in sorted({min(span, length), length}):  # Of shuffled keys, the first rows often show enough.
        used = occurring([encoding], encoding.size, rows, threads)[:span]
        if 2 * np.count_nonzero(used) >= span:
            return None
    offsets = np.flatnonzero(used)
    lookup = np.zeros(span + 1, np.int32)
    lookup[offsets] = np.arange(len(offsets))
    lookup[span] = len(offsets)
    labels = with_missing_last(_word_labels(offsets + encoding.base, encoding.words))
    return KeyEncoding(encoding.words, encoding.base, span, lookup, labels, len(offsets) + 1)


def _dense(column: Column, threads: int) -> KeyEncoding | None:
    """Integers or times that lie close together are their own codes."""
    length = column.shape[0]
    ranges, complete = _ranges_of_keys(column, threads)
    lows, highs = ranges.T.tolist()
    base, top = min(lows, default=0), max(highs, default=-1)
    span = max(top - base + 1, 0)
    if span > max(length, _ALWAYS_DENSE) or (column.dtype.kind == "u" and base < 0):
        return None
    encoding = KeyEncoding(column, base, span, None, None, span + 1, ranges - base if complete else None)
    compact = None if affordable(span, length) else _compacted(encoding, threads)
    return compact or encoding._replace(labels=with_missing_last(_word_labels(np.arange(span) + base, column)))


def _hashed(source: Column | Text, threads: int) -> tuple[KeyEncoding, NDArray]:
    """An encoding whose codes index the distinct entries returned with it, in no particular order."""
    numbers, lookup, entries = numbered(source, threads)
    return KeyEncoding(as_words(array_column(numbers)), 0, len(lookup) - 1, lookup, None, len(entries)), entries


def _sorted(encoding: KeyEncoding, labels: Labels) -> KeyEncoding:
    """The encoding renumbered so that its codes follow the order of `labels`, which has one for each code."""
    if not len(labels.values):
        return encoding._replace(labels=labels)
    ranks, distinct = rank(labels)
    lookup = (ranks if encoding.lookup is None else ranks[encoding.lookup]).astype(np.int32)
    return KeyEncoding(encoding.words, encoding.base, encoding.span, lookup, distinct, len(distinct.values))


def _is_utf8(content: bytes) -> bool:
    return content.isascii() or content.decode(errors="ignore").encode() == content


def _byte_labels(joined: bytes, lengths: NDArray, decode: Callable[[list[bytes]], list[Any]]) -> Labels:
    contents = joined.split(b"\xff")[:-1]
    if len(contents) != len(lengths):  # Some hold the separator themselves.
        ends = np.cumsum(np.maximum(lengths, 0) + 1) - 1
        contents = [joined[end - length : end] for end, length in zip(ends.tolist(), lengths.tolist())]
    missing = lengths < 0
    values = np.full(len(lengths), None)
    values[~missing] = objects(decode(list(itertools.compress(contents, (~missing).tolist()))))
    return typed(values.tolist())


def _text_labels(entries: NDArray, decode: Callable[[list[bytes]], list[Any]] | None) -> Labels:
    lengths = np.ravel(Entry(*entries.T).length)
    joined = np.empty(np.maximum(lengths, 0).sum() + len(lengths), np.uint8)
    join_text(entries, 0xFF, joined)  # A byte that UTF-8 never uses.
    if decode:
        return _byte_labels(joined.tobytes(), lengths, decode)
    texts = str(joined.data, "utf-8", "surrogateescape").split("\udcff")[:-1]
    if len(texts) != len(entries) or not _is_utf8(joined.tobytes().replace(b"\xff", b" ")):
        raise ValueError(NOT_UTF8)
    return Labels(objects(texts), lengths < 0)


def _text_encoding(text: Text, threads: int) -> KeyEncoding:
    """Python sorts the labels, which is quick only if they come nearly sorted. So NumPy roughly sorts them first."""
    encoding, entries = _hashed(text, threads)
    if isinstance(text.owner, np.ndarray):
        found = text.owner[(Entry(*entries.T).word - address_of(text.owner)) // (text.owner.strides[0] or 1)]
        order = found.argsort()
        labels = Labels(found[order].astype(object))
    else:
        prefixes = np.empty(len(entries), np.uint64)
        leading_words(entries, prefixes)
        order = prefixes.argsort()
        labels = _text_labels(entries.take(order, 0), text.decode)
    places = np.zeros(max(len(order), 1), np.int32)
    places[order] = np.arange(len(order))
    return _sorted(encoding._replace(lookup=places[encoding.lookup]), labels)


def _column_encoding(column: Column, threads: int) -> KeyEncoding:
    words = as_words(column)
    encoding = None if column.dtype.kind == "f" else _dense(words, threads)
    if encoding is not None:
        return encoding
    encoding, entries = _hashed(words, threads)
    found = np.ravel(Entry(*entries.T).word)
    return _sorted(encoding, _word_labels(found, column)._replace(missing=found == column.null))


def _shared_object_encoding(items: NDArray, threads: int) -> KeyEncoding | None:
    """If rows share their objects, threads can number the pointers without the GIL."""
    sample = items[:: len(items) // _SAMPLE].tolist() if len(items) > _SAMPLE else []
    if len(set(map(id, sample))) >= 0.95 * len(sample):
        return None
    pointers = array_column(np.zeros(0, np.int64))._replace(shape=items.shape, values=items_of(items))
    encoding, entries = _hashed(as_words(pointers), threads)
    # Another thread may have freed an object since. So each is fetched anew from its row, and must still be the same.
    found = Entry(*entries.T)
    distinct = items[found.end - 1].tolist()
    if not np.array_equal(np.fromiter(map(id, distinct), np.int64, len(distinct)), found.word):
        return None
    return _sorted(encoding, typed(distinct))


def _object_encoding(items: NDArray, threads: int) -> KeyEncoding:
    encoding = _shared_object_encoding(items, threads)
    if encoding is not None:
        return encoding
    numbers: dict[object, int] = collections.defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(numbers.__getitem__, items.tolist()), np.int32, len(items))
    except TypeError as error:
        raise TypeError(f"each key must be one value: pass a column for each part of it ({error})") from None
    column = array_column(codes)
    if datetime.datetime in set(map(type, numbers)):  # Python takes the hour that a clock repeats to equal itself.
        return encode(from_labels(typed(items.tolist())), threads)
    encoding = KeyEncoding(as_words(column), 0, max(len(numbers) - 1, 0), None, None, len(numbers))
    return _sorted(encoding, typed(list(numbers)))


def _category_encoding(values: Categories, threads: int) -> KeyEncoding:
    encoding = _column_encoding(values.codes, threads)
    labels = values.labels_of(encoding.labels.present())
    if encoding.labels.missing is not None:
        labels = with_missing_last(labels)
    return encoding._replace(labels=labels) if values.in_order else _sorted(encoding, labels)


def _label_encoding(labels: Labels, threads: int) -> KeyEncoding:
    """The encoding of keys that were found before, as when partial results merge."""
    encoding = encode(from_labels(labels), threads)
    if labels.categories is None:
        return encoding
    # A code without rows may stand for a value that is no category. As a missing key, it does no harm.
    unused = ~occurring([encoding], encoding.size, len(labels.values), threads)
    missing = unused if encoding.labels.missing is None else unused | encoding.labels.missing
    return _sorted(encoding, encoding.labels._replace(categories=labels.categories, missing=missing))


def encode(values: Values | Labels, threads: int) -> KeyEncoding:
    if isinstance(values, Column):
        return _column_encoding(values, threads)
    if isinstance(values, Text):
        return _text_encoding(values, threads)
    if isinstance(values, Categories):
        return _category_encoding(values, threads)
    if isinstance(values, Objects):
        return _object_encoding(values.items, threads)
    return _label_encoding(values, threads)
