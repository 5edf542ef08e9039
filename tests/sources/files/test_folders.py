"""Folders, partitions, Datasets, and files that are reached twice."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fastols
from fastols._sources.files.paths import expand
from fastols._sources.streams import batches

TABLE = pa.table({
    "year": [2019] * 4 + [2020] * 4 + [2021] * 4,
    "store": ["a/b c", "a/b c", None, None] * 3,
    "price": [1.0, 2.0, 1.5, 4.0, 1.0, 3.0, 2.5, 3.0, 2.0, 5.0, 1.0, 2.0],
    "units": [9, 7, 8, 2, 10, 5, 6, 6, 9, 1, 12, 8],
})  # fmt: skip


@pytest.fixture(params=["parquet", "csv", "ipc"])
def folder(request, tmp_path):
    root = tmp_path / "sales"
    ds.write_dataset(TABLE, root, format=request.param, partitioning=["year", "store"], partitioning_flavor="hive")
    (root / "_temporary").mkdir()
    for name in ("_SUCCESS", "_common_metadata", ".part-0.crc", "README.md", "_temporary/part-9.csv"):
        (root / name).write_text("not data")
    return root


@pytest.mark.parametrize(("x", "by"), [("price", ["year", "store"]), ("year", "store"), ("price", None)])
def test_folder_names_are_columns(x, by, folder):
    expected = fastols.fit(x, "units", data=TABLE, by=by, cov_type="HC1").to_frame(backend="pandas")
    for data in (folder, f"{folder}/", f"{folder}/year=*", f"{folder}/*/*/part*", sorted(folder.glob("year=*"))):
        pd.testing.assert_frame_equal(fastols.fit(x, "units", data=data, by=by, cov_type="HC1").to_frame(), expected)


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        (["10", "09", "-1"], [-1, 9, 10]),
        (["007", "7"], ["007", "7"]),
        (["1.5", "10"], [1.5, 10]),
        (["2024-01-31", "2023-12-01"], np.array(["2023-12-01", "2024-01-31"], "M8[D]").tolist()),
        (["1", "NULL"], [1, None]),
        (["12e3", "1"], ["1", "12e3"]),
        (["9" * 19, "9" * 18 + "8"], ["9" * 18 + "8", "9" * 19]),
    ],
)
def test_types_of_folder_names(values, keys, tmp_path):
    for value in values:
        (tmp_path / f"k={value}").mkdir()
        pq.write_table(TABLE, tmp_path / f"k={value}/0.parquet")
    assert fastols.fit("price", "units", data=tmp_path, by="k").keys.tolist() == keys


def test_a_file_outside_the_partitions_is_named(folder):
    pq.write_table(TABLE.drop(["year"]), folder / "extra.parquet")
    with pytest.raises(ValueError, match="extra.parquet: no column 'year'"):
        fastols.fit("year", "units", data=folder)


def link_folder(link, target):
    with contextlib.suppress(OSError):
        link.symlink_to(target, target_is_directory=True)
    if not link.is_symlink():
        pytest.skip("needs symbolic links, which Windows grants only to some users, and Wine to none")


@pytest.mark.parametrize("links", [{}, {"latest": "year=2021", "here": ".", "again": "."}], ids=["hard", "symbolic"])
def test_a_file_counts_once(links, folder):
    for name, target in links.items():
        link_folder(folder / name, target)
    part = next((folder / "year=2019").glob("*/part*"))
    os.link(part, part.with_stem("part-1"))
    overlapping = [f"{folder}/[ly]*/*/part*", f"{folder}/year=2020/../year=*/*/part*", part]
    for data in (folder, f"{folder}/**/part-[01].*", overlapping, [folder, folder]):
        assert fastols.fit("price", "units", data=data, by="year").n.tolist() == [4, 4, 4]


def test_hard_links_in_two_partitions_are_two_files(tmp_path):
    for key in "ab":
        (tmp_path / f"k={key}").mkdir()
    pq.write_table(TABLE, tmp_path / "k=a/0.parquet")
    os.link(tmp_path / "k=a/0.parquet", tmp_path / "k=b/0.parquet")
    assert fastols.fit("price", "units", data=tmp_path, by="k").n.tolist() == [12, 12]


def test_the_order_of_files_is_the_same_on_every_platform(tmp_path):
    names = ["a2", "a10", "b", "bB", "b_"]
    for name in names:
        (tmp_path / name).mkdir()
        (tmp_path / name / "rows.csv").touch()
    assert [Path(file.path).parent.name for file in expand([tmp_path])] == names


@pytest.mark.parametrize("threads", [1, 3])
def test_no_file_stays_open_after_an_error(threads, folder, monkeypatch):
    """Windows moves no file that is open, and a notebook keeps the last error with all its frames."""
    monkeypatch.setattr(batches, "BATCH_CELLS", 4)
    with pytest.raises((ValueError, TypeError)) as kept:
        fastols.fit("price", "store", data=folder, threads=threads)
    for part in list(folder.rglob("part-0.*")):
        part.rename(part.with_stem("moved"))
    assert "part-0" in str(kept.value)


def test_only_what_is_not_data_is_skipped(tmp_path):
    data = ["site=example.md/0.csv", "site=a.crc/0.csv", "license/0.csv", "license.csv"]
    for name in [*data, "license.csv~", "license.csv.bak", "LICENSE.txt", "_temporary/0.csv"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x,y\n1,2\n2,5\n")
    for rows in (tmp_path, tmp_path / "**/*.csv"):
        assert fastols.fit("x", "y", data=rows).n == 2 * len(data)


def test_archives_and_addresses_are_named_as_such(tmp_path):
    (tmp_path / "rows.tar.gz").touch()
    with pytest.raises(ValueError, match=r"cannot read \.tar\.gz files"):
        fastols.fit("x", "y", data=tmp_path / "rows.tar.gz")
    with pytest.raises(FileNotFoundError, match="Not a local path"):
        expand(["s3://bucket/rows.parquet"])


def test_folders_that_cannot_be_read(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    with pytest.raises(FileNotFoundError, match="No file in this folder"):
        fastols.fit("price", "units", data=tmp_path)
    pq.write_table(TABLE, tmp_path / "0.parquet")
    assert fastols.fit("price", "units", data=tmp_path / "*").n == 12
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        fastols.fit("price", "units", data=tmp_path)


def test_a_dataset_keeps_its_filter(tmp_path):
    pq.write_to_dataset(TABLE, tmp_path, ["year"])
    dataset = ds.dataset(tmp_path, partitioning="hive").filter(ds.field("year") > 2019)
    found = fastols.fit("year", "units", data=dataset, cov_type="HAC", lags=2)
    expected = fastols.fit("year", "units", data=TABLE[4:], cov_type="HAC", lags=2)
    assert (found.n, found.slope, found.slope_stderr) == pytest.approx((8, expected.slope, expected.slope_stderr))
    assert fastols.fit("year", "units", data=ds.dataset(TABLE)).n == 12


def test_polars_partitions(tmp_path):
    pl.from_arrow(TABLE).write_parquet(tmp_path / "sales", partition_by="year")
    assert fastols.fit("price", "units", data=tmp_path / "sales", by="year").keys.tolist() == [2019, 2020, 2021]
