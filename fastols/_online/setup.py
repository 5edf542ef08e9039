"""From an `Online`'s options, and from what its rows turn out to hold, to the settings of its queue."""

from typing import Any, NamedTuple

from .._columns.options import Options
from .._windows.definitions import ALL_ROWS, Clock, Definition, decaying, growing, sliding
from .._windows.months import Months
from .._windows.moving import Decay, RowWindow, as_time
from . import queue
from .queue import Settings

POSITIONS = Clock("row numbers")  # What x holds if it is None.


class Arguments(NamedTuple):
    """Those of `Online`."""

    window: Any
    width: Any
    halflife: Any
    min_periods: Any
    series: Any
    intercept: Any
    per: Any

    def definition(self, has_on: bool) -> Definition:
        slides = self.window is not None or self.width is not None
        if self.halflife is not None:
            if slides:
                raise ValueError("give a window or a halflife, not both")
            return decaying(self.halflife, None, None, has_on, self.min_periods)
        if slides:
            return sliding(self.window, self.width, has_on, self.min_periods, "right", False)
        if has_on:
            raise ValueError("without a window or a halflife every row stays, so there is no use for on=")
        return growing(self.min_periods)


class Setup(NamedTuple):
    """`x` and `on` are what they have held, or None as long as that is unknown."""

    definition: Definition
    settings: Settings
    x: Clock | None = None
    on: Clock | None = None
    months: Months | None = None


def _in_words(clock: Clock | None) -> str:
    if clock is None:
        return "nothing"
    return "dates with a time zone" if clock.zone else f"{clock.calendar} dates" if clock.calendar else clock.kind


def check_alike(name: str, earlier: Clock | None, found: Clock | None) -> None:
    if _in_words(earlier) != _in_words(found):
        hint = " (x=None counts rows: for a missing x, pass NaN)" if POSITIONS in (earlier, found) else ""
        raise ValueError(f"{name} has held {_in_words(earlier)} so far, but now holds {_in_words(found)}{hint}")


def set_up(arguments: Arguments, x: Clock | None, on: Clock | None) -> Setup:
    """With neither an x nor an `on`, it is the setup before the first row."""
    options = Options.checked(arguments.intercept, arguments.per, "omit")
    definition = arguments.definition(on is not None or (x is None and arguments.width is not None))
    window = definition.window_on(on) if on else definition.window
    settings = Settings(
        kind=queue.DECAY,
        intercept=options.intercept,
        min_periods=min(definition.min_periods, ALL_ROWS),
        unit=options.unit(x.kind, x.calendar) if x else 1.0,
        timed=on is not None,
    )
    if x in (Clock(), POSITIONS) and on in (None, Clock()):
        settings = settings._replace(direct_x=queue.POSITIONS if x == POSITIONS else queue.NUMBERS)
    if isinstance(window, Decay):
        return Setup(definition, settings._replace(rate=window.rate), x, on)
    if isinstance(window, RowWindow):
        kind = queue.ROWS if window.length < ALL_ROWS else queue.EXPANDING
        return Setup(definition, settings._replace(kind=kind, rows=min(window.length, ALL_ROWS)), x, on)
    extent = as_time(window.extent)
    settings = settings._replace(kind=queue.TIME, extent=extent.high, extent_low=extent.low)
    return Setup(definition, settings, x, on, window.months)


def following(setup: Setup, arguments: Arguments, started: bool, x: Clock | None, on: Clock | None) -> Setup:
    """The setup for more rows, which must be like the earlier ones. It is `setup` itself if they change nothing."""
    if x and setup.x:
        check_alike("x", setup.x, x)
    if started:
        check_alike("on", setup.on, on)
        if setup.x or not x:
            return setup
    elif on is None:
        arguments.definition(has_on=False)  # It may need one.
    return set_up(arguments, x, setup.on or on)
