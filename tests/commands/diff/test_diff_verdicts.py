"""`diff` says Same only for what it compared, and still says it for an honest copy."""

import hashlib
import html
import json
import shutil
from pathlib import Path

import pytest
from support.corpora import clip, labelled, shard, under, write, zipped

import manilock
from manilock.reports.markdown import markdown

AUDIO = {f"wav/c{n}.wav": clip(n) for n in range(6)}
CLASSES = ["bonafide", "spoof"] * 3
FLIPPED = ["spoof", *CLASSES[1:]]
CODES, OTHER_CODES = ["x", "y"] * 3, ["y", "y", *["x", "y"] * 2]
BARE = ["1", "0"] * 3


def table(values=CLASSES, header="file,label"):
    return f"{header}\n" + "".join(f"c{n}.wav,{value}\n" for n, value in enumerate(values))


def outcome(*sides, **options):
    result = manilock.diff(*sides, **options)
    assert result.same == (result.status == "same") == (not result)
    assert result.unchecked or result.status != "not established"
    return result.status, "label" in result.compared


SAME, SAME_BYTES = ("same", True), ("same", False)
DIFFERENT = ("different", True)


def status(*sides, **options):
    return outcome(*sides, **options)[0]


@pytest.fixture
def v1(project, tmp_path):
    """The pin `a`, whose protocol lies beside its audio."""
    root = write(tmp_path / "v1", AUDIO | {"labels.csv": table()})
    manilock.pin("a", root / "wav", protocol=root / "labels.csv")
    return root


def copy(tmp_path, form, files):
    if form == "zip":
        return write(tmp_path / "zips", {"v2.zip": zipped(under("v2", AUDIO | files))}) / "v2.zip"
    return write(tmp_path / "v2", AUDIO | files) / form


@pytest.mark.parametrize("form", [".", "wav", "zip"])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, SAME_BYTES),
        ({"README.txt": "c0.wav is a spoof of nothing."}, SAME_BYTES),
        ({"scores.csv": table([0.1, 2.5, -1.5, 3.25, 0.7, 9.5], "file,score")}, SAME_BYTES),
        ({"labels.csv": table()}, SAME),
        ({"labels.csv": table().replace("\n", "\r\n")}, SAME),
        ({"meta.csv": table()}, SAME),
        ({"meta.tsv": table().replace(",", "\t")}, SAME),
        ({"labels.csv": table(FLIPPED)}, DIFFERENT),
        ({"labels.csv": table(FLIPPED, "file,ground")}, ("different", False)),
        ({"meta.csv": table(FLIPPED)}, ("not established", False)),
        ({"meta.csv": table(FLIPPED, "file,ground")}, ("not established", False)),
        ({"meta.csv": table(CODES, "file,ground")}, ("not established", False)),
        ({"meta.csv": table(BARE)}, ("not established", False)),
        ({"labels.csv": table(), "wav/fixed.csv": table(FLIPPED)}, ("not established", True)),
    ],
)
def test_a_copy_is_read_with_its_own_protocol(v1, tmp_path, form, files, expected):
    other = copy(tmp_path, form, files)
    assert status("a", other) == status(other, "a") == expected[0]
    assert expected[0] == "different" or outcome("a", other) == expected


def test_the_remedy_for_a_protocol_under_another_name_works(v1, tmp_path):
    other = copy(tmp_path, ".", {"meta.csv": table(FLIPPED)})
    assert "--protocol" in manilock.diff("a", other).unchecked[0]
    assert [c.a for c in manilock.diff("a", other, protocol=other / "meta.csv").clips] == ["c0"]
    assert outcome("a", other, protocol=v1 / "labels.csv") == SAME
    assert status(v1 / "labels.csv", other) == "not established"


def test_tables_that_were_there_all_along_do_not_count(v1, tmp_path):
    write(v1, {"old.csv": table(FLIPPED)})
    assert outcome("a", v1 / "wav") == outcome("a", shutil.copytree(v1, tmp_path / "v2")) == SAME
    assert outcome("a", shutil.copytree(v1 / "wav", v1 / "again")) == SAME_BYTES
    write(v1, {"again.csv": table(FLIPPED)})
    assert status("a", v1 / "again") == "not established"


def test_each_view_names_what_was_compared_or_what_was_not(v1, tmp_path, cli, project):
    write(project, {"same.csv": table(), "odd.csv": table(OTHER_CODES, "file,ground")})
    for side, code, verdict, words in [
        (v1, 0, "Same", "ompared ids, bytes and labels"),
        (copy(tmp_path, "wav", {}), 0, "Same", "ompared ids and bytes"),
        ("same.csv", 0, "Same", "ompared ids and labels"),
        ("odd.csv", 2, "Not established", "ompared ids only"),
    ]:
        headline = cli("diff", "a", side, "--html", "r.html", status=code).stdout.splitlines()[0]
        assert headline.startswith(verdict) and words in headline
        assert words in Path("r.html").read_text("utf-8").partition("</h1>")[0]
        text = cli("diff", "a", side, "--format", "markdown", status=code).stdout
        assert words in text and ("are the same" in text) == (code == 0)
    document = cli.json("diff", "a", "odd.csv", status=2)
    assert (document["same"], document["status"]) == (False, "not established")
    assert "--columns" in document["unchecked"][0]


def test_labels_under_other_headers(v1, project):
    for name, values in {"p": CODES, "q": CODES, "r": OTHER_CODES}.items():
        write(project, {f"{name}.csv": table(values, f"file,{name}_col")})
        manilock.pin(name, v1 / "wav", protocol=f"{name}.csv")
    write(project, {"classes.csv": table(CLASSES, "file,ground")})
    assert outcome("a", "classes.csv") == SAME
    assert status("p", "q") == status("p.csv", "q.csv") == "same"
    for sides in (("p", "r"), ("p.csv", "r.csv"), ("p", "r.csv"), ("a", "r.csv")):
        assert not manilock.diff(*sides).same
    assert outcome("a", "r.csv", columns="name,label") == DIFFERENT
    assert outcome("a", v1 / "wav", protocol="r.csv", columns="name,label") == DIFFERENT
    with pytest.raises(manilock.UsageError, match="--columns"):
        manilock.diff("a", "p", columns="name,label")


def test_a_column_that_one_side_adds_is_no_difference(v1, project):
    write(
        project, {"more.csv": table([f"{c},{n}.5" for n, c in enumerate(CLASSES)], "file,label,s")}
    )
    assert outcome("a", "more.csv") == SAME


def test_hashes_in_a_protocol_are_not_passed_over(v1, project):
    hashes = [hashlib.sha256(data).hexdigest() for data in AUDIO.values()]
    header = "file,sha256"
    write(project, {"good.csv": table(hashes, header), "bad.csv": table(hashes[::-1], header)})
    assert manilock.diff("a", "good.csv").compared == ("ids", "bytes")
    assert status("a", "bad.csv") == "not established"


def test_a_pin_that_never_read_its_protocol_is_not_the_same_as_another(v1, project):
    manilock.pin("plain", v1)
    write(project, {"flipped.csv": table(CODES, "file,ground")})
    assert status("plain", "flipped.csv") == "not established"


def test_bare_labels_mean_what_bonafide_says(v1, project, tmp_path):
    words = ["human", "tts"] * 3
    write(project, {"bare.csv": table(BARE), "words.csv": table(words)})
    for name, file, value in (("1", "bare", "1"), ("0", "bare", "0"), ("w", "words", "human")):
        manilock.pin(f"p{name}", v1 / "wav", protocol=f"{file}.csv", bonafide=value)
    assert outcome("p1", "bare.csv") == outcome("pw", "words.csv") == outcome("p1", "pw") == SAME
    assert outcome("p1", "p0") == outcome("p1", "bare.csv", bonafide="0") == DIFFERENT
    assert outcome("a", "bare.csv", bonafide="1") == outcome("p1", v1 / "labels.csv") == SAME
    assert "--bonafide" in manilock.diff("a", "bare.csv").notes[0]
    other = copy(tmp_path, "wav", {})
    assert outcome("a", other, protocol="bare.csv", bonafide="1") == SAME
    assert outcome("p1", other, protocol="bare.csv", bonafide="0") == DIFFERENT
    assert outcome("p1", other, protocol=v1 / "labels.csv") == SAME
    with pytest.raises(manilock.UsageError, match="needs two labels"):
        manilock.diff("a", "bare.csv", bonafide="human")


def test_a_relabelling_outside_the_selection_counts(v1, tmp_path):
    manilock.pin("spoofs", v1 / "wav", protocol=v1 / "labels.csv", where="label=spoof")
    assert status("spoofs", copy(tmp_path, "wav", {"labels.csv": table()})) == "same"
    assert status("spoofs", copy(tmp_path, "wav", {"labels.csv": table(FLIPPED)})) == "different"


def test_a_file_that_both_labelled_sides_hold_counts(project, tmp_path):
    for name, files in {"a": {"spk.txt": "1"}, "b": {"spk.txt": "2"}, "c": {}}.items():
        manilock.pin(name, write(tmp_path / name, labelled() | files), protocol="protocol.txt")
    assert status("a", "b") == status("a", tmp_path / "b") == "different"
    assert status("a", "c") == status("c", tmp_path / "a") == "same"
    longer = labelled() | {"protocol.txt": labelled(7)["protocol.txt"]}
    assert status("c", write(tmp_path / "d", longer)) == "different"


def test_one_protocol_for_two_sources_compares_no_labels(v1, tmp_path):
    other = copy(tmp_path, ".", {"labels.csv": table(FLIPPED)})
    assert outcome(v1 / "wav", other / "wav", protocol=v1 / "labels.csv") == SAME_BYTES
    assert status(v1, other, protocol=v1 / "labels.csv") == "different"


def test_a_protocol_that_is_not_linked(v1, tmp_path, project, cli):
    write(v1, {"wav/unlisted.wav": clip("unlisted")})
    manilock.pin("a", update=True, reason="one more file")
    manilock.pin("plain", v1 / "wav")
    other = shutil.copytree(v1 / "wav", tmp_path / "elsewhere/deep/audio")
    shutil.rmtree(v1)
    shutil.rmtree(project / ".manilock")
    manilock.link("plain", other)
    cli("link", "a", other, status=2)
    assert "link a --no-protocol" in cli("diff", "a", status=2).stdout
    assert status() == status("a", other) == "not established"
    assert status("a", copy(tmp_path, ".", {"labels.csv": table()})) == "same"
    cli("link", "a", "--no-protocol")
    assert outcome("a") == outcome("a", other) == SAME_BYTES
    assert manilock.diff().compared == ("ids", "bytes", "other files (of a)")
    write(other, {"c0.wav": clip("other")})
    assert status() == "different"


def test_a_bag_is_held_to_its_manifest_and_its_labels(v1):
    manilock.export("a", "bagit", "bag")
    assert outcome("a", "bag") == SAME
    for name, old, new in [
        ("clips.csv", "bonafide", "spoof"),
        ("manifest-sha256.txt", hashlib.sha256(clip(0)).hexdigest(), "0" * 64),
    ]:
        file = Path("bag", name)
        before = file.read_text()
        file.write_text(before.replace(old, new, 1))
        assert status("a", "bag") == "not established"
        file.write_text(before)


def test_a_list_of_hashes_shows_a_changed_protocol(v1):
    for labels, expected in ((CLASSES, "same"), (FLIPPED, "different")):
        files = AUDIO | {"labels.csv": table(labels).encode()}
        lines = (f"{hashlib.sha256(data).hexdigest()}  {path}\n" for path, data in files.items())
        Path("SUMS").write_text("".join(lines))
        assert status("a", "SUMS") == expected


def shards(root, tags, parts=1, **more):
    files = {}
    for part in range(parts):
        rows = range(part * 6 // parts, (part + 1) * 6 // parts)
        columns = {"audio": [{"bytes": clip(n), "path": f"c{n}.wav"} for n in rows]}
        columns |= {name: [values[n] for n in rows] for name, values in more.items()}
        columns |= {"tags": [[tags, n] for n in rows]} if tags else {}
        files[f"part{part}.parquet"] = shard(columns)
    return write(root, files)


def test_the_columns_of_shards_that_are_not_pinned_are_compared(project, tmp_path):
    for name, tags, parts in (("a", 1, 1), ("b", 1, 2), ("c", 2, 1), ("d", 0, 1)):
        manilock.pin(name, shards(tmp_path / name, tags, parts))
    assert "tags" in manilock.diff("a", "b").compared
    assert status("a", "b") == status("a", "d") == status("a", tmp_path / "b") == "same"
    assert status("a", "c") == status(tmp_path / "a", tmp_path / "c") == "different"
    assert status("a", "c", audio=False) == "not established"
    shutil.rmtree(tmp_path / "c")
    assert status("a", "c") == "not established"


def test_shards_keep_their_own_labels(v1, tmp_path):
    assert outcome("a", shards(tmp_path / "s/good", 0, label=CLASSES)) == SAME
    assert outcome("a", shards(tmp_path / "s/bad", 0, label=FLIPPED)) == DIFFERENT


def test_an_earlier_version_keeps_its_rules(project, tmp_path):
    root = write(tmp_path / "c", {f"x{n}_take.wav": clip(n) for n in range(3)})
    for regex in (r"(?P<id>x\d)_", r"(?P<id>x\d_take)"):
        recipe = f'name = "mine"\n[[rules.patterns]]\nregex = {json.dumps(regex)}\n'
        write(project, {"mine.toml": recipe})
        manilock.pin("p", root, recipe="mine.toml", update=True, reason="other ids")
    assert status("p~1", root) == status("p", root) == "same"
    assert status("p~1", "p") == "different"


def test_reports_keep_ids_and_values_that_look_like_paths(project, tmp_path):
    values = ["spk 1 /a/b", "a (/x/y)", "C:/x/y", "/take/1"]
    ids = ["spk 1 /a/b", "a (/x/y)", "C:/x/y", "take/1"]
    for name, label in (("a", "spoof"), ("b", "bonafide")):
        rows = "".join(f"{i},{label},{v}\n" for i, v in zip(ids, values, strict=True))
        write(tmp_path / "our lists", {f"{name}.csv": f"id,label,attack\n{rows}"})
    result = manilock.diff(*sorted((tmp_path / "our lists").iterdir()), html="r.html")
    for text in (html.unescape(Path("r.html").read_text("utf-8")), "\n".join(markdown(result))):
        assert all(value in text for value in values + ids)
        assert "our lists" not in text and "…/" not in text


def test_a_protocol_s_private_values_are_compared_but_not_shared(v1, project):
    def rows(value):
        return table([f"{label},{value}" for label in CLASSES], "file,label,origin")

    files = {"ann": "/home/ann/x.wav", "bob": "/home/bob/x.wav"}
    files |= {key: f"https://me:{key}-secret@host/x" for key in ("one", "two")}
    write(project, {f"{name}.csv": rows(value) for name, value in files.items()})
    for name in ("ann", "one"):
        manilock.pin(name, v1 / "wav", protocol=f"{name}.csv")
        assert outcome(name, f"{name}.csv") == SAME
    assert outcome("ann", "bob.csv") == outcome("one.csv", "two.csv") == DIFFERENT
    assert status("one", "two.csv") == "not established"
    for sides in (("ann.csv", "bob.csv"), ("ann", "bob.csv"), ("one.csv", "two.csv")):
        result = manilock.diff(*sides, html="r.html")
        text = Path("r.html").read_text("utf-8") + "".join(markdown(result))
        assert "/home/" not in text and "-secret" not in text


def test_a_changed_secret_is_found_but_shown_nowhere(project, cli):
    for name in ("one", "two"):
        rows = [f"{label},hunter-{name}" for label in CLASSES]
        write(project, {f"{name}.csv": table(rows, "file,label,password")})
    for options in ([], ["--json"], ["--format", "markdown"], ["--html", "r.html"]):
        said = cli("diff", "one.csv", "two.csv", *options, status=1).stdout
        assert "password" in said and "{secret}" in said and "hunter" not in said
    assert "hunter" not in Path("r.html").read_text("utf-8")


def test_a_second_audio_column_is_compared(project, tmp_path):
    for name, shift, parts in (("a", 10, 1), ("b", 10, 2), ("c", 20, 1)):
        noisy = [{"bytes": clip(n + shift), "path": f"{name}{n}.wav"} for n in range(6)]
        root = shards(tmp_path / name, 0, parts, noisy=noisy)
        manilock.pin(name, root, audio_column="audio")
    assert status("a", "b") == status(tmp_path / "a", tmp_path / "b") == "same"
    assert status("a", "c") == status(tmp_path / "a", tmp_path / "c") == "different"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("m.json", json.dumps(dict(zip(AUDIO, FLIPPED, strict=True)), indent=1), "not established"),
        ("m.json", json.dumps([{"file": path, "label": 1} for path in AUDIO]), "not established"),
        ("m.yaml", "c0.wav: spoof\nc1.wav: spoof\n", "not established"),
        ("m.xlsx", "not read", "not established"),
        ("utt2label", table(FLIPPED).replace(",", " "), "not established"),
        ("utt2label", table().replace(",", " "), "same"),
        ("lengths.json", json.dumps(dict.fromkeys(AUDIO, 1.5), indent=1), "same"),
        ("conf.yaml", "label: spoof\n", "same"),
    ],
)
def test_a_copy_s_labels_in_another_format_are_not_passed_over(
    v1, tmp_path, name, content, expected
):
    assert status("a", copy(tmp_path, "wav", {f"wav/{name}": content})) == expected
