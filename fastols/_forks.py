"""Locks and `fork`. A child has only the thread that forked, so a lock that another held would never be released."""

# These two take a lock before a fork, and imports need those locks. The hooks registered last run first, so loading
# them here makes ours wait before theirs have locked anything.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
import weakref
from typing import Any

# Held while the package imports a module on first use. A child would otherwise wait for ever on a half-imported one.
IMPORTING = threading.RLock()

_awaited: list[Any] = [IMPORTING]
_held: list[Any] = []
_owners: weakref.WeakSet[Any] = weakref.WeakSet()


def wait_before_fork(lock: Any) -> None:
    """For a reentrant lock around work that must not be cut short: a fork waits until it is free."""
    _awaited.append(lock)


def renewed_lock(owner: Any) -> threading.Lock:
    """A lock for `owner._lock`, which a child replaces. What it guards must change by single assignments."""
    _owners.add(owner)
    return threading.Lock()


def _before_fork() -> None:
    for lock in _awaited:
        lock.acquire()
        _held.append(lock)


def _after_fork() -> None:
    held = _held[::-1]
    _held.clear()  # First: another thread may fork as soon as the locks are free.
    for lock in held:
        lock.release()


def _in_child() -> None:
    _after_fork()
    for owner in _owners:
        owner._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
