"""What users of the wheel, of macOS or Windows, and of a shell's Tab key rely on."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.build import build_wheel
from support.corpora import clip, labelled, write
from support.waveforms import encoded

import manilock
from manilock.commands.demo.synthetic import synthesize

REPOSITORY = Path(__file__).parents[2]

SPAWNING = """
import multiprocessing, os
import manilock

if __name__ == "__mp_main__":  # Only a spawned worker imports this script again.
    with open("workers.txt", "a") as log:
        print(os.environ["VERB"], file=log)

def on_workers(verb, *arguments, **options):
    os.environ["VERB"] = verb
    return getattr(manilock, verb)(*arguments, **options, jobs=2)

if __name__ == "__main__":
    from manilock.scan import read as reading

    multiprocessing.set_start_method("spawn")
    reading._SMALL_FILES = 0  # So that a small corpus gets a pool.
    print(on_workers("pin", "a", "a").version)
    assert on_workers("verify")
    manilock.pin("b", "b", jobs=1)
    changed = on_workers("diff", "a", "b").clips
    assert [clip.audio for clip in changed] == ["altered"] * 40
    found = on_workers("audit").findings
    assert any(f.kind == "leak" and "c39" in f.ids for f in found), found
    assert on_workers("fetch", "a", to="laid-out").ok
    assert manilock.verify("a", source="laid-out", jobs=1)
"""


def test_the_wheel_holds_all_that_the_demo_needs(tmp_path, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    homes = {"src": ""}
    homes["manifests/recipes"] = "manilock/bundled/manifests/recipes/"
    assert packed == {
        home + file.relative_to(folder).as_posix()
        for folder, home in homes.items()
        for file in Path(folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }

    script = "import manilock.cli as cli; print(cli.__file__); cli.main()"
    said = subprocess.check_output(
        [sys.executable, "-c", script, "--project", "trial", "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert said.startswith(str(tmp_path / "site"))
    assert "<style>" in (tmp_path / "trial/report.html").read_text("utf-8")


def test_spawned_workers_do_the_same_work(project):
    sounds = {f"c{n}.wav": synthesize(n, 0, 110, 0.02) for n in range(40)}
    short = {f"short{n}.wav": clip(n, frames=16) for n in range(200)}
    write("a", {name: encoded(sound) for name, sound in sounds.items()} | short)
    write("b", {name: encoded(sound / 2) for name, sound in sounds.items()} | short)
    write(project, {"script.py": SPAWNING})
    version = subprocess.check_output([sys.executable, "script.py"], text=True, timeout=200)
    assert set(Path("workers.txt").read_text().split()) == {
        "pin",
        "verify",
        "diff",
        "audit",
        "fetch",
    }
    assert manilock.pin("again", "a", jobs=1).version == version.strip()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("verify la", ["plain,lab", "plain,lab@old"]),
        ("diff lab lab@", ["plain,lab@old"]),
        ("diff lab ../co", ["file,../co"]),
        ("verify --project .. la", []),
    ],
)
def test_completion_knows_pins_and_loads_nothing_heavy(cli, tmp_path, typed, offered):
    for name in ("lab", "lab@old", "other"):
        manilock.pin(name, write(tmp_path / "corpus", labelled(2)), bytes_only=True)
    asking = {
        "_MANILOCK_COMPLETE": "bash_complete",
        "COMP_WORDS": f"manilock {typed}",
        "COMP_CWORD": str(len(typed.split())),
        "PYTHONPROFILEIMPORTTIME": "1",
    }
    done = cli(env=os.environ | asking)
    assert done.stdout.split() == offered
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"click", "numpy", "pyarrow", "tqdm", "requests"} == {"click"}


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_a_name_that_it_has_cut_at_the_at_sign(project, tmp_path):
    manilock.pin("lab@old", write(tmp_path / "corpus", labelled(2)), bytes_only=True)
    script = """
        eval "$(_MANILOCK_COMPLETE=bash_source manilock)"
        COMP_LINE="manilock diff lab@old lab@o" COMP_POINT=27
        _manilock_completion manilock @o lab
        echo "${COMPREPLY[@]}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True) == "@old\n"
