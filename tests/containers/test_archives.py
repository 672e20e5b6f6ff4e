import io
import os
import shutil
import struct
import subprocess
import tarfile
import time
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.corpora import clip, labelled, rows, split_zip, tarred, under, write, zipped

import manilock
from manilock.containers.contents import list_members, read_bytes
from manilock.containers.folder import single_file

FILES = labelled() | {"wav/é.wav": clip("accent")}
PACKINGS = {
    "stored": {"a.zip": zipped(FILES, zipfile.ZIP_STORED)},
    "deflated, reversed, nested": {"a.zip": zipped(dict(reversed(under("LA", FILES).items())))},
    "with litter": {"a.zip": zipped(FILES | {"__MACOSX/wav/._c1.wav": "x", "empty/": ""})},
    "bzip2 zip": {"a.zip": zipped(FILES, zipfile.ZIP_BZIP2)},
    "lzma zip": {"a.zip": zipped(FILES, zipfile.ZIP_LZMA)},
    "split": split_zip("a", FILES, 1000),
    "two zips": {
        "a.zip": zipped(list(FILES.items())[:3]),
        "b.zip": zipped(list(FILES.items())[3:]),
    },
    "tar": {"a.tar": tarred(under(".", FILES))},
    "tar.gz": {"a.tar.gz": tarred(FILES, "gz")},
    "tar.bz2": {"a.tar.bz2": tarred(FILES, "bz2")},
    "tar.xz": {"a.txz": tarred(FILES, "xz")},
    "tar.zst": {"a.tar.zst": pa.compress(tarred(FILES), "zstd", asbytes=True)},
}


def pin(name, source, **options):
    return manilock.pin(name, source, protocol="protocol.txt", **options)


def problems(**options):
    return [(p.path, p.kind) for p in manilock.verify("packed", **options).pins[0].problems]


@pytest.mark.parametrize("packing", PACKINGS)
def test_an_archive_is_its_folder(project, tmp_path, packing):
    folder, packed = (
        write(tmp_path / "folder", FILES),
        write(tmp_path / "packed", PACKINGS[packing]),
    )
    loose, made = pin("loose", folder), pin("packed", packed)
    assert (made.digest, made.version) == (loose.digest, loose.version)
    assert manilock.verify()
    assert manilock.verify("packed", source=folder)
    assert manilock.verify("loose", source=packed)
    assert manilock.diff("packed").same
    assert pin("packed", folder).status == "unchanged"
    assert manilock.verify()


def test_a_changed_missing_or_new_member_is_named(project, tmp_path):
    archive = write(tmp_path, {"a.zip": zipped(FILES)}) / "a.zip"
    time.sleep(0.04)
    pin("packed", archive)
    assert manilock.verify(quick=True).pins[0].read in (0, len(FILES))
    files = FILES | {"wav/c1.wav": clip("other"), "wav/x.wav": clip("x")}
    del files["wav/c2.wav"]
    archive.write_bytes(zipped(files))
    time.sleep(0.04)
    for quick in (True, False, True):
        assert problems(quick=quick) == [
            ("wav/c1.wav", "changed"),
            ("wav/c2.wav", "missing"),
            ("wav/x.wav", "new"),
        ]
    archive.write_bytes(zipped(FILES)[:-30])
    assert problems() == [("a.zip", "unreadable")]


def test_a_lost_archive_is_one_problem_and_a_backup_hides_no_lost_file(project, tmp_path):
    packed = write(tmp_path / "packed", PACKINGS["two zips"])
    pin("packed", packed)
    (packed / "a.zip").unlink()
    assert problems() == [("a.zip", "missing")]

    folder = write(tmp_path / "folder", FILES)
    pin("packed", folder, update=True, reason="unpacked")
    (write(folder, {"backup.zip": zipped(FILES)}) / "wav/c1.wav").unlink()
    assert problems() == [("backup.zip", "new"), ("wav/c1.wav", "missing")]


def test_a_new_file_is_seen_in_the_unpacked_copy_of_an_included_archive(project, tmp_path):
    pin(
        "packed",
        write(tmp_path / "packed", {"a.zip": zipped(FILES), "b.zip": b"?"}),
        include="a.zip",
    )
    assert problems(source=write(tmp_path / "folder", FILES | {"x.wav": clip(0)})) == [
        ("x.wav", "new")
    ]


def damaged_zip():
    data = bytearray(zipped(FILES, zipfile.ZIP_STORED))
    data[200] ^= 1
    return bytes(data)


def bomb():
    data = bytearray(zipped({"a.wav": b"0"}))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 4_000_000_000)
    return bytes(data)


BAD = {
    "cut zip": ({"a.zip": zipped(FILES)[:-100]}, "no end marker"),
    "zip that lost its start": ({"a.zip": zipped(FILES)[100:]}, "not where its end marker says"),
    "flipped byte": ({"a.zip": damaged_zip()}, r"wav/c0\.wav in a\.zip: its archive is damaged"),
    "repeated name": (
        {"a.zip": zipped([*FILES.items(), ("wav/c1.wav", b"?")])},
        "two files called",
    ),
    "escape": ({"a.zip": zipped(FILES | {"../x.wav": b"?"})}, "would lie outside"),
    "absolute": ({"a.tar": tarred(FILES | {"/etc/x.wav": b"?"})}, "would lie outside"),
    "lost part": (
        dict(list(PACKINGS["split"].items())[1:]),
        r"has \d+ parts, of which \d+ are here",
    ),
    "lost last part": (dict(list(PACKINGS["split"].items())[:-1]), "one part of a split zip"),
    "tar cut between members": ({"a.tar": tarred(FILES)[: 512 * 5]}, "no end marker"),
    "tar cut in a member": ({"a.tar": tarred(FILES)[:1000]}, "cut short"),
    "cut tar.gz": ({"a.tgz": tarred(FILES, "gz")[:-6]}, "Truncated|cut short"),
    "joined tars": ({"a.tar": tarred(FILES) + tarred({"x.wav": b"?"})}, "more data follows"),
    "bomb": ({"a.zip": bomb()}, "past the limit"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_archive_is_never_pinned(project, tmp_path, name):
    files, message = BAD[name]
    with pytest.raises((manilock.InputError, manilock.SourceError), match=message):
        manilock.pin("lab", write(tmp_path / "packed", files))
    assert not list(project.iterdir())


def test_zip64_and_more_than_65535_members(project, tmp_path, monkeypatch):
    many = zipped({f"{number}.txt": b"" for number in range(65_540)}, zipfile.ZIP_STORED)
    assert (
        manilock.pin("many", write(tmp_path, {"many.zip": many}) / "many.zip").counts.sidecars
        == 65_540
    )
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    assert pin("wide", write(tmp_path, {"wide.zip": zipped(FILES)}) / "wide.zip").clips == 6


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP's zip")
def test_a_set_split_by_info_zip(project, tmp_path):
    folder = write(tmp_path / "folder", {f"{n}.wav": clip(n, frames=20_000) for n in range(8)})
    for name, flags in (("plain", []), ("wide", ["-fz"])):
        subprocess.run(
            ["zip", "-qr", "-s", "64k", *flags, f"../{name}.zip", "."], cwd=folder, check=True
        )
        assert (tmp_path / f"{name}.z02").exists()
        assert (
            manilock.pin(name, tmp_path / f"{name}.zip").digest == manilock.pin("f", folder).digest
        )


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_a_member_too_large_for_memory_is_streamed(project, tmp_path, name):
    files = {"long.wav": clip(1, frames=4_300_000), "short.wav": clip(2)}
    data = zipped(files, zipfile.ZIP_STORED) if name == "a.zip" else tarred(files)
    data = pa.compress(data, "gzip", asbytes=True) if name.endswith("gz") else data
    made = manilock.pin("packed", write(tmp_path, {name: data}) / name)
    assert [row["frames"] for row in rows(project, made.manifest)] == [4_300_000, 800]
    assert manilock.verify(source=write(tmp_path / "folder", files))


def test_links_in_a_tar_are_followed(project, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name, kind, target in [
            ("d/soft.wav", tarfile.SYMTYPE, "../a.wav"),
            ("hard.wav", tarfile.LNKTYPE, "a.wav"),
            ("a.wav", tarfile.REGTYPE, ""),
        ]:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.size = kind, target, 0 if target else len(clip(1))
            archive.addfile(entry, io.BytesIO(clip(1)))
    found = rows(project, manilock.pin("lab", tmp_path / "a.tar").manifest)
    assert (len(found), len({row["sha256"] for row in found})) == (3, 1)


names = st.text("abé 1-", min_size=1, max_size=120).map(lambda name: f"d/{name}.bin")


@given(
    st.dictionaries(names, st.binary(max_size=700), min_size=1, max_size=5), st.integers(30, 900)
)
def test_members_come_back_as_they_went_in(tmp_path_factory, files, part_size):
    folder = tmp_path_factory.mktemp("archives")
    write(
        folder,
        {"a.zip": zipped(files), "a.tgz": tarred(files, "gz"), **split_zip("b", files, part_size)},
    )
    for name in ("a.zip", "a.tgz", "b.zip"):
        members = list_members(single_file(os.path.join(folder, name)))
        assert {member.path: read_bytes(member, 1000) for member in reversed(members)} == files
