"""Paths, names and addresses that cannot be used get a message, from Python as from the shell."""

import os

import pytest
from support.corpora import labelled, write

import manilock

LATIN = os.fsdecode(b"caf\xe9")
CALLS = {
    "source": (lambda: manilock.pin("b", LATIN), "not UTF-8"),
    "glob": (lambda: manilock.pin("b", "data", exclude=LATIN), "not UTF-8"),
    "field": (lambda: manilock.pin("b", "data", licence=LATIN), "not UTF-8"),
    "link": (lambda: manilock.link("a", LATIN), "not UTF-8"),
    "creator": (
        lambda: manilock.export("a", format="croissant", output="c.json", creator=LATIN),
        "not UTF-8",
    ),
    "loop": (lambda: manilock.pin("b", "loop"), "symbolic links"),
    "below a loop": (lambda: manilock.pin("b", "loop/x"), "symbolic links"),
    "loop to fetch to": (lambda: manilock.fetch("a", to="loop"), "loop"),
    "pin of a URL": (lambda: manilock.pin("b", "http://me:word@[::1"), "malformed"),
    "diff of a URL": (lambda: manilock.diff("a", "https://[127.0.0.1]/a.zip"), "malformed"),
    "verify of a URL": (lambda: manilock.verify("a", source="s3://[::1"), "malformed"),
}


@pytest.fixture
def pinned(project):
    write(project / "data", labelled(2))
    write(project / LATIN, labelled(2))
    os.symlink("loop", "loop")
    manilock.pin("a", "data", bytes_only=True)
    return (project / "manilock.lock").read_bytes()


@pytest.mark.parametrize("name", CALLS)
def test_the_error_is_manilocks_own(project, pinned, name):
    call, words = CALLS[name]
    with pytest.raises(manilock.ManilockError, match=words) as caught:
        call()
    assert "word" not in str(caught.value)
    assert (project / "manilock.lock").read_bytes() == pinned


def test_the_command_prints_no_traceback(cli, pinned):
    assert "not UTF-8" in cli.json("pin", "b", LATIN, status=2)["error"]
