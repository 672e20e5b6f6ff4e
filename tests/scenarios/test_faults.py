"""After any fault the project is the old one or the new one, and the next command works.

FAULT_ROUNDS=100 kills each command at that many moments.
"""

import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
from support.corpora import clip, labelled, write, zipped
from support.faults import capped, family, started, wait_until

import manilock
from manilock.errors import ProjectError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits")
ROUNDS = int(os.environ.get("FAULT_ROUNDS", "2"))


@pytest.fixture
def corpus(project, tmp_path):
    folder = write(tmp_path / "corpus", labelled())
    manilock.pin("mine", folder, protocol=folder / "protocol.txt")
    return folder


@pytest.fixture
def slow_corpus(project, tmp_path):
    """Seconds of decoding, in a few files' worth of disk."""
    folder = write(tmp_path / "slow", {f"{n}.flac": clip(n, "FLAC", 2_000_000) for n in range(2)})
    for n in range(2, 600):
        (folder / f"{n}.flac").hardlink_to(folder / f"{n % 2}.flac")
    return folder


def committable(project):
    return {
        str(file.relative_to(project)): file.read_bytes()
        for file in project.rglob("*")
        if file.is_file() and ".manilock" not in file.parts
    }


def kill_at_random(words, folder, prepare):
    """Kill a command at seeded moments: alternately any, and just after it first writes."""
    prepare()
    start = time.monotonic()
    with started(*words) as process:
        assert process.wait(60) == 0, process.stdout.read()
    whole, moments = time.monotonic() - start, random.Random(words[0])
    for turn in range(ROUNDS):
        prepare()
        before = folder.stat().st_mtime_ns
        with started(*words) as process:
            if turn % 2:
                wait_until(lambda: folder.stat().st_mtime_ns != before)  # noqa: B023
            with suppress(subprocess.TimeoutExpired):
                process.wait(moments.uniform(0, 0.02 if turn % 2 else whole))
            process.kill()
            print("killed" if process.wait() else "finished")
            wait_until(lambda: not family(process), 5)
        yield


def test_a_killed_pin_leaves_the_old_project_or_the_new(project, corpus):
    seeds = itertools.count(100)

    def change():
        write(corpus, {"wav/c0.wav": clip(next(seeds))})

    words = ("pin", "mine", corpus, "--update", "--reason", "again")
    for _ in kill_at_random(words, project / ".manilock", change):
        assert manilock.check().ok
        assert not [name for name in committable(project) if name.endswith(".tmp")]
        manilock.pin("mine", corpus, update=True, reason="again")
        assert manilock.verify().ok


def test_a_killed_fetch_is_finished_by_the_next(project, tmp_path, web):
    web.files["/a.zip"], target = zipped(labelled(150)), tmp_path / "target"
    manilock.pin("mine", f"{web.url}/a.zip")
    before = committable(project)

    def empty():
        for folder in (target, tmp_path / "cache"):
            shutil.rmtree(folder, ignore_errors=True)
        target.mkdir()

    for _ in kill_at_random(("fetch", "--to", target), target, empty):
        assert manilock.fetch(to=target).ok and manilock.verify().ok
        assert committable(project) == before
        assert not list(target.rglob("*.tmp"))


def test_a_killed_run_leaves_whole_records(project, corpus):
    for _ in kill_at_random(("run", "--", "true"), project / "runs", lambda: None):
        assert manilock.check().ok and manilock.show()
        assert not [name for name in committable(project) if name.endswith(".tmp")]
        assert manilock.run(command=["true"]).ok


def test_what_a_killed_writer_staged_is_hidden_from_git_and_swept(project, corpus):
    die = "import os, manilock; os.replace = lambda *_: os._exit(9); manilock.remove('mine')"
    before = committable(project)
    assert subprocess.run([sys.executable, "-c", die], timeout=60).returncode == 9
    (leftover,) = project.rglob("*.tmp")
    assert committable(project) == before
    os.utime(leftover, (0, 0))
    manilock.remove("mine")
    assert not leftover.exists()


@pytest.mark.parametrize("room", [0, 3000])
def test_a_full_disk_changes_nothing(cli, project, corpus, tmp_path, room):
    before, full = committable(project), capped("RLIMIT_FSIZE", room)
    assert "File too large" in cli("pin", "other", corpus, status=2, **full).stderr
    assert committable(project) == before
    cli("verify", **full)
    assert not list(tmp_path.rglob("*.tmp"))


def test_sixteen_writers_lose_nothing(project, corpus):
    with ExitStack() as stack:
        writers = [stack.enter_context(started("pin", f"p{n}", corpus)) for n in range(8)]
        writers += [stack.enter_context(started("run", "mine", "--", "true")) for _ in range(8)]
        assert [writer.wait(120) for writer in writers] == [0] * 16
    assert len(manilock.verify().pins) == 9 and manilock.check().ok
    assert len(list(project.glob("runs/*"))) == 8


def test_a_killed_worker_stops_the_pin(project, slow_corpus):
    with started("pin", "slow", slow_corpus, "--jobs", 2) as process:
        wait_until(psutil.Process(process.pid).children)[0].kill()
        assert process.wait(30) == 2
        wait_until(lambda: not family(process), 1)
        assert "worker process died" in process.stdout.read()
    assert not committable(project)


def has_read(process, least):
    return lambda: sum(member.io_counters().read_chars for member in family(process)) > least


def test_a_source_that_vanishes_is_not_pinned(project, slow_corpus):
    with started("pin", "slow", slow_corpus, "--jobs", 1) as process:
        wait_until(has_read(process, 30e6))
        slow_corpus.rename(slow_corpus.with_name("gone"))
        assert process.wait(30) == 2
    assert not committable(project)


def interrupt(process, send=os.killpg):
    send(process.pid, signal.SIGINT)
    start = time.monotonic()
    assert process.wait(10) == 130, process.stdout.read()
    # The time that a busy test machine makes it wait is not manilock's.
    assert time.monotonic() - start < max(1, os.getloadavg()[0] / os.cpu_count())
    wait_until(lambda: not family(process), 1)
    assert process.stdout.read().strip() == "Interrupted."


@pytest.mark.parametrize("options", [("-j", 1), ("-j", 2), ("-j", 1, "--bytes-only")])
def test_ctrl_c_stops_reading_and_decoding(project, slow_corpus, options):
    for turn in range(max(1, ROUNDS // 5)):
        with started("pin", "slow", slow_corpus, *options) as process:
            wait_until(has_read(process, 30e6 + turn * 1e6))
            interrupt(process)
        assert not committable(project)
        shutil.rmtree(project / ".manilock", ignore_errors=True)


@pytest.mark.parametrize("address", ["http://{}/a.zip", "git+http://{}/a.git"])
def test_ctrl_c_stops_waiting_for_a_silent_server(project, monkeypatch, address):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "http")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        source = address.format(f"127.0.0.1:{server.getsockname()[1]}")
        with started("pin", "far", source) as process, server.accept()[0]:
            interrupt(process, os.kill)


def edit(old, new):
    return lambda file: file.write_bytes(file.read_bytes().replace(old, new, 1))


def replaced_by(make):
    return lambda file: (file.unlink(), make(file))


ANY_FILE = {
    "empty": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-40]),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "pipe": replaced_by(lambda file: os.mkfifo(file)),
    "folder": replaced_by(os.mkdir),
    "dangling": replaced_by(lambda file: file.symlink_to("nowhere")),
    "endless": replaced_by(lambda file: file.symlink_to("/dev/zero")),
    "huge": lambda file: os.truncate(file, 5 << 30),
}
DAMAGE = {f"lock {kind}": how for kind, how in ANY_FILE.items()} | {
    "lock edited": edit(b"clips = 6", b"clips = 5"),
    "lock conflicted": edit(b"[pins", b"<<<<<<< HEAD\n[pins"),
    "lock newer": edit(b"format = 2", b"format = 3"),
    "lock deep": edit(b"format = 2", b"format = 2\n" + b"a." * 100_000 + b"a = 1"),
    "lock nested": edit(b"format = 2", b"format = " + b"[" * 100_000),
}
DAMAGE |= {f"manifest {kind}": how for kind, how in ANY_FILE.items()} | {
    "manifest absent": os.unlink,
    "manifest swapped": edit(b"parquet-cpp", b"parquet-ccp"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_stops_every_verb_and_is_never_rewritten(project, corpus, tmp_path, kind):
    scores = write(tmp_path, {"s.txt": "".join(f"c{n} {n}\n" for n in range(6))}) / "s.txt"
    file = project / "manilock.lock" if "lock" in kind else next(project.glob("manifests/*"))
    DAMAGE[kind](file)

    def state():
        return {f: f.lstat().st_ctime_ns for f in [*project.glob("m*k"), *project.glob("[mr]*/*")]}

    before = state()
    verbs = [
        manilock.verify,
        lambda: manilock.verify(quick=True),
        manilock.diff,
        manilock.fetch,
        manilock.audit,
        lambda: manilock.load("mine"),
        lambda: manilock.pin("mine", corpus, update=True, reason="mend"),
        lambda: manilock.link("mine", corpus),
        lambda: manilock.run(command=["true"]),
        lambda: manilock.score("mine", scores),
        lambda: manilock.claim("mine", system="x", scores=scores),
        lambda: manilock.export("mine", "csv", tmp_path / "out.csv"),
    ]
    if "lock" in kind:
        verbs += [manilock.show, manilock.log, manilock.path, manilock.outdated]
        verbs += [lambda: manilock.remove("mine"), lambda: manilock.pin("other", corpus)]
    for verb in verbs:
        with pytest.raises(ProjectError):
            verb()
    assert state() == before


@pytest.mark.parametrize("option", ["--protocol", "--ids", "--recipe"])
def test_a_pipe_with_no_writer_is_refused(cli, corpus, tmp_path, option):
    os.mkfifo(tmp_path / "pipe")
    said = cli("pin", "other", corpus, option, tmp_path / "pipe", status=2).stderr
    assert "is a pipe" in said or "is not a file" in said


def test_a_list_may_come_through_a_pipe(cli, corpus):
    assert cli.json("pin", "two", corpus, "--ids", "/dev/stdin", input="c0\nc1\n")["clips"] == 2


def test_pipes_in_the_local_state_are_passed_over(cli, project, corpus):
    for file in project.glob(".manilock/*/*"):
        ANY_FILE["pipe"](file)
    cli("link", "mine", corpus)
    cli("verify", "--quick")


def test_an_unusable_local_folder_only_stops_what_must_write_there(project, corpus, monkeypatch):
    shutil.rmtree(project / ".manilock")
    (project / ".manilock").touch()
    monkeypatch.setenv("MANILOCK_DATA_MINE", str(corpus))
    assert manilock.verify().ok and manilock.run(command=["true"], quick=True).ok
    with pytest.raises(ProjectError, match="Cannot write"):
        manilock.pin("other", corpus)


def test_ctrl_c_in_a_decoders_callback_is_not_lost(project, tmp_path):
    script = """
import signal
from manilock.audio.decode.content import ByteRange as Content
from manilock.cli import main
import sys
tell = Content.tell
def interrupted(self):
    if "soundfile" in sys._getframe(1).f_code.co_filename:
        signal.raise_signal(signal.SIGINT)
    return tell(self)
Content.tell = interrupted
main()
"""
    folder = write(tmp_path / "corpus", {"a.aiff": clip(0, "AIFF")})
    done = subprocess.run([sys.executable, "-c", script, "pin", "mine", folder], timeout=60)
    assert done.returncode == 130 and not committable(project)
