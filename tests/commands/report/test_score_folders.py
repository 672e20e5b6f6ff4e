"""A folder of score files becomes the table, with no project and no audio."""

import os
import statistics
from pathlib import Path

import pytest
from support import evaluation
from support.corpora import dfadd_names, write
from support.score_files import (
    classes,
    csv_rows,
    expected_eer,
    scores,
    write_protocol,
    write_scores,
)

import manilock
from manilock import InputError, UsageError

pytestmark = pytest.mark.usefixtures("project")


def close(value):
    return pytest.approx(value, abs=1e-6)


def lay_out(pattern="scores/{system}/{corpus}.txt", seeds=(None,), protocols="protocols"):
    for corpus in "ab":
        write_protocol(corpus, protocols)
        for system in ("Net", "Alt"):
            for seed in seeds:
                path = pattern.format(system=system, corpus=corpus, seed=seed)
                write_scores(path, system, corpus, seed)


def test_one_command_makes_the_table_and_records_nothing(cli):
    lay_out(protocols="metadata_files")
    write("scores", {"README.md": "", "logs/Net/a.txt": "Epoch 1", "Net/.a.txt.swp": ""})
    before = set(os.listdir())
    said = cli("report", "scores", "-o", "table.tex", status=1).stdout
    assert "a draft of 2 systems on 2 test sets" in said
    assert "1 file, README.md" in said
    assert set(os.listdir()) - before == {"table.tex"}
    for system, row in csv_rows(".").items():
        assert float(row["b"]) == close(expected_eer(system, "b"))
        assert float(row["pooled"]) == close(expected_eer(system, "a", "b"))
    assert list(csv_rows("scores/Net", protocol="metadata_files")) == ["Net"]


@pytest.mark.parametrize(
    "pattern",
    [
        "{system}/seed{seed}/{corpus}.txt",
        "{system}/{seed}/{corpus}.txt",
        "{system}/run_{seed}/{corpus}.txt",
        "{system}/{corpus}/seed-{seed}.txt",
        "{system}/{corpus}.seed{seed}.txt",
        "{system}_seed{seed}/{corpus}.txt",
    ],
)
def test_seeds_are_averaged(pattern):
    lay_out(f"scores/{pattern}", seeds=(2, 10))
    rows = csv_rows("scores")
    pooled = [expected_eer("Net", "a", "b", seed=seed) for seed in (2, 10)]
    assert (list(rows), rows["Net"]["a n"]) == (["Alt", "Net"], "2")
    assert float(rows["Net"]["pooled sd"]) == close(statistics.stdev(pooled))


def test_other_folders_and_unmarked_files_are_not_seeds():
    lay_out("scores/{system}/{seed}/{corpus}.txt", seeds=("frozen", "tuned"))
    write_scores("scores/Net/tuned/A.tsv", "Net", "a")
    assert list(csv_rows("scores")) == [
        "Alt/frozen",
        "Alt/tuned",
        "Net/frozen",
        "Net/tuned",
        "Net/tuned (Net/tuned/A.tsv)",
        "Net/tuned (Net/tuned/a.txt)",
    ]


def test_labels_come_from_a_protocol_a_pin_a_recipe_or_the_score_file():
    evaluation.set_up()
    evaluation.pin("mine", "data")
    write_scores("scores/Net/a.txt", "Net", "a")
    labels = write_protocol("a", "elsewhere").rename("key.csv")
    four = (
        f"{id} {'-' if label == 'bonafide' else 'A07'} {label} {scores('Net', 'b')[id]}\n"
        for id, label in classes("b").items()
    )
    files = {
        "b.txt": "".join(four),
        "DFADD.txt": "".join(f"/x/{stem}.wav {0.5 - stem.count('_')}\n" for stem in dfadd_names()),
        "mine.txt": "".join(f"{id} {s}\n" for id, s in evaluation.scores_of("data").items()),
        "in_the_wild.txt": "0.wav 1\n1.wav 2\n",
        "decided.txt": "x1 0.9 bonafide\nx2 0.1 spoof\n",
    }
    write("scores/Net", files)
    row = csv_rows("scores", protocol=f"a={labels}")["Net"]
    on_pin = evaluation.eer(evaluation.scores_of("data"), evaluation.labels())
    assert [float(row[name]) for name in ("a", "b", "dfadd", "mine")] == close(
        [expected_eer("Net", "a"), expected_eer("Net", "b"), 0, on_pin]
    )
    assert row["mine data"].startswith("mine at version")
    assert (row["in-the-wild"], row["decided"]) == ("", "")
    assert row["averaged over"] == "a; b; dfadd; mine"
    assert "--protocol in-the-wild=FILE" in row["in-the-wild notes"]
    with pytest.raises(UsageError, match=r"--protocol CORPUS=key\.csv"):
        csv_rows("scores", protocol=labels)


@pytest.mark.parametrize("text", ["", "\0\1\2", "a0 1\na0 2\n", "other 1\n", "a0 1\na3 2\n"])
def test_a_file_that_cannot_be_scored_leaves_a_gap_and_fails_a_gate(text):
    lay_out()
    Path("scores/Alt/a.txt").write_text(text)
    report = manilock.report(Path("scores").absolute(), jobs=1)
    alt, net = report.table.rows
    assert (alt.figures[0].value, alt.average, bool(net.pooled)) == (None, None, True)
    assert report.gates.gates[5].missing[0].what.startswith("Alt/a.txt gives no figure")
    assert os.getcwd() not in report.text


def test_repeated_rows_count_once_and_missing_ones_are_marked():
    lay_out()
    doubled, short = Path("scores/Net/a.txt"), Path("scores/Alt/a.txt")
    doubled.write_text(doubled.read_text() * 2)
    short.write_text("".join(short.read_text().splitlines(True)[:50]))
    rows = csv_rows("scores")
    assert float(rows["Net"]["pooled"]) == close(expected_eer("Net", "a", "b"))
    assert rows["Net"]["a notes"] == "Net/a.txt repeats 62 rows, each counted once."
    assert rows["Alt"]["a notes"] == "No score for 12 of 62 trials."
    assert rows["Alt"]["average notes"]


def test_two_protocols_for_one_corpus_and_a_folder_with_no_figure_are_refused():
    write_scores("scores/Net/a.txt", "Net", "a")
    with pytest.raises(InputError, match="--protocol a=FILE"):
        manilock.report("scores")
    write_protocol("a")
    write("protocols", {"a.txt": "a0 spoof\na1 bonafide\n"})
    with pytest.raises(InputError, match="may each be the protocol of a"):
        manilock.report("scores")
    Path("empty").mkdir()
    with pytest.raises(InputError, match="holds no score files"):
        manilock.report("empty")


def test_claims_join_the_folder_and_the_same_scores_count_once():
    lay_out()
    manilock.claim("a", system="net", scores="scores/Net/a.txt", protocol="protocols/a.csv")
    manilock.claim("b", system="Old", value="3.5", source="a paper")
    assert [system.lower() for system in csv_rows("scores")] == ["alt", "net", "old"]
    options = {"scores": "scores/Alt/b.txt", "protocol": "protocols/b.csv", "higher": "spoof"}
    flipped = manilock.claim("b", system="Alt", **options).claim
    assert csv_rows("scores")["Alt"]["b"] == flipped.value
    assert list(csv_rows("scores", "a")["Alt"])[:3] == ["system", "a", "average"]


@pytest.mark.skipif("ARENA_CHECKOUT" not in os.environ, reason="needs ARENA_CHECKOUT")
def test_arenas_released_scores_give_its_figures():
    """ARENA_CHECKOUT is a checkout of Speech-Arena/speech_df_arena at 0fdeed13."""
    sets = ["dfadd", "fake-or-real", "in-the-wild", "sonar"]
    rows = csv_rows(os.environ["ARENA_CHECKOUT"], *sets)
    for system, figures in {
        "tcm_add": "8.887086 10.689046 7.794468 26.572080 13.485670 16.998491",
        "aasist": "41.860486 21.643110 43.009523 57.471479 40.996149 46.016819",
        "xlsr_sls": "7.541501 5.079505 7.454891 24.722671 11.199642 15.351100",
    }.items():
        assert [rows[system][name] for name in (*sets, "average", "pooled")] == figures.split()


def test_a_file_with_its_own_labels_is_held_against_the_published_count():
    rows = "LA_E_1000001 - bonafide 2\nLA_E_1000002 A07 spoof -1\nLA_E_1000003 A08 spoof 0\n"
    write("scores/Net", {"asvspoof_2019.txt": rows})
    notes = csv_rows("scores")["Net"]["asvspoof19 notes"]
    assert notes == "It covers only 3 of the 71,237 published trials."
