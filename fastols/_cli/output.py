"""Where results go. Files appear whole, only once all of them are ready, and never in place of an input."""

import contextlib
import errno
import itertools
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._accumulator import Accumulator
from .._atomic import replacing
from .._results.fit import Fit
from .formats import FORMATS


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def check(arguments: Namespace, inputs: Sequence[str | int]) -> None:
    """Refuse the outputs, if need be, before any row is read."""
    named = {"-o": arguments.output, "--plot": arguments.plot, "--save": arguments.save}
    outputs = {option: path for option, path in named.items() if path is not None and (option, path) != ("-o", "-")}
    for option, path in outputs.items():
        if os.path.isdir(path or ".") or (option == "--save" and _is_device(path)):
            raise ValueError(f"{option} needs the name of a file, found {path!r}")
        if not (_is_device(path) or Path(path).resolve().parent.is_dir()):  # Windows' NUL lies in no folder.
            raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", path)
        if os.path.isfile(path) and any(os.path.samestat(os.stat(path), os.stat(given)) for given in inputs):
            raise ValueError(f"{option} {path} would overwrite an input")
    for (first, a), (second, b) in itertools.combinations(outputs.items(), 2):
        if Path(a).resolve() == Path(b).resolve():
            raise ValueError(f"{first} and {second} both name {a}")


def _print(pieces: Iterable[str]) -> None:
    try:
        sys.stdout.buffer.writelines(map(str.encode, pieces))
        sys.stdout.buffer.flush()
    except OSError as error:
        if error.errno == errno.EINVAL:  # This is how Windows says that a pipe's reader has gone.
            raise BrokenPipeError from None
        raise


def write(arguments: Namespace, fit: Fit, state: Accumulator, image: bytes | None = None) -> None:
    path = None if arguments.output == "-" else arguments.output
    ending = Path(path or "").suffix.lower().removeprefix(".")
    pieces = FORMATS[arguments.format or (ending if ending in FORMATS else "table")](fit)
    with contextlib.ExitStack() as files:
        if image:
            files.enter_context(replacing(arguments.plot)).write(image)
        if path:
            files.enter_context(replacing(path)).writelines(map(str.encode, pieces))
        if arguments.save:
            state.save(arguments.save)
    if not path:
        _print(pieces)
