"""A transform in the lock, and what the verbs learn from it."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pytest
import soundfile
import soxr
from msgspec.structs import replace
from support.corpora import labelled, write
from support.waveforms import encoded, later_soxr, noise

import manilock
from manilock.commands.diff.transforms import pairs_equal_after_transform
from manilock.commands.shared.rendition import open_stored
from manilock.commands.shared.transform import (
    resolve_transform,
    transform_differences,
    transform_problems,
    transform_warnings,
)
from manilock.model.base import to_builtins
from manilock.model.transform import Transform
from manilock.project.project import Project
from manilock.scan.transformed_audio import write_clips
from manilock.scan.workers import Workers


def pinned(name, files, transform, **options):
    manilock.pin(name, write(f"data/{name}", files), transform=transform, **options)
    return open_stored(name, Project.find(None))


def test_the_lock_states_every_default_and_the_libraries(cli, project):
    write("data", labelled())
    bare = cli.json("pin", "mine", "data")
    chained = cli.json("pin", "mine@8k", "data", "--transform", "resample:8000")
    assert (bare["digest"], bare["version"] == chained["version"]) == (chained["digest"], False)
    locked = tomllib.loads((project / "manilock.lock").read_text())["pins"]["mine@8k"]["transform"]
    assert locked["steps"] == [{"step": "resample", "rate": 8000, "method": "soxr_hq"}]
    assert set(locked["libraries"]) == {"soxr", "libsoxr"}
    assert (
        "no step or preset '16 kHz'"
        in cli("pin", "x", "data", "--transform", "16 kHz", status=2).stderr
    )


def test_every_way_to_write_a_chain_gives_the_same_steps(project):
    steps = '{step = "mono"}, {step = "resample", rate = 16000, method = "polyphase"}'
    write(".", {"t.toml": f"steps = [{steps}]"})
    texts = ["speech-spoof-bench", "t.toml", "mono, resample:method=polyphase:rate=16000"]
    assert len({resolve_transform(text).steps for text in texts}) == 1
    chain = resolve_transform("aasist,gain:-3.5,normalise:rms,requantise")
    assert resolve_transform(str(chain)) == chain == msgspec.convert(to_builtins(chain), Transform)
    assert resolve_transform("none") is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no step or preset ''"),
        ("resample", "missing required field `rate`"),
        ("resample:16000:best", "Invalid enum value 'best'.*kaiser_best"),
        ("crop:0", ">= 1"),
        ("pad:99999999999", "<= 67108864"),
        ("gain:nan", "at `db`"),
        ("mono:1", "one value too many"),
        ("crop:5:length=6", "one value too many"),
        ("crop:5:size=6", "unknown field `size`"),
        ("mel:fmax=8000,mono", "Put mel last"),
        ("mel:fmin=9000:fmax=8000", "not below"),
        ("resample:16000,codec:mp3:320", "mp3 at 16000 Hz takes 8, 16"),
        ("mono," * 40 + "mono", "41 steps"),
        ("absent.toml", "Cannot read absent.toml"),
        ("broken.toml", "not valid TOML"),
        ("other.toml", "must hold `steps`"),
    ],
)
def test_a_bad_chain_is_refused(project, text, words):
    write(".", {"broken.toml": "steps = [", "other.toml": "rate = 16000"})
    with pytest.raises(manilock.ManilockError, match=words):
        resolve_transform(text)


@pytest.mark.parametrize(
    "edit",
    [
        {"steps": [{"step": "shell"}]},
        {"steps": [{"step": "resample", "rate": 10**9}]},
        {"probes": []},
        {"probes": [{"step": 1, "tolerance": 9.0, "output": "1" + " 0.0000000" * 4}]},
        {"probes": [{"step": 1, "tolerance": 0.0, "output": "1 nan nan nan nan"}]},
        {"libraries": {"soxr": "\x1b[2J"}},
    ],
)
def test_a_locked_transform_is_validated(edit):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(to_builtins(resolve_transform("resample:8000")) | edit, Transform)


def checked_with(library_folder="", **variables):
    """Check the pin's transform in a new interpreter, which says what it had to import."""
    script = (
        "import sys\n"
        "from manilock.commands.shared.transform import transform_problems as problems\n"
        "from manilock.project.project import Project; project = Project.find(None)\n"
        "for problem in problems(project.pins()['mine'].transform, project):\n"
        "    print(f'{problem.kind=}', problem.detail, problem.expected, problem.found)\n"
        "print('probed' if 'manilock.transforms.probes' in sys.modules else 'skipped')"
    )
    path = os.pathsep.join(filter(None, [library_folder, os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path} | variables
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


def test_an_upgrade_fails_only_if_it_changes_the_output(project, tmp_path):
    locked = pinned("mine", labelled(), "mono,resample:8000").pin.transform
    assert checked_with() == "skipped\n"

    changed = later_soxr(tmp_path / "changed", "'VHQ'")
    for _ in range(2):
        said = checked_with(changed)
        assert "kind='transform'" in said
        assert "step 2 (resample:rate=8000:method=soxr_hq)" in said
        assert f"locked with soxr {locked.libraries['soxr']}," in said
        assert "with soxr 99.0," in said
    assert "does not run (ZeroDivisionError" in checked_with(later_soxr(tmp_path / "bad", "1 / 0"))

    # Without vector instructions, soxr rounds as it might on another processor.
    harmless = later_soxr(tmp_path / "harmless")
    assert set(checked_with(harmless, SOXR_USE_SIMD="0").split()) == {"resampling", "probed"}
    assert checked_with(harmless) == "skipped\n"


def test_differences_name_steps_backends_and_versions(project):
    a, b = map(resolve_transform, ("mono,resample:24000,pad:9", "resample:24000:polyphase,pad:9"))
    only, other = transform_differences(a, b)
    assert only == "Only A has step 1: mono"
    assert f"soxr {a.libraries['soxr']}" in other
    assert f"scipy {b.libraries['scipy']}" in other
    assert transform_differences(a, a) == transform_differences(None, None) == ()
    assert transform_differences(None, b) == (f"Only B has a transform: {b}",)

    later = replace(a, libraries=a.libraries | {"soxr": "0.1"})
    assert transform_differences(a, later) == ()
    later = replace(later, probes=(a.probes[0], replace(b.probes[0], step=2)))
    (line,) = transform_differences(a, later)
    assert "gives different output" in line
    assert "B has soxr 0.1" in line
    assert [problem.kind for problem in transform_problems(later, Project(project))] == [
        "transform"
    ]


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ("mono,resample:16000,mel", []),
        ("mono,aasist", ["For 1 clip, the loader ignores the rate: 44,100 Hz is taken for 16,000"]),
        ("resample:16000", ["For 1 clip, the model gets 2 channels"]),
        ("mono,resample:22050", ["For 2 clips, upsampling from 16,000 to 22,050 Hz"]),
        ("mono,resample:22050,mel", ["upsampling", "11,025 Hz, but there is no sound above 8,000"]),
        ("channel:1,resample:8000", ["For 2 clips, channel:index=1 will fail"]),
        ("mono,codec:opus", ["For 1 clip, codec:format=opus:kbps=64 will fail", "Add a resample"]),
    ],
)
def test_warnings(project, chain, expected):
    files = {f"{n}.wav": encoded(noise(99, seed=n)) for n in range(2)}
    side = pinned("mine", files | {"wide.wav": encoded(noise(99, 2), 44_100)}, None)
    warnings = transform_warnings(resolve_transform(chain), side.manifest)
    assert len(warnings) == len(expected)
    assert all(words in warning for words, warning in zip(expected, warnings, strict=True))


def test_a_pin_with_no_rates_says_that_it_was_not_checked(project):
    side = pinned("mine", labelled(), "aasist", bytes_only=True)
    assert transform_warnings(side.pin.transform, side.manifest) == [
        "The transform was not checked against 6 clips with no known rate."
    ]


@pytest.mark.parametrize("chain", ["aasist", "resample:8000,crop:32000"])
def test_a_change_past_the_crop_is_the_same_after_the_chain(project, chain):
    samples = noise(70_000)
    late, early = samples.copy(), samples.copy()
    late[64_600:] = 0
    early[63_000] += 2**-15
    others = {f"late{n}": late for n in range(34)} | {"early": early, "edited": late}
    a = pinned("a", {f"{id}.wav": encoded(samples) for id in others}, chain)
    b = pinned("b", {f"{id}.wav": encoded(other) for id, other in others.items()}, None)
    write("data/b", {"edited.wav": encoded(samples)})
    pairs = [(id, id) for id in [*others, "absent"]]
    with Workers(2) as workers:
        assert pairs_equal_after_transform(a, b, pairs, workers) == set(pairs[:34])
        assert pairs_equal_after_transform(b, b, pairs, workers) == set()


def written(side, folder, jobs=1, items=None):
    with Workers(jobs) as workers:
        return write_clips(side.pin, side.manifest, items or side.audio(), folder, workers)


@pytest.mark.parametrize(("end", "subtype"), [("gain:20", "FLOAT"), ("requantize", "PCM_16")])
def test_written_audio_is_what_load_gives_and_repeats(project, end, subtype):
    files = {f"{n % 2}/take.{n}.wav": encoded(noise(999, 1 + n % 2, n)) for n in range(40)}
    side = pinned("mine", files, f"resample:8000,{end}")
    paths = written(side, "one")
    assert paths == written(side, "two", 2) == written(side, "one") == {p[:-4]: p for p in files}
    for clip in manilock.load("mine"):
        one, two = (project / folder / paths[clip.id] for folder in ("one", "two"))
        assert one.read_bytes() == two.read_bytes()
        assert (soundfile.info(one).subtype, soundfile.info(one).samplerate) == (subtype, 8000)
        np.testing.assert_array_equal(soundfile.read(one, dtype="float32")[0], clip.audio)
    assert manilock.pin("child", "one").counts.undecodable == 0


def test_writing_stays_in_its_folder_and_replaces_nothing(project):
    files = {"a/x.wav": encoded(noise(99)), "b/y.wav": encoded(noise(98))}
    side = pinned("mine", files, "gain:-6")
    with pytest.raises(manilock.UsageError, match="holds something else"):
        written(side, "data/mine")
    assert manilock.verify("mine")

    for folder in ("out", "elsewhere"):
        (project / folder).mkdir()
    (project / "out" / "b").symlink_to(project / "elsewhere")
    with pytest.raises(manilock.UsageError, match="outside"):
        written(side, "out")
    item = side.audio()["a/x"]
    for id in ("../x", str(project / "x"), "a//x"):
        table = side.manifest.table.slice(0, 1).set_column(0, "id", [[id]])
        with pytest.raises(manilock.InputError, match="not a plain path"):
            written(replace(side, manifest=type(side.manifest)(table)), "out", items={id: item})
    assert [path for path in project.rglob("*.wav") if "mine" not in path.parts] == []

    with pytest.raises(manilock.UsageError, match="mel spectrogram"):
        written(pinned("mel", files, "mel:fmax=8000"), "out")


def test_diff_names_the_steps_and_marks_what_the_chain_makes_the_same(cli, tmp_path):
    sounds = np.random.default_rng(0).integers(-9000, 9000, (2, 16_000), np.int16)
    changed = np.concatenate([sounds[0, :12_000], sounds[1, 12_000:]])
    for name, samples in (("a", sounds[0]), ("b", changed)):
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "x.wav", samples, 16_000)
        cli("pin", name, tmp_path / name, "--transform", "crop:8000")
    (entry,) = cli.json("diff", "a", "b", status=1)["clips"]
    assert entry["same_after_transform"]

    assert "Transform" in cli("pin", "a", "--transform", "crop:9000", status=1).stderr
    cli("pin", "c", tmp_path / "a", "--transform", "resample:48000")
    assert "adds nothing" in cli("show", "c").stdout
    different = cli.json("diff", "a", "c", status=1)
    assert (different["clips"], bool(different["transform"])) == ([], True)


def test_apply_makes_a_rendition_that_names_its_parent(cli, tmp_path):
    root = write(tmp_path / "corpus", labelled())
    cli(
        "pin",
        "lab",
        root,
        "--protocol",
        "protocol.txt",
        "--transform",
        "resample:8000",
        "--licence",
        "CC0",
    )
    words = ("fetch", "lab", "--to", tmp_path / "phone", "--apply", "--condition", "recompressed")
    assert cli.json(*words)["pins"][0]["derived"]["name"] == "lab@applied"
    assert cli.json(*words)["pins"][0]["derived"]["status"] == "unchanged"
    origin = manilock.show("lab@applied").pin.origin
    assert (origin["parent"], origin["parent_version"]) == ("lab", manilock.show("lab").version)
    assert "8000" in origin["chain"].replace(",", "")
    for parent, child in zip(manilock.load("lab"), manilock.load("lab@applied"), strict=True):
        assert (child.id, child.label, child.condition) == (parent.id, parent.label, "recompressed")
        np.testing.assert_array_equal(child.audio, parent.audio)
    cli("verify")
    cli("fetch", "lab", "--to", root, "--apply", "--as", "x", status=2)


def test_verify_and_run_fail_when_a_library_gives_other_output(cli, tmp_path):
    cli("pin", "lab", write(tmp_path / "corpus", labelled()), "--transform", "resample:8000")
    release = (
        "import soxr\nreal = soxr.resample\nsoxr.resample = lambda *a, **k: real(*a[:3], 'LQ')\n"
    )
    site = write(
        tmp_path / "site",
        {"soxr-9.0.dist-info/METADATA": "Name: soxr\nVersion: 9.0\n", "sitecustomize.py": release},
    )
    shutil.copytree(Path(soxr.__file__).parent, site / "soxr")
    upgraded = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
    (problem,) = cli.json("verify", status=1, env=upgraded)["pins"][0]["problems"]
    assert (problem["kind"], "soxr 9.0" in problem["detail"]) == ("transform", True)
    cli("run", "--", "true", status=1, env=upgraded)
    cli(
        "pin",
        "lab",
        "--transform",
        "resample:8000",
        "--update",
        "--reason",
        "new soxr",
        env=upgraded,
    )
    cli("verify", env=upgraded)
