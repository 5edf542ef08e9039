"""Which shortcut, if any, suits a job of one predictor without weights."""

from collections.abc import Callable

from ..decay import Pass
from ..pivots import Slide
from ..strips import Job
from . import decay, sliding, stretches, trend

Shortcut = Callable[..., bool]
WORK = stretches.WORK  # The others need less.


def shortcut_for(job: Job, settings: Slide | Pass, counts_rows: bool) -> Shortcut | None:
    """`counts_rows` says that x is each row's position."""
    if job.detailed or not job.intercept:
        return None
    if isinstance(settings, Pass):
        return decay.decay_by_sums
    if settings.rows < 2:
        return None
    if settings.rows > sliding.LONGEST_SHORT:
        return sliding.roll_long
    return trend.roll_trend if counts_rows and job.min_periods >= settings.rows else sliding.roll_short
