"""What git does to a project: merges, rebases and converted line ends."""

import os
import re
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.corpora import dfadd_clips, dfadd_folder, labelled, write

import manilock
from manilock.project.gitattributes import preserve_line_ends
from manilock.project.project import Project

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def git(*words, check=True):
    return subprocess.run(["git", *map(str, words)], capture_output=True, text=True, check=check)


def commit():
    git("add", "-A")
    git("commit", "-qm", "Change", "--allow-empty")


def entries():
    return Project(Path.cwd()).lock().pins


def keep_both():
    lock = Path("manilock.lock")
    markers = r"(?ms)^\|{7}.*?^={7}\n|^(?:<{7}|={7}|>{7})[^\n]*\n"
    lock.write_text(re.sub(markers, "", lock.read_text()))


def add(name):
    """Pin with a recipe, a transform and a history that are the same for every name."""
    root = write(f"data-{name}", dfadd_folder(dfadd_clips()))
    manilock.pin(name, root, recipe="dfadd", transform="aasist", bytes_only=True, partial=True)
    manilock.pin(name, where="speaker=p227", update=True, reason='One "speaker",\nnot two')


def branch_off(first, second, how="merge", style="merge"):
    """Make a change on each of two branches, and return their pins after git has joined them."""
    git("init", "-qb", "main")
    git("config", "merge.conflictStyle", style)
    commit()
    git("checkout", "-qb", "other")
    first()
    theirs = entries()
    commit()
    git("checkout", "-q", "main")
    second()
    ours = entries()
    commit()
    git(how, "other", check=False)
    return theirs, ours


@pytest.mark.parametrize("base", ["nothing", "format 1", "format 2"])
@pytest.mark.parametrize(
    ("names", "how", "style"),
    [
        (("a", "b"), "merge", "merge"),
        (("z@v1.2", "y"), "rebase", "merge"),
        (("a", "z"), "merge", "merge"),
        (("tiny@t", "a"), "rebase", "diff3"),
    ],
)
def test_two_branches_each_add_a_pin(project, base, names, how, style):
    if base == "format 1":
        shutil.copytree(FORMAT_1, project, dirs_exist_ok=True)
    elif base == "format 2":
        add("m")
    theirs, ours = branch_off(lambda: add(names[0]), lambda: add(names[1]), how, style)
    assert set(git("diff", "--name-only", "--diff-filter=U").stdout.split()) <= {"manilock.lock"}
    keep_both()
    assert entries() == theirs | ours and manilock.verify(*names)
    if style == "merge":
        assert tomllib.loads(Path("manilock.lock").read_text())["pins"].keys() == entries().keys()
    assert all(f"/data-{name}/** -text" in Path(".gitattributes").read_text() for name in names)


@pytest.mark.parametrize("neighbour", ["a", "z"])
def test_an_update_merges_with_a_new_neighbour(project, neighbour):
    add("m")
    theirs, ours = branch_off(
        lambda: manilock.pin("m", licence="CC0", update=True, reason="x"), lambda: add(neighbour)
    )
    assert entries() == ours | theirs


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_two_updates_of_one_pin_conflict(project, style):
    add("m@v1")
    branch_off(
        lambda: manilock.pin("m@v1", licence="CC0", update=True, reason="x"),
        lambda: manilock.pin("m@v1", consent="given", update=True, reason="y"),
        style=style,
    )
    for _ in range(2):
        with pytest.raises(manilock.ProjectError, match=r"both branches changed m@v1\. Keep only"):
            manilock.verify()
        keep_both()


def test_every_version_keeps_its_rules(project):
    add("m")
    pin = entries()["m"]
    assert pin.rules.patterns and pin.history[0].rules == pin.rules


def test_a_clone_with_autocrlf_verifies(project, tmp_path):
    files = labelled() | {"notes.txt": "a\nb\n"}
    write(project, {"my [1].txt": files.pop("protocol.txt"), ".gitattributes": "* text=auto"})
    manilock.pin("mine", write("the data", files), protocol="my [1].txt")
    git("init", "-q")
    commit()
    git("clone", "-qc", "core.autocrlf=true", project, tmp_path / "clone")
    assert b"\r\n" in (tmp_path / "clone/manilock.lock").read_bytes()
    assert manilock.verify(project=tmp_path / "clone")


@pytest.mark.parametrize(("pinned", "found"), [("\n", "\r\n"), ("\r\n", "\n")])
def test_other_line_ends_are_named_as_the_cause(project, pinned, found):
    text = labelled()["protocol.txt"]
    root = write("data", labelled() | {"protocol.txt": text.replace("\n", pinned)})
    manilock.pin("mine", root, protocol="protocol.txt")
    for content, only_line_ends in ((text, True), (text.replace("S0", "S7"), False)):
        write(root, {"protocol.txt": content.replace("\n", found)})
        [problem] = manilock.verify().pins[0].problems
        assert problem.kind == "changed"
        assert ("core.autocrlf" in problem.detail) == only_line_ends


def test_git_reads_the_attributes_as_they_were_meant(project):
    names = ["a b", 'q"', "s*", "w?", "[x]", "back\\slash x", "#c", "!n", "é", "t\tab", "l\nf"]
    write(project, {".gitattributes": "*.py diff=python"})
    git("init", "-q")
    with ThreadPoolExecutor(4) as pool:
        files = [[str(project / name), os.devnull] for name in names * 2]
        list(pool.map(lambda some: preserve_line_ends(Project(project), some), files))

    others = ["star", "wx", "x", "sub/a b"]
    values = git("check-attr", "-z", "text", "--", *names, *others).stdout.split("\0")[2::3]
    assert values == ["unset"] * len(names) + ["unspecified"] * len(others)
    lines = Path(".gitattributes").read_text().splitlines()
    assert lines[0] == "*.py diff=python" and len(lines) == len(names) + 3
