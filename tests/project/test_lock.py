import tomllib

import pytest
import tomli_w
from msgspec.structs import replace
from support.corpora import labelled, write

import manilock
from manilock.model.lock import lock_to_document, validate_lock


@pytest.fixture
def lock(project, tmp_path):
    manilock.pin("lab", write(tmp_path / "a", labelled()), protocol="protocol.txt")
    manilock.pin("other", write(tmp_path / "b", labelled(5)))
    return project / "manilock.lock"


EDITS = {
    "empty": (lambda text: "", "is not a lock"),
    "cut": (lambda text: text[:200], "not valid TOML"),
    "newer": (lambda text: text.replace("format = 2", "format = 3\nnovel = 1"), "Upgrade manilock"),
    "conflict": (lambda text: text + "<<<<<<< HEAD\n=======\n>>>>>>> x\n", "merge conflict"),
    "count": (lambda text: text.replace("spoof = 4", "spoof = 5"), "matches its checksum"),
    "type": (
        lambda text: text.replace("clips = 6", "clips = true"),
        r"pin 'lab': .*`counts\.clips`",
    ),
    "key": (
        lambda text: text.replace("clips = 6", "clips = 6\nlab.more = 1"),
        "unknown field `more`",
    ),
    "path": (lambda text: text.replace('"manifests/', '"../manifests/'), "`manifest`"),
}


@pytest.mark.parametrize("name", EDITS)
def test_a_damaged_lock_never_verifies_and_is_never_rewritten(lock, tmp_path, name):
    edit, message = EDITS[name]
    lock.write_text(damaged := edit(lock.read_text()))
    for verb in (
        manilock.verify,
        lambda: manilock.pin("new", tmp_path / "a"),
        lambda: manilock.remove("lab"),
    ):
        with pytest.raises(manilock.ProjectError, match=message):
            verb()
    assert lock.read_text() == damaged


def test_a_lock_survives_windows_line_endings(lock):
    lock.write_bytes(b"\xef\xbb\xbf" + lock.read_bytes().replace(b"\n", b"\r\n"))
    assert manilock.verify()


def test_a_damaged_swapped_or_absent_manifest_never_verifies(lock, project):
    mine, other = (project / manilock.show(name).manifest for name in ("lab", "other"))
    for data in (mine.read_bytes()[:-1], other.read_bytes()):
        mine.write_bytes(data)
        with pytest.raises(manilock.ProjectError, match="damaged or swapped"):
            manilock.verify("lab")
    mine.unlink()
    with pytest.raises(manilock.ProjectError, match="git checkout"):
        manilock.verify("lab")


@pytest.mark.parametrize("field", ["digest", "version", "manifest"])
def test_a_lock_that_names_another_digest_never_verifies_even_with_a_good_checksum(lock, field):
    parsed = validate_lock(tomllib.loads(lock.read_text()), "the lock")
    parsed.pins["lab"] = replace(
        parsed.pins["lab"], **{field: getattr(parsed.pins["other"], field)}
    )
    lock.write_text(tomli_w.dumps(lock_to_document(parsed)))
    with pytest.raises(manilock.ProjectError, match="does not give the digest and version"):
        manilock.verify("lab")
