"""Damaged files and an interpreter that exits. What could abort runs in a process of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).parents[3]
ROWS = np.arange(600)
TABLE = pa.table({"x": ROWS / 8, "y": ROWS * ROWS % 17, "k": np.array(["east", "west", "nörth"])[ROWS % 3]})


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-500:] + done.stderr
    return done.stdout


FUZZ = """
    import pathlib, random, sys
    import fastols
    from fastols._sources.files import parquet

    parquet._PEEKED_ROWS = 16
    folder, trials = pathlib.Path(sys.argv[1]), int(sys.argv[2])

    def outcome(path):
        fit = fastols.fit("x", "y", data=path, by="k", threads=1)
        return fit.keys.tolist(), fit.n.tolist(), fit.slope.round(9).tolist()

    for sound in sorted(folder.glob("sound*")):
        expected, data, rng = outcome(sound), sound.read_bytes(), random.Random(sound.name)
        path = sound.with_name(sound.name.replace("sound", "damaged"))
        # Without checksums, changed values cannot be told from true ones. Then only the footer's damage must show.
        checked = "checked" in path.name
        footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little") if path.suffix == ".parquet" else len(data)
        for trial in range(trials):
            damaged = bytearray(data)
            at = rng.randrange(footer if trial % 2 and footer < len(data) else 0, len(data))
            damaged[at] = rng.choice([0, 255, rng.randrange(256), data[at] ^ 1 << rng.randrange(8)])
            path.write_bytes(damaged[:at] if trial % 10 == 0 else damaged)
            parquet._SMALL_FILES_PER_BATCH = rng.choice([1, 10**9])
            print(path.name, trial, at, flush=True)
            try:
                found = outcome(path)
            except (ValueError, TypeError, MemoryError) as error:
                assert path.name in str(error), error
            else:
                assert found == expected or not (checked or at >= footer), found
"""


def write_sound_files(folder):
    pq.write_table(TABLE, folder / "sound.parquet", row_group_size=250)
    pq.write_table(TABLE, folder / "sound-pages.parquet", write_page_checksum=True, store_schema=False)
    TABLE.to_pandas().astype({"k": "category"}).to_parquet(folder / "sound-pandas.parquet")
    wide = pl.from_arrow(TABLE).with_columns(wide=pl.lit(1, pl.Int128))
    wide.write_parquet(folder / "sound-polars.parquet")
    wide[:20].write_ipc(folder / "sound-polars.arrow")
    pyarrow.feather.write_feather(TABLE, folder / "sound.feather", chunksize=250)
    coded = TABLE.set_column(2, "k", TABLE["k"].dictionary_encode())[:20]
    with pa.ipc.new_stream(folder / "sound.arrows", coded.schema) as writer:
        writer.write_table(coded)
    pyarrow.csv.write_csv(TABLE[:20], folder / "sound.csv")
    with pa.CompressedOutputStream(folder / "sound-checked.csv.gz", "gzip") as packed:
        pyarrow.csv.write_csv(TABLE, packed)


def test_damage_gives_the_right_result_or_names_the_file(tmp_path):
    write_sound_files(tmp_path)
    assert len(python(FUZZ, tmp_path, 150).splitlines()) == 9 * 150


PRELUDE = """
    import atexit, sys, threading, time

    def read():
        import fastols
        from fastols._sources.streams import batches

        batches.BATCH_CELLS = 300
        return fastols.fit("x", "y", data=sys.argv[1], by="k", threads=3).n.sum()
"""


@pytest.fixture
def folder(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet", row_group_size=50)
    pyarrow.csv.write_csv(TABLE, tmp_path / "b.csv")
    return tmp_path


def test_reading_after_the_main_thread_has_ended(folder):
    code = """
    import fastols

    fastols.fit([1, 2], [1, 2])
    atexit.register(lambda: print(read()))
    threading.Thread(target=lambda: (threading.main_thread().join(), print(read()))).start()
    """
    assert python(PRELUDE + code, folder).split() == ["1200", "1200"]


def test_reading_does_not_import_pandas(folder):
    for key in ("east", "west"):  # Each file has a dictionary of its own.
        pq.write_table(TABLE.set_column(2, "k", pa.array([key] * 600).dictionary_encode()), folder / f"{key}.parquet")
    code = """
    import fastols

    print(fastols.fit("x", "y", data=sys.argv[1], by="k").n.sum(), "pandas" in sys.modules)
    """
    assert python(PRELUDE + code, folder).split() == ["2400", "False"]


def test_exiting_during_a_read(folder):
    code = """
    def keep_reading():
        while True:
            read()

    print(read())
    for _ in range(3):
        threading.Thread(target=keep_reading, daemon=True).start()
    time.sleep(0.1)
    """
    assert python(PRELUDE + code, folder).split() == ["1200"]
