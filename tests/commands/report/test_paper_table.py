"""The table of systems by corpora, from claims that need no audio and from runs on pins."""

import shutil
import statistics
import subprocess
from pathlib import Path

import pytest
from support import evaluation
from support.corpora import dfadd_names, write
from support.score_files import classes, csv_rows, expected_eer, write_protocol, write_scores

import manilock
from manilock import UsageError

pytestmark = pytest.mark.usefixtures("project")
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")


def claim(system, corpus, seeds=(None,), **options):
    files = [write_scores(f"{system}.{corpus}.seed{s}.txt", system, corpus, s) for s in seeds]
    options = {"protocol": write_protocol(corpus), "bootstrap": 0} | options
    return manilock.claim(corpus, system=system, scores=files, **options).claim


def cite(system, corpus, value, source="their paper", **options):
    return manilock.claim(corpus, system=system, value=value, source=source, **options).claim


def close(value):
    return pytest.approx(value, abs=1e-6)


def test_the_csv_has_the_eers_first_and_needs_no_pin_and_no_score_file(cli):
    for system in ("Net", "Alt"):
        claim(system, "b"), claim(system, "a")
    cite("Old", "a", "12"), cite("Old", "b", "20.125")
    for file in Path().glob("*.txt"):
        file.unlink()
    shutil.rmtree("protocols")
    header, *lines = cli("report", "--format", "csv", status=1).stdout.splitlines()
    assert header.startswith("system,a,b,average,pooled,")
    rows = [line.split(",")[:5] for line in lines]
    assert rows[2] == ["Old", "12.00", "20.125", "16.06", ""]
    for system, *cells in rows[:2]:
        a, b = expected_eer(system, "a"), expected_eer(system, "b")
        assert list(map(float, cells)) == close([a, b, (a + b) / 2, expected_eer(system, "a", "b")])
    assert [row[0] for row in rows] == ["Alt", "Net", "Old"]
    assert manilock.check().ok


def test_seeds_are_pooled_one_by_one_whatever_the_order_of_their_files():
    claim("Net", "a", (1, 2, 3)), claim("Net", "b", (3, 1, 2))
    row = csv_rows()["Net"]
    on_a = [expected_eer("Net", "a", seed=seed) for seed in (1, 2, 3)]
    pooled = [expected_eer("Net", "a", "b", seed=seed) for seed in (1, 2, 3)]
    means = [(a + expected_eer("Net", "b", seed=n + 1)) / 2 for n, a in enumerate(on_a)]
    for name, eers in (("a", on_a), ("pooled", pooled), ("average", means)):
        figures = [float(row[name + suffix]) for suffix in ("", " sd", " n")]
        assert figures == close([statistics.fmean(eers), statistics.stdev(eers), 3])
    text = manilock.report().text
    assert f"| {statistics.fmean(on_a):.2f} ± {statistics.stdev(on_a):.2f} †" in text


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (lambda: claim("Net", "b", (1, 3)), "different seeds"),
        (lambda: claim("Net", "b"), "different seeds"),
        (lambda: claim("Net", "b", (1, 2), higher="spoof"), "rules or signs"),
        (lambda: cite("Net", "b", "5.0"), "not at hand"),
    ],
)
def test_there_is_no_pooled_eer_unless_the_scores_belong_together(other, why):
    claim("Net", "a", (1, 2)), other()
    row = csv_rows()["Net"]
    assert (bool(row["average"]), row["average sd"], row["pooled"]) == (True, "", "")
    assert why in row["notes"]


def test_averages_never_cover_different_sets_unsaid():
    for corpus in "abc":
        claim("Net", corpus)
    claim("Part", "a"), claim("Part", "b")
    rows = csv_rows()
    assert (rows["Part"]["average"], rows["Part"]["pooled"]) == ("", "")
    assert "no EER on c" in rows["Part"]["notes"]
    narrowed = csv_rows("b", "a")
    assert list(narrowed["Part"])[:5] == ["system", "b", "a", "average", "pooled"]
    assert float(narrowed["Net"]["pooled"]) == close(expected_eer("Net", "a", "b"))

    write(".", {"fewer.csv": evaluation.protocol(classes("c", 30))})
    claim("Part", "c", protocol="fewer.csv")
    row = csv_rows()["Part"]
    assert "On other data: protocol fewer.csv" in row["c notes"]
    assert row["average notes"] == row["pooled notes"] == "Its trials of c are not the column's."


def test_a_part_of_a_corpus_has_its_own_column_and_is_not_averaged():
    rows = (f"{id},{label},S{int(id[1:]) % 2}\n" for id, label in classes("a").items())
    write(".", {"speakers.csv": "id,label,speaker\n" + "".join(rows)})
    claim("Net", "a", protocol="speakers.csv"), claim("Net", "b")
    claim("Net", "a", protocol="speakers.csv", where="speaker=S1")
    row = csv_rows()["Net"]
    assert list(row)[1:4] == ["a", "a (speaker=S1)", "b"]
    assert float(row["pooled"]) == close(expected_eer("Net", "a", "b"))
    assert "the mean of the EERs on a and b" in manilock.report().text


def test_rival_figures_each_keep_a_row():
    claim("Net", "a", (1,)), claim("Net", "a", (2,)), claim("Net", "b")
    cite("net", "a", "7.0", "one paper"), cite("NET", "a", "8.0", "another")
    rows = csv_rows()
    assert sorted(float(row["a"]) for row in rows.values() if row["a"]) == close(
        sorted([7, 8, expected_eer("Net", "a", seed=1), expected_eer("Net", "a", seed=2)])
    )
    assert {"Net", "Net (one paper)", "Net (another)"} < set(rows)
    assert not any(row["average"] for row in rows.values())


@pytest.mark.parametrize("format", ["markdown", "latex", "html", "csv"])
def test_every_figure_has_its_evidence_and_so_have_those_that_were_taken_back(format):
    wrong = claim("Net", "a", higher="spoof")
    claim("Net", "a", supersede=wrong.id, reason="The wrong sign")
    manilock.claim(withdraw=cite("Net", "b", "1.25", "a blog").id, reason="Trained on it")
    cite("Old", "a", "9.5", "Table 2")
    report = manilock.report(format=format)
    text = report.text.replace(r"\allowbreak{}", "")
    data = f"protocol a.csv, SHA-256 {wrong.protocol.sha256[:12]}"
    assert f"Corrects EER {float(wrong.value):.2f} (recomputed, {data}): The wrong sign" in text
    assert "EER 1.25 (reported, a blog) was withdrawn: Trained on it" in text
    assert "draft" in text.lower()
    figures = [(f.evidence, f.data, f.source) for row in report.table.rows for f in row.figures]
    assert figures == [("recomputed", data, ""), ("reported", "", "Table 2")]


def test_a_recipe_gives_the_labels_and_the_published_baselines():
    names = {f"/home/alice/{stem}.wav": stem.count("_") == 1 for stem in dfadd_names()}
    write(".", {"s.txt": "".join(f"{name} {real - 0.5}\n" for name, real in names.items())})
    manilock.claim("DFADD", system="Net", scores="s.txt", bootstrap=0)
    assert list(csv_rows()) == ["Net"]
    rows = csv_rows(cite=["tcm", "Audio-JEPA, frozen"])
    assert [(system, row["dfadd"], row["dfadd sd"]) for system, row in rows.items()] == [
        ("Net", "0.000000", ""),
        ("Audio-JEPA, frozen", "8.47", "0.35"),
        ("TCM", "8.88", ""),
    ]
    assert csv_rows(cite="arXiv 2509.02859")["AASIST"]["dfadd"] == "41.86"
    with pytest.raises(UsageError, match="They have: AASIST"):
        csv_rows(cite="nobody")


def test_the_stored_labels_hold_no_path():
    paths = {f"/home/alice/{n}/x": "spoof" if n % 2 else "bonafide" for n in range(7)}
    paths["/data/y"] = "spoof"
    scores = "".join(f"{path}.wav {n}\n" for n, path in enumerate(paths))
    write(".", {"p.csv": evaluation.protocol(paths), "s.txt": scores})
    recorded = manilock.claim("a", system="Net", scores="s.txt", protocol="p.csv").claim
    project = manilock.project.project.Project.find(None)
    for table in (recorded.labels, recorded.kept[0].table):
        assert "alice" not in str(project.tables.table(table).to_pylist())
    assert csv_rows()["Net"]["a"] == recorded.value
    Path(recorded.labels).unlink()
    with pytest.raises(manilock.ProjectError, match=recorded.labels):
        manilock.check()


@pytest.fixture
def two_pins():
    evaluation.set_up()
    for name in ("one", "two"):
        evaluation.pin(name, name)
        for detector in ("A", "B"):
            evaluation.run(f"{{data:{name}}}", f"{name}{detector}.txt", detector, detector=detector)


def test_only_what_passed_the_gates_is_ranked_and_a_baseline_fails_none(two_pins):
    cite("Old", "one", "0.5"), cite("Old", "two", "0.5", unpinned=True)
    report = manilock.report(jobs=1)
    eers = evaluation.figures(report)
    order = sorted("AB", key=lambda system: eers["one", system] + eers["two", system])
    rows = [(row.rank, row.system, row.average.evidence) for row in report.table.rows]
    assert rows == [
        (1, order[0], "reproduced"),
        (2, order[1], "reproduced"),
        (None, "Old", "reported"),
    ]
    assert (report.ok, "Draft" in report.text, "| **" in report.text) == (True, False, False)
    assert manilock.audit(publish=True, jobs=1).ok
    scores = {(c, id): s for c in ("one", "two") for id, s in evaluation.scores_of(c, "A").items()}
    pooled = evaluation.eer(scores, {key: evaluation.labels()[key[1]] for key in scores})
    assert float(csv_rows()["A"]["pooled"]) == close(pooled)

    Path("manilock.policy.toml").unlink()
    draft = csv_rows()
    assert [(name, row["status"], row["rank"]) for name, row in draft.items()] == [
        (name, "draft", "") for name in ("A", "B", "Old")
    ]
    assert float(draft["B"]["two"]) == close(eers["two", "B"])


@pytest.mark.parametrize("trained_on", ["mine@train", "whole"])
def test_a_training_run_is_not_a_result(trained_on):
    evaluation.set_up()
    evaluation.pin("mine", "data")
    split = "dev" if trained_on == "whole" else "train"
    rows = (f"{id},{label},{split}\n" for id, label in evaluation.labels().items())
    write(".", {"own.csv": "id,label,split\n" + "".join(rows)})
    evaluation.pin(trained_on, "old", protocol="own.csv")
    data = f"{{data:{trained_on}}}"
    for output, line in {
        "log.csv": f"ls {data} | wc -l > log.csv",
        "val.txt": f"python eval.py {data} val.txt",
    }.items():
        command = ["sh", "-c", f"{line}; echo {output} > m.pt"]
        manilock.run(command=command, detector="Trainer", output=["m.pt", output], jobs=1)
    evaluation.run("{data:mine}", "s.txt")
    report = manilock.report(jobs=1)
    assert report.ok, report.text
    assert [column.name for column in report.table.columns] == ["mine"]
    assert ("Trainer" in report.text, report.gates.notes) == (False, ())


def test_a_csv_is_safe_in_a_spreadsheet_and_replaces_only_itself():
    cite("=1+1", "average", "5", "a;=cmd")
    text = manilock.report(output="table.csv").text
    assert text.startswith("system,average (corpus),average,pooled,")
    assert ('\n"\'=1+1",5.00,' in text, '"a;=cmd"' in text) == (True, True)
    cite("Next", "average", "6")
    manilock.report(output="table.csv")
    Path("table.csv").write_text("my own notes")
    with pytest.raises(UsageError, match="Will not replace"):
        manilock.report(output="table.csv")


def test_an_empty_project_and_an_unknown_name_say_what_to_do():
    with pytest.raises(UsageError, match="SYSTEM/CORPUS"):
        manilock.report()
    cite("Old", "a", "5")
    with pytest.raises(UsageError, match=r"Use one of: a\."):
        manilock.report("b")


@needs_latex
@pytest.mark.parametrize(
    ("preamble", "corpora", "systems"),
    [
        (r"[twocolumn]{article}\usepackage{booktabs}", 1, 1),
        (r"[twocolumn]{article}\usepackage{booktabs}", 14, 7),
        (r"{article}\usepackage{graphicx}", 14, 2),
        (r"[twocolumn]{article}", 2, 70),
    ],
)
def test_the_latex_fits_the_page(preamble, corpora, systems):
    odd = ["Net", r"[a] β 模型 \x{ $_^#%&~", "A very long name of a system, " * 3, "WWW_" * 12]
    for number in range(corpora):
        corpus = f"ASV_spoof&{number}" if number else "a"
        write_protocol(corpus)
        for name in [*odd, *map(str, range(systems))][:systems]:
            for seed in (1, 2) if name == "Net" else (1,):
                write_scores(f"scores/{name}/seed{seed}/{corpus}.txt", name, corpus, seed)
    text = manilock.report("scores", output="table.tex", jobs=1).text
    assert all(word in text for word in (r"\caption", r"\toprule", r"\bottomrule"))
    body = r"\begin{document}Table~\ref{tab:results}.\input{table}\end{document}"
    Path("paper.tex").write_text(rf"\documentclass{preamble}{body}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout
    assert not [fault for fault in (b"Overfull", b"too large") if fault in done.stdout]


def test_a_corpus_has_its_main_metric_first_and_others_on_request():
    claim("Net", "asvspoof5", (1, 2), bootstrap=20)
    claim("Net", "asvspoof5", (1, 2), metric="cllr")
    files = [f"Net.asvspoof5.seed{seed}.txt" for seed in (1, 2)]
    score = manilock.score("protocols/asvspoof5.csv", *files, bootstrap=0)
    table = manilock.report(metric="act_dcf").table
    (row,) = table.rows
    assert [(c.metric, f.value) for c, f in zip(table.columns, row.figures, strict=True)] == [
        (metric, close(score.value_of(metric))) for metric in ("min_dcf", "eer", "cllr", "act_dcf")
    ]
    assert list(csv_rows()["Net"])[1:5] == ["asvspoof5", "average", "pooled", "asvspoof5 min_dcf"]


def test_one_run_may_be_claimed_in_two_metrics(two_pins):
    for metric in ("eer", "min_dcf"):
        claimed = manilock.claim(run="last", metric=metric).claim
    assert manilock.report(jobs=1).ok
    rows = csv_rows()
    assert (list(rows), rows["B"]["two min_dcf"]) in [
        (list(o), claimed.value) for o in ("AB", "BA")
    ]


def test_a_figure_for_another_phase_does_not_share_a_column():
    claim("Net", "a")
    cite("Old", "a", "5", split="eval")
    assert csv_rows()["Old"]["a notes"] == "For the split eval."
    cite("Older", "a", "6", split=["eval", "progress"])
    assert list(csv_rows()["Net"])[1:4] == ["a", "a (eval)", "a (eval+progress)"]


@pytest.mark.parametrize("format", ["markdown", "latex", "html"])
def test_a_withdrawn_figure_is_listed_though_no_other_is_left(format):
    manilock.claim(withdraw=cite("Old", "a", "5").id, reason="A typo")
    assert "EER 5 (reported, their paper) was withdrawn" in manilock.report(format=format).text


def test_an_average_over_runs_with_different_settings_says_so():
    evaluation.set_up()
    for name, mode in (("one", "frozen"), ("two", "tuned")):
        evaluation.pin(name, name)
        evaluation.run(f"{{data:{name}}}", f"{name}.txt", settings={"mode": mode, "size": 1})
    assert csv_rows()["D"]["pooled notes"].endswith("between corpora in the setting mode.")


def test_rival_cited_figures_are_named_by_their_sources():
    sources = "Tak et al., 2022, Table 1", "an earlier, private run", "their paper, Table 2"
    for value, source in enumerate(sources):
        cite("Net", "a", str(value), source)
    assert list(csv_rows()) == [
        "Net (an earlier, private run)",
        "Net (Tak et al.)",
        "Net (their paper, Table 2)",
    ]


def test_a_metric_is_asked_for_as_it_is_printed():
    claim("Net", "a")
    assert "a min_dcf" in manilock.report(metric="minDCF", format="csv").text


def test_a_protocol_in_place_of_the_corpus_gets_the_right_command():
    scores = write_scores("a.txt", "Net", "a", None)
    with pytest.raises(UsageError, match="claim CORPUS --protocol protocols/a"):
        manilock.claim(str(write_protocol("a")), system="Net", scores=scores)


def test_a_known_protocol_gives_the_main_metric_under_any_name(shared):
    protocol = shared / "data/protocols/ASVspoof2019.LA.cm.eval.trl.txt"
    scores = shared / "data/scores/asvspoof2019.rawgat_st.txt"
    manilock.claim("mine", system="Net", protocol=protocol, scores=scores, bootstrap=0)
    assert csv_rows()["Net"]["mine min_tdcf_legacy"] == "0.033539"


def test_a_cited_figure_for_another_split_comes_after_the_pin():
    evaluation.set_up()
    evaluation.pin("mine", "data")
    manilock.claim("mine", system="Net", value="3", source="ours", split="test")
    cite("Old", "mine", "5", split="dev", unpinned=True)
    names = [column.name for column in manilock.report().table.columns]
    assert names == ["mine", "mine (unpinned, dev)"]
