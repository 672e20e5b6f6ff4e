import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manilock.errors import InputError
from manilock.model.paths import media_type, without_extension
from manilock.tables.cells import Cells
from manilock.tables.match import match_rows
from manilock.tables.protocol import ProtocolTable


def match(names, paths, ids=None):
    """Return each row's files as one string; the lists may be given as strings too."""
    names, paths = (x.split() if isinstance(x, str) else x for x in (names, paths))
    ids = ids or [without_extension(path) if media_type(path) else None for path in paths]
    table = ProtocolTable("p.txt", Cells(names), range(1, len(names) + 1), {})
    return [" ".join(paths[index] for index in found) for found in match_rows(table, paths, ids)]


@pytest.mark.parametrize(
    ("names", "paths", "expected"),
    [
        ("/cluster/x/a.wav b", "flac/a.flac", ["flac/a.flac", ""]),
        ("/c/y/a.wav ./x/a", "x/a.wav y/a.wav", ["y/a.wav", "x/a.wav"]),
        ("a", "a.wav sub/a.wav", ["a.wav"]),
        ("take.2 take.3", "d/take.2.wav d/take.wav", ["d/take.2.wav", ""]),
        ("feats/a.npy", "d/a.wav", ["d/a.wav"]),
        ("a b b.wav c.txt", "a.txt a.wav b.txt d/c.txt", ["a.wav", "", "", "d/c.txt"]),
        ("a.wav", "d/a.wav d/a.flac", ["d/a.wav d/a.flac"]),
        ("a ._b.wav", "d/a.wav d/._a.wav __MACOSX/a.wav d/._b.wav", ["d/a.wav", "d/._b.wav"]),
        ("/data/DFADD/a.wav", "DFADD/flac/a.flac data/meta.csv", ["DFADD/flac/a.flac"]),
        ("/mnt/train/c/dev/a.wav", "LA/dev/a.wav LA/train/b.wav", ["LA/dev/a.wav"]),
    ],
)
def test_rows_find_their_files(names, paths, expected):
    assert match(names, paths) == expected


@pytest.mark.parametrize(
    ("names", "paths", "expected"),
    [
        ("wavenet/x.wav melgan/x.wav", "melgan/x.wav", ["", "melgan/x.wav"]),
        ("u/x v/x w/x", "c/v/x.wav c/w/x.wav", ["", "c/v/x.wav", "c/w/x.wav"]),
        ("gt/a.wav", "tts/a.wav gt/b.wav", [""]),
        ("gt/a.wav", "tts/a.wav vc/a.wav gt/b.wav", [""]),
        ("gt/wav/a.wav", "tts/flac/a.flac gt/flac/b.flac", [""]),
        ("gt/s1/a.wav", "tts/s1/a.wav gt/s2/a.wav", [""]),
        ("real/a.wav", "fake/a.wav", [""]),
    ],
)
def test_a_row_never_takes_another_clip(names, paths, expected):
    assert match(names, paths) == expected


def test_ids_name_clips_whatever_their_paths():
    paths, ids = "shard/0 C/v/x_gen.wav d1/a.wav d2/a.wav", ["u0", "v/x", "a", "a"]
    assert match("/c/0.wav v/x a", paths, ids) == ["shard/0", "C/v/x_gen.wav", "d1/a.wav d2/a.wav"]


@pytest.mark.parametrize(
    ("names", "paths", "message"),
    [
        ("a b a", "b.wav", "lines 1 and 3: 'a' is listed twice. Remove one of the rows."),
        (
            "x/a.wav y/a.flac",
            "d/a.wav",
            "lines 1 and 2: 'x/a.wav' and 'y/a.flac' both name the clip in d/a.wav. "
            "Remove one of the rows, correct its path, or pin a folder above the ones that they "
            "name.",
        ),
        (
            "x/a a.wav",
            "x/a.wav y/a.wav",
            "line 2: 'a.wav' could be any of x/a.wav, y/a.wav. "
            "Give more of its path on that line, or pin a narrower folder.",
        ),
    ],
)
def test_errors(names, paths, message):
    with pytest.raises(InputError) as caught:
        match(names, paths)
    assert str(caught.value) == "p.txt, " + message


STEMS = st.tuples(*[st.sampled_from(names) for names in ("uv", "xyz", ["1", "1.2", "b"])])


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(STEMS.map("/".join), st.booleans(), min_size=1))
def test_a_moved_and_partial_copy_gives_each_row_its_own_file(present):
    paths = [f"copy/{stem}.flac" if here else "" for stem, here in present.items()]
    # One file in each top folder shows that the source has these folders.
    others = ["copy/u/x/other.wav", "copy/v/y/other.wav", "copy/v/z/other.wav"]
    names = [f"/cluster/{stem}.wav" for stem in present]
    assert match(names, [*filter(None, paths), *others]) == paths


@pytest.mark.parametrize("absent_from", [slice(0, None, 2), slice(10_000, None)])
def test_shared_base_names_cost_linear_time(absent_from):
    names = [f"/c/spk{speaker}/{take}.wav" for speaker in range(7000) for take in range(3)]
    paths = [name.removeprefix("/c/") for name in names]
    paths[absent_from] = [""] * len(paths[absent_from])
    start = time.process_time()
    assert match(names, list(filter(None, paths))) == paths
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("names", "paths", "expected"),
    [
        ("A.WAV b", "d/a.wav d/B.wav", ["d/a.wav", "d/B.wav"]),
        ("X/a Y/a", "x/a.wav y/a.wav", ["x/a.wav", "y/a.wav"]),
        ("A a", "a.wav b.wav", ["", "a.wav"]),
        ("AB Ab", "ab.wav", ["", ""]),
        ("AB", "ab.wav Ab.wav", [""]),
    ],
)
def test_letter_case_is_overlooked_only_where_nothing_is_in_doubt(names, paths, expected):
    assert match(names, paths) == expected
