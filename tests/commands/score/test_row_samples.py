"""Matching a sample of the rows gives what matching every row would."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manilock.commands.score.row_matches import match_clips, match_each_row
from manilock.commands.score.row_samples import sample_rows
from manilock.commands.shared.rendition import OpenRendition
from manilock.errors import InputError
from manilock.model.manifest import Manifest
from manilock.model.recipe import Recipe
from manilock.model.rules import Pattern, Rules
from manilock.tables.cells import Cells
from manilock.tables.protocol import ProtocolTable

FOLDERS = st.sampled_from(
    ["", "dev/", "test/", "a/test/", "a/real/", "a/fake/", "/x/y/", "/x/dev/"]
)
EXTENSIONS = st.sampled_from([".wav", ".wav", ".flac", "", ".npy", ".txt"])
PATTERN = Pattern(regex=r"(?:(?P<split>dev|test)/)?(?P<id>c\d)$")


def rendition(paths, splits, left_out=(), patterns=()):
    ids = [f"c{n}" for n in range(len(paths))]
    columns = {"id": ids, "path": paths, "role": ["clip"] * len(ids), "split": splits}
    return OpenRendition(
        name="set",
        manifest=Manifest.from_columns(columns),
        recipe=Recipe(name="set", rules=Rules(patterns=patterns)),
        left_out=lambda: left_out,
    )


def outcome(match, side, names):
    try:
        return match(side, ProtocolTable("s.txt", Cells(names), range(len(names)), {})).tolist()
    except InputError as error:
        return str(error)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.data(), st.sampled_from([(), (PATTERN,)]))
def test_any_mix_of_folders_and_extensions(data, patterns):
    def paths(numbers):
        forms = data.draw(st.lists(st.tuples(FOLDERS, EXTENSIONS), min_size=1, max_size=2))
        return [f"c{n}".join(data.draw(st.sampled_from(forms))) for n in numbers]

    splits = data.draw(st.lists(st.sampled_from(["dev", "test", None]), min_size=6, max_size=6))
    left_out = paths(data.draw(st.sampled_from([[], [7], [0]])))
    side = rendition([path.lstrip("/") for path in paths(range(6))], splits, left_out, patterns)
    names = paths(
        data.draw(st.permutations(range(6)))[:5] + data.draw(st.sampled_from([[], [], [5]]))
    )
    assert outcome(match_clips, side, names) == outcome(match_each_row, side, names)


@pytest.mark.parametrize(("last", "rows"), [("/x/c8.flac", [0]), ("/y/c8.flac", [0, 8])])
def test_one_row_of_each_form_is_enough(last, rows):
    side = rendition([f"flac/c{n}.flac" for n in range(9)], [None] * 9)
    names = Cells([*(f"/x/c{n}.flac" for n in range(8)), last])
    assert sample_rows(names, side.manifest, list).rows.tolist() == rows
