"""Which shortcut, if any, suits a job of one predictor without weights."""

from collections.abc import Callable

from ..._compile.lanes import WIDTH
from ..decay import Pass
from ..pivots import Slide
from ..strips import STRIP, Job
from . import decay, gapless, trend
from .rounds import ROUND

Shortcut = Callable[..., bool]
_ROUND_ROWS = ROUND * WIDTH * STRIP
WORK = gapless.WORK  # The others need less.


def shortcut_for(job: Job, settings: Slide | Pass, longest_group: int, counts_rows: bool) -> Shortcut | None:
    """`counts_rows` says that x is each row's position."""
    if job.detailed or not job.intercept:
        return None
    if isinstance(settings, Pass):
        return decay.decay_by_sums
    # The rows before a group's first are gaps, so windows that may answer without them mostly fail in a short group.
    if settings.rows < 2 or (job.min_periods < settings.rows and longest_group < settings.rows + _ROUND_ROWS):
        return None
    if settings.rows > gapless.LONGEST_SHORT:
        return gapless.roll_long
    return trend.roll_trend if counts_rows else gapless.roll_short
