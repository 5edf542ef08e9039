"""CSV as people save it: the clean file's result, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import itertools
import json
import os
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastols
from fastols._sources.files.csv import header
from fastols._sources.files.csv import text as csv_text
from fastols._sources.streams import batches
from tests.reference import MANY_FITS, assert_exact

CLEAN = "k,x,y\n01,1.5,10\n1,2,31\nNA,0.25,7\nZoë,4,2\n01,3,14\n1,5.5,20\nNA,8,9\nZoë,6.25,12\n"
KEYS, SLOPES = ["01", "1", "NA", "Zoë"], [4 / 1.5, -11 / 3.5, 2 / 7.75, 10 / 2.25]
FILLER = "".join(f"a,{i}.5,{i % 7}\n" for i in range(3000))
CSV_OPTIONS = ("separator", "decimal", "date_format", "encoding", "missing", "skip_rows", "skip_footer")


@pytest.fixture(params=[True, False], ids=["small batches", "one batch"])
def fit_text(request, tmp_path, monkeypatch):
    def fit(content, name="a.csv", **options):
        if request.param:
            monkeypatch.setattr(batches, "BATCH_CELLS", max(8, len(content) // 16))
            monkeypatch.setattr(header, "_HEAD_BYTES", 16)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        reading = {key: options.pop(key) for key in CSV_OPTIONS if key in options}
        return fastols.fit("x", "y", data=fastols.scan_csv(tmp_path / name, **reading), **options)

    return fit


def lines(xs, ys=None, separator=","):
    return f"x{separator}y\n" + "".join(f"{x}{separator}{y}\n" for x, y in zip(xs, ys or range(len(xs))))


def under_header(rows):
    return CLEAN.replace("y\n", f"y\n{rows}\n", 1)


def test_reference_files(reference_data):
    expected = json.loads((reference_data / "csv/expected.json").read_text(encoding="utf-8"))
    readable = {"mixed-line-ends.csv", "title-rows.csv", "decimal-commas.csv"}
    for name, verdict in expected["files"].items():
        path = reference_data / "csv" / name
        if verdict == "same" or name in readable:
            fit = fastols.fit(expected["x"], expected["y"], data=path, by=expected["by"])
            assert dict(zip(fit.keys, fit.slope)) == pytest.approx(expected["slopes"], rel=1e-12)
        else:
            with pytest.raises(ValueError, match=name):
                fastols.fit(expected["x"], expected["y"], data=path, by=expected["by"])


def test_weekly_co2(reference_data):
    path = reference_data / "real/co2-weekly.csv"
    with pytest.raises(ValueError, match="date_format='%Y%m%d'"):
        fastols.fit("date", "co2", data=path)
    assert 1.3 < fastols.fit("date", "co2", data=fastols.scan_csv(path, date_format="%Y%m%d"), per="year").slope < 1.4


SAME = {
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mark before a quoted name": '\ufeff"k"' + CLEAN[1:],
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3).replace("14\n", "14\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces around quotes": '"' + CLEAN.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "header case": CLEAN.replace("k,x,y", " K,X ,Y"),
    "header as a comment": "# made by a script\n# " + CLEAN,
    "empty rows": CLEAN.replace("\nNA", '\n\n,,\n , , \n"","",""\n,\nNA') + ",,\n\n",
    "lines of spaces": CLEAN.replace("\nNA", "\n  \n\t\r\nNA") + " ",
    "empty lines first": "\n\n" + CLEAN,
    "titles": 'x against y\n"A title\non two lines",,\n# 5" pipes, "quoted" words\n\n' + CLEAN,
    "titles with stray quotes": '"Sales\n# of "big\n' + CLEAN.replace("Zoë", '"Zoë"'),
    "a title with a quote that never closes": '"Sales\n' + CLEAN,
    "codes of types": under_header("5s,15n,20n"),
    "a comment that names the columns": "# k,x,y,z\n" + CLEAN,
    "separator line": "sep=:\n" + CLEAN.replace(",", ":"),
    "units": under_header("-,m,1/s"),
    "rows of headings": under_header(",,kg\nname,length,mass\n# checked"),
    "last column empty": CLEAN.replace("\n", ",\n"),
    "separator after every row but the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header alone": CLEAN.replace("\n", ",\n", 1),
    "quoted empty row first": '"","",""\n' + CLEAN,
    "notes": CLEAN.replace("\n", ',"1,2,3\n\n""a"",4,5\r\n"\n'),
    "inches": CLEAN.replace("\n", ',5" pipe,"a\nb"\n'),
    "stray bytes where unused": CLEAN.encode().replace(b"\n", b",caf\xe9\n"),
    "no-break spaces": CLEAN.replace("5.5", "\xa05.5"),
    "no last line end": CLEAN.strip(),
    "decomposed": CLEAN.replace("ë", "e\u0308", 1),
    "missing": CLEAN + "".join(f"1,{word},3\nNA,3,{word}\n" for word in ["NA", "n/a", "#N/A", "NaN", " null", ""]),
    "other spellings": CLEAN.replace("1.5", "15E-1").replace(",31", ",+31").replace("0.25", ".25"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
}
WITH_OPTIONS = {
    "aligned": ("  " + CLEAN.replace(",", "  \t ").replace("\n", " \n   "), {"separator": "space"}),
    "aligned notes": (CLEAN.replace(",", "   ").replace("\n", '  "a  b\n c"\n'), {"separator": "space"}),
    "aligned under a title that names the columns": ("y x k\n" + CLEAN.replace(",", " "), {"separator": "space"}),
    "aligned under a comment": ("# " + CLEAN.replace(",", "  "), {"separator": "space"}),
    "separator outside ASCII": (CLEAN.replace(",", "¦"), {"separator": "¦"}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "footer": (CLEAN + 'Total,30.5,105\r\n\r\nSource: "us\r\n\r\n', {"skip_footer": 3}),
    "a table above": ("k,x,y\na,1,2\n\n" + CLEAN, {"skip_rows": 2}),
    "marks": (CLEAN + "1,.,3\n1,3,***\n1,-99.990,1\n1,2,-9\n", {"missing": [".", "***", "-99.99", -9]}),
}


@pytest.mark.parametrize("form", [*SAME, *WITH_OPTIONS])
def test_same_result(form, fit_text):
    content, options = WITH_OPTIONS.get(form) or (SAME[form], {})
    fit = fit_text(content, by="k", **options)
    assert fit.keys.tolist() == KEYS
    assert fit.slope == pytest.approx(SLOPES, rel=1e-13)
    assert fit.n_omitted == {"missing": 12, "marks": 4}.get(form, 0)


REFUSED = {
    "": "the file is empty",
    "k,x,y\n": "no rows",
    "k,x,y\n,,\n": "no rows",
    "k,x,x,y\n1,2,3,4\n": "more than one column is named 'x'",
    "A title\nk,a,y\n1,2,3\n": "no column 'x'.* the columns are 'k', 'a', 'y'",
    CLEAN + "\n\n1,ten,3\n": "line 12 of .*a.csv, column 'x': 'ten' is not a number",
    '"A title\non two lines"\n' + CLEAN.replace("\n", "\r\n") + "1,3,ERR\n": "line 12 of .* pass missing='ERR'",
    **{CLEAN + f"1,3,{cell}\n": "line 10 .* is not a number" for cell in ("0x10", "5%", "1_0", "+-1", "***", ".")},
    **{under_header(row): "line 2 .* is not a number" for row in ("a,1_0,+-1", "a,ERR,***", "7,some,words")},
    CLEAN + "1,3\n": "line 10 has only 2 of the header's 3 columns: '1,3'",
    CLEAN + "\nSource: us\nand them\n": "line 11 .* pass skip_footer=2",
    CLEAN + "1,3,4,5\n": "line 10 has more cells",
    CLEAN + '"1,3,4\n1,5,6\n': "line 10 has a quote",
    'x,y,note\n1,2,"open\n2,3,\n3,5,"closed"\n4,4,\n': "line 2 has a quote",
    "x,y,note\n900,5,\n1,200,7,\n950,6,late\n": "line 3 has more cells",
    "x,y,note\n1,1,200,\n2,900,\n3,1,400,\n": "line 2 has more cells",
    "x,y,note\n1,1,200,\n2,90,\n3,1,400,\n": "line 3 has one cell fewer",
    "x,y,note\n1,1,200,\n3,1,400,\n": "line 2 has more cells",
    "x,y\n1,2,\n2,3,4\n": "line 3 has more cells",
    '"x","y"\n"1",5,6\n"2",7,9\n': "line 2 has more cells .* row names",
    CLEAN + FILLER + 'a,1,2,""\n': "line 3010 has more cells",
    CLEAN.replace(",", " "): "separator='space'",
    gzip.compress(CLEAN.encode(), mtime=0): "it is not text",
    CLEAN.encode("utf-16-be"): "encoding='utf-16'",
    CLEAN.encode("utf-16"): "encoding='utf-16'",
    CLEAN.encode("cp1252"): "line 5 .* encoding='cp1252'",
    CLEAN + CLEAN: "line 10 .* 'x' is not a number",
    CLEAN + FILLER + "a,?,1\n": r"line 3010 .* '\?' is not a number",
    CLEAN + FILLER + "a,1\n": "line 3010 has only 2",
    CLEAN + FILLER + 'a,1,"2\n': "line 3010 has a quote",
    CLEAN + "Total,,105\n\n": "line 10 seems to hold totals .* skip_footer=1",
    CLEAN + ",30.5,105\n": "line 10 of .* holds the totals",
    lines(["one", "2", "3", "4"]): "line 2 .* 'one' is not a number",
    lines(["a", "b", "c"]): "3 levels",
    lines(["2024-02-28", "2024-02-30"]): "line 3 .* not a valid date",
    lines(["2024-02-01 10:00"] * 40 + ["2024-02-01 10:00Z"]): "offset from UTC, unlike",
    lines(["2024-02-01 10:00+01:00"] * 40 + ["2024-02-01"]): "line 42 .* has no offset",
    lines(["2024-06-01 10:00 BST", "2024-06-01 11:00 BST"]): "line 2 .* zone abbreviation",
    lines(["5 floréal 2024", "6 floréal 2024"]): "date_format",
}


@pytest.mark.parametrize(("content", "words"), REFUSED.items(), ids=REFUSED.values())
def test_refused(content, words, fit_text):
    with pytest.raises(ValueError, match=words) as error:
        fit_text(content, by="k" if content[:2] in ("k,", b"k,") else None)
    assert "a.csv" in str(error.value) and "a.csv: /" not in str(error.value)


def days(*dates):
    return [np.datetime64(date, "s").astype(int) for date in dates]


COLUMNS = [
    (["900", "950", "1.000", "1.050"], "may mean 10[05]0"),
    (["900", "1,200", "7"], "may mean 1200 or 1.200"),
    (["1.5", "1,200", "7"], "may mean 1200 or 1.200"),
    (["1,5", "1.200", "7"], "may mean 1200"),
    (["1,5", "2.5", "7"], "has a decimal comma, but '2.5'"),
    (["20241231", "20250101", "20250102"], "date_format='%Y%m%d'"),
    (["01/02/2024 9:30", "02/02/2024 9:30", "03/02/2024 9:30"], "'%d/%m/%Y %H:%M' or date_format='%m/%d/%Y %H:%M'"),
    (["13/02/2024", "02/13/2024", "01/02/2024"], "has the month first"),
    (["24/01/13", "24/01/14", "24/02/01"], "year first or last"),
    (["1 Jan 68", "1 Jan 69", "1 Jan 70"], "four digits"),
    (["2009-10", "2010-11", "2011-12"], "season"),
    (["1", "2", "2024-01-01"], "is not a"),
    (["900", "1.000", "0.5"], [900, 1, 0.5]),
    (["1,200", "61,43", "7"], [1.2, 61.43, 7]),
    (["1,200", "1,234.5", "7"], [1200, 1234.5, 7]),
    (["1.200", "1.234,5", "1 000"], [1200, 1234.5, 1000]),
    (["20241231", "20241232", "20250101"], [20241231, 20241232, 20250101]),
    (["01/02/2024", "01/13/2024", "03/02/2024"], days("2024-01-02", "2024-01-13", "2024-03-02")),
    (["01/02/2024", "13/01/2024", "2024-03-02"], days("2024-02-01", "2024-01-13", "2024-03-02")),
    (["1 Jan 98", "1 Jan 99", "1 Jan 02"], days("1998", "1999", "2002")),
]


@pytest.mark.parametrize(("cells", "outcome"), COLUMNS, ids=[" ".join(cells) for cells, _ in COLUMNS])
def test_the_outcome_ignores_files_and_order(cells, outcome, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 3)
    ys = [1, 4, 2, 8][: len(cells)]
    paths = [tmp_path / f"{i}.csv" for i in range(len(cells))]
    for path, x, y in zip(paths, cells, ys):
        path.write_text(lines([x], [y], ";"))
    (tmp_path / "all.csv").write_text(lines(cells, ys, ";"))
    for data in [tmp_path / "all.csv", *itertools.islice(itertools.permutations(paths), 6)]:
        if isinstance(outcome, str):
            with pytest.raises(ValueError, match=outcome):
                fastols.fit("x", "y", data=data)
        else:
            assert_exact(fastols.fit("x", "y", data=data), np.array(outcome, float), ys, tolerance=MANY_FITS)
    if not isinstance(outcome, str):
        robust = fastols.fit("x", "y", data=paths, cov_type="HC1").slope_stderr
        assert robust == pytest.approx(fastols.fit(outcome, ys, cov_type="HC1").slope_stderr)


def test_a_doubtful_point_beside_decimal_commas(fit_text):
    with pytest.raises(ValueError, match="stands beside decimal commas"):
        fit_text(lines(["1,5", "2,5"], ["1.200", "1.300"], ";"))


def test_options_settle_what_only_looks_special(fit_text):
    assert fit_text(lines([20240131, 20240201]), decimal=".").slope == pytest.approx(1 / 70)
    assert fit_text(CLEAN + "Total,30.5,105\n", skip_footer=0).n == 9
    assert fit_text(CLEAN + "Total,1,2\nTotal,2,5\n", by="k").group("Total").slope == 3
    assert fit_text(lines(range(4), [0, 2, 4, 6])).slope == 2


def test_first_rows_with_missing_values_are_data(fit_text):
    assert fit_text(under_header("a,NA,\nb,,"), by="k").n_omitted == 2
    assert fit_text("x,y\nlow,NA\nlow,1\nhigh,2\n").n_omitted == 1


CELLS = st.text(' ",;\n\r\tab1', max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=3, max_size=12), st.sampled_from(",;\t"), st.integers(3, 40))
def test_any_notes_leave_the_rows_alone(tmp_path_factory, notes, separator, batch_cells):
    rows = [(before, i, i * i, after) for i, (before, after) in enumerate(notes)]
    csv.writer(content := io.StringIO(), delimiter=separator).writerows([("a", "x", "y", "b"), *rows])
    path = tmp_path_factory.getbasetemp() / "notes.csv"
    path.write_bytes(content.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_CELLS", batch_cells)
        fit = fastols.fit("x", "y", data=path, threads=1)
    assert (fit.n, fit.n_omitted, fit.slope) == (len(rows), 0, pytest.approx(len(rows) - 1))


def test_an_unclosed_quote_is_refused_before_the_file_ends(fit_text, monkeypatch):
    monkeypatch.setattr(csv_text, "LONGEST_ROW", 1000)
    with pytest.raises(ValueError, match="line 10 has a quote that is not closed"):
        fit_text(CLEAN + 'a,1,"2\n' + FILLER)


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


def test_paths_are_literal(fit_text, tmp_path):
    (tmp_path / "g1.csv").write_text(lines([1, 2]))
    (tmp_path / "k=z").mkdir()
    star = "" if os.name == "nt" else "*"  # Windows allows none in a name.
    for name in ("g[1].csv", f"it's{star}.csv", "k=z/a.csv"):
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
        [10**25 + i for i in range(50)],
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
        (["1/1/24 12:00:00.25 AM UTC", "1/1/24 12:00:00.5 PM GMT"], 43200.25, "%m/%d/%y %I:%M:%S.%f %p %Z"),
        (["2024 059", "2024 061"], 2 * 86400, "%Y %j"),
        (["1999", "2001"], 731 * 86400, "%Y"),
    ],
)
def test_dates(xs, seconds, date_format, fit_text):
    assert fit_text(lines(xs), date_format=date_format).slope == pytest.approx(1 / seconds, rel=1e-12)


@given(
    st.lists(st.datetimes(datetime.datetime(1000, 1, 1)), min_size=2, max_size=5, unique_by=datetime.datetime.date),
    st.sampled_from(["%Y/%m/%d", "%d %b %Y", "%d.%m.%Y", "%B %d, %Y", "%a, %d-%b-%Y", "%Y-%m-%d"]),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
)
def test_dates_with_one_meaning(tmp_path_factory, times, day, clock):
    cells = [time.strftime(day + clock) for time in times]
    path = tmp_path_factory.getbasetemp() / "dates.csv"
    path.write_text(lines(cells, separator=";"))
    expected = fastols.fit([datetime.datetime.strptime(cell, day + clock) for cell in cells], range(len(cells)))
    for data in (path, fastols.scan_csv(path, date_format=day + clock)):
        fit = fastols.fit("x", "y", data=data)
        assert (fit.slope, fit.intercept) == pytest.approx((expected.slope, expected.intercept), rel=1e-9, abs=1e-25)


def test_a_format_does_not_settle_zone_names_or_centuries(fit_text):
    with pytest.raises(ValueError, match="zone abbreviation"):
        fit_text(lines(["2024-06-01 10 BST", "2024-06-01 11 PST"]), date_format="%Y-%m-%d %H %Z")
    with pytest.raises(ValueError, match="99 years after"):
        fit_text(lines(["01/01/68", "01/01/69"]), date_format="%d/%m/%y")


@pytest.mark.parametrize("cell", ["01/02/24", "epoch", "infinity", "-infinity"])
def test_a_date_must_match_its_format(cell, fit_text):
    with pytest.raises(ValueError, match=f"line 3 .* '{cell}' does not match date_format"):
        fit_text(lines(["01/02/2024", cell]), date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    ("mark", "ys"), [(",", ["1.200", "−3,5", "1 000,25", "7"]), (".", ["1,200", "-3.5", "1'000.25", "7.000"])]
)
def test_decimal_mark(mark, ys, fit_text):
    fit = fit_text(lines(range(4), ys, ";"), decimal=mark)
    assert_exact(fit, range(4), [1200, -3.5, 1000.25, 7], tolerance=MANY_FITS)
    with pytest.raises(ValueError, match="not a number with the decimal mark"):
        fit_text(lines(range(3), ["1", "1.5", "1,5"], ";"), decimal=mark)


def test_a_column_under_two_names(fit_text):
    assert fit_text("x,y\n1.5,2\n1.5,3\n", by="X").keys.tolist() == ["1.5"]


def test_two_levels(fit_text):
    fit = fit_text(lines(["male"] * 20 + ["NA"] + [" female"] * 20))
    assert (fit.levels, fit.n, fit.slope) == (("female", "male"), 40, pytest.approx(-21))


def test_an_empty_shard_among_others(tmp_path):
    for name, text in [("a.csv", "y,x,k\n"), ("b.csv", CLEAN)]:
        (tmp_path / name).write_text(text, encoding="utf-8")
    np.testing.assert_allclose(fastols.fit("x", "y", data=tmp_path / "*.csv", by="k").slope, SLOPES)


@pytest.mark.parametrize(
    "options",
    [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "klingon"}, {"skip_rows": -1}, {"missing": [None]}],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        fastols.scan_csv(__file__, **options)
