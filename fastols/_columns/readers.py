"""The loops that depend on a column's type. Each is compiled on first use, as a `decorators.callback`.

Gatherers take (out, start, stride, picks, count, size) and copy `count` items, `stride` apart or at the
row numbers `picks`, into a contiguous buffer. Converters take (items, count, out, low, column), where
`column` is the address of a `ColumnStruct`. They write float64 values or int64 key words, and return whether they wrote
low parts.
"""

from math import inf, ldexp, nan

import numpy as np

from .._compile.decorators import inline
from .._compile.memory import Pointer, address, exact_fma, pointer, pointer_like, reinterpret, swap_bytes, to_int
from .._compile.structs import struct_at
from .._math.state import fast_two_sum
from .reading import ColumnStruct, row_at

NOT_A_TIME = np.iinfo(np.int64).min
_TWO_TO_52 = 0x4330000000000000  # The bits of that float, whose last bit is worth 1.


def gather_items(out: Pointer, start: int, stride: int, picks: int, count: int, size: int) -> int:
    if picks:
        for i in range(count):
            out[i] = pointer_like(start + row_at(picks, i) * stride, out)[0]
    elif stride == size:
        for i in range(count):
            out[i] = pointer_like(start, out)[i]
    elif stride == 0:
        shared = pointer_like(start, out)[0]
        for i in range(count):
            out[i] = shared
    else:
        for i in range(count):
            out[i] = pointer_like(start + i * stride, out)[0]
    return 0


def gather_booleans(out: Pointer, start: int, stride: int, picks: int, count: int, size: int) -> int:
    """NumPy's booleans, as bytes of 0 and 1. It takes any byte but 0 to be true."""
    if stride == 1 and not picks:
        for i in range(count):
            out[i] = pointer_like(start, out)[i] != 0
    else:
        for i in range(count):
            out[i] = pointer_like(start + row_at(picks, i) * stride, out)[0] != 0
    return 0


def gather_wide(out: Pointer, start: int, stride: int, picks: int, count: int, size: int) -> int:
    words = size >> 2
    for i in range(count):
        for word in range(words):
            out[i * words + word] = pointer_like(start + row_at(picks, i) * stride, out)[word]
    return 0


def gather_swapped(out: Pointer, start: int, stride: int, picks: int, count: int, size: int) -> int:
    """Items of the other byte order. One of 16 bytes is two words."""
    if stride == size <= 8 and not picks:
        for i in range(count):
            out[i] = swap_bytes(pointer_like(start, out)[i])
        return 0
    words = 1 + (size >> 4)
    for i in range(count):
        for word in range(words):
            out[i * words + word] = swap_bytes(pointer_like(start + row_at(picks, i) * stride, out)[words - 1 - word])
    return 0


def gather_bits(out: Pointer, start: int, stride: int, picks: int, count: int, size: int) -> int:
    """Arrow's bitmaps, as bytes of 0 and 1. Addresses count bits."""
    done = 0
    if stride == 1 and not picks:
        bitmap = pointer(start >> 3, np.uint8)
        shift = start & 7
        done = (count - 8) & ~7 if count > 8 else 0  # Each step reads the following byte too.
        for i in range(done >> 3):
            byte = ((to_int(bitmap[i]) | to_int(bitmap[i + 1]) << 8) >> shift) & 0xFF
            # The multiplication moves bit k to bit 8k. Bit 7 goes apart, as its copies would overlap those of bit 0.
            spread = ((byte & 0x7F) * 0x2040810204081 | byte << 49) & 0x0101010101010101
            pointer(address(out), np.int64)[i] = spread
    for i in range(done, count):
        bit = start + row_at(picks, i) * stride
        out[i] = pointer(bit >> 3, np.uint8)[0] >> (bit & 7) & 1
    return 0


def gather_positions(out: Pointer, start: int, stride: int, picks: int, count: int, size: int) -> int:
    """The column 0, 1, 2, ...: each item is its own address."""
    for i in range(count):
        out[i] = start + row_at(picks, i) * stride
    return 0


def widen(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    for i in range(count):
        pointer(out, np.float64)[i] = items[i]
    return 0


def widen_half(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """float16: its bits move to a float64's places, and the multiplication corrects the exponent's bias."""
    for i in range(count):
        half = to_int(items[i])
        size = reinterpret((half & 0x7FFF) << 42, np.float64) * 2.0**1008
        if size >= 65536.0:
            size = inf if size == 65536.0 else nan
        pointer(out, np.float64)[i] = -size if half & 0x8000 else size
    return 0


@inline
def split_integer(integer: int) -> tuple[float, float]:
    """A 64-bit integer as the nearest float and the exact remainder."""
    tail = integer & np.uint16(0x7FF)
    return fast_two_sum(np.float64(integer - tail), np.float64(tail))


@inline
def _split_ticks(ticks: int) -> tuple[float, float]:
    """`split_integer` of a signed one, by halves: before AVX-512, SIMD converts only integers of 32 bits."""
    upper = np.int32(ticks >> 32)
    lower = reinterpret(ticks & 0xFFFFFFFF | _TWO_TO_52, np.float64) - 2.0**52
    return fast_two_sum(np.float64(upper) * 2.0**32, lower)


@inline
def _scaled(high: float, low: float, column: int) -> tuple[float, float]:
    """(high + low) times the column's factor, in double-double arithmetic."""
    scale = struct_at(ColumnStruct, column, 0)
    product = high * scale.factor
    rounding = exact_fma(high, scale.factor, -product)
    return fast_two_sum(product, rounding + (low * scale.factor + high * scale.factor_low))


def widen_long(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """64-bit integers. Only a block with one too long for a float gets low parts."""
    large = False
    for i in range(count):
        value = np.float64(items[i])
        pointer(out, np.float64)[i] = value
        large |= abs(float(value)) >= 2.0**53
    if large:
        for i in range(count):
            pointer(low, np.float64)[i] = split_integer(items[i])[1]
    return large


def widen_nanoseconds(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    for i in range(count):
        ticks = items[i]
        high, pointer(low, np.float64)[i] = _split_ticks(ticks)
        pointer(out, np.float64)[i] = nan if ticks == NOT_A_TIME else high
    return 1


@inline
def _widen_ticks(items: Pointer, count: int, out: int, low: int, column: int, infinity: int) -> int:
    """A count of ±`infinity` is infinite. No count is if that is -1."""
    for i in range(count):
        ticks = to_int(items[i])
        high, rest = _split_ticks(ticks)
        high, pointer(low, np.float64)[i] = _scaled(high, rest, column)
        high = high * inf if abs(ticks) == infinity else high
        pointer(out, np.float64)[i] = nan if ticks == NOT_A_TIME else high
    return 1


def widen_ticks(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """Durations of any resolution as nanoseconds, and short decimals."""
    return _widen_ticks(items, count, out, low, column, -1)


def widen_dates(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """Dates of any resolution as nanoseconds. Databases store their infinite dates as the largest counts."""
    return _widen_ticks(items, count, out, low, column, 2**63 - 1)


def widen_days(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """The same for Arrow's dates of 32 bits."""
    return _widen_ticks(items, count, out, low, column, 2**31 - 1)


def widen_decimal(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """Decimals of 128 or 256 bits, read 32 bits at a time from the top."""
    words = struct_at(ColumnStruct, column, 0).values.size >> 2
    for i in range(count):
        high = np.float64(np.int32(items[(i + 1) * words - 1]))
        rest = 0.0
        for word in range(words - 2, -1, -1):
            high, carry = fast_two_sum(high * 2.0**32, np.float64(items[i * words + word]))
            high, rest = fast_two_sum(high, rest * 2.0**32 + carry)
        pointer(out, np.float64)[i], pointer(low, np.float64)[i] = _scaled(high, rest, column)
    return 1


def widen_extended(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """x86's long double: a 64-bit significand, then a sign and 15 bits of exponent."""
    for i in range(count):
        high, rest = split_integer(items[2 * i])
        top = to_int(items[2 * i + 1])
        sign = -1.0 if top & 0x8000 else 1.0
        exponent = top & 0x7FFF
        is_nan = exponent == 0x7FFF and (high != 2.0**63 or rest != 0.0)
        pointer(out, np.float64)[i] = nan if is_nan else sign * ldexp(high, exponent - 16446)
        pointer(low, np.float64)[i] = sign * ldexp(rest, exponent - 16446)
    return 1


def widen_pairs(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """Values already split into a float and a remainder."""
    for i in range(count):
        pointer(out, np.float64)[i], pointer(low, np.float64)[i] = items[2 * i], items[2 * i + 1]
    return 1


def apply_mask(mask: Pointer, count: int, values: int, out: int, masked: int) -> int:
    source = pointer(values, np.float64)
    target = pointer(out, np.float64)
    missing = np.uint8(masked)
    if values == out:  # A loop of its own: LLVM vectorises the other only where the buffers don't overlap.
        for i in range(count):
            target[i] = nan if mask[i] == missing else target[i]
    else:
        for i in range(count):
            target[i] = nan if mask[i] == missing else source[i]
    return 0


def integer_words(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    for i in range(count):
        pointer(out, np.int64)[i] = items[i]
    return 0


def float_words(items: Pointer, count: int, out: int, low: int, column: int) -> int:
    """The bits of float keys, with one word for both zeros and one for every NaN."""
    null = struct_at(ColumnStruct, column, 0).null
    for i in range(count):
        value = np.float64(items[i]) + 0.0
        pointer(out, np.int64)[i] = reinterpret(value, np.int64) if value == value else null
    return 0
