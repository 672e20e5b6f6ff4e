"""The rest of Speech DF Arena's sets, PartialSpoof, and three corpora that need no recipe."""

import json
from itertools import product
from string import ascii_lowercase

import pytest
from support.asvspoof import packed, recipe_with_key_at, text
from support.corpora import clip, rows, shard, split_zip, tarred, under, write, zipped

import manilock
from manilock.project.recipes import built_in_recipes, find_recipe
from manilock.scan.path_parser import PathParser

FOR_NAME = "file1.wav_16k.wav_norm.wav_mono.wav_silence"
NUMBERS, LETTERS = (
    [f"{n:02}" for n in range(30)],
    list(map("".join, product("ab", ascii_lowercase))),
)


def audio(paths, format="WAV"):
    return {path: clip(path.split("/", 1)[-1], format, 64) for path in paths}


def pieces(prefix, data, counts):
    size = len(data) // len(counts) + 1
    return {f"{prefix}{count}": data[n * size : (n + 1) * size] for n, count in enumerate(counts)}


def clips(manifest, *fields):
    found = (row for row in rows(".", manifest) if row["role"] == "clip")
    return {row["id"]: " ".join(row[field] or "-" for field in fields) for row in found}


@pytest.mark.parametrize(
    ("corpus", "name", "expected"),
    [
        ("dfadd", "/g/test_converted2/wav/p227_164_GradTTS.wav", "p227_164_GradTTS spoof test"),
        ("in_the_wild", "/d/In_Wild/17.wav", "17 - -"),
        ("fake_or_real", "/d/for-norm/testing/real/f.wav", "testing/real/f bonafide testing"),
        ("fake_or_real", f"fake/{FOR_NAME}", f"fake/{FOR_NAME} spoof -"),
        ("fake_or_real", "for-original/testing/real/file1.wav", "- - -"),
        ("sonar", "/d/SONAR_dataset/OpenAI_fixed/onyx_21.wav", "OpenAI/onyx_21 spoof -"),
        ("sonar", "/d/SONAR_dataset/VALLE/62.valle_.wav", "VALLE/62.valle_ spoof -"),
        ("asvspoof_2019", "/d/flac/LA_E_2834763.flac", "LA_E_2834763 - eval"),
        ("asvspoof_2021_la", "/d/flac/LA_E_9332881.flac", "LA_E_9332881 - -"),
        ("asvspoof_2021_df", "DF_E_2000011", "DF_E_2000011 - -"),
        ("asvspoof_2024", "/d/flac_E_eval/E_0002302238.flac", "E_0002302238 - eval"),
        ("asvspoof_2024", "DF_E_2000011", "- - -"),
        ("add_2022_track_1", "/d/ADD_E1_00000001.wav", "ADD_E1_00000001 - test"),
        ("add_2022_track_3", "ADD_E3_00052900", "ADD_E3_00052900 - test"),
        ("add_2023_round_1", "ADD2023_T1.2R1_E_00012345", "ADD2023_T1.2R1_E_00012345 - test"),
        ("add_2023_round_2", "wav/ADD2023_T1.2R1_E_00012345.wav", "- - -"),
        ("librisevoc", "/d/melgan/27_1_000012_000013_gen.wav", "melgan/27_1_000012_000013 spoof -"),
        ("codecfake-xie", "/d/test/C3/F03_SSB05440084.wav", "C3/F03_SSB05440084 spoof test"),
        ("codecfake-xie", "p276_290.wav", "p276_290 bonafide -"),
        ("partialspoof", "CON_D_0012345", "CON_D_0012345 spoof dev"),
    ],
)  # fmt: skip
def test_what_a_name_in_a_score_file_says(corpus, name, expected):
    fields = PathParser(find_recipe(corpus).rules.patterns)(name)
    assert " ".join(fields.get(field, "-") for field in ("id", "label", "split")) == expected


def test_no_two_recipes_answer_to_one_name():
    for recipe in built_in_recipes():
        assert all(find_recipe(name) is recipe for name in (recipe.name, *recipe.aliases))
        assert not any(map(find_recipe, recipe.ambiguous_names))


def test_codecfake_alone_is_ambiguous_unless_a_pin_has_that_name(cli, tmp_path):
    root = write(tmp_path / "c", audio(["a.wav"]))
    scores = write(tmp_path, {"s.txt": "a 1\n"}) / "s.txt"
    for command in (
        lambda: manilock.pin("CodecFake"),
        lambda: manilock.pin("codecfake@mine", root),
        lambda: manilock.pin("mine", root, recipe="codecfake"),
        lambda: manilock.show("codecfake"),
        lambda: manilock.score("codecfake", scores),
        lambda: manilock.diff(root, root, recipe="codecfake"),
        lambda: manilock.audit(recipe="codecfake"),
        lambda: manilock.claim("codecfake", system="AASIST", value="1"),
        lambda: manilock.conflicts("codecfake"),
    ):
        with pytest.raises(manilock.UsageError, match=r"ambiguous.* codecfake-xie .*Wu et al"):
            command()
    folder = write(tmp_path / "scores", {"A/codecfake.txt": "p225_001 1\nF01_p225_001 0\n"})
    assert "Write codecfake-xie" in cli("report", folder, "--format", "csv", status=2).stderr
    manilock.pin("codecfake", root, recipe=False)
    assert manilock.pin("codecfake", root).status == "unchanged"
    manilock.claim("codecfake", system="AASIST", value="1")
    assert manilock.conflicts("codecfake").claims == manilock.show("codecfake").clips == 1


def test_fake_or_real_from_its_archive_and_from_kaggle(cli, web, tmp_path):
    folders = product(["training", "validation", "testing"], ["real", "fake"])
    files = audio(f"for-norm/{split}/{label}/{FOR_NAME}.wav" for split, label in folders)
    web.files["/share/for-norm.tar.gz"] = tarred(files, "gz")
    made = cli.json("pin", "fake-or-real", f"{web.url}/share/for-norm.tar.gz")
    assert made["counts"]["labels"] == {"bonafide": 3, "spoof": 3}
    assert made["departures"][0] == "2 clips in testing, against 4,634 published (unconfirmed)"
    others = audio(["for-2sec/for-2seconds/testing/real/file1.wav_2sec.wav"])
    kaggle = manilock.pin("FoR", write(tmp_path / "kaggle", under("for-norm", files) | others))
    assert (kaggle.digest, kaggle.counts.unlisted) == (made["digest"], 1)


def test_sonar_at_full_size_in_three_renditions(cli, hub, tmp_path):
    sizes = {"real_samples": 2274} | find_recipe("sonar").published[0].attacks
    files = {f"{f}/{n}.valle_.wav": f"{f}{n}".encode() for f in sizes for n in range(sizes[f])}
    columns = {
        "path": list(files),
        "audio": [{"bytes": data, "path": path} for path, data in files.items()],
        "label": [int(not path.startswith("real")) for path in files],
        "notes": [json.dumps({"utterance_id": f"SONAR_{n}"}) for n in range(len(files))],
    }
    repository, commit = find_recipe("sonar").renditions["benchmark"].source[5:].split("@")
    copy = shard(columns, row_group_size=1000)
    hub.commit(repository, {"data/test-00000-of-00001.parquet": copy}, commit=commit)
    made = cli.json("pin", "sonar", "--bytes-only")
    assert (made["clips"], made["departures"]) == (3948, [])

    fixed = {path.replace("OpenAI", "OpenAI_fixed"): data for path, data in files.items()}
    both = files | {path: data + b"again" for path, data in fixed.items() if path not in files}
    copies = {"drive": files | {"seedtts_testset/1.wav": "x"}, "arena": fixed, "both": both}
    write(tmp_path, {f"{n}.zip": zipped(under("SONAR_dataset", f)) for n, f in copies.items()})
    for name in ("drive", "arena"):
        pinned = manilock.pin(f"sonar@{name}", tmp_path / f"{name}.zip", bytes_only=True, jobs=1)
        assert pinned.digest == made["digest"]
    with pytest.raises(manilock.InputError, match="--exclude 'OpenAI_fixed'"):
        manilock.pin("sonar@both", tmp_path / "both.zip", bytes_only=True, jobs=1)


def test_codecfake_from_two_records(cli, web, tmp_path, move_house):
    names = {n: ["p225_001", "SSB00050001", f"F0{n}_p225_001"] for n in range(1, 8)}
    folders = {f"C{n}": audio(f"C{n}/{name}.wav" for name in names[n]) for n in names}
    first = {f"{folder}.zip": zipped(folders[folder]) for folder in list(folders)[:6]}
    web.publish(11169781, first | {"A1.zip": zipped(audio(["A1/1.wav"])), "README": b"1"})
    web.publish(11125029, split_zip("C7_split", folders["C7"], 300) | {"README": b"2"})
    made = cli.json("pin", "codecfake-xie", "--partial")
    assert (made["revision"], made["counts"]["labels"]) == (
        "11169781+11125029",
        {"bonafide": 14, "spoof": 7},
    )
    described = clips(made["manifest"], "label", "speaker", "attack", "condition")
    assert described["C7/F07_p225_001"] == "spoof p225 F07 C7"
    assert described["C1/SSB00050001"] == "bonafide SSB0005 - C1"

    lists = {
        f"label/C{n}.txt": text(
            f"{x}.wav {f'fake {n}' if x[0] == 'F' else 'real 0'}" for x in names[n]
        )
        for n in names
    }
    files = under("test", {p: data for f in folders.values() for p, data in f.items()})
    root = write(tmp_path / "Codecfake", files | {"label.zip": zipped(lists)})
    assert manilock.pin("codecfake-xie@lab", root, partial=True).digest == made["digest"]
    assert manilock.pin("codecfake-xie@c2", root, where="condition=C2").clips == 3
    move_house()
    assert manilock.fetch("codecfake-xie")


def test_add22_track3_from_a_zip_in_pieces(cli, web, move_house):
    files = audio(f"track32test/ADD_E3_{n:08}.wav" for n in range(3))
    labels = (
        "ADD_E3_00000000.wav genuine 0\nADD_E3_00000001.wav fake 1\nADD_E3_00000002.wav fake 2\n"
    )
    parts = pieces("track32test.zip.0", zipped(files), NUMBERS[1:12])
    web.publish(12188055, parts | {"track3_R2_label.txt": labels.encode()})
    made = cli.json("pin", "add22-track3")
    assert made["counts"]["labels"] == {"bonafide": 1, "spoof": 2}
    move_house()
    assert manilock.fetch()


@pytest.mark.parametrize(("round", "record"), [(1, 12175884), (2, 12176326)])
def test_add23_from_a_gzip_stream_in_pieces(cli, web, tmp_path, move_house, round, record):
    names = [f"ADD2023_T1.2R{round}_E_{n:08}.wav" for n in range(2)]
    files = audio(f"wav/{name}" for name in names)
    files = under("test", files | {"label.txt": f"{names[0]} genuine\n{names[1]} fake\n"})
    web.publish(record, pieces(f"track1_2-testR{round}.tar.gz.", tarred(files, "gz"), NUMBERS[:8]))
    made = cli.json("pin", f"add23-r{round}")
    assert clips(made["manifest"], "label") == {names[0][:-4]: "bonafide", names[1][:-4]: "spoof"}
    unpacked = write(tmp_path / "unpacked", files)
    assert manilock.verify(source=unpacked)
    with pytest.raises(manilock.InputError, match="with other rows does not count"):
        manilock.pin(f"add23-r{3 - round}", unpacked)
    move_house()
    assert manilock.fetch()
    assert manilock.diff().same


def test_partialspoof_takes_its_own_protocols(cli, web, tmp_path):
    archives, protocols = {}, {}
    for split in ("train", "dev", "eval"):
        real, fake = (f"{kind}_{split[0].upper()}_0000001" for kind in ("LA", "CON"))
        files = audio(f"database/{split}/con_wav/{id}.wav" for id in (real, fake))
        archives[f"database_{split}.tar.gz"] = files | {f"database/{split}/{split}.lst": real}
        protocols |= {
            f"PartialSpoof_LA_cm_protocols/PartialSpoof.LA.cm.{split}.trl.txt": text(
                [f"LA_0001 {real} - - bonafide", f"LA_0001 {fake} - CON spoof"]
            ),
            f"ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.{split}.trl.txt": "S x - A01 spoof\n",
        }
    archives = packed(
        archives | {"database_protocols.tar.gz": under("database/protocols", protocols)}
    )
    web.publish(5766198, archives | {"database_vad.tar.gz": b"not needed"})
    made = cli.json("pin", "partialspoof", "--partial")
    assert clips(made["manifest"], "label", "split", "attack")["CON_D_0000001"] == "spoof dev CON"
    recipe = recipe_with_key_at(
        web, tmp_path, "partialspoof", archives["database_protocols.tar.gz"]
    )
    alone = write(tmp_path, archives) / "database_eval.tar.gz"
    assert manilock.pin("eval", alone, recipe=recipe, partial=True).counts.splits == {"eval": 2}


def test_wavefake_with_and_without_lj_speech(cli, tmp_path):
    names = [f"ljspeech_{vocoder}/LJ001-0001_gen" for vocoder in ("melgan", "melgan_large")]
    names += [
        "ljspeech_waveglow/LJ001-0001",
        "common_voices/gen_1",
        "common_voices/generated/gen_1",
    ]
    files = audio(f"generated_audio/{name}.wav" for name in names)
    archive = write(tmp_path, {"generated_audio.zip": zipped(files)}) / "generated_audio.zip"
    options = "--exclude", "generated", "--label", "spoof"
    made = cli.json("pin", "wavefake", archive, *options)
    assert clips(made["manifest"], "label") == dict.fromkeys(names[:4], "spoof")

    files |= audio(["LJSpeech-1.1/wavs/LJ001-0001.wav"])
    labels = text(
        f"{p} {'bonafide' if p[0] == 'L' else 'spoof'}" for p in files if "/generated/" not in p
    )
    root = write(tmp_path / "both", files | {"labels.txt": labels})
    assert manilock.pin("both", root, protocol="labels.txt").counts.labels == {
        "bonafide": 1,
        "spoof": 4,
    }
    with pytest.raises(manilock.UsageError, match="Give a class"):
        manilock.pin("other", archive, label="melgan")


def test_mlaad_with_a_list_in_each_folder(cli, tmp_path):
    files = {}
    header = "path|original_file|language|model_name|transcript"
    for language, model, extra in (
        ("en", "A (v1.2), b [x]", "|reference_speaker"),
        ("de", "B", ""),
    ):
        paths = [f"fake/{language}/{model}/a_book_01_f00000{n}.wav" for n in range(2)]
        listed = [
            f"./{path}|wavs/a.wav|{language}|{model}|{said}{extra and '|r'}"
            for path, said in zip(paths, ['"Well, he said', 'so."'], strict=True)
        ]
        files |= audio(paths) | {
            f"fake/{language}/{model}/meta.csv": text([header + extra, *listed])
        }
    root = write(tmp_path / "MLAAD", files)
    made = cli.json("pin", "mlaad", root, "--protocol", "*/meta.csv", "--label", "spoof")
    described = clips(made["manifest"], "label", "language", "transcript")
    assert (len(described), described["de/B/a_book_01_f000001"]) == (4, 'spoof de so."')
    with pytest.raises(manilock.InputError, match=r"or '\*/meta\.csv' for all"):
        manilock.pin("other", root, protocol="meta.csv")
    assert manilock.pin("en", root, protocol=root / "fake/en/*/meta.csv").clips == 2
    assert manilock.diff("mlaad", write(tmp_path / "copy", files)).same


def test_spoofceleb_from_its_pieces(cli, tmp_path):
    files = {}
    for split, speaker in (("train", "id10001"), ("evaluation", "id10002")):
        names = {
            attack: f"{attack}/{speaker}/AbC-00001-001.flac" for attack in ("a00", "a01", "a15")
        }
        listed = [f"{name},{speaker},{attack}" for attack, name in names.items()]
        files |= audio((f"spoofceleb/flac/{split}/{name}" for name in names.values()), "FLAC")
        files[f"spoofceleb/metadata/{split}.csv"] = text(["file,speaker,attack", *listed])
    root = write(tmp_path / "s", pieces("spoofceleb.tar.gz", tarred(files, "gz"), LETTERS[:27]))
    options = "--protocol", "metadata/evaluation.csv", "--bonafide", "a00"
    made = cli.json("pin", "spoofceleb", root, *options)
    assert made["counts"]["labels"] == {"bonafide": 1, "spoof": 2}
    assert manilock.diff("spoofceleb", write(tmp_path / "unpacked", files)).same
    scores = text(f"{name} {-n}" for n, name in enumerate(names.values()))
    listed = tmp_path / "unpacked/spoofceleb/metadata/evaluation.csv"
    assert (
        manilock.score(listed, write(tmp_path, {"s.txt": scores}) / "s.txt", bonafide="a00").eer
        == 0
    )


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tar.xz", "a.zip"])
def test_an_archives_pieces_are_all_checked(project, tmp_path, name):
    files = audio(f"wav/{n}.wav" for n in range(30))
    whole = zipped(files) if name == "a.zip" else tarred(files, name[6:])
    parts = pieces(f"{name}.", whole, NUMBERS[:4])
    root = write(tmp_path / "pieces", parts)
    made = manilock.pin("a", root)
    joined = write(tmp_path / "joined", parts | {name: whole})
    assert manilock.pin("first", root / f"{name}.00").digest == made.digest
    assert manilock.pin("joined", joined).digest == made.digest

    second = root / f"{name}.01"
    second.write_bytes(bytes(len(parts[second.name])))
    assert not manilock.verify("a", quick=True)
    second.unlink()
    with pytest.raises(manilock.InputError, match=f"the piece after {name}.00 is missing"):
        manilock.pin("b", root)
    write(root, parts)
    (root / f"{name}.03").unlink()
    with pytest.raises(manilock.InputError, match=f"the piece after {name}.02 is missing"):
        manilock.pin("b", root)
