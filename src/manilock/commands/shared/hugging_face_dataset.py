"""Turning loaded clips into a `datasets.Dataset`."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from manilock.errors import InputError, UsageError
from manilock.project.atomic import write_errors
from manilock.transforms.sound import Floats, Sound


def build_dataset(columns: Mapping[str, list[str]], sounds: Iterable[Sound]) -> Any:
    """Return a data set with these columns, and each of `sounds` in a column called `audio`."""
    try:
        datasets = import_module("datasets")
    except ImportError:
        raise UsageError("This needs the `datasets` library: pip install datasets") from None

    if not columns["id"]:
        raise UsageError("There are no clips to make a data set of. Select some.")
    # Not `from_generator`, whose cache would hand out clips that were never checked in this run.
    folder = tempfile.mkdtemp(prefix="manilock-")
    atexit.register(_remove, folder, os.getpid())
    file = os.path.join(folder, "clips.arrow")
    try:
        with write_errors(Path(file)):
            _write_stream(file, columns, sounds)
    except BaseException:
        _remove(folder, os.getpid())
        raise
    return datasets.Dataset.from_file(file).with_format("numpy", ["audio"], output_all_columns=True)


def _write_stream(file: str, columns: Mapping[str, list[str]], sounds: Iterable[Sound]) -> None:
    fields = pa.RecordBatch.from_pydict({n: v for n, v in columns.items() if n != "audio"})
    with ExitStack() as stack:
        for row, (samples, rate) in enumerate(sounds):
            # `datasets.Audio` would store 16-bit files, and needs PyTorch to read them.
            audio = pa.StructArray.from_arrays(
                [_as_one_list(samples), pa.array([rate], pa.int32())], ["array", "sampling_rate"]
            )
            batch = fields.slice(row, 1).add_column(1, "audio", audio)
            if not row:
                schema = batch.schema
                writer = stack.enter_context(pa.ipc.new_stream(file, schema))
            elif batch.schema != schema:
                raise InputError(
                    f"Of the clips {columns['id'][0]!r} and {columns['id'][row]!r}, only one has "
                    "several channels, and a column holds one shape. Put mono in the transform."
                )
            writer.write_batch(batch)


def _as_one_list(samples: Floats) -> pa.Array:
    """Return an Arrow array of one value: the samples, with a level of lists for each axis."""
    array = pa.array(samples.ravel())
    for axis in reversed(range(samples.ndim)):
        lists = int(np.prod(samples.shape[:axis]))
        array = pa.ListArray.from_arrays(np.arange(lists + 1) * samples.shape[axis], array)
    return array


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked process inherits the exit handlers.
        shutil.rmtree(folder, ignore_errors=True)
