"""A queue's array, as Python makes, reads and copies it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compile.arrays import aligned
from .._math.state import FIELDS
from .._windows.times import Time
from .queue import BACK, HEADER, LEAST_CAPACITY, ROWS, TIME, Progress, Queue, Settings

# A window of rows that takes up to so many floats, 64 MB, is allocated whole. A larger one grows as its rows come.
_ALLOCATED_AT_ONCE = 1 << 23


def _dtype(layout: Any) -> np.dtype:
    if layout in (int, float):
        return np.dtype(layout)
    return np.dtype([(name, _dtype(kind)) for name, kind in layout.__annotations__.items()])


_QUEUE = _dtype(Queue)


class Contents(NamedTuple):
    """All that a queue knows of its rows. Slots run from the oldest to the newest."""

    progress: Progress
    back: NDArray
    slots: NDArray
    times: NDArray


def _header(memory: NDArray) -> Any:
    return memory[: _QUEUE.itemsize // 8].view(_QUEUE)[0]


def _queue(memory: NDArray) -> Queue:
    width, capacity, settings, progress = _header(memory).item()
    return Queue(width, capacity, Settings(*settings), Progress(*progress))


def _tables(memory: NDArray, queue: Queue) -> tuple[NDArray, NDArray, NDArray]:
    """The back's states, the slots, and their times."""
    slots_at = HEADER + BACK * queue.width
    times_at = slots_at + queue.capacity * FIELDS * queue.width
    slots = memory[slots_at:times_at].reshape(queue.capacity, -1)
    return memory[HEADER:slots_at], slots, memory[times_at:].reshape(queue.capacity, -1)


def _slots_in_use(queue: Queue) -> NDArray:
    held = min(queue.progress.pushed - queue.progress.oldest, queue.capacity)
    return np.arange(queue.progress.pushed - held, queue.progress.pushed) % queue.capacity


def _capacity(width: int, settings: Settings, held: int) -> int:
    if settings.kind == TIME:
        return max(2 * held, LEAST_CAPACITY)
    if settings.kind != ROWS:
        return 1
    if settings.rows * FIELDS * width <= _ALLOCATED_AT_ONCE:
        return settings.rows
    return min(max(2 * held, LEAST_CAPACITY), settings.rows)


def new_memory(width: int, settings: Settings, contents: Contents | None = None) -> NDArray:
    progress = contents.progress if contents else Progress()
    queue = Queue(width, _capacity(width, settings, progress.pushed - progress.oldest), settings, progress)
    slot_size = FIELDS * width + (len(Time._fields) if settings.kind == TIME else 0)
    memory = aligned(HEADER + BACK * width + queue.capacity * slot_size, np.zeros)
    memory[: _QUEUE.itemsize // 8].view(_QUEUE)[0] = queue
    if contents:
        back, slots, times = _tables(memory, queue)
        back[:] = contents.back
        slots[_slots_in_use(queue)] = contents.slots
        times[_slots_in_use(queue)] = contents.times
    return memory


def contents_of(memory: NDArray) -> Contents:
    """No other thread may push meanwhile: the queue `must_resize`, or is a `snapshot`."""
    queue = _queue(memory)
    back, slots, times = _tables(memory, queue)
    return Contents(queue.progress, back.copy(), slots[_slots_in_use(queue)], times[_slots_in_use(queue)])


def snapshot(memory: NDArray) -> NDArray:
    """Unlike `copy`, `tobytes` holds the GIL."""
    return np.frombuffer(memory.tobytes())


def resized(memory: NDArray) -> NDArray:
    queue = _queue(memory)
    return new_memory(queue.width, queue.settings, contents_of(memory))


def progress_of(memory: NDArray) -> Progress:
    return _queue(memory).progress


def write_settings(memory: NDArray, settings: Settings) -> None:
    _header(memory)["settings"] = settings


def count_skipped(memory: NDArray, rows: int) -> None:
    _header(memory)["progress"]["skipped"] += rows
