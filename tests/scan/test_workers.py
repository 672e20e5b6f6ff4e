"""Slow file systems, interrupted pins, and a real Dask cluster on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock.audio import info as facts
from manilock.containers.read_ahead import map_concurrently


def test_calls_that_wait_overlap_and_keep_their_order():
    threads = set()

    def wait(number):
        threads.add(threading.get_ident())
        time.sleep(0.003)
        return number

    assert list(map_concurrently(wait, range(200))) == list(range(200))
    assert len(threads) > 8
    threads.clear()
    list(map_concurrently(lambda _: threads.add(threading.get_ident()), range(200)))
    assert len(threads) == 1


def test_an_interrupted_pin_does_not_decode_again_what_it_had_finished(
    project, tmp_path, monkeypatch
):
    root = write(tmp_path / "corpus", labelled(64))
    whole = manilock.pin("whole", root, project=tmp_path / "other")

    def interrupt(stage, done, total):
        if stage == "Reading" and done > 40:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        manilock.pin("lab", root, jobs=1, progress=interrupt)
    write(root, {"wav/c0.wav": clip("changed since")})
    decoded, examine = [], facts.measure_audio
    monkeypatch.setattr(
        facts, "measure_audio", lambda content: decoded.append(content) or examine(content)
    )
    manilock.pin("lab", root, jobs=1)
    assert clip("changed since") in decoded
    assert len(decoded) < 26

    write(root, {"wav/c0.wav": clip(0)})
    decoded.clear()
    assert manilock.pin("lab", update=True, reason="restored", jobs=1).manifest == whole.manifest
    assert decoded == [clip(0)]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self._start(
            "scheduler",
            "--port",
            "0",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            file,
        )
        deadline = time.monotonic() + 60
        while "address" not in (file.read_text() if file.exists() else ""):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        self.address = file.read_text().split('"address": "')[1].split('"')[0]

    def worker(self, startup="", **environment):
        """Start a worker that first runs some Python."""
        script = (
            write(self.folder, {f"start{len(self.processes)}.py": startup})
            / f"start{len(self.processes)}.py"
        )
        options = (
            "--nthreads",
            "1",
            "--no-nanny",
            "--dashboard-address",
            "127.0.0.1:0",
            "--preload",
            script,
        )
        return self._start("worker", self.address, *options, **environment)

    def _start(self, kind, *words, **environment):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{kind}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        process = subprocess.Popen(
            [*command, *words],
            env=os.environ | environment,
            cwd=self.folder,
            stderr=subprocess.DEVNULL,
        )
        self.processes.append(process)
        return process


@pytest.fixture
def cluster(tmp_path):
    (tmp_path / "cluster").mkdir()
    running = Cluster(tmp_path / "cluster")
    yield running
    for process in running.processes:
        process.kill()
        process.wait()


# The worker dies as it opens its thirtieth clip.
DOOMED = """
import os, signal, sys
opened = []
def count(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".wav"):
        opened.append(1)
        if len(opened) == 30:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_cluster_gives_the_same_pin_also_when_a_worker_dies(cli, cluster, tmp_path):
    root = write(tmp_path / "corpus", labelled(200))
    here = cli.json("pin", "here", root)
    doomed = cluster.worker(DOOMED)
    relief = threading.Thread(target=lambda: (doomed.wait(), cluster.worker()))
    relief.start()
    there = cli.json("pin", "there", root, "--scheduler", cluster.address)
    relief.join()
    assert (doomed.returncode, there["manifest"]) == (-signal.SIGKILL, here["manifest"])
    cli("verify", "--scheduler", cluster.address)
    write(root, {"wav/c1.wav": clip("other")})
    cli("verify", "--scheduler", cluster.address, status=1)


def test_workers_that_see_other_libraries_or_files_are_refused(cli, cluster, tmp_path):
    root, twin = (write(tmp_path / name, labelled()) for name in ("corpus", "twin"))
    cli("pin", "lab", root)
    site = write(tmp_path / "site", {"soxr-0.1.dist-info/METADATA": "Name: soxr\nVersion: 0.1\n"})
    stale = cluster.worker(f"import sys; sys.path.insert(0, {str(site)!r})")
    assert "soxr 0.1 (here" in cli("verify", "--scheduler", cluster.address, status=2).stderr
    stale.kill()

    # This worker has a good copy mounted where this machine has a bad one.
    write(root, {"wav/c1.wav": clip("other")})
    redirect = f"str(path).replace({str(root)!r}, {str(twin)!r})"
    cluster.worker(
        f"import os\nos.open = lambda path, *a, _open=os.open, **k: _open({redirect}, *a, **k)"
    )
    assert "A worker does not see" in cli("verify", "--scheduler", cluster.address, status=2).stderr


GIVES_UP = """
import contextlib, time
from manilock.scan.workers import Workers
for attempt in range(15):
    with contextlib.suppress(KeyError), Workers(2) as workers:
        workers.run(bytes, [20_000_000] * 20)
        time.sleep(0.03 + attempt / 500)
        raise KeyError
"""


def test_giving_up_while_workers_send_their_outcomes_does_not_hang():
    subprocess.run([sys.executable, "-c", GIVES_UP], check=True, timeout=60)
