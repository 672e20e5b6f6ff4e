"""Each built-in recipe, on a stand-in with the published layout."""

import json
import tomllib
import zipfile

import pytest
from msgspec.structs import replace
from support.corpora import (
    clip,
    dfadd_benchmark,
    dfadd_clips,
    dfadd_folder,
    labelled,
    rows,
    shard,
    split_zip,
    write,
    zipped,
)
from support.schemas import check_schema

import manilock
from manilock.project.recipes import built_in_recipes, bundled_folder, find_recipe

VOCODERS = ["diffwave", "melgan", "parallel_wave_gan", "wavegrad", "wavenet", "wavernn"]


def stand_in(tmp_path, name, files):
    """A zip is much quicker to make than 100,000 files, and nothing here is decoded."""
    return write(tmp_path, {name: zipped(files, zipfile.ZIP_STORED)}) / name


def benchmark(tmp_path, records):
    columns = {
        "path": [path for path, *_ in records],
        "audio": [{"bytes": data, "path": path} for path, data, *_ in records],
        "label": [label for _, _, label, _ in records],
        "notes": [json.dumps(notes) for *_, notes in records],
    }
    return write(tmp_path / "benchmark", {"data/test-00000-of-00001.parquet": shard(columns)})


def described(project, made, *fields):
    return {
        tuple(row[f] for f in ("id", *fields)) for row in rows(project, made.manifest) if row["id"]
    }


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("ASVspoof19", "asvspoof19"),
        ("asvspoof2019-la", "asvspoof19"),
        ("ADD22", "add22"),
        ("itw", "in-the-wild"),
        ("In_The_Wild", "in-the-wild"),
        ("LibriSeVoc", "librisevoc"),
        ("DFADD", "dfadd"),
    ],
)
def test_common_spellings(spelling, name):
    assert find_recipe(spelling).name == name


def test_built_in_recipes_fit_the_schema_and_their_counts_add_up():
    for file in bundled_folder("manifests/recipes").iterdir():
        check_schema(tomllib.loads(file.read_text("utf-8")), "recipe")
    for fact in (fact for recipe in built_in_recipes() for fact in recipe.published):
        if len(fact.labels) > 1 and fact.clips:
            assert sum(fact.labels.values()) == fact.clips
            assert sum(fact.attacks.values()) in (0, fact.labels["spoof"])


def test_asvspoof19_at_full_size(project, tmp_path, shared):
    files = {}
    for protocol in (shared / "data/protocols").glob("ASVspoof2019.*"):
        split = protocol.name.split(".")[3]
        files[f"LA/ASVspoof2019_LA_cm_protocols/{protocol.name}"] = protocol.read_bytes()
        for id in protocol.read_text().split()[1::5]:
            files[f"LA/ASVspoof2019_LA_{split}/flac/{id}.flac"] = id
    for split, extra in (("dev", 142), ("eval", 696)):
        files |= {
            f"LA/ASVspoof2019_LA_{split}/flac/LA_{split[0].upper()}_A{n:07}.flac": "x"
            for n in range(extra)
        }
    archive = stand_in(tmp_path, "LA.zip", files)

    whole = manilock.pin("asvspoof19", archive, bytes_only=True)
    assert whole.counts.splits == {"train": 25_380, "dev": 24_844, "eval": 71_237}
    assert whole.counts.unlisted == 838
    assert whole.departures == ("LA.zip does not have the published size or checksum",)
    selection = {"split": "train", "where": "attack!=A05", "exclude_sample": "600:label=bonafide"}
    assert manilock.pin("asvspoof19@fit", archive, bytes_only=True, **selection).clips == 20_980


def test_asvspoof19_ids_are_equal_across_renditions(project, tmp_path):
    files = {
        "ASVspoof2019_LA_eval/flac/LA_E_2834763.flac": clip(1),
        "ASVspoof2019.LA.cm.eval.trl.txt": "LA_0039 LA_E_2834763 - A11 spoof\n",
    }
    official = manilock.pin("asvspoof19", write(tmp_path / "LA", files), partial=True)
    assert (
        "ASVspoof2019.LA.cm.eval.trl.txt does not have the published SHA-256" in official.departures
    )
    notes = {"utterance_id": "LA_E_2834763", "speaker_id": "LA_0039", "subset": "eval"}
    shards = benchmark(tmp_path, [("LA_E_2834763.flac", clip(1), 1, notes)])
    copy = manilock.pin("asvspoof19@copy", shards, partial=True)
    assert described(project, copy, "label", "split", "speaker") == described(
        project, official, "label", "split", "speaker"
    )
    protocol = tmp_path / "LA/ASVspoof2019.LA.cm.eval.trl.txt"
    assert (
        manilock.pin("asvspoof19@full", shards, protocol=protocol, partial=True).digest
        == official.digest
    )


def librisevoc_files(bases):
    files = {f"LibriSeVoc/gt/{base}.wav": base for base in bases}
    return files | {f"LibriSeVoc/{v}/{base}_gen.wav": v + base for v in VOCODERS for base in bases}


def test_librisevoc_at_full_size_with_lists_by_url_or_from_the_user(
    project, tmp_path, shared, web, move_house
):
    lists = {
        split: shared / f"data/protocols/librisevoc.{split}.txt"
        for split in ("train", "dev", "test")
    }
    bases = [name[:-4] for file in lists.values() for name in file.read_text().split()]
    archive = stand_in(tmp_path, "LibriSeVoc.zip", librisevoc_files(bases))
    recipe = find_recipe("librisevoc")
    on_loopback = tuple(
        replace(rule, url=f"{web.url}/{rule.path}") for rule in recipe.rules.protocols
    )
    recipe = replace(recipe, rules=replace(recipe.rules, protocols=on_loopback))
    options = {"recipe": recipe, "split": "test", "bytes_only": True}

    web.files["/test.txt"] = b"another list\n"
    with pytest.raises(manilock.SourceError, match=r"your own copy of test\.txt with --protocol"):
        manilock.pin("librisevoc", archive, **options)
    web.files["/test.txt"] = lists["test"].read_bytes()
    made = manilock.pin("librisevoc", archive, **options)
    assert (made.clips, made.counts.labels, made.departures) == (
        18_487,
        {"bonafide": 2641, "spoof": 15_846},
        (),
    )
    own = manilock.pin("librisevoc@own", archive, protocol=lists["test"], **options)
    assert (own.digest, own.counts.unlisted) == (made.digest, 0)


def test_librisevoc_ids_are_equal_across_renditions(project, tmp_path):
    base = "27_123349_000012_000013"
    root = write(tmp_path / "folder", librisevoc_files([base]) | {"test.txt": f"{base}.wav\n"})
    official = manilock.pin("librisevoc", root, split="test", partial=True, bytes_only=True)
    records = [(f"gt/{base}.wav", base.encode(), 0, {})]
    records += [(f"{v}/{base}_gen.wav", (v + base).encode(), 1, {}) for v in VOCODERS]
    assert (
        manilock.pin("librisevoc@b", benchmark(tmp_path, records), partial=True).digest
        == official.digest
    )
    assert (f"melgan/{base}", "27", "melgan") in described(project, official, "speaker", "attack")


def test_in_the_wild_at_full_size(project, tmp_path, shared):
    labels = dict(
        map(str.split, (shared / "data/protocols/in_the_wild.labels.txt").read_text().splitlines())
    )
    meta = "".join(
        f"{name},Speaker One,{label.replace('bonafide', 'bona-fide')}\n"
        for name, label in labels.items()
    )
    files = {f"release_in_the_wild/{name}": name for name in labels}
    archive = stand_in(
        tmp_path, "itw.zip", files | {"release_in_the_wild/meta.csv": "file,speaker,label\n" + meta}
    )
    made = manilock.pin("itw", archive, bytes_only=True)
    assert (made.counts.labels, made.departures) == ({"bonafide": 19_963, "spoof": 11_816}, ())


def test_in_the_wild_needs_its_labels_and_has_one_id_a_clip(project, tmp_path):
    root = write(tmp_path / "folder", {"0.wav": clip(0)})
    with pytest.raises(manilock.InputError, match=r"meta\.csv was expected in"):
        manilock.pin("itw", root, partial=True)
    write(root, {"meta.csv": "file,speaker,label\n0.wav,Speaker One,bona-fide\n"})
    shards = benchmark(
        tmp_path, [("0.wav", clip(0), 0, {"utterance_id": "ITW_0", "speaker": "Speaker One"})]
    )
    assert (
        manilock.pin("itw@b", shards, partial=True).digest
        == manilock.pin("itw", root, partial=True).digest
    )


def test_add22_from_a_split_zip_on_zenodo(project, web):
    names = [f"ADD_E1_{number:08}.wav" for number in range(3)]
    labels = "".join(
        f"{name} {label}\n" for name, label in zip(names, ["genuine", "fake", "fake"], strict=True)
    )
    parts = split_zip("track1test", {f"track1test/{name}": clip(name) for name in names}, 500)
    web.publish(10843991, parts | {"track1_label.txt": labels.encode()})
    with pytest.raises(manilock.InputError, match=r"lacks 109,196 clips.*--partial"):
        manilock.pin("ADD22")
    made = manilock.pin("ADD22", partial=True)
    assert (made.revision, made.counts.labels) == ("10843991", {"bonafide": 1, "spoof": 2})


def test_missing_clips_stop_a_pin_and_other_departures_are_shown(cli, tmp_path):
    clips = dfadd_clips(full=True)
    files = dfadd_folder(clips)
    short = stand_in(tmp_path, "short.zip", dict(list(files.items())[:-2]))
    with pytest.raises(manilock.InputError, match="lacks 2 clips: it has 3,753 clips in test"):
        manilock.pin("dfadd", short)
    assert manilock.pin("dfadd@matcha", short, where="attack=matcha").clips == 600

    extra = {"DATASET_VCTK_BONAFIDE/test/p227_999.wav": clip(1, rate=8000)}
    assert manilock.pin("dfadd", stand_in(tmp_path, "long.zip", files | extra)).departures == (
        "3,756 clips in test, against 3,755 published",
        "756 bonafide clips in test, against 755 published",
        "1 clip with 8,000 Hz, against 16,000 published",
    )
    said = cli("show", "dfadd").stdout
    for words in ("against 3,755 published", "2025-04-07", "unconfirmed", "207,955", "VCTK"):
        assert words in said


def test_dfadds_two_renditions_in_one_repository(cli, hub):
    clips = dfadd_clips()
    columns = {
        "audio": [{"bytes": data, "path": name} for _, name, data in clips],
        "audio_name": [name for _, name, _ in clips],
        "label": ["real" if folder == "VCTK_BONAFIDE" else "spoofed" for folder, _, _ in clips],
    }
    files = {
        f"DATASET_{folder}.zip": zipped(dfadd_folder([c for c in clips if c[0] == folder]))
        for folder, _, _ in clips
    }
    files["data/test-00000-of-00002.parquet"] = shard(columns)
    hub.commit("datasets/isjwdu/DFADD", files, commit="dfc1eeab3cb0068db8e87a2b89a1ebd103665b1f")
    hub.commit("datasets/lab/copy", dfadd_benchmark(clips))
    made = [
        cli.json("pin", f"dfadd@{name}", "--partial") for name in ("authors", "authors-parquet")
    ]
    made.append(cli.json("pin", "dfadd@copy", "hf://datasets/lab/copy", "--partial"))
    assert len({one["digest"] for one in made}) == 1
    assert (
        "several renditions" in cli("pin", "dfadd@x", "hf://datasets/isjwdu/DFADD", status=2).stderr
    )


OWN = """
name = "mine"
[[published]]
clips = 6
[[rules.patterns]]
regex = 'c(?P<number>\\d+)$'
set = { id = "clip-$number", licence = "CC0" }
[[rules.protocols]]
path = "protocol.txt"
"""


def test_a_users_own_recipe_is_kept_in_the_lock(project, tmp_path):
    file = write(tmp_path, {"mine.toml": OWN}) / "mine.toml"
    made = manilock.pin("mine", write(tmp_path / "c", labelled()), recipe=file)
    assert ("clip-1", "spoof", "CC0") in described(project, made, "label", "licence")
    file.unlink()
    assert manilock.pin("mine", update=True, reason="nothing").status == "unchanged"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "clips = 6",
            'clips = "six"',
            r"Expected `int \| null`, got `str` - at `published\[0\]\.clips`",
        ),
        ("path =", "file =", r"unknown field `file` - at `rules\.protocols\[0\]`"),
        ("$number", "$count", r"`set\.id` uses a group .* at `rules\.patterns\[0\]`"),
        ("d+)", "d+", "`regex` is not a regular expression"),
        ('name = "mine"', "", "missing required field `name`"),
        ("[[published]]", "[[published", "not valid TOML"),
    ],
)
def test_a_recipes_fault_is_named(project, tmp_path, old, new, message):
    file = write(tmp_path, {"mine.toml": OWN.replace(old, new)}) / "mine.toml"
    with pytest.raises(manilock.InputError, match=message):
        manilock.pin("mine", tmp_path, recipe=file)
