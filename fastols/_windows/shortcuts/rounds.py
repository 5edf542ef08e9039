"""Going through the batches of rounds first..last."""

import numpy as np

from ..._compile.decorators import inline
from ..._compile.lanes import WIDTH
from ..._compile.memory import lesser, pointer
from ..strips import Job

ROUND = 16  # Batches. Data that always fails then wastes a sixteenth of a shortcut.


@inline
def batch_count(job: Job) -> int:
    return (job.strip_count * job.series_count + WIDTH - 1) // WIDTH


@inline
def start_round(job: Job, round_number: int) -> tuple[int, int]:
    """Mark its batches as pending, and return their range."""
    first = round_number * ROUND
    last = lesser(first + ROUND, batch_count(job))
    for number in range(first, last):
        pointer(job.pending, np.uint8)[number] = 1
    return first, last


@inline
def mark_answered(job: Job, number: int) -> None:
    pointer(job.pending, np.uint8)[number] = 0
