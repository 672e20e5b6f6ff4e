"""Telling addresses from paths."""

import pytest

from manilock.errors import UsageError
from manilock.sources.registry import is_remote, resolve_origin


@pytest.mark.parametrize("scheme", ["ftp", "file", "new+kind", "GS"])
def test_an_unknown_scheme_is_refused_even_if_a_folder_has_its_name(project, scheme):
    (project / f"{scheme}:" / "corpus").mkdir(parents=True)
    assert is_remote(f"{scheme}://corpus")
    with pytest.raises(UsageError) as refusal:
        resolve_origin(f"{scheme}://corpus")
    assert f"cannot read {scheme}:// addresses" in str(refusal.value)


@pytest.mark.parametrize("path", ["data", "take:2", "C://data", "C:\\data", "./ftp://corpus"])
def test_a_path_is_not_an_address(path):
    assert not is_remote(path)
