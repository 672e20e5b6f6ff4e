"""FLAC files that readers disagree on, through every command that reads audio."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from support import flac
from support.corpora import write

import manilock

REAL_CLIPS = Path(__file__).parents[3] / "shared/data/corpus-clips/asvspoof2021-df"
SAMPLES = {
    "fine": flac.overflowing(peak=0.5),
    "once": flac.overflowing(blocks=13),
    "wild": flac.overflowing(blocks=14, peak=7.11),
}
FILES = {
    f"{name}.flac": flac.metadata(samples, md5=b"\1" * 16 if name == "wild" else None)
    + b"".join(flac.frames(samples))
    for name, samples in SAMPLES.items()
}
EXPECTED = {name: flac.wrapped(samples[:, 0]) / 2**15 for name, samples in SAMPLES.items()}


def loaded(name, **options):
    return {clip.id: clip.audio.ravel().tolist() for clip in manilock.load(name, **options)}


def as_lists(audio, length=None):
    return {name: samples[:length].tolist() for name, samples in audio.items()}


@pytest.mark.parametrize("container", ["folder", "data.zip", "data.parquet"])
def test_they_pin_and_load_from_any_container(project, tmp_path, container):
    source = write(tmp_path / "folder", FILES).with_name(container)
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name, data in FILES.items():
            archive.writestr(name, data)
    rows = [{"audio": {"path": name, "bytes": data}} for name, data in FILES.items()]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "data.parquet")
    result = manilock.pin("df", source)
    assert (result.counts.undecodable, result.counts.readers_disagree) == (0, 2)
    marks = pq.ParquetFile(result.manifest).read()["readers_disagree"].to_pylist()
    assert marks[:3] == [None, True, True]
    manilock.pin("bytes", source, bytes_only=True)
    assert loaded("df") == loaded("bytes") == as_lists(EXPECTED)
    manilock.pin("short", source, transform="crop:500")
    assert loaded("short") == as_lists(EXPECTED, 500)


def test_each_command_says_so_and_an_export_has_the_same_samples(cli, project, tmp_path):
    source = write(tmp_path / "data", FILES)
    for words in (
        ("pin", "df", source),
        ("show", "df"),
        ("export", "df", "--format", "lhotse", "-o", "cuts.jsonl"),
    ):
        assert "Readers disagree on 2 FLAC clips" in cli(*words).stdout
    findings = {finding.kind: finding for finding in manilock.audit("df").findings}
    assert findings["readers-disagree"].ids == ("once", "wild")
    assert "undecodable" not in findings
    manilock.pin("plain", source, transform="mono")
    cli("fetch", "plain", "--to", tmp_path / "wav", "--apply")
    written = {file.stem: soundfile.read(file)[0] for file in tmp_path.glob("wav/**/*.wav")}
    assert as_lists(written) == as_lists(EXPECTED)
    assert manilock.diff("df", tmp_path / "wav").counts.repacked == 3


def test_a_pin_that_recorded_one_as_undecodable_loads_and_updates(project, tmp_path):
    """The fixture is a pin of `FILES` with a manifest of format 1. Never regenerate it."""
    fixture = Path(__file__).parents[1] / "fixtures/undecodable-flac"
    shutil.copytree(fixture, project, dirs_exist_ok=True)
    assert manilock.link("df", write(tmp_path / "data", FILES)).ok
    old = manilock.pin("df")
    assert (old.status, old.counts.undecodable) == ("unchanged", 1)
    assert loaded("df") == as_lists(EXPECTED)
    with pytest.raises(manilock.InputError, match="pin --update"):
        manilock.export("df", format="lhotse", output="cuts.jsonl")
    (tmp_path / "wav").mkdir()
    for name, samples in EXPECTED.items():
        soundfile.write(tmp_path / f"wav/{name}.wav", samples, 16_000, "FLOAT")
    assert manilock.diff("df", tmp_path / "wav").counts.repacked == 3

    new = manilock.pin("df", update=True, reason="Decode again")
    assert (new.status, new.digest, new.version) == ("updated", old.digest, old.version)
    assert (new.counts.undecodable, new.counts.readers_disagree) == (0, 2)
    assert manilock.pin("df", update=True, reason="And again").status == "unchanged"
    assert manilock.check().ok


@pytest.mark.skipif(
    not (REAL_CLIPS.is_dir() and shutil.which("ffmpeg")), reason="needs ffmpeg and ../shared/data"
)
def test_real_clips_load_as_ffmpeg_decodes_them(project):
    assert manilock.pin("df", REAL_CLIPS).counts.readers_disagree == 8
    for clip in manilock.load("df"):
        command = [
            "ffmpeg",
            "-v",
            "error",
            "-i",
            REAL_CLIPS / f"{clip.id}.flac",
            "-f",
            "f32le",
            "-",
        ]
        assert clip.audio.tobytes() == subprocess.check_output(command)
