import pytest

from manilock.tables.namesakes import in_other_split


@pytest.mark.parametrize(
    ("folder", "actual", "differs"),
    [
        ("dev/wav", "/data/test/wav", True),
        ("holdout", "train", True),
        ("finetune_dev", "finetune_test", True),
        ("tst", "eval", False),
        ("holdout_test", "test", False),
        ("la_dev", "pa_test", False),
    ],
)
def test_folders_are_told_apart_by_every_split_word(folder, actual, differs):
    assert in_other_split(folder, actual) is differs
