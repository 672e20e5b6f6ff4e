"""The fields of clips that a description can use, and what a group of clips usually points to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manilock.commands.explain.description import Categories, Feature, Numbers
from manilock.model.manifest import SEGMENT_COLUMNS
from manilock.model.score_pattern import Where
from manilock.transforms.catalogue import LENGTHS

#: The rate of nearly all detectors, at which their input lengths are counted.
USUAL_RATE = 16_000
#: Where two fields pick out the same clips, the earlier is named. Other columns follow these.
_PREFERRED = ("label", "attack", "rate", "channels", "encoding", "condition", "split", "speaker")
_QUANTITIES = ("frames", "peak", "clipped", "leading_silence_ms", "size", "declared_frames", "row")
#: These differ for every clip, or for none.
_UNUSABLE = ("id", "path", "role", "sha256", "samples_hash", "sketch", "outside", *SEGMENT_COLUMNS)
#: A protocol's column of numbers with more values than this is taken as a quantity.
_MAX_NUMERIC_CATEGORIES = 20
_SAMPLE_SIZE = 20_000
_LEADS = {
    "label": "how that class was obtained or converted, since the classes often come from "
    "different sources",
    "attack": "other audio for those attacks, as from another release of the corpus",
    "speaker": "other recordings of those speakers",
    "rate": "the resampler, which only clips at another rate pass through",
    "channels": "how channels are mixed down or chosen",
    "encoding": "the decoder for that format, or a conversion from it",
    "peak": "clipping, or a rule on the level",
    "clipped": "clipping, or a decoder that treats full scale differently",
    "leading_silence_ms": "trimming of silence",
    "container": "another version of that archive or shard",
    "line": "a run that was resumed or changed part of the way through",
}


def clip_features(clips: pa.Table) -> list[Feature]:
    """Return a feature for every column that tells some clips from others."""
    names = dict.fromkeys((*_PREFERRED, *_QUANTITIES[:1], *clips.column_names))
    features = [
        feature
        for name in names
        if name not in _UNUSABLE and clips[name].null_count < len(clips)
        for feature in _features_of(name, clips)
    ]
    if pc.any(pc.match_substring(clips["path"], "/")).as_py():
        folders = pc.replace_substring_regex(clips["path"], "/?[^/]*$", "", max_replacements=1)
        features.append(categories("folder", folders))
    return [f for f in features if isinstance(f, Numbers) or 1 < len(f.values) <= len(clips) / 2]


def categories(field: str, column: pa.ChunkedArray) -> Categories:
    """Return a column as its sorted distinct values, and each clip's index among them."""
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    order = pc.sort_indices(coded.dictionary)
    codes = np.argsort(order.to_numpy())[coded.indices.to_numpy()]
    return Categories(field, coded.dictionary.take(order).to_pylist(), codes)


def _features_of(name: str, clips: pa.Table) -> Iterator[Feature]:
    if name == "frames":
        yield from _length_features(clips)
    elif name in _QUANTITIES:
        yield Numbers(name, as_floats(clips[name]))
    else:
        # A sample shows cheaply that nearly every clip has a value of its own.
        sample = clips[name].slice(0, _SAMPLE_SIZE).drop_null()
        distinct = len(sample.unique())
        if len(sample) < _SAMPLE_SIZE / 2 or distinct < 0.9 * len(sample):
            yield (feature := categories(name, clips[name]))
            distinct = len(feature.values)
        if name not in _PREFERRED and distinct > _MAX_NUMERIC_CATEGORIES:
            with suppress(pa.ArrowInvalid):
                yield Numbers(name, as_floats(clips[name]))


def _length_features(clips: pa.Table) -> Iterator[Numbers]:
    frames, rates = as_floats(clips["frames"]), clips["rate"].drop_null().unique().to_pylist()
    usual = list(LENGTHS)
    if len(rates) == 1:
        usual += [round(length * rates[0] / USUAL_RATE) for length in LENGTHS]
    yield Numbers("frames", frames, usual)
    if len(rates) > 1:
        seconds = frames / as_floats(clips["rate"])
        yield Numbers("seconds", seconds, [length / USUAL_RATE for length in LENGTHS])


def as_floats(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(column.cast(pa.float64()).fill_null(np.nan).to_numpy())


def usual_cause(where: Sequence[Where]) -> str:
    """Return what a group of moved clips usually points to, or ""."""
    for condition in where:
        if condition.field in ("frames", "seconds", "declared_frames"):
            if condition.below is not None:
                return "how short clips are padded: repeated, or filled with zeros"
            return "how long clips are cropped"
    # What the audio is like says more about a loader than where it comes from.
    fields = sorted((c.field for c in where), key=("label", "attack", "speaker").__contains__)
    return next(filter(None, map(_LEADS.get, fields)), "")
