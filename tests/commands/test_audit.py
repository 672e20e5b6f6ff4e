import json
import time

import numpy as np
import pytest
import soundfile
import soxr
from support.corpora import clip, dfadd_clips, dfadd_folder, write
from support.sounds import RATE, encoded, in_a_room, resynthesised, speech

import manilock
from manilock.commands.audit.findings import collect_findings
from manilock.commands.audit.pool import AuditInput, Pool
from manilock.commands.audit.view import format_audit
from manilock.model.manifest import Manifest


def pin(name, clips, columns="split,label", **options):
    """`clips` gives each file's bytes and its cells in the protocol."""
    lines = [f"file,{columns}", *(f"{file},{cells}" for file, (_, cells) in clips.items())]
    files = {file: data for file, (data, _) in clips.items()} | {"list.csv": "\n".join(lines)}
    root = write(f"../{name}", files)
    manilock.pin(name, root, protocol=root / "list.csv", **{"licence": "CC0", **options})


def found(result, kind):
    return [finding for finding in result.findings if finding.kind == kind]


def groups(result, kind):
    return {frozenset(finding.ids): finding.by for finding in found(result, kind)}


def test_a_clean_corpus_has_no_findings(cli):
    pin("mine", {f"{n}.wav": (clip(n), f"{'train' if n % 2 else 'test'},spoof") for n in range(6)})
    assert json.loads(cli("audit", "--json").stdout)["findings"] == []
    assert cli("audit").stdout.startswith("OK mine (6 clips)")


@pytest.mark.parametrize("audio", [True, False])
def test_copies_are_found_by_bytes_samples_and_recording(project, audio):
    a, b, c, d = (speech(n) for n in range(4))
    clips = {f"{n}.wav": (encoded(x), "train,bonafide") for n, x in enumerate((a, b, c, d))}
    clips |= {
        "bytes.wav": (encoded(a), "test,bonafide"),
        "samples.flac": (encoded(b, format="FLAC"), "train,spoof"),
        "recording.wav": (encoded(soxr.resample(c, RATE, 22050) / 2, 22050), "test,bonafide"),
        "room.wav": (encoded(in_a_room(d, RATE)), "test,bonafide"),
        "vocoded.wav": (encoded(resynthesised(d)), "test,spoof"),
        "take.wav": (encoded(speech(3, take=1)), "test,bonafide"),
        "partly.wav": (encoded(np.append(d[:-4000], a[4000:8000])), "test,partial"),
    }
    pin("mine", clips)
    result = manilock.audit(audio=audio)
    leaks = {
        frozenset({"0", "bytes"}): "bytes",
        frozenset({"2", "recording"}): "recording" if audio else "sketch",
    }
    conflicts = {frozenset({"1", "samples"}): "samples"}
    assert groups(result, "leak") == leaks
    assert groups(result, "label-conflict") == conflicts
    assert groups(result, "duplicate") == leaks | conflicts
    assert frozenset({"3", "partly"}) in groups(result, "related")
    assert not result.ok


@pytest.mark.parametrize(("label", "kind"), [("bonafide", "leak"), ("spoof", "related")])
def test_a_lightly_processed_copy_is_no_duplicate_but_may_leak(project, label, kind):
    a, b = speech(0), speech(1)
    filtered = np.convolve(a, [1, -0.9])[: len(a)]
    noisy = b + np.random.default_rng(0).normal(0, b.std() / 30, len(b))
    clips = {f"{n}.wav": (encoded(x), "train,bonafide") for n, x in enumerate((a, b))}
    clips |= {f"c{n}.wav": (encoded(x), f"test,{label}") for n, x in enumerate((filtered, noisy))}
    pin("mine", clips)
    findings = manilock.audit().findings
    assert [(f.kind, set(f.ids)) for f in findings if f.clips] in (
        [(kind, {f"{n}", f"c{n}"}) for n in order] for order in ((0, 1), (1, 0))
    )
    assert manilock.audit().ok == (kind == "related")


def test_only_a_leak_or_a_conflict_fails(cli):
    clips = {"a.wav": (clip(0), "test,spoof"), "b.wav": (clip(0), "test,spoof")}
    pin("twice", clips)
    assert "1 recording repeated in test (the same bytes)" in cli("audit", "twice").stdout
    pin("leaky", clips | {"b.wav": (clip(0), "train,spoof")})
    assert "a (test) = b (train)" in cli("audit", "leaky", status=1).stdout


@pytest.mark.parametrize(
    ("first", "second", "severities"),
    [
        (("x@hub", "test"), ("x@lab", "test"), []),
        (("x@hub", "test"), ("x@lab", "eval"), []),
        (("x@hub", "test"), ("x@lab", ""), []),
        (("x@hub", "test"), ("x@lab", "train"), ["invalid"]),
        (("x@train", ""), ("x@test", ""), ["invalid"]),
        (("x", ""), ("y", ""), ["invalid"]),
        (("x", "train"), ("y", "test"), ["invalid"]),
        (("x", "eval"), ("y", "test"), ["warning"]),
    ],
)
def test_what_two_pins_share(project, first, second, severities):
    for (name, split), format in ((first, "WAV"), (second, "FLAC")):
        pin(name, {f"a.{format.lower()}": (clip(0, format), f"{split},spoof")})
    result = manilock.audit()
    assert [finding.severity for finding in found(result, "leak")] == severities
    assert len(found(result, "duplicate")) == len(severities)


def test_a_rendition_without_splits_hides_no_leak(project):
    for name, split in (("x@a", ""), ("x@b", "train"), ("x@c", ""), ("x@d", "test")):
        pin(name, {"a.wav": (clip(0), f"{split},spoof")})
    assert len(found(manilock.audit(), "leak")) == 1


def test_faulty_files_are_named_and_silence_is_no_leak(project):
    silence = encoded(np.zeros(800))
    files = {
        "broken.flac": clip(0, "FLAC")[:200],
        "nothing.wav": b"",
        "header.wav": encoded(np.zeros(0)),
        "silent.wav": silence,
        "loud.wav": encoded(np.clip(speech(0) * 20, -1, 1)),
        "fine.wav": encoded(speech(1)),
    }
    clips = {name: (data, "test,spoof") for name, data in files.items()}
    pin("mine", clips | {"quiet.wav": (silence, "train,bonafide")})
    result = manilock.audit()
    assert {finding.kind: set(finding.ids) for finding in result.findings} == {
        "undecodable": {"broken"},
        "empty": {"nothing", "header"},
        "silent": {"silent", "quiet"},
        "duplicate": {"silent", "quiet"},
        "clipped": {"loud"},
    }
    assert result.ok


def test_a_shortcut_has_the_eer_that_it_reaches_alone(project):
    clips = {f"b{n}.wav": (clip(n, rate=8000, frames=400), "test,bonafide") for n in range(20)}
    for n in range(20):
        rate = 8000 if n < 5 else 16000
        clips[f"s{n}.wav"] = (clip(-n - 1, rate=rate, frames=rate // 20), "test,spoof")
    pin("mine", clips)
    result = manilock.audit()
    # A quarter of the spoofs tie with all bona fide clips, so the curves cross at a fifth.
    assert [(f.values, f.eer) for f in found(result, "shortcut")] == [(("rate",), 20)]
    assert {p.property: p.eer for p in result.properties}["duration"] == 50


def test_rights_come_from_a_column_or_a_settled_recipe(project):
    cells = ["CC0,", ",given", ",", "unknown,", "CC0,withdrawn", "許可,"]
    clips = {f"{n}.wav": (clip(n), cell) for n, cell in enumerate(cells)}
    for name, licence in (("sure", "MIT"), ("unsure", "MIT (unconfirmed)")):
        write(".", {f"{name}.toml": f'name = "{name}"\nlicence = "{licence}"'})
        pin(name, clips, "licence,consent", licence=None, recipe=f"{name}.toml")
    for name, ids in (("sure", ("3", "4")), ("unsure", ("2", "3", "4"))):
        assert found(manilock.audit(name, recipe=f"{name}.toml"), "missing-rights")[0].ids == ids
    assert "--recipe" in manilock.audit("sure").notes[-1]


def test_ancestry_is_kept_apart_from_overlap(project):
    attacks = {"A02": "S1", "A03": "S2", "A05": "S1", "A06": "S3"}
    clips = {f"LA_T_{a[1:]}.wav": (clip(a), f"spoof,{a},{s}") for a, s in attacks.items()}
    for name, where in (("fit", "attack!=A05"), ("holdout", "attack=A05")):
        pin(f"asvspoof19@{name}", clips, "label,attack,speaker", where=where, licence=None)
    manilock.pin("dfadd", write("../dfadd", dfadd_folder(dfadd_clips())), partial=True)
    result = manilock.audit()
    assert {f.kind: f.values for f in result.findings if f.kind != "shared-family"} == {
        "shortcut": ("encoding",),
        "shared-speaker": ("S1",),
        "shared-vocoder": ("WORLD", "A02", "A03", "A05"),
        "shared-source": ("VCTK",),
    }
    assert {f.basis for f in result.findings if f.severity == "note"} == {"ancestry"}
    assert "A05 (in asvspoof19@holdout)" in found(result, "shared-vocoder")[0].summary
    assert result.ok


def test_lineage_from_a_column_and_from_an_own_recipe(project):
    rows = [
        "a,train,spoof,X,GAN",
        "b,test,spoof,Y,gan",
        "c,test,spoof,Z,flow",
        "d,train,real,-,flow",
    ]
    recipe = 'name = "mine"\n[generators]\nZ = { reuses = "X" }'
    table = "\n".join(["file,split,label,attack,generator_family", *rows])
    write(".", {"all.csv": table, "mine.toml": recipe})
    result = manilock.audit("all.csv", recipe="mine.toml")
    assert {(f.kind, f.values) for f in result.findings} == {
        ("shared-family", ("gan", "X", "Y")),
        ("shared-algorithm", ("X", "Z")),
    }


def test_protocol_files_leak_by_id(project):
    write(".", {"train.txt": "x/1.wav spoof\nx/2.wav spoof", "test.txt": "y/1.wav spoof"})
    assert manilock.audit("train.txt", "test.txt").ok
    write(".", {"test.txt": "y/1.wav spoof\nx/2.wav spoof"})
    assert groups(manilock.audit("train.txt", "test.txt"), "leak") == {frozenset({"x/2"}): "id"}


def test_bad_requests_say_what_to_do(cli):
    assert "no pins" in cli("audit", status=2).stderr
    assert "neither a pin nor a protocol" in cli("audit", "nowhere", status=2).stderr
    write(".", {"many.csv": "file,split\n" + "".join(f"{n}.wav,s{n}\n" for n in range(300))})
    with pytest.raises(manilock.InputError, match="`split` column"):
        manilock.audit("many.csv")


def test_the_view_fits_a_screen_and_keeps_text_as_text(project):
    splits = ["train", "dev", "test", "a\x1b[2J", "b" * 300, *"cdefgh"]
    clips = {"empty.wav": (b"", "test,spoof,S,A"), "bad.wav": (b"RIFF", "test,spoof,S,A")}
    for n in range(150):
        label = "spoof" if n % 4 else "bonafide"
        clips[f"{n}.wav"] = (clip(n % 50), f"{splits[n % 11]},{label},S{n % 3},A{n % 5}")
    pin("mine", clips, "split,label,speaker,attack", licence=None)
    lines = [line.replace("\x1b[2m", "") for line in format_audit(manilock.audit())]
    assert len(lines) <= 23
    assert max(map(len, lines)) <= 104
    assert not any("\x1b[2J" in line for line in lines)


def test_many_identical_clips_are_one_finding():
    size = 40_000
    columns = {
        "path": list(map(str, range(size))),
        "id": list(map(str, range(size))),
        "role": ["clip"] * size,
        "sha256": ["0"] * size,
        "split": ["train", "test"] * (size // 2),
    }
    start = time.process_time()
    findings, _ = collect_findings(
        Pool([AuditInput("x", "x", Manifest.from_columns(columns), None)]), list
    )
    assert [(f.kind, len(f.ids)) for f in findings] == [("leak", size), ("duplicate", size)]
    assert time.process_time() - start < 5


def test_the_real_protocols(project, shared):
    lists = shared / "data/protocols"
    result = manilock.audit(*lists.glob("librisevoc.*"))
    assert result.findings[0].summary.startswith(
        "205 of the 207 speakers of test are also in train"
    )
    result = manilock.audit(*lists.glob("ASVspoof2019.*"))
    assert {(f.kind, f.values) for f in result.findings} == {
        ("shared-attack", ("A01", "A02", "A03", "A04", "A05", "A06")),
        ("shared-algorithm", ("A04", "A16")),
        ("shared-algorithm", ("A06", "A19")),
        ("shared-vocoder", ("WORLD", "A02", "A03", "A05")),
    }


def test_copies_planted_among_real_speech(project, shared):
    ways = [
        ("flac", lambda x, rate: encoded(x, rate, format="FLAC")),
        ("wav", lambda x, rate: encoded(soxr.resample(x, rate, 22050) * 0.7, 22050)),
        ("mp3", lambda x, rate: encoded(x, rate, "MPEG_LAYER_III")),
        ("ogg", lambda x, rate: encoded(x, rate, "VORBIS")),
    ]
    files = sorted(f for f in (shared / "data/speech").rglob("*") if f.suffix in (".wav", ".flac"))
    clips, planted = {}, set()
    for n, file in enumerate(files):
        clips[f"{n}{file.suffix}"] = (file.read_bytes(), "train,bonafide")
        if n % 3 == 0:
            suffix, encode = ways[n % 4]
            clips[f"copy{n}.{suffix}"] = (encode(*soundfile.read(file)), "test,bonafide")
            planted.add(frozenset({str(n), f"copy{n}"}))
        elif n % 6 == 1:
            samples, rate = soundfile.read(file)
            clips[f"room{n}.wav"] = (encoded(in_a_room(samples, rate, n), rate), "test,bonafide")
    for n, file in enumerate(sorted((shared / "data/vocoded").rglob("*.wav"))):
        cells = "train,bonafide" if file.stem == "real" else "test,spoof"
        clips[f"vocoded{n}.wav"] = (file.read_bytes(), cells)
    pin("mine", clips)
    for audio, share in ((True, 0.97), (False, 0.85)):
        result = manilock.audit(audio=audio)
        assert set(groups(result, "duplicate")) <= planted
        assert len(groups(result, "leak")) >= share * len(planted)


def test_publish_adds_the_gates(cli):
    clips = {f"{n}.wav": (clip(n), f"test,{'spoof' if n % 2 else 'bonafide'}") for n in range(6)}
    pin("mine", clips)
    write(".", {"policy.toml": "min_clips = 3"})

    def passed(*words):
        document = json.loads(cli("audit", "--publish", "--json", *words, status=1).stdout)
        return {gate["name"]: gate["ok"] for gate in document["gates"]}

    assert not passed()["size"]
    gates = passed("--policy", "policy.toml")
    assert gates["size"] and gates["rights"] and not gates["leaks"] and not gates["recomputed"]
    assert "Not ready to publish" in cli("audit", "--publish", status=1).stdout
    assert "Add --publish" in cli("audit", "--policy", "policy.toml", status=2).stderr


def test_many_clips_with_one_excerpt_cost_few_comparisons_and_hide_no_copy(project):
    jingle, rng = np.concatenate([speech(0), speech(1)]), np.random.default_rng(0)
    sounds = [np.append(jingle, speech(n) * 1.5) for n in range(2, 152)]
    mixed = [
        jingle + np.resize(speech(n), len(jingle)) * rng.uniform(0.5, 1) for n in range(2, 152)
    ]
    labels = "bonafide", "spoof"
    clips = {
        f"{n}.wav": (encoded(x / 3), f"test,{labels[n % 2]}") for n, x in enumerate(sounds + mixed)
    }
    cut = np.delete(sounds[8], slice(len(jingle) // 2, len(jingle) // 2 + 3000))
    clips["conflict.wav"] = encoded(sounds[6][2000:] / 4), "test,spoof"
    clips["cut.wav"] = encoded(cut / 3), "test,spoof"
    clips["copy.mp3"] = encoded(mixed[4] / 3, subtype="MPEG_LAYER_III"), "test,bonafide"
    pin("mine", clips)
    totals = []
    result = manilock.audit(progress=lambda stage, done, total: done or totals.append(total))
    assert set(groups(result, "label-conflict")) == {
        frozenset({"6", "conflict"}),
        frozenset({"8", "cut"}),
    }
    assert frozenset({"154", "copy"}) in groups(result, "duplicate")
    assert sum(totals) < 2 * len(clips)
