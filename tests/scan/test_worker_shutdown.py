"""Workers end when their job fails or their parent dies, even if the pool's private parts move."""

import subprocess
import sys
import time

import psutil
import pytest
from support.corpora import clip, write

import manilock

# Runs a copy of Python's process pool in which a private name is spelled differently.
FAILS_WITH_CHANGED_POOL = """
import concurrent.futures.process as pool, contextlib, inspect, multiprocessing, sys, time
old, new, seconds = sys.argv[1:]
source = inspect.getsource(pool)
assert old in source
exec(source.replace(old, new), vars(pool))
from manilock.scan.workers import Workers
multiprocessing.set_start_method("fork")
with contextlib.suppress(KeyError), Workers(2) as workers:
    workers.run(time.sleep, [float(seconds)] * 1000)
    children = multiprocessing.active_children()
    time.sleep(0.1)
    raise KeyError
print(*{child.exitcode for child in children})
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("old", "new", "seconds", "exit_code"),
    [
        ("_processes", "_processes", "600", "-9"),
        ("_processes", "_children", "0.2", "0"),
        ("_result_queue", "_results", "0.2", "0"),
    ],
)
def test_a_failed_job_kills_its_workers_or_else_waits_for_them(old, new, seconds, exit_code):
    command = [sys.executable, "-c", FAILS_WITH_CHANGED_POOL, old, new, seconds]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, exit_code, "")


SLEEPS = """
import multiprocessing, time
from manilock.scan.workers import Workers
with Workers(2) as workers:
    results = workers.run(time.sleep, [60, 60])
    print(*(child.pid for child in multiprocessing.active_children()), flush=True)
    list(results)
"""


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_end_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", SLEEPS], stdout=subprocess.PIPE) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
    assert workers
    deadline = time.monotonic() + 20
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.02)


FORKS_AFTER_FFMPEG = """
import av, gc, os, signal, time, manilock.scan.workers
gc.disable()
av.filter.Graph().add("abuffersink")
time.sleep(0.1)
if not os.fork():
    signal.alarm(20)
    gc.collect()
    os._exit(0)
print(os.wait()[1])
"""
LOADS_THROUGH_FFMPEG = """
import gc, psutil, manilock
gc.disable()
clips = manilock.load("mine", transform="resample:8000:ffmpeg")
clips[0]
before = psutil.Process().num_threads()
for _ in range(20):
    clips[0]
print(psutil.Process().num_threads() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_does_not_wait_for_ffmpegs_threads():
    command = [sys.executable, "-c", FORKS_AFTER_FFMPEG]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "0\n"


def test_ffmpegs_threads_do_not_pile_up(project):
    manilock.pin("mine", write(project / "data", {"a.wav": clip(0)}))
    assert int(subprocess.check_output([sys.executable, "-c", LOADS_THROUGH_FFMPEG])) < 10
