import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock import UnverifiedError
from manilock.commands.check.api import check
from manilock.commands.run.compare import compare_runs, is_run_name
from manilock.commands.run.view import format_run_diff

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses sh and POSIX signals")


@pytest.fixture
def corpus(tmp_path, project):
    folder = write(tmp_path / "the corpus", labelled())
    manilock.pin("lab", folder, protocol=folder / "protocol.txt")
    return folder


def records():
    return [json.loads(file.read_text()) for file in sorted(Path("runs").glob("run-*.json"))]


def git(*words):
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout


def commit():
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "work")


def test_a_run_is_handed_the_data_and_recorded(cli, corpus, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    script = (
        "import os, sys\n"
        "assert sys.argv[1] == os.environ['MANILOCK_DATA_LAB']\n"
        "assert 'OPENBLAS_NUM_THREADS' not in os.environ\n"
        "open('scores.txt', 'w').write(sys.argv[1])\n"
        "sys.stdout.write(input() + '\\x1b[1m')\n"
    )
    write(".", {"eval.py": script})
    write(tmp_path, {"model.pt": b"abc"})
    commit()
    done = cli(
        *("run", "--input", tmp_path / "model.pt", "--output", "scores.txt", "--seed", 3),
        *("--detector", "Mine", "--threshold", 0.5, "--setting", "batch=8", "--cost", "nothing"),
        *("--", "python", "eval.py", "{data:lab}", "--json", "--", "--token", "hunter2"),
        input="heard\n",
    )
    assert (done.stdout, Path("scores.txt").read_text()) == ("heard\x1b[1m", str(corpus))
    (record,) = records()
    pin = record["pins"]["lab"]
    assert (record["status"], record["verified"], record["exit_status"]) == ("succeeded", True, 0)
    assert (pin["check"], pin["location"]) == ("full", "handed")
    assert pin["version"] == manilock.show("lab").version
    assert record["command"][2:] == ["{data:lab}", "--json", "--", "--token", "{secret}"]
    assert record["inputs"][0]["path"] == "{local}/model.pt"
    assert record["inputs"][0]["sha256"].startswith("ba7816bf8f01cfea")
    assert record["git"]["commit"] == git("rev-parse", "HEAD").strip()
    assert not record["git"]["dirty"]
    assert record["software"]["python"] == sys.version.split()[0]
    assert "soundfile" in record["software"]
    assert (record["seed"], record["threshold"], record["settings"]) == (3, 0.5, {"batch": "8"})
    assert str(tmp_path) not in json.dumps(record)

    assert "intact" in cli("show", record["id"]).stdout
    assert record["id"] in cli("show").stdout
    Path("scores.txt").write_text("other")
    assert "scores.txt is changed" in cli("show", "last", status=1).stdout


def test_drift_keeps_the_command_from_starting(cli, corpus):
    write(corpus, {"wav/c1.wav": clip("other")})
    done = cli("run", "--quick", "--", "touch", "started", status=1)
    assert "wav/c1.wav" in done.stderr
    with pytest.raises(UnverifiedError, match=r"wav/c1\.wav"), manilock.run():
        Path("started").touch()
    assert not Path("started").exists()
    assert not records()


def test_another_selection_is_refused_and_a_quick_check_says_so(cli, corpus):
    assert "label=spoof" in cli("pin", "lab", "--where", "label=spoof", status=1).stderr
    assert "quick check" in cli("run", "--quick", "--", "true").stderr
    assert records()[0]["pins"]["lab"]["check"] == "quick"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("echo x >> wav/c1.wav", "wav/c1.wav (changed)"),
        ("rm wav/c1.wav", "wav/c1.wav (missing)"),
        ("cp wav/c1.wav wav/extra.wav", "wav/extra.wav (new)"),
        ("cp -p wav/c1.wav ../k; echo x > wav/c1.wav; cp -p ../k wav/c1.wav", "wav/c1.wav (writ"),
        ("mv wav ../k; mkdir wav; rmdir wav; mv ../k wav", "wav/ (writ"),
        ('mv "$PWD" ../gone', "could not be checked"),
    ],
)
def test_data_that_moves_during_a_run_is_caught(corpus, script, named):
    result = manilock.run(command=["sh", "-c", f'cd "$MANILOCK_DATA_LAB"; {script}'])
    assert (result.exit_status, result.record.verified, bool(result)) == (1, False, False)
    assert named in result.record.failures[0]
    assert str(corpus.parent) not in json.dumps(records())


def test_reading_the_data_and_littering_it_are_harmless(corpus):
    script = 'cat "$0"/wav/* > /dev/null; touch "$0"/wav/.DS_Store'
    assert manilock.run(command=["sh", "-c", script, "{data:lab}"])


def test_a_link_that_was_turned_and_turned_back_is_caught(corpus, tmp_path):
    link, target = corpus / "wav/c1.wav", tmp_path / "c1.wav"
    link.rename(target)
    link.symlink_to(target)
    with pytest.raises(UnverifiedError, match=r"c1\.wav"), manilock.run():
        link.unlink()
        link.symlink_to(target)


def test_a_with_block(corpus):
    write(".", {"model/weights": "1"})
    with manilock.run("lab", input="model", output="s.txt", settings={"api_key": 1, "n": 2}) as run:
        assert records()[0]["status"] == "running"
        assert run.digests == {"lab": manilock.show("lab").digest}
        Path("s.txt").write_text(run.data())
        run.failed("c1", OSError(f"cannot read {corpus}/wav/c1.wav"))
        run.cost = "1 GPU hour"
    record = manilock.show(run.id).record
    assert (record.verified, record.pins["lab"].location) == (True, "handed")
    assert record.failed_examples == {"c1": "cannot read {data:lab}/wav/c1.wav"}
    assert (record.settings, record.cost) == ({"api_key": "{secret}", "n": 2}, "1 GPU hour")

    with pytest.raises(ZeroDivisionError), manilock.run(output="s.txt") as run:
        raise ZeroDivisionError
    record = run.result.record
    assert (record.status, record.failures) == ("failed", ("ZeroDivisionError",))
    assert (record.outputs[0].stale, record.pins["lab"].location) == (True, "assumed")

    with pytest.raises(UnverifiedError, match="input model changed"), manilock.run(input="model"):
        write(".", {"model/weights": "2"})


def test_statuses_and_mistakes(cli, corpus):
    done = cli("run", "--json", "--", "sh", "-c", "echo noise; exit 7", status=7)
    assert json.loads(done.stdout)["record"]["status"] == "failed"
    assert "noise" in done.stderr
    assert manilock.run(command=["true"], output="never.txt").exit_status == 1
    assert "after --" in cli("run", "python", "eval.py", status=2).stderr
    for options in (
        {"command": ["no-such-program"]},
        {"command": ["true", "{data:other}"]},
        {"command": "true"},
        {"command": ["true"], "input": "absent.pt"},
        {"command": ["true"], "threshold": float("nan")},
    ):
        with pytest.raises(manilock.ManilockError):
            manilock.run(**options)
    assert len(records()) == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_reach_the_command(corpus, number):
    words = ["manilock", "run", "--", "sh", "-c", "echo ready; exec sleep 60"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    # A shell starts its background jobs with SIGINT ignored.
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(words, **pipes) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert (records()[0]["status"], records()[0]["verified"]) == ("interrupted", True)


def test_ctrl_c_on_a_terminal_arrives_once(corpus):
    import fcntl
    import termios

    script = (
        "import signal, sys, time; got = []\n"
        "signal.signal(signal.SIGINT, lambda *_: got.append(1)); print('ready', flush=True)\n"
        "while not got: time.sleep(0.001)\n"
        "time.sleep(0.3); sys.exit(10 + len(got))"
    )
    ours, theirs = os.openpty()
    with subprocess.Popen(
        ["manilock", "run", "--", "python", "-c", script],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as process:
        seen = b""
        while b"ready" not in seen and select.select([ours], [], [], 60)[0]:
            seen += os.read(ours, 1000)
        os.write(ours, b"\x03")
        assert process.wait(60) == 11
    os.close(ours)
    os.close(theirs)


def test_32_jobs_share_one_full_check_and_leave_32_records(corpus, project):
    time.sleep(0.05)  # Until the files' times have settled.
    for cache in (project / ".manilock/cache").glob("*"):
        cache.unlink()
    script = (
        "import os, time, manilock.commands.run.api as api\n"
        # As slow to read as a real corpus, so that the other jobs arrive meanwhile.
        "def slow(stage, done, total): time.sleep(1.5 if total and not done else 0)\n"
        "for _ in range(5): os.fork()\n"
        "print(api.run(command=['true'], quick=True, jobs=1, progress=slow).exit_status, end='')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "0" * 32, done.stderr
    assert sorted(record["pins"]["lab"]["read"] for record in records()) == [0] * 31 + [7]
    assert (check().runs, check().problems) == (32, ())


def test_new_inode_numbers_make_a_quick_check_read_and_say_why(corpus, tmp_path):
    assert manilock.run(command=["true"])
    shutil.copytree(corpus.rename(tmp_path / "old mount"), corpus)
    used = manilock.run(command=["true"], quick=True).record.pins["lab"]
    assert (used.read, used.skipped) == (7, 0)
    assert "new inode numbers" in used.notes[0]


def test_two_runs_differ_in_what_was_changed(corpus, tmp_path):
    def differing(name="lab", **options):
        command = ["python", "eval.py", f"{{data:{name}}}"]
        assert manilock.run(name, command=command, input="model.pt", **options)
        return compare_runs("last~1", "last")

    write(".", {"eval.py": "", "model.pt": "1", ".gitignore": "model.pt"})
    commit()
    manilock.run(command=["python", "eval.py", "{data:lab}"], input="model.pt")
    commit()  # Of the record alone.
    same = differing()
    assert (same.same, same.code.verdict, same.outputs.verdict) == (True, "same", "unknown")
    write(".", {"model.pt": "2"})
    assert differing().differing == ("checkpoint",)
    write(".", {"helper.py": "untracked"})
    assert differing().differing == ("code",)
    other = write(tmp_path / "other", labelled() | {"wav/c1.wav": clip("other")})
    manilock.pin("lab@b", other, protocol=other / "protocol.txt")
    result = differing("lab@b", seed=1)
    assert (result.differing, result.explain) == (("data", "settings"), "manilock diff lab lab@b")
    assert "seed: none -> 1" in "\n".join(format_run_diff(result))
    assert all(map(is_run_name, ["last", result.a, result.a[-12:], f"runs/{result.a}.json"]))
    assert not any(map(is_run_name, ["lab", "runs", "abcdef"]))


def test_a_run_stays_checkable_when_its_pin_has_gone(corpus):
    manifest = manilock.run(command=["true"]).record.pins["lab"].manifest
    manilock.remove("lab")
    assert (manilock.show("last").ok, manilock.show("last").pins) == (True, {"lab": "gone"})
    Path(manifest).unlink()
    assert not manilock.show("last").ok
    with pytest.raises(manilock.ProjectError, match=manifest):
        check()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"exit_status": 1', '"exit_status": 0', "was edited"),
        ('"format": 2', '"format": 3', "Upgrade manilock"),
        ('"status": "failed"', '"status": "fine"', "`status`"),
        ("{", "<<<<<<< {", "is not a record"),
    ],
)
def test_a_damaged_record_is_named(corpus, old, new, message):
    file = Path(manilock.run(command=["false"]).file)
    file.write_text(file.read_text().replace(old, new, 1))
    (problem,) = check().problems
    assert (file.name in problem, message in problem) == (True, True)
    assert manilock.show().problems == (problem,)


def test_check_needs_no_data_and_finds_a_manifest_left_out_of_git(cli, corpus):
    corpus.rename(corpus.with_name("away"))
    git("init", "-q")
    git("add", "manilock.lock")
    assert "git add manifests" in cli("check", status=1).stdout
    git("add", "manifests")
    assert "No data was read" in cli("check").stdout
    Path(manilock.show("lab").manifest).write_bytes(b"other")
    cli("check", status=2)


def test_a_pins_reason_keeps_no_path_or_password(project, tmp_path):
    said = "see /opt/alice/notes and https://bob:hunter2@example.org/a"
    manilock.pin("lab", write(tmp_path / "c", labelled()), reason=said, licence=said)
    lock = (project / "manilock.lock").read_text()
    assert ("alice" in lock, "hunter2" in lock, "example.org" in lock) == (False, False, True)


def test_an_output_in_the_data_is_refused_before_the_run(project, tmp_path):
    root = write(tmp_path / "c", labelled())
    manilock.pin("lab", root, exclude="*.log")
    with pytest.raises(manilock.UsageError, match="lies in the data of pin 'lab'"):
        manilock.run(output=root / "scores.txt")
    with manilock.run(output=root / "a.log") as run:
        (root / "a.log").write_text("fine")
    assert run.result.ok
