"""The rows of a DuckDB relation, fetched on a thread of their own.

On the main thread, DuckDB notices Ctrl-C only once it has rows to give, and Arrow then reports it as a read error.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

_PIECE_ROWS = 1 << 15
_WAIT_SECONDS = 0.05


def awaited(future: Future) -> Any:
    """Its result. Once Polars has been imported, Ctrl-C ends no wait, and is only noticed between waits."""
    while not wait([future], _WAIT_SECONDS).done:
        pass
    return future.result()


@contextlib.contextmanager
def fetching(relation: Any, interrupt: Callable[[], None]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """The Arrow schema and the record batches. `interrupt` is that of the relation's connection."""
    with ThreadPoolExecutor(1, "fastols") as thread:
        latest = opening = thread.submit(relation.to_arrow_reader, _PIECE_ROWS)

        def pieces(reader: Any) -> Iterator[Any]:
            nonlocal latest
            latest = thread.submit(next, reader, None)
            while (piece := awaited(latest)) is not None:
                latest = thread.submit(next, reader, None)  # It is fetched while the caller works on this one.
                yield piece

        try:
            yield awaited(opening).schema, pieces(opening.result())
        finally:
            while not wait([latest], _WAIT_SECONDS).done:
                interrupt()  # Again and again: it has no effect on a query that has yet to start.
            if not opening.exception():
                opening.result().close()
