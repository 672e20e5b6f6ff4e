"""The table neither merges nor drops systems, and a clone can compute it again."""

import json
import os
import shutil
import statistics
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support.corpora import write
from support.evaluation import corpus, eer, figures, labels, pin, run, scores_of, set_up

import manilock
from manilock import UsageError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses sh")


@pytest.fixture
def mine(project):
    set_up()
    pin("mine", "data")


def expected(*runs):
    return pytest.approx(statistics.fmean(eer(scores_of("data", *r), labels()) for r in runs))


def table():
    report = manilock.report(jobs=1)
    assert report.ok, report.text
    return {system: figure for (_, system), figure in figures(report).items()}


def git(*words):
    subprocess.run(["git", *words], check=True, capture_output=True)


def test_seeds_with_their_own_checkpoints_and_configurations_are_averaged(mine, tmp_path):
    git("init", "-q")
    for seed in (1, 2):
        write(
            ".",
            {f"conf{seed}.yaml": f"{{seed: {seed}, n: 1, o: s{seed}.txt, to: a/run{seed}}}"},
        )
    runs = []
    for seed in (1, 2):
        model = write(tmp_path / f"seed{seed}", {"best.pt": str(seed)}) / "best.pt"
        write(".", {"README.md": f"Before seed {seed}", f"exp/run{seed}/metrics.json": "{}"})
        git("add", "-A")
        git("commit", "-qm", "work")
        runs.append(("--seed", str(seed), "--gpu", "1", str(model), f"--log=/tmp/x/run{seed}/log"))
        run("{data:mine}", f"s{seed}.txt", *runs[-1], seed=seed, input=[model, f"conf{seed}.yaml"])
    assert table() == {"D": expected(*runs)}
    assert manilock.claim(run=["last", "last~1"]).claim.n == 2


@pytest.mark.parametrize(
    ("rests", "options"),
    [
        ([("--mode", "frozen"), ("--mode", "tuned")], [{}, {}]),
        ([("--layers", "1"), ("--layers", "2")], [{}, {}]),
        ([("--dropout", "0.1"), ("--dropout", "0.2")], [{}, {}]),
        ([("1",), ("2",)], [{"input": "frozen.pt"}, {"input": "tuned.pt"}]),
        ([("1",), ("2",)], [{"input": "c1.json"}, {"input": "c2.json"}]),
        ([("layers=1",), ("layers=2",)], [{}, {}]),
        ([("/x/frozen/m.pt",), ("/x/tuned/m.pt",)], [{}, {}]),
        ([("1",), ("2",)], [{"settings": {"mode": "frozen"}}, {"settings": {"mode": "tuned"}}]),
        ([("1",), ("2",)], [{"input": "frozen.yaml"}, {"input": "tuned.yaml"}]),
    ],
)
@pytest.mark.parametrize("seeds", [(1, 2), (1, 1), (None, None)])
def test_other_settings_make_another_system(mine, rests, options, seeds):
    write(".", {"frozen.yaml": "freeze: true", "tuned.yaml": "freeze: false"})
    write(".", {"frozen.pt": "1", "tuned.pt": "2"})
    write(".", {f"c{n}.json": f'{{"seed": {n}, "layers": {n}}}' for n in (1, 2)})
    for place in (0, 1):
        run("{data:mine}", f"s{place}.txt", *rests[place], seed=seeds[place], **options[place])
    assert sorted(table().values()) == pytest.approx(
        sorted(eer(scores_of("data", *r), labels()) for r in rests)
    )
    for average in (
        lambda: manilock.claim(run=["last", "last~1"]),
        lambda: manilock.score("mine", "s0.txt", "s1.txt"),
    ):
        with pytest.raises(UsageError, match="cannot be averaged"):
            average()


def test_rows_are_named_by_what_tells_them_apart(mine):
    for mode in ("frozen", "tuned"):
        for seed in (1, 2):
            output, rest = f"{mode}{seed}.txt", (mode, "--seed", str(seed))
            run("{data:mine}", output, *rest, seed=seed, settings={"mode": mode})
    assert table() == {
        f"D (mode={mode})": expected((mode, "--seed", "1"), (mode, "--seed", "2"))
        for mode in ("frozen", "tuned")
    }


def test_an_imported_file_that_changes_between_seeds_makes_another_system(mine):
    Path("eval.py").write_text("import model\n" + Path("eval.py").read_text())
    for seed in (1, 2):
        write(".", {"model.py": f"FROZEN = {seed == 1}"})
        run("{data:mine}", f"s{seed}.txt", "--seed", str(seed), seed=seed)
    assert sorted(table().values()) == pytest.approx(
        sorted(eer(scores_of("data", "--seed", seed), labels()) for seed in "12")
    )


def test_a_run_that_is_made_again_takes_the_earlier_ones_place(mine):
    run("{data:mine}", "s.txt")
    Path("eval.py").write_text(Path("eval.py").read_text().replace("1.5", "1e-9"))
    run("{data:mine}", "s.txt")
    assert table() == {"D": 0}


def test_a_claim_hides_no_other_system(mine):
    run("{data:mine}", "a.txt", "a", detector="First")
    run("{data:mine}", "b.txt", "b", settings={"mode": "b"})
    run("{data:mine}", "c.txt", "c", settings={"mode": "c"})
    before = table()
    claim = manilock.claim(run="last").claim
    assert (
        table()
        == before
        == {
            "First": expected(["a"]),
            "D (mode=b)": expected(["b"]),
            "D (mode=c)": expected(["c"]),
        }
    )
    manilock.claim(withdraw=claim.id, reason="An exploration")
    assert table() == {"First": expected(["a"]), "D": expected(["b"])}


@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_a_clone_without_the_score_files_has_the_same_table(mine, tmp_path, monkeypatch, autocrlf):
    run("{data:mine}", "a.txt", "paths", detector="A")
    run("{data:mine}", "b.txt", detector="B")
    manilock.claim(run="last", higher="spoof")
    before = table()
    git("init", "-q")
    git("add", "manilock.lock", "manilock.policy.toml", "manifests", "runs")
    git("commit", "-qm", "results")
    assert manilock.check()
    git("clone", "-q", "-c", f"core.autocrlf={autocrlf}", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert (table(), manilock.check().ok, manilock.show("last").ok) == (before, True, True)
    assert manilock.claim(run="last~1").claim.evidence == "reproduced"
    (kept,) = manilock.show("last~1").record.scores
    assert set(pq.read_table(kept.table)["name"].to_pylist()) == labels().keys()
    Path(kept.table).unlink()
    with pytest.raises(manilock.ProjectError, match=kept.table):
        manilock.check()


def test_a_claim_keeps_the_column_that_it_names(mine):
    line = "python eval.py {data:mine} t.txt; awk '{print $1, -$2, $2}' t.txt > s.txt"
    manilock.run(command=["sh", "-c", line], detector="D", output="s.txt")
    assert not manilock.report(jobs=1)
    assert manilock.claim(run="last", column=3).claim.evidence == "reproduced"
    Path("s.txt").unlink()
    assert table() == {"D": expected([])}


def test_check_finds_what_a_colleague_would_miss(project):
    shutil.copytree(Path(__file__).parents[2] / "fixtures/format-1", project, dirs_exist_ok=True)
    git("init", "-q")
    git("add", "manilock.lock", "manifests", "runs")
    assert manilock.check().problems == (
        "The lock is in git, but scores.txt is not. Add it: git add scores.txt",
    )
    scores = Path("scores.txt")
    git("add", scores)
    scores.write_bytes(scores.read_bytes().replace(b"\n", b"\r\n"))
    assert "line ends" in manilock.check().problems[0]
    scores.unlink()
    assert "scores.txt is missing" in manilock.check().problems[0]


def test_check_finds_an_edited_protocol(mine):
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("spoof", "bonafide", 1))
    assert "labels.csv is not as pin 'mine' records it" in manilock.check().problems[0]


def test_claim_refuses_a_mistyped_keyword(mine):
    claim = manilock.claim("mine", system="D", value=1).claim
    for options in ({"value": 1, "system": "D"}, {"withdraw": claim.id, "reason": "x"}):
        with pytest.raises(UsageError, match="no keyword 'spilt'"):
            manilock.claim(**options, spilt="test")


def compared(*commands, **options):
    for command in commands:
        manilock.run(command=["true", *command], jobs=1, **options)
    return manilock.diff("last~1", "last")


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (["/x/a/m.pt"], ["/x/a/m.pt"], "same"),
        (["/x/a/m.pt"], ["/x/b/m.pt"], "different"),
        (["--token", "first"], ["--token", "second"], "unknown"),
        (["{data:other}", "{data:mine}"], ["{data:mine}", "{data:other}"], "different"),
        (["a.pt", "b.pt"], ["b.pt", "a.pt"], "different"),
        (["{data:other}"], ["old"], "same"),
    ],
)
def test_runs_are_the_same_only_in_what_was_compared(mine, a, b, verdict):
    pin("other", "old")
    write(".", {"a.pt": "1", "b.pt": "2"})
    result = compared(["{data:mine}", *a], ["{data:mine}", *b], input=["a.pt", "b.pt"])
    assert (result.settings.verdict, result.same) == (verdict, verdict == "same")
    assert "/x/a" not in "".join(file.read_text() for file in Path("runs").iterdir())


def test_runs_that_checked_the_same_pins_but_read_others_differ(mine, cli):
    pin("other", "old")
    assert compared(["{data:mine}"], ["{data:other}"]).differing == ("data",)
    assert compared([], []).data.verdict == "unknown"
    assert "Not established" in cli("diff", "last~1", "last", status=2).stdout


def test_notebook_cells_are_code(mine):
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "work")
    verdicts = []
    for gain in (1, 2, 2):
        cell = f"with manilock.run(jobs=1) as run:\n    gain = {gain}, run.data()"
        exec(compile(cell, "<cell>", "exec"), {"manilock": manilock})
        verdicts += [manilock.diff("last~1", "last").code.verdict] if gain == 2 else []
    assert verdicts == ["different", "unknown"]


def test_a_python_programs_arguments_are_its_settings(mine):
    program = "import manilock\nwith manilock.run(seed=1) as run:\n    run.data()"
    write(".", {"main.py": program})
    for mode in ("frozen", "tuned"):
        subprocess.run(["python", "main.py", "--mode", mode], check=True)
    assert manilock.diff("last~1", "last").differing == ("settings",)
    assert json.loads(next(Path("runs").iterdir()).read_text())["format"] == 2


def test_runs_that_differ_in_what_is_not_recorded_both_stay(mine):
    for mode in ("frozen", "tuned"):
        with manilock.run(detector="D", output=f"{mode}.txt", jobs=1) as this:
            subprocess.run(["python", "eval.py", this.data(), f"{mode}.txt", mode], check=True)
    assert table() == {f"D ({mode}.txt)": expected([mode]) for mode in ("frozen", "tuned")}


def test_a_named_configuration_and_the_working_folder_are_settings(mine, monkeypatch):
    for text in ("freeze: true", "freeze: false"):
        write(".", {"conf.yaml": text, "sub/x": ""})
        manilock.run(command=["true", "{data:mine}", "conf.yaml"], jobs=1)
    assert manilock.diff("last~1", "last").settings.details == (
        "the configuration conf.yaml differs",
    )
    monkeypatch.chdir("sub")
    manilock.run(command=["true", "{data:mine}", "conf.yaml"], jobs=1)
    assert manilock.diff("last~1", "last").settings.details == ("folder: . -> sub",)


def test_a_run_on_other_audio_is_not_replaced_by_another_system_of_its_name(mine):
    corpus("copy")
    run("copy", "frozen.txt", settings={"mode": "frozen"})
    run("{data:mine}", "tuned.txt", settings={"mode": "tuned"})
    report = manilock.report(jobs=1)
    assert not report.ok
    assert figures(report) == {
        ("mine", "D (mode=frozen)"): None,
        ("mine", "D (mode=tuned)"): expected(()),
    }
    run("{data:mine}", "frozen.txt", settings={"mode": "frozen"})
    assert table() == {"D (mode=frozen)": expected(()), "D (mode=tuned)": expected(())}
