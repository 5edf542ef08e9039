"""The command line's grammar and its help."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .._sources.files.csv.options import checked_encoding, checked_separator

_FIT_EXAMPLES = """examples:
  fastols fit sales.csv -x price -y units
  fastols fit 'logs/*.parquet' -x timestamp -y reading --by device --per day -o drift.csv
  fastols fit export.csv -x Datum -y Menge --missing . --skip-footer 1 --encoding cp1252"""
_MERGE_EXAMPLES = """example:
  fastols fit east.csv -x price -y units --by store --save east.state
  fastols fit west.csv -x price -y units --by store --save west.state
  fastols merge east.state west.state"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _Once(argparse.Action):
    """Given twice, an option would silently keep only its last value."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"give {option} once: it takes one column")
        setattr(namespace, self.dest, value)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected 0 or a positive integer, found {text!r}")
    return int(text)


def _checked_by(check: Callable[[str], str]) -> Callable[[str], str]:
    """An argument's type. argparse shows only its own kind of error in full."""

    def checked(text: str) -> str:
        try:
            return check(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


def _add_output(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("output")
    add = group.add_argument
    add("--format", choices=("table", "csv", "json"), help="default: by the ending of -o, else table")
    add("-o", "--output", metavar="FILE", help="write the fits here instead of to standard output")
    add("--save", metavar="STATE", help="also save the state, for fastols merge")
    return group


def _add_panel(add: Any, metavar: str) -> None:
    add("--absorb", action=_Once, metavar=metavar, help="one slope, with an intercept for each of this column's keys")
    add("--cluster", action=_Once, metavar=metavar, help="standard errors that are robust within this column's keys")


def _add_csv(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading CSV; an error names the option that a file needs").add_argument
    add("--separator", type=_checked_by(checked_separator), metavar="MARK", help="one character, tab or space")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-format", metavar="FORMAT", help="how an x of dates is spelt, such as %%d/%%m/%%Y")
    add("--encoding", type=_checked_by(checked_encoding), help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--missing", action="append", default=[], metavar="MARK", help="a further mark for no value; may be repeated")
    add("--skip-rows", type=_count, default=0, metavar="N", help="the rows to pass over before the header")
    add("--skip-footer", type=_count, metavar="N", help="the lines to leave out at the end; 0: the last row is data")


def _add_fit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a path, glob or folder; - is CSV on standard input")
    add = parser.add_argument_group("the fit").add_argument
    add(
        "-x",
        required=True,
        action="append",
        metavar="COLUMN",
        help="a predictor of numbers, dates or two levels; repeat it for several",
    )
    add("-y", required=True, action="append", metavar="COLUMN", help="the response; repeat it for a fit of each")
    add("--by", action="append", metavar="COLUMN", help="one fit for each key; repeat it for several key columns")
    add("--weights", metavar="COLUMN", help="precision weights")
    add("--counts", metavar="COLUMN", help="instead of --weights: how often each row occurred")
    _add_panel(add, "COLUMN")
    add("--per", metavar="UNIT", help="the slope's unit for an x of dates: 1h, day, year, ... (default: second)")
    add("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    add(
        "--cov-type", default="classical", metavar="T", choices=("classical", "HC0", "HC1", "HC2", "HC3", "HAC", "AR1"),
        help="standard errors: classical (default), HC0 to HC3, HAC or AR1",
    )  # fmt: skip
    add("--lags", type=_count, metavar="N", help="the lags for HAC")
    _add_csv(parser)
    _add_output(parser).add_argument("--plot", metavar="FILE", help="draw rows, lines and bands: .png, .svg or .pdf")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="fastols", description="Fit y = intercept + slope * x to files of any size.")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    about = "fit one line, or one for each key, to Parquet, CSV, TSV or Arrow files"
    fit = commands.add_parser("fit", help=about, description=f"F{about[1:]}.", epilog=_FIT_EXAMPLES)
    _add_fit(fit)
    about = "merge saved states into the fit of all their rows"
    merge = commands.add_parser("merge", help=about, description=f"M{about[1:]}.", epilog=_MERGE_EXAMPLES)
    merge.add_argument("files", nargs="+", metavar="STATE", help="a path or a glob of states written by --save")
    _add_panel(merge.add_argument_group("the fit, given key columns of the states").add_argument, "KEY")
    _add_output(merge)
    merge.set_defaults(plot=None)
    about = "compile every kernel into the cache, so that no later call waits for it"
    warm = commands.add_parser("warm", help=about, description=f"C{about[1:]}.")
    warm.add_argument("--cpu", metavar="NAME", help="a portable CPU, such as x86-64-v3 (default: this machine's own)")
    arguments = parser.parse_args(argv)
    if arguments.command == "fit":
        if len(arguments.x) > 1 and arguments.plot:
            fit.error("--plot takes one predictor: give -x once")
        if (arguments.cov_type == "HAC") != (arguments.lags is not None):
            fit.error("--cov-type HAC needs --lags, and no other takes it")
    return arguments
