"""Messages name options as the caller would type them: `by=` in Python, and `--by` on the command line."""

import contextlib
import shlex
from collections.abc import Iterator

# Not a context variable, which worker threads would not see. The command line has its process to itself.
_on_command_line = False


@contextlib.contextmanager
def command_line_terms() -> Iterator[None]:
    """Messages that are worded during the block, on any thread, speak of the command line."""
    global _on_command_line
    _on_command_line = True
    try:
        yield
    finally:
        _on_command_line = False


def terms(*, python: str, command_line: str) -> str:
    """The words that suit the caller."""
    return command_line if _on_command_line else python


def option(name: str, value: str | int | None = None) -> str:
    """`skip_rows=2` or `--skip-rows 2`. Without a value, `skip_rows=` or `--skip-rows`."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return terms(python=f"{name}=", command_line=flag)
    joint = "=" if str(value).startswith("-") else " "  # Standing alone, such a value would pass for an option.
    return terms(python=f"{name}={value!r}", command_line=f"{flag}{joint}{shlex.quote(str(value))}")
