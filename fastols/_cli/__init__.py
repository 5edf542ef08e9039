"""The `fastols` command. Nothing heavy loads until the arguments have been read."""

import os
import signal
import sys
from collections.abc import Sequence

from .._wording import command_line_terms
from .arguments import parse


def _one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    else:
        message = str(error) or type(error).__name__
    return "".join(c if c.isprintable() else " " for c in message).strip()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    # Leaving by an exception removes temporary files.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from . import commands

        with command_line_terms():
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
