"""Data that looks like totals, dates or headings, and the reverse. Options and types that only some formats have."""

import polars as pl
import pytest

import fastols
from fastols._cli import main
from fastols._sources.streams import batches
from tests.reference import MANY_FITS, assert_exact


@pytest.fixture(params=[3, batches.BATCH_CELLS], ids=["small batches", "one batch"])
def save(request, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", request.param)

    def save(*rows):
        (tmp_path / "a.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize(
    ("xs", "ys"),
    [
        ([1, 2, 3, 4, 10], [2, 4, 6, 8, 20]),
        ([0, 1, 0, 0, 1], [1, 0, 0, 0, 1]),
        ([2**i for i in range(40)], [8 * 2**i for i in range(40)]),
        ([1701011200 + i for i in range(5)], [1, 3, 2, 7, 9]),
    ],
    ids=["multiples", "zeros and ones", "doubling", "seconds since 1970"],
)
def test_plain_numbers_are_data(xs, ys, save):
    assert_exact(fastols.fit("x", "y", data=save("xy", *zip(xs, ys))), xs, ys, tolerance=MANY_FITS)


@pytest.mark.parametrize("last", [("", 10, 20), ("All", 2.5, 5)])
def test_totals_of_a_short_file(last, save):
    path = save("kxy", ("a", 1, 2), ("b", 2, 3), ("c", 3, 7), ("d", 4, 8), last)
    with pytest.raises(ValueError, match="line 6 .* skip_footer=1"):
        fastols.fit("x", "y", data=path)
    assert fastols.fit("x", "y", data=fastols.scan_csv(path, skip_footer=1)).slope == pytest.approx(2.2)


def test_a_broken_first_row_is_no_heading(save):
    with pytest.raises(ValueError, match="line 2 .* '12 kg' is not a number"):
        fastols.fit("x", "y", data=save("xy", ("low", "12 kg"), ("low", 1), ("high", 3)))
    path = save("kxy", ("name", "m", "kg"), ("a", "n.d.", "n.d."), ("a", 1, 2), ("a", 2, 5))
    with pytest.raises(ValueError, match="line 3 .* 'n.d.' is not a number"):
        fastols.fit("x", "y", data=path, by="k")
    fit = fastols.fit("x", "y", data=fastols.scan_csv(path, missing="n.d."), by="k")
    assert (fit.slope.tolist(), fit.n_omitted) == ([3], 1)


def test_a_span_of_time_has_no_offset(save):
    hours = [(f"2024-01-01 {hour:02}:00-{hour + 1:02}:00", hour) for hour in range(23)]
    with pytest.raises(ValueError, match="line 18 .* span of time"):
        fastols.fit("x", "y", data=save("xy", *hours))
    path = save("xy", ("2024-01-01 10:00-05:00", 0), ("2024-01-01 10:00-07:00", 1))
    assert fastols.fit("x", "y", data=path, per="1h").slope == pytest.approx(0.5)


def test_months_as_spreadsheets_show_them(save):
    path = save("xy", ("Jan-24", 0), ("Feb-24", 31))
    with pytest.raises(ValueError, match="date_format='%b-%y' or date_format='%b-%d'"):
        fastols.fit("x", "y", data=path)
    assert fastols.fit("x", "y", data=fastols.scan_csv(path, date_format="%b-%y"), per="day").slope == pytest.approx(1)


def test_advice_for_a_mark_of_dashes_can_be_followed(save, capsys):
    command = ["fit", str(save("xy", (1, 2), (2, "---"), (3, 6))), "-x", "x", "-y", "y"]
    assert main(command) == 1
    assert main([*command, capsys.readouterr().err.split()[-1]]) == 0


def test_options_for_csv_are_not_silently_ignored(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"x": [20240131, 20240201, 20240202], "y": [1, -99, 3]}).write_parquet(path)
    with pytest.raises(ValueError, match="missing= is only for CSV: in .*a.parquet"):
        fastols.scan_csv(path, missing=-99)
    with pytest.raises(ValueError, match="a.parquet: 'x' holds integers, and date_format="):
        fastols.fit("x", "y", data=fastols.scan_csv(path, date_format="%Y%m%d"))


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_128_bit_integers_in_arrow_files(write, compression, tmp_path):
    path = tmp_path / "a.arrow"
    frame = pl.DataFrame({"wide": [1, 2, 4], "lists": [[1], [], [2]], "x": [0, 1000, 3000], "y": [0, 2, 6], "k": "a"})
    types = {"wide": pl.Int128, "lists": pl.List(pl.Int128), "x": pl.Duration("ms"), "k": pl.Categorical}
    write(frame.cast(types), path, compression=compression)
    saved = path.read_bytes()
    assert fastols.fit("x", "y", data=path, by="k").group("a").slope == pytest.approx(2)
    with pytest.raises(TypeError, match="a.arrow: 'wide' holds 128-bit integers"):
        fastols.fit("wide", "y", data=path)
    assert path.read_bytes() == saved
