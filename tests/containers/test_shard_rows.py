"""Reading single rows of a shard, in any order."""

import multiprocessing
import os
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.corpora import shard, write

from manilock.containers import shard_rows as shards
from manilock.containers.base import ReadError
from manilock.containers.folder import single_file
from manilock.model.rules import Options, Rules


def cells():
    """Noise, runs that compress, cells over a block long, repeats, an empty cell and a null."""
    rng = random.Random(0)
    made = [
        rng.randbytes(rng.choice([3, 70, 5_000, 70_000])) + b"ab" * rng.choice([0, 40, 50_000])
        for _ in range(60)
    ]
    return [*made[:30], made[3], None, b"", made[29], *made[30:]]


def items_of(folder, values, **options):
    audio = [{"bytes": value, "path": f"{n}.wav"} for n, value in enumerate(values)]
    write(folder, {"a.parquet": shard({"audio": audio}, **{"row_group_size": 40, **options})})
    return shards.read_shard(single_file(str(folder / "a.parquet")), Rules(), Options()).items


def read(item):
    (opened,) = item.container.read([item.key])
    return opened.kind if isinstance(opened, ReadError) else opened[0]


WRITER_OPTIONS = [
    {},
    {"compression": "none"},
    {"data_page_version": "1.0"},
    {"data_page_version": "1.0", "use_dictionary": False},
    {
        "data_page_version": "2.0",
        "use_dictionary": False,
        "write_batch_size": 1,
        "data_page_size": 1,
    },
    {"write_batch_size": 4, "data_page_size": 1_000, "dictionary_pagesize_limit": 100_000},
    {"write_page_checksum": True, "write_page_index": True},
    {"compression": "zstd"},
    {"compression": "gzip"},
    {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"},
]


@pytest.mark.parametrize("options", WRITER_OPTIONS, ids=str)
def test_each_row_comes_back_in_any_order(tmp_path, options):
    values = cells()
    items = items_of(tmp_path, values, **options)
    expected = ["missing" if value is None else value for value in values]
    order = [*range(len(values)), *random.Random(1).sample(range(len(values)), len(values))]
    assert [read(items[row]) for row in order] == [expected[row] for row in order]
    batch = items[0].container.read([50, 39, 2, 41])
    assert [opened[0] for opened in batch] == [values[row] for row in (50, 39, 2, 41)]


def test_an_interrupted_read_does_not_shift_later_rows(tmp_path, monkeypatch):
    values = [bytes([n]) for n in range(40)]
    items = items_of(tmp_path, values)
    time.sleep(0.05)  # The file's stat signature must not change between the reads.
    iter_batches, interrupts = pq.ParquetFile.iter_batches, [KeyboardInterrupt]

    def interrupted_once(*arguments, **options):
        for number, batch in enumerate(iter_batches(*arguments, **options)):
            if number == 1 and interrupts:
                raise interrupts.pop()
            yield batch

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        read(items[39])
    assert read(items[20]) == values[20]


def test_shuffled_reads_hold_only_a_few_row_groups(tmp_path):
    rng = random.Random(0)
    values = [rng.randbytes(20_000) for _ in range(1_000)]
    items = items_of(tmp_path, values, row_group_size=20)
    before = pa.total_allocated_bytes()
    for row in rng.sample(range(len(values)), 300):
        assert read(items[row]) == values[row]
    assert pa.total_allocated_bytes() - before < 6_000_000


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_a_shard_that_changes_is_read_afresh(tmp_path, compression):
    items = items_of(tmp_path, [b"one", b"two", b"three"], compression=compression)
    assert read(items[1]) == b"two"
    items_of(tmp_path, [b"one", b"another"], compression=compression)
    assert [read(item) for item in items] == [b"one", b"another", "unreadable"]
    os.truncate(items[0].file, 50)
    assert read(items[0]) == "unreadable"


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_rows_survive_pickling_threads_and_fork(tmp_path, compression):
    values = [value for value in cells() if value]
    items = items_of(tmp_path, values, compression=compression)
    assert read(items[1]) == values[1]
    assert len(pickle.dumps(items[1])) < 1_000
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(read, items)) == values
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(read, items, 1) == values
    assert read(items[2]) == values[2]
