"""ASVspoof 2021 and ASVspoof 5: several archives, a key from elsewhere, and the Hub's copies."""

import gzip
import hashlib
import shutil
import tarfile
from pathlib import Path

import pytest
from support.asvspoof import (
    ASV_KEY,
    DF_KEYS,
    DF_ROWS,
    FIVE_ROWS,
    LA_ROWS,
    df_parts,
    five_archives,
    hub_copy,
    la_audio,
    la_keys,
    la_row,
    packed,
    recipe_with_key_at,
    text,
    unpacked,
)
from support.corpora import rows, tarred, write
from support.score_files import csv_rows

import manilock
from manilock.project.recipes import find_recipe

LA_ARCHIVE, LA_KEYS, KEY = (
    "ASVspoof2021_LA_eval.tar.gz",
    "LA-keys-full.tar.gz",
    "trial_metadata.txt",
)
KEY_ARCHIVE = tarred(la_keys(), "gz")


@pytest.fixture
def la_recipe(web, tmp_path):
    """The LA recipe, with its key on the loopback server."""
    web.files[f"/asvspoof2021/{LA_KEYS}"] = KEY_ARCHIVE
    return recipe_with_key_at(web, tmp_path, "asvspoof21-la", KEY_ARCHIVE)


def pin(name, source=None, **options):
    return manilock.pin(name, source, **{"partial": True, "jobs": 1} | options)


def clips(manifest, *fields):
    found = (row for row in rows(".", manifest) if row["role"] == "clip")
    return {row["id"]: tuple(row[field] for field in fields) for row in found}


def quick_tar(files):
    """Return a .tar.gz of short texts, in a fraction of the time that `tarfile` takes."""
    template, blocks = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT), []
    fixed = sum(template[100:124]) + sum(template[136:148]) + sum(b" " * 8) + sum(template[156:])
    for path, content in files.items():
        name, size = path.encode().ljust(100, b"\0"), b"%011o\0" % len(content)
        checksum = b"%06o\0 " % (fixed + sum(name) + sum(size))
        blocks += [name, template[100:124], size, template[136:148], checksum, template[156:]]
        blocks += [content.encode(), bytes(-len(content) % 512)]
    return gzip.compress(b"".join([*blocks, bytes(1024)]), 1)


def publish_benchmark(hub, name, files):
    repository, commit = find_recipe(name).renditions["benchmark"].source[5:].split("@")
    hub.commit(repository, files, commit=commit)


def test_la_with_its_real_list_of_ids(cli, web, tmp_path, shared):
    ids = (shared / "data/protocols/ASVspoof2021.LA.cm.eval.trl.txt").read_text().split()
    # The ids are real. Their rows are made up, with the published numbers in each phase and class.
    sizes = {"eval": (14_816, 133_360), "progress": (1676, 14_788), "hidden": (1960, 14_966)}
    kinds = [(phase, n) for phase in sizes for n in (0, 1) for _ in range(sizes[phase][n])]
    key = [la_row(n, id, *kind) for n, (id, kind) in enumerate(zip(ids, kinds, strict=True))]
    keys = write(tmp_path, {LA_KEYS: tarred(la_keys(key))}) / LA_KEYS
    web.publish(4837263, {LA_ARCHIVE: quick_tar(la_audio({f"{id}.flac": id for id in ids}))})

    made = cli.json("pin", "asvspoof21-la", "--protocol", keys, "--bytes-only")
    assert made["counts"]["splits"] == {"eval": 148_176, "progress": 16_464, "hidden": 16_926}
    assert made["counts"]["labels"] == {"bonafide": 18_452, "spoof": 163_114}
    assert made["departures"] == [
        f"{LA_ARCHIVE}, {LA_KEYS} do not have the published size or checksum"
    ]
    assert clips(made["manifest"]).keys() == set(ids)


def test_la_is_downloaded_with_its_key_and_a_clone_fetches_both(cli, web, la_recipe, move_house):
    web.publish(4837263, {LA_ARCHIVE: tarred(la_audio(), "gz"), "other.tar.gz": b"x"})
    assert "lacks 148,170 clips" in cli("pin", "la", "--recipe", la_recipe, status=2).stderr
    made = cli.json("pin", "la", "--recipe", la_recipe, "--partial", "--split", "eval")
    assert clips(made["manifest"], "label", "split", "attack", "codec")["LA_E_0000001"] == (
        "spoof",
        "eval",
        "A08",
        "alaw",
    )
    move_house()
    assert "Fetched and verified" in cli("fetch").stdout
    assert Path(manilock.verify().pins[0].protocols[KEY]).name == LA_KEYS
    assert manilock.diff("la").same


def test_the_key_gives_one_pin_wherever_it_is(project, tmp_path, web, la_recipe):
    audio = write(tmp_path / "audio", la_audio())
    keys = write(tmp_path / "k", la_keys() | DF_KEYS | {LA_KEYS: KEY_ARCHIVE})
    given = [keys / LA_KEYS, keys / "keys", keys / "keys/LA/CM" / KEY]
    outside = [pin(f"asvspoof21-la@{n}", audio, protocol=file) for n, file in enumerate(given)]
    assert not web.requests
    outside.append(pin("downloaded", audio, recipe=la_recipe))
    assert len({made.version for made in outside}) == 1

    archive = {LA_ARCHIVE: tarred(la_audio(), "gz")}
    layouts = [
        la_audio() | la_keys() | DF_KEYS,
        la_audio() | {LA_KEYS: KEY_ARCHIVE},
        la_audio() | {KEY: text(LA_ROWS), f"ASV/{KEY}": ASV_KEY},
        archive | {LA_KEYS: KEY_ARCHIVE},
        archive | la_keys(),
    ]
    web.files.clear()
    shutil.rmtree(tmp_path / "cache")
    manilock.remove("downloaded")
    for n, files in enumerate(layouts):
        made = pin(f"beside{n}", write(tmp_path / f"beside{n}", files), recipe=la_recipe)
        assert (made.digest, made.notes) == (outside[0].digest, ())
    for n, files in enumerate((archive, la_audio())):
        root = write(tmp_path / f"renamed{n}", files | {"k/keys.tgz": KEY_ARCHIVE})
        made = pin(f"asvspoof21-la@renamed{n}", root, protocol=root / "k/keys.tgz")
        assert made.digest == outside[0].digest
    assert manilock.verify(jobs=1)
    assert manilock.diff(jobs=1).same
    assert manilock.diff("asvspoof21-la@2", audio, protocol=keys / LA_KEYS, jobs=1).same


def test_the_verifiers_key_is_never_taken_for_the_labels(project, tmp_path, web, la_recipe):
    root = write(tmp_path / "audio", la_audio() | {f"keys/LA/ASV/{KEY}": ASV_KEY})
    with pytest.raises(manilock.InputError, match=rf"other rows.* target .* LA/CM/{KEY}"):
        pin("la", root, recipe=la_recipe, protocol=root / "keys/LA/ASV" / KEY)
    other = write(tmp_path, {"DF-keys-full.tar.gz": tarred(DF_KEYS, "gz")}) / "DF-keys-full.tar.gz"
    with pytest.raises(manilock.InputError, match="does not hold the recipe's LA/CM/"):
        pin("la", root, recipe=la_recipe, protocol=other)
    with pytest.raises(manilock.InputError, match="no recipe says which of its files"):
        pin("la", root, protocol=other)
    assert pin("la", root, recipe=la_recipe).counts.labels == {"bonafide": 4, "spoof": 8}


def test_a_download_that_is_not_the_published_key_is_refused(project, tmp_path, web, la_recipe):
    web.files[f"/asvspoof2021/{LA_KEYS}"] = tarred(la_keys(LA_ROWS[1:]), "gz")
    with pytest.raises(manilock.SourceError, match=f"own copy of {LA_KEYS} with --protocol"):
        pin("la", write(tmp_path / "audio", la_audio()), recipe=la_recipe)


def test_a_key_in_an_archive_is_verified_and_linked(project, tmp_path, move_house):
    audio, keys = write(tmp_path / "audio", la_audio()), tmp_path / LA_KEYS
    keys.write_bytes(KEY_ARCHIVE)
    pin("asvspoof21-la", audio, protocol=keys)
    assert pin("asvspoof21-la", update=True, reason="nothing").status == "unchanged"
    keys.write_bytes(tarred(la_keys() | {"keys/README": "Issued again."}, "gz"))
    assert manilock.verify(quick=True)
    edited = [LA_ROWS[0].replace("bonafide bonafide", "A07 spoof"), *LA_ROWS[1:]]
    for data in (tarred(la_keys(edited), "gz"), KEY_ARCHIVE[:-40]):
        keys.write_bytes(data)
        assert [problem.path for problem in manilock.verify(quick=True).pins[0].problems] == [KEY]

    home = write(move_house(), la_keys() | {LA_KEYS: KEY_ARCHIVE})
    assert not manilock.link("asvspoof21-la", audio, protocol=home / "keys/LA/ASV" / KEY)
    for file in (LA_KEYS, "keys", f"keys/LA/CM/{KEY}"):
        assert manilock.link("asvspoof21-la", audio, protocol=home / file)


@pytest.mark.parametrize("fault", ["is not the one that was pinned", "404"])
def test_fetch_brings_the_audio_without_a_key_that_it_cannot_get(
    project, tmp_path, web, la_recipe, move_house, fault
):
    web.publish(4837263, {LA_ARCHIVE: tarred(la_audio(), "gz")})
    key = write(tmp_path, {KEY: text(LA_ROWS[::-1])}) / KEY
    pin("la", recipe=la_recipe, protocol=key)
    move_house()
    if fault == "404":
        del web.files[f"/asvspoof2021/{LA_KEYS}"]
    [result] = manilock.fetch().pins
    assert result.status == "incomplete"
    assert fault in result.advice
    assert manilock.link("la", protocol=key)


def test_dfs_four_archives_are_one_corpus(cli, web, tmp_path, move_house):
    archives, keys = packed(df_parts()), tarred(DF_KEYS, "gz")
    web.publish(4835108, archives)
    web.files["/asvspoof2021/DF-keys-full.tar.gz"] = keys
    recipe = recipe_with_key_at(web, tmp_path, "asvspoof21-df", keys)
    made = cli.json("pin", "df", "--recipe", recipe, "--partial")
    assert made["counts"]["splits"] == {"eval": 6, "progress": 3, "hidden": 3}

    folder = write(tmp_path / "archives", archives | {"DF-keys-full.tar.gz": keys})
    loose = write(tmp_path / "unpacked", unpacked(df_parts()))
    assert cli.json("pin", "asvspoof21-df", folder, "--partial")["digest"] == made["digest"]
    assert manilock.verify("df", source=loose)
    (folder / "ASVspoof2021_DF_eval_part02.tar.gz").unlink()
    with pytest.raises(manilock.InputError, match=r"3 of the 12 clips .* cannot be found"):
        pin("asvspoof21-df@short", folder, partial=False)
    assert pin("first", recipe=recipe, include="*part00*").clips == 3

    move_house()
    assert manilock.fetch("df")


@pytest.mark.parametrize(
    ("name", "key", "notes", "files", "fields"),
    [
        (
            "asvspoof21-la",
            LA_ROWS,
            "speaker_id utterance_id codec transmission attack_id label trim phase",
            la_audio() | la_keys(),
            ["codec", "transmission", "trim"],
        ),
        (
            "asvspoof21-df",
            DF_ROWS,
            "speaker_id utterance_id codec source attack_id label - subset vocoder",
            unpacked(df_parts()) | DF_KEYS,
            ["codec", "source", "vocoder"],
        ),
        (
            "asvspoof5",
            FIVE_ROWS["E"],
            "speaker_id utterance_id gender codec codec_id source_id attack_condition "
            "attack_id label",
            unpacked(five_archives()),
            ["gender", "codec", "codec_q", "codec_seed", "attack_tag"],
        ),
    ],
    ids=["la", "df", "5"],
)
def test_the_hubs_copy_has_the_same_clips(cli, hub, tmp_path, name, key, notes, files, fields):
    publish_benchmark(hub, name, hub_copy(key, notes))
    copy = cli.json("pin", f"{name}@benchmark", "--partial", "--split", "eval")
    official = pin(name, write(tmp_path / "official", files), split="eval")
    assert copy["digest"] == official.digest
    assert clips(copy["manifest"], *fields) == clips(official.manifest, *fields)


def test_asvspoof5_downloads_only_the_archives_of_a_split(cli, web, hub, tmp_path, move_house):
    archives = packed(five_archives())
    web.publish(14498691, archives | {"README.txt": b"x"})
    part = cli.json("pin", "asvspoof5", "--split", "eval", "--partial")
    assert (part["clips"], part["counts"]["unlisted"]) == (10, 1)
    assert not [request for request in web.requests if "flac_T" in request or "flac_D" in request]
    whole = pin("asvspoof5@official")
    assert (whole.counts.splits, whole.counts.unlisted) == ({"train": 10, "dev": 10, "eval": 10}, 2)

    plain = five_archives()
    plain["ASVspoof5_protocols.tar"] = plain.pop("ASVspoof5_protocols.tar.gz")
    hub.commit("datasets/jungjee/asvspoof5", packed(plain))
    assert cli.json("pin", "asvspoof5@hub", "--partial")["digest"] == whole.digest
    move_house()
    assert manilock.fetch("asvspoof5")
    assert manilock.outdated("asvspoof5").pins[0].status == "current"


def test_asvspoof5_gets_the_protocols_that_a_copy_lacks(project, tmp_path, web):
    archives = packed(five_archives())
    web.publish(14498691, archives)
    protocols = "ASVspoof5_protocols.tar.gz"
    recipe = recipe_with_key_at(web, tmp_path, "asvspoof5", archives[protocols])
    root = write(tmp_path / "eval", {n: data for n, data in archives.items() if "_E_" in n})
    made = pin("five", root, recipe=recipe)
    assert made.counts.splits == {"eval": 10}
    own = write(tmp_path, {protocols: archives[protocols]}) / protocols
    assert pin("asvspoof5", root, protocol=own, split="eval").digest == made.digest
    assert manilock.verify()


def test_scores_take_their_labels_from_a_keys_archive(project, tmp_path):
    five = "ASVspoof5_protocols.tar.gz"
    write(project, {LA_KEYS: KEY_ARCHIVE, five: packed(five_archives())[five]})
    for name, key in (("la", LA_ROWS), ("five", FIVE_ROWS["E"])):
        scores = (f"{row.split()[1]} {n - 99 * (' spoof' in row)}" for n, row in enumerate(key))
        write(project, {f"{name}.txt": text(scores)})
    made = manilock.claim(
        "asvspoof21-la", system="A", scores="la.txt", protocol=LA_KEYS, metric="eer"
    )
    assert (made.claim.split, made.claim.trials, float(made.claim.value)) == ("eval", 6, 0)
    with pytest.raises(manilock.UsageError, match="Choose one with --split"):
        manilock.score(five, "five.txt", recipe="asvspoof5")
    assert manilock.score(five, "five.txt", recipe="asvspoof5", split="eval").eer == 0
    with pytest.raises(manilock.UsageError, match="Add --recipe"):
        manilock.score(five, "five.txt")

    names = {"asvspoof21-la": "la.txt", "asvspoof5": "five.txt"}
    write(project / "out/B", {f"{c}.txt": (project / n).read_text() for c, n in names.items()})
    keys = f"asvspoof21-la={LA_KEYS}", f"asvspoof5={five}"
    row = csv_rows("out", protocol=keys)["B"]
    assert (row["asvspoof21-la"], row["asvspoof5"]) == ("0.000000", "0.000000")
    assert row["asvspoof21-la data"].endswith(hashlib.sha256(KEY_ARCHIVE).hexdigest()[:12])


def test_figures_for_other_phases_are_shown_as_not_comparable(cli):
    said = cli("conflicts", "asvspoof21-df").stdout
    assert "17.040 against 21.07" in said
    assert "They differ in phase and audio: 17.040 is for eval+hidden+progress" in said
    (pair,) = manilock.conflicts("asvspoof21-df").other_phases
    assert (pair.resolution.kind, pair.renditions) == ("phase", "different")
    assert "decoded and written again; 21.07 is on the organisers' files" in pair.finding
    with pytest.raises(manilock.UsageError, match="--split eval"):
        manilock.claim("asvspoof21-df", system="AASIST", value="19.0")
    manilock.claim("asvspoof21-df", system="AASIST", value="19.0", split="eval")
    result = manilock.conflicts("asvspoof21-df")
    assert [(pair.a.value, pair.b.value) for pair in result.conflicts[0].pairs] == [
        ("19.0", "21.07")
    ]
    assert result.other_phases[0].resolution.text.startswith("They differ in phase: 17.040")
