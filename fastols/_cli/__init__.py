"""The `fastols` command. Nothing heavy loads until the arguments have been read."""

import os
import re
import signal
import sys
from collections.abc import Sequence

from .arguments import parse

_IN_PYTHON = re.compile(r" \(in Python, [^)]*\)")
_KEYWORDS = re.compile(r"(?<![\w'/])(per|lags)=|(?<=use )(by)=")


def _one_line(error: BaseException) -> str:
    """The library's message, in the command line's terms."""
    named = isinstance(error, OSError) and error.filename
    message = f"{error.filename}: {error.strerror}" if named else str(error) or type(error).__name__  # type: ignore[attr-defined]
    message = _KEYWORDS.sub(lambda match: f"--{match[1] or match[2]} ", _IN_PYTHON.sub("", message))
    if "needs an x of dates" in message:
        message += "; for dates in CSV such as 20241231, pass --date-format %Y%m%d"
    return "".join(c if c.isprintable() else " " for c in message).strip()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    # Leaving by an exception removes temporary files.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from . import commands

        getattr(commands, arguments.command)(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough. Python must not try again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(f"fastols: {_one_line(error)}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    return 0
