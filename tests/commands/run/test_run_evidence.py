"""A result is tied only to the data that its run is shown to have read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.corpora import clip, write
from support.evaluation import (
    CLIPS,
    corpus,
    eer,
    figures,
    labels,
    pin,
    protocol,
    run,
    scores_of,
    set_up,
)

import manilock
from manilock import InputError, UnverifiedError, UsageError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses sh")

LOADER = """\
import sys, manilock
clips = manilock.load(sys.argv[1], raw="raw" in sys.argv)
with open(sys.argv[2], "w") as scores:
    for clip in clips[:3] if "few" in sys.argv else clips:
        clip.audio.mean()
    for place, id in enumerate(clips.column("id")):
        print(id, place / 7, file=scores)
"""


@pytest.fixture
def mine(project):
    set_up()
    corpus("old")
    pin("mine", "data")


def expected(folder, *rest, flipped=()):
    return pytest.approx(eer(scores_of(folder, *rest), labels(flipped)))


def missing():
    return " ".join(m.what for gate in manilock.report(jobs=1).gates.gates for m in gate.missing)


def shell(line, **options):
    options = {"detector": "D", "output": "s.txt", "jobs": 1} | options
    return manilock.run(command=["sh", "-c", line], **options)


@pytest.mark.parametrize(
    "line",
    [
        "python eval.py {data:mine} s.txt",
        'python eval.py "$MANILOCK_DATA_MINE" s.txt',
        "python eval.py ${MANILOCK_DATA_MINE}/ s.txt",
        "python eval.py data s.txt",
        "python eval.py ./data/ s.txt",
    ],
)
@pytest.mark.parametrize("rest", [(), ("paths",)])
def test_a_run_that_was_handed_the_pin_is_a_result(mine, line, rest):
    assert shell(" ".join([line, *rest])).warnings == ()
    report = manilock.report(jobs=1)
    assert (report.ok, figures(report)) == (True, {("mine", "D"): expected("data", *rest)})
    assert manilock.claim(run="last").claim.evidence == "reproduced"


@pytest.mark.parametrize(
    "line",
    [
        "python eval.py old s.txt",
        "python eval.py {data:mine}/../old s.txt",
        "python eval.py {data:mine}_old s.txt",
        "echo {data:mine}; python eval.py old s.txt",
        'echo {data:mine}; python eval.py "$PWD/ol"d s.txt paths',
        'echo {data:mine}; cp -r ol"d" tmp; python eval.py "$PWD/tmp" s.txt paths; rm -r tmp',
    ],
)
def test_a_run_on_another_copy_is_none(mine, line):
    corpus("data_old")
    result = shell(line)
    assert "not count as a result" in result.warnings[0]
    report = manilock.report(jobs=1)
    assert (report.ok, figures(report)) == (False, {("mine", "D"): None})
    try:
        assert manilock.claim(run="last").claim.evidence == "recomputed"
    except InputError as error:
        assert "does not hold the scores of pin 'mine'" in str(error)
    assert not manilock.report(jobs=1)


def test_running_again_on_the_pin_repairs_the_table(mine):
    pin("other", "old")
    shell("python eval.py dat[a] s.txt")
    assert set(figures().values()) == {None}
    run("{data:mine}", "again.txt", pins=["mine"])
    report = manilock.report(jobs=1)
    assert (report.ok, figures(report)) == (True, {("mine", "D"): expected("data")})


@pytest.mark.parametrize(
    ("config", "is_result"),
    [
        ("root: data", True),
        ('{"root": "PROJECT/data"}', True),
        ("root: ${oc.env:MANILOCK_DATA_MINE}", True),
        ("data: /elsewhere", False),
        ("[data]\nroot = 'elsewhere'", False),
        ("# root: PROJECT/data\nroot: elsewhere", False),
    ],
)
def test_a_configuration_can_name_the_pin(mine, project, config, is_result):
    write(".", {"conf.yaml": config.replace("PROJECT", str(project))})
    shell("python eval.py dat[a] s.txt", input="conf.yaml")
    assert manilock.report(jobs=1).ok == is_result


def test_a_run_is_a_result_only_on_the_pin_that_it_read(mine):
    pin("mine@old", "old")
    run("{data:mine@old}", "s.txt")
    assert figures() == {("mine@old", "D"): expected("old")}
    assert manilock.claim(run="last").claim.pin == "mine@old"
    for refused in (
        manilock.score,
        lambda name, file: manilock.claim(name, system="D", scores=file),
    ):
        with pytest.raises(InputError, match="wrote it for pin 'mine@old'"):
            refused("mine", "s.txt")
    labels_only = manilock.score(manilock.show("mine").manifest, "s.txt")
    assert (labels_only.eer, labels_only.version) == (expected("old"), None)


def test_two_pins_with_the_same_names_are_told_apart_only_by_paths(mine):
    pin("other", "old")
    line = "echo {data:other}; python eval.py {data:mine} s.txt"
    shell(line)
    assert "its rows fit pin 'other' as well" in missing()
    shell(f"{line} paths")
    assert figures() == {("mine", "D"): expected("data", "paths")}


@pytest.mark.parametrize(
    ("folder", "rest", "is_result"),
    [
        ("{data:mine}/test", (), True),
        ("{data:mine}/test", ("paths",), True),
        ("{data:mine}/dev", (), False),
        ("{data:mine}/dev", ("paths",), False),
        ("{data:mine} d/de[v]", (), False),
    ],
)
@pytest.mark.parametrize("narrowed", [{"split": "test"}, {"exclude": "dev"}])
def test_another_split_with_the_same_names_is_no_result(project, folder, rest, is_result, narrowed):
    set_up()
    splits = ["test", "dev"] if "split" in narrowed else ["test"]
    rows = [f"{s}/{id}.wav,{label},{s}" for s in splits for id, label in labels().items()]
    write(".", {"labels.csv": "\n".join(["file,label,split", *rows])})
    corpus("d/test"), corpus("d/dev")
    pin("mine", "d", **narrowed)
    *unused, folder = folder.split()
    shell(f"echo {' '.join(unused)}; python eval.py {folder} s.txt {' '.join(rest)}")
    report = manilock.report(jobs=1)
    assert report.ok == is_result
    assert figures(report) == {("mine", "D"): expected("d/test", *rest) if is_result else None}


def test_score_refuses_paths_that_lead_to_other_audio(mine):
    shutil.copytree("data", "copy")
    for folder in ("copy", "old"):
        subprocess.run([sys.executable, "eval.py", folder, f"{folder}.txt", "paths"], check=True)
    assert manilock.score("mine", "copy.txt").eer == expected("data", "paths")
    with pytest.raises(InputError, match="other bytes"):
        manilock.score("mine", "old.txt")


@pytest.mark.parametrize(
    ("words", "options", "use"),
    [
        (["eval.py", "{data:phone}", "s.txt"], {}, "not applied"),
        (["eval.py", "{data:phone}", "s.txt"], {"own_transform": True}, "stated"),
        (["eval.py", "{audio:phone}", "s.txt", "paths"], {}, "applied"),
        (["eval.py", "{data:phone}", "s.txt", "paths", "{audio:phone}"], {}, "not applied"),
        (["loader.py", "phone", "s.txt"], {}, "applied"),
        (["loader.py", "phone", "s.txt", "raw"], {}, "not applied"),
        (["loader.py", "phone", "s.txt", "few", "{data:phone}"], {}, "not applied"),
    ],
)
def test_a_transform_counts_only_if_it_was_applied(project, words, options, use):
    set_up()
    write(".", {"loader.py": LOADER})
    pin("phone", "data", transform="gain:-6")
    result = manilock.run(command=["python", *words], detector="D", output="s.txt", **options)
    assert result.record.pins["phone"].transform_use == use
    report = manilock.report(jobs=1)
    assert (report.ok, "not applied" in report.text) == (use != "not applied", use == "not applied")
    assert ("is stated to apply" in report.text) == (use == "stated")
    claim = manilock.claim(run="last").claim
    assert (claim.transform_use, claim.evidence == "reproduced") == (use, report.ok)
    assert not list(Path(".manilock/live").iterdir())


def score_loaded(clips, **options):
    with manilock.run(detector="D", output="s.txt", jobs=1, **options) as this:
        write(".", {"s.txt": "".join(f"{c.id} {c.audio.max()}\n" for c in clips(manilock.load))})
    return this.result.record


@pytest.mark.parametrize("own_transform", [False, True])
@pytest.mark.parametrize(
    ("clips", "chain"),
    [
        (lambda load: load("phone", transform="gain:db=-6.0"), None),
        (lambda load: load("phone", transform="gain:-3"), "gain:-3"),
        (lambda load: load("phone", transform="gain:-6,crop:99"), "gain:-6, crop:99"),
        (lambda load: load("phone").random_crop(99), "gain:-6, random_crop:99, repeat:99"),
    ],
)
def test_scores_through_another_chain_are_not_reproduced(project, clips, chain, own_transform):
    set_up()
    pin("phone", "data", transform="gain:-6")
    used = score_loaded(clips, own_transform=own_transform).pins["phone"]
    assert used.other_transforms == ((chain,) if chain else ())
    assert (used.transform_use == "applied") == (not chain)
    assert (manilock.claim(run="last").claim.evidence == "reproduced") == (not chain)
    assert (f"through '{chain}'" in missing()) == bool(chain)


def test_cropping_the_training_clips_leaves_the_scored_ones_applied(project):
    def train_then_test(load):
        list(load("phone", where="id=c0").random_crop(99))
        return load("phone", where="id!=c0")

    set_up()
    pin("phone", "data", transform="gain:-6")
    record = score_loaded(train_then_test)
    assert (record.pins["phone"].transform_use, record.scores[0].doubt) == ("applied", "")
    assert score_loaded(lambda load: load("phone", where="id!=c0")).pins["phone"].in_part


def test_runs_that_loaded_through_different_chains_differ(mine):
    a = score_loaded(lambda load: load("mine", transform="gain:-3"))
    assert manilock.claim(run="last").claim.evidence == "reproduced"
    b = score_loaded(lambda load: load("mine"))
    transform = manilock.diff(a.id, b.id).transform
    assert (transform.verdict, transform.details) == (
        "different",
        ("mine, loaded with: gain:-3 -> none",),
    )


def test_the_audio_folder_holds_what_load_gives(project):
    import soundfile

    set_up()
    pin("phone", "data", transform="gain:-6,crop:500")
    with manilock.run(jobs=1) as this:
        audio, _ = soundfile.read(f"{this.audio()}/c3.wav", dtype="float32")
    assert audio.tolist() == manilock.load("phone")["c3"].audio.tolist()
    with pytest.raises(UnverifiedError, match="transformed clips"), manilock.run(jobs=1) as this:
        Path(this.audio(), "c3.wav").write_bytes(clip("other"))


def test_loading_a_few_clips_does_not_vouch_for_the_rest(mine):
    write(".", {"loader.py": LOADER})
    shell("python loader.py mine s.txt few")
    assert f"scored {CLIPS - 3} clips of pin 'mine' that it was not handed" in missing()


def test_run_data_in_a_child_counts_for_the_outer_run(mine):
    inner = "import manilock, os\nwith manilock.run(output='s.txt') as r:\n"
    write(".", {"inner.py": inner + "    os.system(f'python eval.py {r.data()} s.txt')"})
    assert shell("python inner.py").record.pins["mine"].location == "handed"


def test_two_live_runs_cannot_share_an_output(mine):
    with manilock.run(output="out/s.txt", jobs=1):
        write(".", {"out/s.txt": ""})
        for output in ("out/s.txt", "out", "./out/../out/s.txt"):
            with pytest.raises(UsageError, match="Another run is writing"):
                manilock.run(command=["true"], output=output)
        assert run("{data:mine}", "out/t.txt")
    assert run("{data:mine}", "out/s.txt")


def test_a_system_that_was_refused_for_its_output_is_not_dropped_in_silence(mine):
    with manilock.run(detector="A", output="s.txt", jobs=1) as first:
        subprocess.run([sys.executable, "eval.py", first.data(), "s.txt"], check=True)
        for detector in "AB":
            with pytest.raises(UsageError, match="Another run is writing"):
                run("{data:mine}", "s.txt", "b", detector=detector)
    assert figures() == {("mine", "A"): expected("data"), ("mine", "B"): None}
    assert "B has no totals: it was not started" in missing()
    run("{data:mine}", "b.txt", "b", detector="B")
    report = manilock.report(jobs=1)
    assert (report.ok, figures(report)["mine", "B"]) == (True, expected("data", "b"))


def test_a_killed_run_does_not_keep_its_output(mine, cli):
    cli("run", "--output", "s.txt", "--", "sh", "-c", "kill -9 $PPID", status=-9)
    assert run("{data:mine}", "s.txt")


@pytest.mark.parametrize(
    "line", ["cp old/c0.wav data/x.wav; rm data/x.wav", "mkdir data/x; rmdir data/x"]
)
def test_a_file_that_came_and_went_is_seen(mine, line):
    result = manilock.run(command=["sh", "-c", line])
    assert (result.record.verified, result.exit_status) == (False, 1)
    assert "added to it and removed again" in result.record.failures[0]


def test_a_project_inside_its_data_can_still_record_runs(project):
    set_up()
    corpus(".")
    manilock.pin("mine", ".", protocol="labels.csv", licence="CC0", exclude="*.txt")
    assert run("{data:mine}", "s.txt").record.verified
    assert figures() == {("mine", "D"): expected(".")}


def test_a_relabelled_pin_shows_the_old_figure_under_the_old_version(mine):
    old = manilock.show("mine").version
    run("{data:mine}", "s.txt")
    write(".", {"labels.csv": protocol(labels(flipped=range(8)))})
    manilock.pin("mine", update=True, reason="Relabelled")
    report = manilock.report(jobs=1)
    (board,) = report.boards
    assert (report.ok, board.rows[0].score.version) == (False, old)
    assert (board.rows[0].score.eer, board.part[:15]) == (expected("data"), "earlier version")
    assert manilock.score("mine", "s.txt").eer == expected("data", flipped=range(8))


def test_diff_refuses_swapped_scores_and_names_another_checkpoint(mine):
    pin("mine@old", "old")
    write(".", {"a.pt": "1", "b.pt": "2"})
    run("data", "a.txt", input="a.pt")
    run("old", "b.txt", input="a.pt")
    honest = manilock.diff("mine", "mine@old", scores=["a.txt", "b.txt"]).scores
    assert (honest.eer_a, honest.eer_b) == (expected("data"), expected("old"))
    assert (honest.setup, honest.parts.audio) == ((), pytest.approx(honest.gap))
    with pytest.raises(InputError, match=r"b\.txt does not hold the scores of pin 'mine'"):
        manilock.diff("mine", "mine@old", scores=["b.txt", "a.txt"])
    Path("eval.py").write_text(Path("eval.py").read_text().replace("1.5", "2.5"))
    run("old", "c.txt", input="b.pt")
    other = manilock.diff("mine", "mine@old", scores=["a.txt", "c.txt"]).scores
    assert [aspect.split()[0] for aspect in other.setup] == ["checkpoint", "code"]
    assert (other.parts.audio, other.parts.unexplained) == (0, pytest.approx(other.gap))
    assert "cannot be put down to the data" in other.conclusion


def test_the_eval_phase_is_the_default(project):
    phases = ["eval", "eval", "progress", "hidden"]
    classes = {f"E_{n}": "spoof" if n % 3 else "bonafide" for n in range(48)}
    scores = {id: (n * 37 % 48) / 9 for n, id in enumerate(classes)}
    rows = (
        f"S {id} alaw ita_tx {'A07' if label == 'spoof' else '-'} {label} notrim {phases[n % 4]}\n"
        for n, (id, label) in enumerate(classes.items())
    )
    lines = "".join(f"{id} {score}\n" for id, score in scores.items())
    write(".", {"keys.txt": "".join(rows), "s.txt": lines})
    for options, wanted in (({}, "eval"), ({"split": "hidden"}, "hidden")):
        part = {id: c for n, (id, c) in enumerate(classes.items()) if phases[n % 4] == wanted}
        result = manilock.score("keys.txt", "s.txt", **options)
        assert (result.splits, result.eer) == ((wanted,), pytest.approx(eer(scores, part)))
    gap = manilock.diff("keys.txt", "keys.txt", scores=["s.txt", "s.txt"]).scores
    assert gap.eer_a == manilock.score("keys.txt", "s.txt").eer


def test_nested_names_of_another_copy_are_no_result(project):
    set_up()
    rows = [f"{part}/{id}.wav,{label}" for part in "AB" for id, label in labels().items()]
    write(".", {"labels.csv": "\n".join(["file,label", *rows])})
    for folder in ("data/A", "data/B", "other/A", "other/B"):
        corpus(folder)
    pin("mine", "data")
    line = "cd {0} && python ../eval.py . ../s.txt paths; echo {{data:mine}}"
    assert "does not count as a result" in shell(line.format("other")).warnings[0]
    assert shell(line.format("data")).warnings == ()


@pytest.mark.parametrize(
    ("line", "config"),
    [
        ('python eval.py "$OTHER" s.txt {data:mine}/notes.txt', ""),
        ("python eval.py ol[d] s.txt data/notes.txt", ""),
        ("python eval.py ol[d] s.txt", "protocol: data/notes.txt"),
        ("python eval.py ol[d] s.txt", "group: data"),
    ],
)
def test_a_protocol_or_a_word_does_not_vouch_for_the_audio(project, monkeypatch, line, config):
    set_up()
    write(corpus("data"), {"notes.txt": "A sidecar"})
    write(".", {"conf.yaml": config})
    monkeypatch.setenv("OTHER", str(corpus("old")))
    pin("mine", "data")
    shell(line, input="conf.yaml")
    assert figures() == {("mine", "D"): None}


def test_rows_from_before_the_run_are_not_its_own(mine):
    subprocess.run("python eval.py old t.txt; head -n 60 t.txt > s.txt", shell=True, check=True)
    line = "python eval.py {data:mine} t.txt; tail -n 2 t.txt >> s.txt"
    assert "rows from before the run" in shell(line).warnings[0]
    shell("ls {data:mine} > /dev/null", detector="Idle")
    assert figures() == {("mine", "D"): None, ("mine", "Idle"): None}


def test_a_folder_of_outputs_and_a_training_run(mine):
    pin("mine@train", "old")
    manilock.run(
        "mine@train",
        command=["cp", "{data:mine@train}/c0.wav", "m.pt"],
        detector="D",
        output="m.pt",
    )
    shell("mkdir exp; echo done > exp/log.txt; python eval.py {data:mine} exp/s.txt", output="exp")
    report = manilock.report(jobs=1)
    assert (report.ok, figures(report)) == (True, {("mine", "D"): expected("data")})
    assert manilock.claim("mine", system="D", scores="exp/s.txt").claim.evidence == "reproduced"


def test_the_folder_that_was_handed_over_settles_which_split_was_scored(project):
    set_up()
    rows = [f"{s}/{id}.wav,{c},{s}" for s in ("train", "test") for id, c in labels().items()]
    write(".", {"labels.csv": "\n".join(["file,label,split", *rows])})
    corpus("d/train"), corpus("d/test")
    pin("mine", "d")
    run("{data:mine}/test", "s.txt")
    assert figures() == {("mine", "D"): expected("d/test")}
    assert manilock.claim(run="last", split="test").claim.evidence == "reproduced"


def test_workers_that_were_started_before_the_run_count(mine):
    program = """
import multiprocessing, manilock
clips = manilock.load("mine")
def score(place):
    return f"{clips[place].id} {clips[place].audio.mean()}\\n"
with multiprocessing.get_context("fork").Pool(1) as pool:
    for seed in (1, 2):
        with manilock.run(detector="D", seed=seed, output=f"s{seed}.txt", jobs=1):
            open(f"s{seed}.txt", "w").writelines(pool.map(score, range(len(clips))))
"""
    write(".", {"main.py": program})
    subprocess.run([sys.executable, "main.py"], check=True)
    report = manilock.report(jobs=1)
    assert (report.ok, report.boards[0].rows[0].score.seeds.n) == (True, 2)


@pytest.mark.parametrize(
    ("a", "b", "differs"), [("c@new", "c@old", False), ("train", "eval", True)]
)
def test_a_rendition_named_in_the_command_is_not_a_setting(mine, a, b, differs):
    write(".", {"loader.py": LOADER.replace("place / 7", "place / 7 + len(sys.argv[2])")})
    for name, folder in ((a, "data"), (b, "old")):
        pin(name, folder)
        command = [sys.executable, "loader.py", name, f"{folder}.txt"]
        manilock.run(name, command=command, detector="D", output=f"{folder}.txt", jobs=1)
    assert bool(manilock.diff(a, b, scores=["data.txt", "old.txt"]).scores.setup) == differs
