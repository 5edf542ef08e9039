"""`scan_csv`: files, and how to read those that are CSV."""

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..._columns.options import one_of, whole_number
from ..._wording import option
from .csv.numbers import spells_number
from .csv.options import CsvOptions, checked_encoding, checked_separator
from .paths import File, expand

Path = str | os.PathLike[str]


@dataclass(frozen=True)
class FileSet:
    """Files to pass as `data`, and how to read those that are CSV. `scan_csv` makes one."""

    files: list[File]
    csv: CsvOptions = CsvOptions()
    needs_rows: bool = True  # A shard that is saved for a merge may have none.

    def __post_init__(self) -> None:
        others = [file for file in self.files if file.format != "csv"]
        if others and any(spells_number(mark.strip()) for mark in self.csv.missing):
            raise ValueError(f"{option('missing')} is only for CSV: in {others[0].name}, its numbers would stay data")

    def __repr__(self) -> str:
        return f"FileSet({self.files[0].name!r}{f' and {len(self.files) - 1:,} more' * (len(self.files) > 1)})"


def names_files(data: object) -> bool:
    paths = data if isinstance(data, list | tuple) else [data]
    return isinstance(data, FileSet) or all(isinstance(path, str | os.PathLike) for path in paths)


def file_set(data: Any) -> FileSet:
    """For anything that `names_files`."""
    return data if isinstance(data, FileSet) else FileSet(expand(data if isinstance(data, list | tuple) else [data]))


def scan_csv(
    paths: Path | Sequence[Path],
    *,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    skip_rows: int = 0,
    skip_footer: int | None = None,
) -> FileSet:
    r"""CSV files with options for reading them, to pass as `data`. No row is read until a fit needs it.

    Most files need no option, and their path can be `data` itself. When one is needed, the error names it.

    Parameters
    ----------
    paths : path or list of paths
        Files, globs or folders.
    separator : str, optional
        One character, "tab", or "space" for columns aligned with any number of spaces. The default is whichever of
        comma, semicolon, tab and bar sets the columns' names apart.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then group thousands, and an x such as 20241231 is a number.
    date_format : str, optional
        How x is spelt, in `strptime` codes, such as "%d/%m/%Y".
    encoding : str, optional
        Any that Python knows, such as "cp1252" or "utf-16". The default is UTF-8.
    missing : str, number or list of them, optional
        Further marks for a missing x, y or weight, such as "." or -99.99.
    skip_rows : int
        The rows above the header to pass over, empty ones too.
    skip_footer : int, optional
        The lines to leave out at the end of each file. 0 says that the last row is data, even if it looks like totals.

    Returns
    -------
    FileSet
        For `data=` in `fit` and `Accumulator.update`. It can be used any number of times.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "co2.txt")
    ...     _ = path.write_text("year   ppm\n2020   414\n2021  -99.99\n2022   419\n")
    ...     rows = fastols.scan_csv(path, separator="space", missing="-99.99")
    ...     fastols.fit("year", "ppm", data=rows).slope
    2.5
    """
    if isinstance(paths, FileSet) or not names_files(paths):
        raise TypeError(f"scan_csv takes a path, a glob or a list of them, found {type(paths).__name__}")
    for name, value in {"separator": separator, "date_format": date_format, "encoding": encoding}.items():
        if not isinstance(value, str | None) or value == "":
            raise ValueError(f"{name} must be a string that is not empty, found {value!r}")
    options = CsvOptions(
        separator and checked_separator(separator),
        None if decimal is None else one_of("decimal", decimal, (".", ",")),
        date_format,
        encoding and checked_encoding(encoding),
        _marks(missing),
        whole_number("skip_rows", skip_rows, 0),
        None if skip_footer is None else whole_number("skip_footer", skip_footer, 0),
    )
    return FileSet(file_set(paths).files, options)


def _marks(missing: Any) -> tuple[str, ...]:
    marks = missing if isinstance(missing, list | tuple | set | frozenset) else [] if missing is None else [missing]
    for mark in marks:
        if isinstance(mark, bool) or not isinstance(mark, str | numbers.Real):
            raise TypeError(f"missing must be a string, a number or a list of them, found {type(mark).__name__}")
    return tuple(map(str, marks))
