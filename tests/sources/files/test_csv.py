"""CSV as people save it: the clean file's result, or a message that names the cause."""

import gzip
import json
from fractions import Fraction

import numpy as np
import pytest

import fastols
from fastols._sources.files import csv_file
from fastols._sources.files.csv_cells import CsvOptions
from fastols._sources.files.paths import FileSet, expand
from fastols._sources.streams import batches
from tests.reference import MANY_FITS, assert_exact

CLEAN = "k,x,y\n01,1.5,10\n1,2,31\nNA,0.25,7\nZoë,4,2\n01,3,14\n1,5.5,20\nNA,8,9\nZoë,6.25,12\n"
KEYS, SLOPES = ["01", "1", "NA", "Zoë"], [4 / 1.5, -11 / 3.5, 2 / 7.75, 10 / 2.25]
FILLER = "".join(f"a,{i}.5,{i % 7}\n" for i in range(3000))  # More rows than DuckDB is shown at first.


@pytest.fixture(params=[30, 1 << 20], ids=["small batches", "one batch"])
def fit_text(request, tmp_path, monkeypatch):
    def fit(text, name="a.csv", csv=None, **options):
        monkeypatch.setattr(batches, "BATCH_CELLS", max(request.param, len(text) // 8))
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        data = FileSet(expand([tmp_path / name]), CsvOptions(**csv)) if csv else tmp_path / name
        return fastols.fit("x", "y", data=data, **options)

    return fit


def lines(xs, ys=None, separator=","):
    return f"x{separator}y\n" + "".join(f"{x}{separator}{y}\n" for x, y in zip(xs, ys or range(len(xs))))


def test_reference_files(reference_data):
    expected = json.loads((reference_data / "csv/expected.json").read_text())
    for name, verdict in expected["files"].items():
        try:
            fit = fastols.fit(expected["x"], expected["y"], data=reference_data / "csv" / name, by=expected["by"])
        except ValueError as error:
            assert "error" in verdict and name in str(error)
        else:
            assert "same" in verdict, name
            assert dict(zip(fit.keys, fit.slope)) == pytest.approx(expected["slopes"], rel=1e-12)


SAME = {
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "header case": CLEAN.replace("k,x,y", " K,X ,Y"),
    "empty rows": CLEAN.replace("\nNA", "\n\n,,\nNA") + ",,\n\n",
    "empty lines first": "\n\n" + CLEAN,
    "last column empty": CLEAN.replace("\n", ",\n"),
    "separator after every row but the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "quoted empty row first": '"","",""\n' + CLEAN,
    "no-break spaces": CLEAN.replace("5.5", "\xa05.5"),
    "no last line end": CLEAN.strip(),
    "decomposed": CLEAN.replace("ë", "e\u0308", 1),
    "missing": CLEAN + "".join(f"1,{word},3\nNA,3,{word}\n" for word in ["NA", "n/a", "#N/A", "NaN", " null", ""]),
    "other spellings": CLEAN.replace("1.5", "15E-1").replace(",31", ",+31").replace("0.25", ".25"),
}


@pytest.mark.parametrize("form", SAME)
def test_same_result(form, fit_text):
    fit = fit_text(SAME[form], by="k")
    assert fit.keys.tolist() == KEYS
    assert fit.slope == pytest.approx(SLOPES, rel=1e-13)
    assert fit.n_omitted == (12 if form == "missing" else 0)


REFUSED = {
    "": "the file is empty",
    "k,x,y\n": "no rows",
    "k,x,y\n,,\n": "no rows",
    "k,x,x,y\n1,2,3,4\n": "more than one column is named 'x'",
    "k,a,y\n1,2,3\n": "no column 'x'",
    "Report\n\n" + CLEAN: "--skip-rows 2",
    "sep=,\n" + CLEAN: "--skip-rows 1",
    CLEAN + "\n\n1,ten,3\n": "line 12 of .*a.csv, column 'x': 'ten' is not a number",
    CLEAN + "1,3,0x10\n": "'0x10' is not a number",
    CLEAN + "1,3,5%\n": "'5%' is not a number",
    CLEAN + "  \n1,3,4\n": "line 10 holds nothing but spaces",
    CLEAN + "1,3\n": "line 10 has only 2 of",
    CLEAN + "1,3,4,5\n": "line 10 has more cells",
    CLEAN + '"1,3,4\n1,5,6\n': "quote",
    "x,y,note\n900,5,\n1,200,7,\n950,6,late\n": "line 3 has more cells",
    CLEAN + FILLER + 'a,1,2,""\n': "line 3010 has more cells",
    "x against y\n" + CLEAN: "row 2: pass --skip-rows 1",
    '"A title\non two lines",,\n' + CLEAN: "pass --skip-rows 1",
    CLEAN.replace(",", " "): "--separator",
    gzip.compress(CLEAN.encode(), mtime=0): "it is not text",
    CLEAN.encode("utf-16-be"): "encoding utf-16",
    lines(["+800", "1.200", "+900"]): "may mean 1200",
    CLEAN + CLEAN: "line 10 .* 'x' is not a number",
    CLEAN + '1,3,"1,200"\n': "--decimal",
    CLEAN + "1,3,1.200\n": "line 10 .* may mean 1200",
    CLEAN.replace(",", ";").replace(".", ","): "--decimal",
    CLEAN.replace("\n", "\r\n", 3): "line end",
    CLEAN + FILLER + "a,?,1\n": r"line 3010 .* '\?' is not a number",
    CLEAN + FILLER + "a,1\n": "line 3010 has only 2",
    CLEAN + FILLER + 'a,1,"2\n': "quote",
    CLEAN.encode("cp1252"): "--encoding cp1252",
    CLEAN.encode("utf-16"): "--encoding utf-16",
    lines(["one", "2", "3", "4"]): "line 2 .* 'one' is not a number",
    lines(["01/02/2024", "02/02/2024"]): "--date-format",
    lines(["1.2.2024", "2.2.2024"]): "--date-format",
    lines(["Jan 5 2024", "Feb 5 2024"]): "--date-format",
    lines(["2024-02-28", "2024-02-30"]): "line 3 .* not a valid ISO date",
    lines(["2024-02-01 10:00"] * 40 + ["2024-02-01 10:00Z"]): "line 42 .* has an offset",
    lines(["2024-02-01 10:00+01:00"] * 40 + ["2024-02-01"]): "line 42 .* has no offset",
    lines(["a", "b", "c"]): "3 levels",
}


@pytest.mark.parametrize(("text", "words"), REFUSED.items(), ids=REFUSED.values())
def test_refused(text, words, fit_text):
    with pytest.raises(ValueError, match=words) as error:
        fit_text(text)
    assert "a.csv" in str(error.value)


def test_far_rows_are_counted_not_recounted(fit_text, monkeypatch):
    monkeypatch.setattr(csv_file, "_ROWS_WORTH_RECOUNTING", 2)
    with pytest.raises(ValueError, match="data row 9 of"):
        fit_text(CLEAN + "1,ten,3\n")


def test_gzip_must_be_whole(fit_text):
    packed = gzip.compress((CLEAN + FILLER).encode())
    assert fit_text(packed, "a.csv.gz").n == 3008
    assert fit_text(packed + gzip.compress(FILLER.encode()), "a.csv.gz").n == 6008
    for kept in [*range(len(packed) // 2, len(packed) // 2 + 12), len(packed) - 4]:
        with pytest.raises(ValueError, match="a.csv.gz"):
            fit_text(packed[:kept], "a.csv.gz")


def test_gzip_must_match_its_checksum(fit_text):
    stored = gzip.compress((CLEAN + FILLER * 9 + "b,123.5,1\n").encode(), compresslevel=0)
    with pytest.raises(ValueError, match="a.csv.gz: the gzip file is damaged"):
        fit_text(stored.replace(b"b,123.5", b"b,923.5"), "a.csv.gz")


@pytest.mark.parametrize("before", ["a,0.5,1\n", FILLER], ids=["early", "late"])
def test_cells_that_only_we_can_parse_keep_their_rows(before, fit_text):
    fit = fit_text("k,x,y\n" + before + "b,\N{MINUS SIGN}1.5,1\nb,\xa02.5,9\n", by="k")
    assert (fit.group("b").slope, fit.n_omitted) == (2, 0)


@pytest.mark.parametrize("empty", ["", '""'])
def test_empty_cells_are_missing(empty, fit_text):
    fit = fit_text(f"k,x,y\n{FILLER}{empty},1.5,1\n{empty},2.5,3\na,{empty},1\n{empty},{empty},{empty}\n", by="k")
    assert (fit.keys.tolist(), fit.n.tolist(), fit.n_omitted) == (["a", None], [3000, 2], 1)


def test_lines_are_counted_below_a_title(fit_text):
    with pytest.raises(ValueError, match="line 12 of"):
        fit_text('"A title\non two lines"\n' + CLEAN + "1,ten,3\n", csv={"skip_rows": 1})


def test_paths_are_literal(fit_text, tmp_path):
    (tmp_path / "g1.csv").write_text(lines([1, 2]))
    (tmp_path / "k=z").mkdir()
    for name in ("g[1].csv", "it's*.csv", "k=z/a.csv"):
        assert fit_text(CLEAN, name, by="k").keys.tolist() == KEYS


def test_no_row_is_a_comment(fit_text):
    assert fit_text(CLEAN.replace("\n1,", "\n#1,"), by="k").keys.tolist() == ["#1", "01", "NA", "Zoë"]


def test_integer_keys_sort_as_numbers(fit_text):
    text = "k,x,y\n" + "".join(f"{key},{i},{i}\n" for i, key in enumerate(["10", "9", "", "-1", "009", "100"] * 4))
    assert fit_text(text, by="k").keys.tolist() == ["-1", "009", "9", "10", "100", None]
    assert fit_text(text + "a,1,1\n", by="k").keys.tolist() == ["-1", "009", "10", "100", "9", "a", None]


@pytest.mark.parametrize(("last", "keys"), [("100", ["2", "9", "10", "100"]), ("a", ["10", "2", "9", "a"])])
def test_integer_keys_of_shards_merge_in_the_order_of_the_whole(last, keys, tmp_path):
    shards = []
    for i, text in enumerate(["10,1,1\n9,1,1\n", "2,1,1\n10,2,3\n", f"{last},1,1\n"]):
        (tmp_path / f"{i}.csv").write_text("k,x,y\n" + text)
        shards.append(fastols.Accumulator().update("x", "y", data=tmp_path / f"{i}.csv", by="k"))
    assert fastols.fit("x", "y", data=tmp_path / "*.csv", by="k").keys.tolist() == keys
    assert fastols.merge(shards).keys.tolist() == fastols.merge(shards[::-1]).keys.tolist() == keys


def test_gaps_that_begin_late_lose_no_rows(fit_text):
    fit = fit_text("k,x,y\n" + FILLER + "a,NA,1\n,,\nb,,\n" + FILLER, by="k")
    assert (fit.n.tolist(), fit.n_omitted) == ([6000, 0], 2)


BIG = 1_700_000_000_000_000_000


@pytest.mark.parametrize(
    "xs",
    [
        [BIG + 3 * i for i in range(50)],
        [-BIG - i for i in range(50)],
        [10 * BIG + i for i in range(50)],
        [*(BIG + i for i in range(50)), f"{BIG}.5", f"+{BIG + 7}"],
        [*range(3000), "0.5", "1.200"],
        ["1.200", "1.300", "2.500"],
    ],
)
def test_numbers_keep_every_digit(xs, fit_text):
    ys = [i % 5 for i in range(len(xs))]
    assert_exact(fit_text(lines(xs, ys)), list(map(Fraction, xs)), ys, tolerance=MANY_FITS)


def test_long_integers_after_decimals(fit_text):
    fit = fit_text("k,x,y\n" + FILLER + f"b,{BIG + 1},1\nb,{BIG + 3},2\nb,NA,2\n", by="k")
    assert fit.group("b").slope == 0.5


@pytest.mark.parametrize(
    ("xs", "seconds", "date_format"),
    [
        (["2024-01-01", "2024-01-02"], 86400, None),
        (["NA"] * 30 + [" 2024-01-01", "2024-01-01T06:00"], 21600, None),
        (["2024-01-01 00:00:00.000000001", "2024-01-01 00:00:00.000000005"], 4e-9, None),
        (["2024-01-01T12:00:00+02:00", "2024-01-01T11:00:00Z"], 3600, None),
        (["1600-01-01", "1600-01-02"], 86400, None),
        (["n/a", "01/02/2024", "03/02/2024"], 2 * 86400, "%d/%m/%Y"),
        (["20240131", "20240201"], 86400, "%Y%m%d"),
        (["1.1.24 12:00 +0200", "1.1.24 12:00 +0100"], 3600, "%d.%m.%y %H:%M %z"),
    ],
)
def test_dates(xs, seconds, date_format, fit_text):
    assert fit_text(lines(xs), csv={"date_format": date_format}).slope == pytest.approx(1 / seconds, rel=1e-12)


@pytest.mark.parametrize("cell", ["13/13/2024", "01/02/24", "epoch", "infinity", "-infinity"])
def test_a_date_must_match_its_format(cell, fit_text):
    with pytest.raises(ValueError, match=f"line 3 .* '{cell}' does not match --date-format"):
        fit_text(lines(["01/02/2024", cell]), csv={"date_format": "%d/%m/%Y"})


@pytest.mark.parametrize(
    ("mark", "ys"), [(",", ["1.200", "−3,5", "1 000,25", "7"]), (".", ["1,200", "-3.5", "1'000.25", "7.000"])]
)
def test_decimal_mark(mark, ys, fit_text):
    fit = fit_text(lines(range(4), ys, ";"), csv={"decimal": mark})
    assert_exact(fit, range(4), [1200, -3.5, 1000.25, 7], tolerance=MANY_FITS)
    with pytest.raises(ValueError, match="not a number with the decimal mark"):
        fit_text(lines(range(3), ["1", "1.5", "1,5"], ";"), csv={"decimal": mark})


def test_two_levels(fit_text):
    fit = fit_text(lines(["male"] * 20 + ["NA"] + [" female"] * 20))
    assert (fit.levels, fit.n, fit.slope) == (("female", "male"), 40, pytest.approx(-21))


def test_an_empty_shard_among_others(tmp_path):
    for name, text in [("a.csv", "y,x,k\n"), ("b.csv", CLEAN)]:
        (tmp_path / name).write_text(text)
    np.testing.assert_allclose(fastols.fit("x", "y", data=tmp_path / "*.csv", by="k").slope, SLOPES)
