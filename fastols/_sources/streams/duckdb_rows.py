"""The rows of a DuckDB relation, fetched on a thread of their own.

On the main thread, DuckDB notices Ctrl-C only once it has rows to give, and Arrow then reports it as a read error.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from .workers import Workers, awaited, finishes_soon

_PIECE_ROWS = 1 << 15


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """DuckDB turns Ctrl-C into errors of several kinds, which callers must not take for a fault in the data."""
    try:
        yield
    except Exception as error:
        from_duckdb = type(error).__module__.lstrip("_").startswith("duckdb")
        quotes_it = from_duckdb and "KeyboardInterrupt" in str(error)
        if quotes_it or str(error) == "Query interrupted" or isinstance(error.__cause__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


@contextlib.contextmanager
def fetching(relation: Any, interrupt: Callable[[], None]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The Arrow schema and the record batches. `interrupt` is that of the relation's connection."""
    with Workers(1) as thread:
        latest = opening = thread.submit(functools.partial(relation.to_arrow_reader, _PIECE_ROWS))

        def pieces(reader: Any) -> Iterator[Any]:
            nonlocal latest
            fetch = functools.partial(next, reader, None)
            latest = thread.submit(fetch)
            while (piece := awaited(latest)) is not None:
                latest = thread.submit(fetch)  # It is fetched while the caller works on this one.
                yield piece

        try:
            yield awaited(opening).schema, pieces(opening.result())
        finally:
            while not finishes_soon(latest):
                interrupt()  # Again and again: it has no effect on a query that has yet to start.
            if not opening.exception():
                opening.result().close()
