"""Reading a large tar.gz in any order."""

import gzip
import random
import time

import pytest
from support.corpora import clip, tarred, write

import manilock
from manilock.containers import compression, gzip_index, tar
from manilock.containers.volumes import Volumes


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch, tmp_path):
    monkeypatch.setattr(gzip_index, "_MIN_SPACING", 1 << 16)
    monkeypatch.setattr(tar, "_MIN_CACHED_SIZE", 0)
    monkeypatch.setenv("MANILOCK_CACHE", str(tmp_path / "cache"))


def test_every_point_gives_the_rest_of_the_data(tmp_path):
    rng = random.Random(0)
    runs = (rng.randbytes(40_000) + bytes(rng.choices(b"abcd", k=30_000)) * 2 for _ in range(50))
    data = b"".join(runs)
    packed = gzip.compress(data[:999_999], 1) + gzip.compress(data[999_999:], 1) + bytes(700)
    write(tmp_path, {"0": packed[:500_001], "1": packed[500_001:]})
    volumes = Volumes([str(tmp_path / n) for n in "01"], [500_001, len(packed) - 500_001])
    gzip_index.write_index(volumes, index := str(tmp_path / "index"))
    points = {gzip_index.point_before(index, at) for at in range(0, len(data), 30_000)}
    assert {point.bits for point in points} == set(range(8))
    for point in points:
        rest = b"".join(gzip_index.decompress_from(volumes.read_at, index, point))
        assert rest == data[point.position :]


def test_shuffled_clips_come_through_an_index_that_follows_the_archive(project, tmp_path):
    files = {f"{n:02}.wav": clip(n, frames=30_000) for n in range(30)}
    manilock.pin("loose", write(tmp_path / "loose", files))
    archive = tmp_path / "a.tar.gz"
    archive.write_bytes(tarred(files, "gz"))
    manilock.pin("packed", archive)

    def check():
        time.sleep(0.04)
        loose, packed = manilock.load("loose"), manilock.load("packed")
        for index in random.Random(0).sample(range(30), 30):
            assert (packed[index].audio == loose[index].audio).all()

    check()
    [first] = tmp_path.glob("cache/**/*.index")
    archive.write_bytes(tarred(dict(reversed(files.items())), "gz"))
    check()
    [second] = tmp_path.glob("cache/**/*.index")
    assert first != second
    for file in (second, second.with_suffix(".members")):
        file.write_bytes(file.read_bytes()[:99])
    gzip_index._read_points.cache_clear()
    check()


def test_verify_of_a_compressed_tar_sees_each_change(project, tmp_path):
    files = {"a.wav": clip(0), "b.wav": clip(1), "c.wav": clip(2), "empty": b""}
    manilock.pin("lab", write(tmp_path / "d", {"a.tgz": tarred(files, "gz")}))
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    write(tmp_path / "d", {"a.tgz": tarred(files | {"a.wav": clip(9), "b.wav": pointer}, "gz")})
    problems = manilock.verify().pins[0].problems
    assert [(p.path, p.kind) for p in problems] == [("a.wav", "changed"), ("b.wav", "pointer")]


def test_a_compressed_tar_with_known_bytes_is_not_decompressed(project, tmp_path, monkeypatch):
    files = {f"{n}.wav": clip(n) for n in range(4)}

    def store(files, **extra):
        data = tarred(files, "gz")
        return write(tmp_path / "d", {"a.tgz.0": data[:999], "a.tgz.1": data[999:], **extra})

    def check(**options):
        [result] = manilock.verify(**options).pins
        return [problem.kind for problem in result.problems], result.read, result.skipped

    root = store(files, README="x")
    manilock.pin("lab", root)
    with monkeypatch.context() as patch:
        patch.delattr(tar, "decompress")
        assert check() == ([], 5, 0)
    for changed, kind in (({"0.wav": clip(9)}, "changed"), ({"9.wav": clip(9)}, "new")):
        store(files | changed)
        assert [check()[0], check()[0], check(quick=True)[0]] == [[kind]] * 3
    store(dict(reversed(files.items())))
    assert check() == ([], 5, 0)
    damaged = bytearray((root / "a.tgz.1").read_bytes())
    damaged[99] ^= 1
    write(root, {"a.tgz.1": bytes(damaged)})
    assert check()[0] == ["unreadable"]


def test_a_pointer_is_found_wherever_the_chunks_end(project, tmp_path, monkeypatch):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    write(tmp_path, {"a.tgz": tarred({"a.wav": clip(1), "b.wav": pointer}, "gz")})
    monkeypatch.setattr(compression, "_OUTPUT_SIZE", 8)
    with pytest.raises(manilock.ManilockError, match="Git LFS pointer"):
        manilock.pin("a", tmp_path / "a.tgz", bytes_only=True)
