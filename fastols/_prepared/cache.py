"""The prepared calls that are at hand."""

from collections.abc import Callable, Hashable
from typing import Any

from .signatures import Arrays, PlainCall, Signature

# It takes a PlainCall's arrays and index, and gives None to leave the call to the general path.
Prepared = Callable[[Arrays, Any], Any]

_MOST_CALLS = 16  # Each owns its kernel's work space, of up to a few MB.
_MOST_SIGNATURES = 256


def _key(call: PlainCall, options: Signature) -> Hashable:
    """The options' types count, as True and 1.0 equal 1 but are no valid `axis`."""
    return call[0], options, tuple(map(type, options))


class PreparedCalls:
    """A prepared call owns memory that it writes to, so whoever runs one takes it out of here meanwhile."""

    def __init__(self) -> None:
        self._ready: dict[Hashable, Prepared] = {}
        self._sightings: dict[Hashable, int] = {}

    def run(self, call: PlainCall, options: Signature) -> Any:
        """The result, or None if the general path must give it."""
        key = _key(call, options)
        try:
            prepared = self._ready.pop(key, None)
        except TypeError:  # An option has no hash. The general path will refuse it.
            return None
        if prepared is None:
            return None
        _, arrays, index = call
        result = prepared(arrays, index)
        if result is not None:
            self._ready[key] = prepared
        return result

    def offer(self, call: PlainCall, options: Signature, prepare: Callable[[Arrays], Prepared | None]) -> None:
        """After the general path has answered. Preparing takes as long as that did, so it waits for a second call.

        If the values keep defeating it, it is tried ever more rarely: on the 2nd such call, the 4th, the 8th, ...
        """
        key = _key(call, options)
        if len(self._sightings) >= _MOST_SIGNATURES:
            self._sightings.clear()
        try:
            count = self._sightings[key] = self._sightings.get(key, 0) + 1
        except TypeError:
            return
        _, arrays, _ = call
        is_due = count > 1 and (count.bit_count() == 1 or count % 64 == 0)
        prepared = prepare(arrays) if is_due else None
        if prepared is not None:
            self._ready[key] = prepared
            for oldest in list(self._ready)[:-_MOST_CALLS]:
                self._ready.pop(oldest, None)
