"""Archives as tar, zip, 7z and split really write them, and files that only look like archives."""

import gzip
import os
import shutil
import struct
import subprocess
import zipfile
import zlib

import pytest
from support.corpora import clip, labelled, rows, tarred, under, write, zipped

import manilock

FILES = labelled(8)
PAGE = "<!DOCTYPE html>\n<html><head><title>Sign in</title></head></html>"


@pytest.fixture
def pack(project, tmp_path):
    """Return a function that runs a shell line beside the corpus `c`, to fill the folder `out`."""
    write(tmp_path / "c", FILES)
    (tmp_path / "out").mkdir()

    def run(line):
        for program in {"7z", "bsdtar", "zip", "zstd", "xz", "bzip2"} & {*line.split()}:
            if not shutil.which(program):
                pytest.skip(f"needs {program}")
        shell = ["bash", "-eo", "pipefail", "-c", line]
        subprocess.run(shell, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
        return tmp_path / "out"

    return run


def pin(name, source, **options):
    return manilock.pin(name, source, protocol="protocol.txt", bytes_only=True, **options)


def refusal(source, **options):
    with pytest.raises(manilock.ManilockError) as caught:
        manilock.pin("lab", source, **options)
    return str(caught.value)


HALVES = "mkdir -p a/c/wav b; cp -r c b; mv b/c/wav/c[0-3].wav a/c/wav; "
WHOLE = {
    "numbered pieces": "tar cz c | split -d -b 3000 - out/a.tar.gz.",
    "lettered pieces": "tar cz c | split -b 3000 - out/a.tar.gz",
    "more than 90 numbers": "tar cz c | split -d -b 100 - out/a.tgz.",
    "more than 650 letters": "tar c c | split -b 40 - out/a.tar.part_",
    "pieces that start at headers": "tar c c | split -d -b 512 - out/a.tar.",
    "pieces with no extension": "zip -qr - c | split -b 4000 - out/vox_wav_part",
    "7z's volumes": "7z a -tzip -v4k out/a.zip c",
    "7z's only volume": "7z a -tzip -v4m out/a.zip c",
    "whole tars": HALVES + "tar cf out/a.tar.00 -C a c; tar cf out/a.tar.01 -C b c",
    "whole gzips": HALVES + "tar czf out/a.tar.gzaa -C a c; tar czf out/a.tar.gzab -C b c",
    "whole zips": HALVES + "(cd a; zip -qr ../out/a.zip.001 c); cd b; zip -qr ../out/a.zip.002 c",
    "pieces beside their whole": "tar czf out/a.tgz c; split -d -b 3000 out/a.tgz out/a.tgz.",
    "gzip in many members": "tar c c | split -b 3000 --filter gzip > out/a.tar.gz",
    "padded gzip": "bsdtar czf - c | cat > out/a.tar.gz",
    "padded bzip2": "bsdtar cjf - c | cat > out/a.tar.bz2",
    "padded xz": "bsdtar cJf - c | cat > out/a.tar.xz",
    "padded zstd": "bsdtar c --zstd -f - c | cat > out/a.tar.zst",
    "zstd with a long window": "tar c c | zstd -q --long=31 > out/a.tar.zst",
    "old tar": "tar czf out/a.tgz --format=v7 c",
    "a file given twice": "tar cf out/a.tar c c/protocol.txt",
    "Deflate64": "7z a -tzip -mm=Deflate64 out/a.zip c",
    "xz in a zip": "7z a -tzip -mm=xz out/a.zip c",
    "streamed zip": "zip -qr - c | cat > out/a.zip",
    "zip after a program": "zip -qr a.zip c; cat /bin/true a.zip > out/a.zip",
    "parts in capitals": "seq 99999 > c/n; zip -qr -s 128k out/a.zip c; mv out/a.{z,Z}01",
    "tar called zip": "tar czf out/a.zip c",
    "zip called tar": "zip -qr a.zip c; mv a.zip out/a.tar.gz",
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_valid_archive_is_its_folder(pack, tmp_path, name):
    packed, loose = pin("packed", pack(WHOLE[name])), pin("loose", tmp_path / "c")
    assert packed.digest == loose.digest
    assert (packed.version == loose.version) == ("beside" not in name)
    assert any("not by name" in note for note in packed.notes) == ("called" in name)
    assert manilock.verify()
    assert manilock.diff("packed").same
    assert len(manilock.load("packed")[7].audio) == 800


def test_a_large_deflate64_member_is_streamed_and_checked(pack, tmp_path):
    write(tmp_path / "c", {"wav/c0.wav": clip(0, frames=4000) + bytes(5 << 20)})
    archive = pack("7z a -tzip -mm=Deflate64 -mx1 out/a.zip c") / "a.zip"
    member = zipfile.ZipFile(archive).getinfo("c/wav/c0.wav")
    assert member.compress_type == 9
    assert pin("packed", archive).digest == pin("loose", tmp_path / "c").digest
    data = bytearray(archive.read_bytes())
    data[member.header_offset + 500] ^= 1
    archive.write_bytes(data)
    assert "c0.wav in a.zip: its archive is damaged" in refusal(archive)


CUT = "tar cz c | split -d -b 3000 - out/a.tgz.; "
BROKEN = {
    CUT + "rm out/a.tgz.00": "the piece before it is missing",
    CUT + "rm out/a.tgz.02": "the piece after a.tgz.01 is missing",
    CUT + "rm out/a.tgz.0[3-9]": "the piece after a.tgz.02 is missing",
    CUT + "truncate -s 900 out/a.tgz.01": "its piece a.tgz.01 is shorter than the others",
    CUT + "truncate -s -9 $(ls out/* | tail -1)": "is cut short",
    CUT + f"echo '{PAGE}' > out/a.tgz.02": "its piece a.tgz.02 is wrong: it is a web page",
    "7z a -tzip -v4k out/a.zip c; rm out/a.zip.002": "the piece after a.zip.001 is missing",
    "7z a -tzip -v4k out/a.zip c; rm out/a.zip.001": "a.zip.002 was not opened: it is one piece",
}
VALID = {
    "7z a out/a.7z c": "it is a 7z archive, which manilock does not read. Unpack it with `7z x`",
    "7z a -v4k out/a.7z c": "it is a 7z archive",
    "7z a a.7z c; mv a.7z out/a.zip": "it is a 7z archive",
    "7z a a.7z c; mv a.7z out/download": "it is a 7z archive",
    "7z a -tzip -mm=PPMd out/a.zip c": "is compressed with PPMd",
    "zip -qr -P word out/a.zip c": "is encrypted",
    "tar cf out/a.tar c; tar rf out/a.tar c/protocol.txt": "two files called c/protocol.txt",
    "tar cPf out/a.tar $PWD/c": "would lie outside",
    "tar czf a.tgz c; cat a.tgz a.tgz > out/a.tgz": "tar --ignore-zeros",
    "zip -qr a.zip c; cat a.zip a.zip > out/a.zip": "several zips",
    "seq 99999 > c/n; zip -qr -s 64k a.zip c; cat a.z0* a.zip > out/a.zip": "joined end to end",
    "tar cz c | split -d -b 3000 --additional-suffix .tar.gz - out/a_": "go on in a_01.tar.gz",
    "(tar cz c; echo signed) > out/a.tgz": "other data follows its compressed data",
    "truncate -s 1M c/hole; tar cSf out/a.tar c": "sparse file",
    "gzip < c/wav/c0.wav > out/a.tar.gz": "it is an audio file, compressed with gzip",
    "zip -qr - c | gzip > out/a.tar.gz": "it is a zip archive, compressed with gzip",
    "tar cz c | gzip > out/a.tar.gz": "it is compressed twice",
}


@pytest.mark.parametrize("line", BROKEN | VALID)
def test_a_refusal_gives_the_true_cause(pack, line):
    message = refusal(pack(line))
    assert (BROKEN | VALID)[line] in message
    assert line in BROKEN or "again" not in message


@pytest.mark.parametrize(
    "name", ["a.zip", "a.tar", "a.tar.gz", "a.zip.001", "a.parquet", "a.arrow"]
)
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (PAGE, "it is a web page (HTML) that says 'Sign in'"),
        ('<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "'AccessDenied'"),
        ('{"status": 404}', "it is JSON text"),
        ("Entry not found", "it is plain text that says 'Entry not found'"),
        ("", "it is empty"),
        (bytes(50_000), "blank"),
        (gzip.compress(PAGE.encode()), "a web page (HTML), compressed with gzip"),
    ],
    ids=["page", "xml", "json", "text", "empty", "zeros", "compressed page"],
)
def test_a_servers_reply_is_called_what_it_is(project, tmp_path, name, content, words):
    message = refusal(write(tmp_path / "d", {name: content}))
    assert name in message
    assert words in message


def test_a_page_beside_clips_is_called_a_page(project, tmp_path):
    for name in ("a.7z", "a.zip"):
        assert "it is a web page" in refusal(write(tmp_path / name, {name: PAGE, "a.wav": clip(0)}))


LINKS = """cd c; ln -s wav latest; ln -s latest/c0.wav one.wav; ln -s one.wav two.wav; mkdir d e
ln -s ../two.wav d/three.wav; ln -s ../e d/empty; ln -s .. d/up; ln wav/c1.wav d/hard.wav; cd ..
"""


@pytest.mark.parametrize(
    "line", ["tar czf out/a.tgz c", "tar cf out/a.tar ./c", "zip -qry out/a.zip c"]
)
def test_links_are_followed_as_in_the_folder(pack, tmp_path, line):
    packed = manilock.pin("packed", pack(LINKS + line))
    assert (packed.clips, packed.version) == (20, manilock.pin("loose", tmp_path / "c").version)
    assert manilock.verify("loose", source=tmp_path / "out")


@pytest.mark.parametrize(
    "odd", ["ln -s gone", "ln -s odd", "ln -s /etc/passwd", "ln -s ../../c/protocol.txt", "mkfifo"]
)
def test_a_member_with_no_content_can_be_left_out(pack, odd):
    source = pack(f"{odd} c/odd; tar czf out/a.tgz c")
    assert "c/odd in a.tgz: it is neither a file nor a link to one" in refusal(source)
    assert manilock.pin("lab", source, exclude="odd").clips == 8
    assert manilock.verify()


def test_links_that_multiply_are_refused(pack):
    links = "for n in {1..30}; do mkdir c/$n; ln -s ../$((n+1)) c/$n/a; ln -s a c/$n/b; done; "
    assert "too many paths" in refusal(pack(links + "tar cf out/a.tar c"))


def zip_with_name(raw, unicode_name=None, crc_of=None):
    entry = zipfile.ZipInfo("#" * len(raw))
    if unicode_name:
        field = struct.pack("<BI", 1, zlib.crc32(crc_of or raw)) + unicode_name.encode()
        entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    return zipped([(entry, clip(0))], zipfile.ZIP_STORED).replace(b"#" * len(raw), raw)


@pytest.mark.parametrize(
    ("archive", "path"),
    [
        (zip_with_name("café.wav".encode("cp437")), "café.wav"),
        (zip_with_name("café.wav".encode()), "café.wav"),
        (zip_with_name("说明.wav".encode("gbk"), "说明.wav"), "说明.wav"),
        (zip_with_name("表.wav".encode("shift_jis"), "表.wav"), "表.wav"),
        (zip_with_name(b"__.wav", "说明.wav"), "说明.wav"),
        (zip_with_name(b"renamed.wav", "说明.wav", b"__.wav"), "renamed.wav"),
    ],
    ids=["cp437", "unmarked utf-8", "gbk", "backslash byte", "stand-in", "stale field"],
)
def test_names_in_a_zip(project, tmp_path, archive, path):
    made = manilock.pin("lab", write(tmp_path / "d", {"a.zip": archive}))
    assert [row["path"] for row in rows(project, made.manifest)] == [path]
    assert manilock.verify(source=write(tmp_path / "unpacked", {path: clip(0)}))


def test_a_name_in_a_tar_that_is_not_utf8(project, tmp_path):
    source = write(tmp_path / "d", {"a.tar": tarred(FILES | {"caf\udce9.txt": "x"})})
    assert r"'caf\udce9.txt' in a.tar is not UTF-8" in refusal(source)
    assert manilock.pin("lab", source, exclude="caf*").clips == 8
    assert manilock.verify()


def test_a_folder_of_zips_is_listed_once(project, tmp_path, monkeypatch):
    source = write(tmp_path / "d", {f"{n}.zip": zipped({f"{n}.wav": clip(n)}) for n in range(30)})
    listed = []
    for name in ("listdir", "scandir"):
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda p, real=real: listed.append(str(p)) or real(p))
    assert manilock.pin("lab", source, bytes_only=True).clips == 30
    assert sum(folder.startswith(str(source)) for folder in listed) < 5


@pytest.mark.parametrize("glob", [{"include": "*.wav"}, {"include": "wav"}, {"exclude": "*.txt"}])
@pytest.mark.parametrize("form", ["folder", "zip"])
def test_a_protocol_is_pinned_whatever_the_globs_leave_out(project, tmp_path, form, glob):
    files = FILES | {"notes.txt": "x"}

    def store(files):
        if form == "zip":
            return write(tmp_path, {"a.zip": zipped(under("LA", files))}) / "a.zip"
        return write(tmp_path / "d", files)

    made = pin("lab", store(files), **glob)
    assert made.version == pin("plain", write(tmp_path / "plain", FILES)).version
    assert manilock.verify("lab")
    assert manilock.diff("lab").same
    store(files | {"protocol.txt": FILES["protocol.txt"].replace("bonafide", "spoof")})
    assert [problem.kind for problem in manilock.verify("lab").pins[0].problems] == ["changed"]


def test_a_glob_for_clips_reaches_into_the_archives_of_a_folder(project, tmp_path):
    source = write(tmp_path / "d", {"a.zip": zipped(FILES | {"x.flac": clip(0, "FLAC")})})
    assert pin("lab", source, include="*.wav").counts.unlisted == 0
    write(source, {"b.zip": zipped({"new.wav": clip(0)})})
    assert [problem.path for problem in manilock.verify().pins[0].problems] == ["new.wav"]


def test_a_recipes_protocol_is_pinned_despite_include(project, tmp_path):
    files = {"0.wav": clip(0), "meta.csv": "file,speaker,label\n0.wav,Ann,spoof\n", "a.txt": "x"}
    source = write(tmp_path / "d", under("release_in_the_wild", files))
    counts = manilock.pin("in-the-wild@lab", source, include="*.wav", partial=True).counts
    assert (counts.labels, counts.sidecars) == ({"spoof": 1}, 1)
    assert manilock.verify()


@pytest.mark.parametrize("where", ["archive", "server"])
def test_a_kaldi_folder_keeps_its_labels_despite_include(project, tmp_path, web, where):
    files = {"a.wav": clip(0), "wav.scp": b"u a.wav\n", "utt2label": b"u spoof\n", "x.txt": b"x"}
    web.publish(7, files)
    archive = write(tmp_path, {"a.tar": tarred(files)}) / "a.tar"
    source = archive if where == "archive" else "zenodo:7"
    counts = manilock.pin("lab", source, protocol="wav.scp", include="*.wav").counts
    assert (counts.labels, counts.sidecars) == ({"spoof": 1}, 2)
    assert manilock.verify()


def test_a_glob_still_chooses_among_protocols(project, tmp_path):
    source = write(tmp_path / "d", under("dev", labelled(2)) | under("train", FILES))
    assert pin("lab", source, include="dev").clips == 2


def test_a_protocol_on_a_server_is_downloaded_despite_include(cli, web, move_house):
    files = {name.removeprefix("wav/"): data for name, data in FILES.items()}
    web.publish(7, files | {"protocol.txt": FILES["protocol.txt"].encode(), "big.bin": b"x"})
    made = cli.json("pin", "lab", "zenodo:7", "--include", "*.wav", "--protocol", "protocol.txt")
    assert (made["counts"]["labels"]["spoof"], made["counts"]["sidecars"]) == (5, 1)
    move_house()
    cli("fetch")
