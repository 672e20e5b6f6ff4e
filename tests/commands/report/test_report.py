"""Each gate passes once and fails in each of its ways; and what the report makes of that."""

import json
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support.corpora import clip, dfadd_clips, dfadd_folder, labelled, write

import manilock
from manilock.commands.gates.api import check_gates
from manilock.commands.gates.view import format_gates
from manilock.errors import InputError, UsageError

CLIPS = 12
POLICY = Path("manilock.policy.toml")


def pin(files=None, **options):
    write("data", files or labelled(CLIPS))
    options = {"protocol": "data/protocol.txt", "licence": "CC0", "jobs": 1} | options
    return manilock.pin("mine", "data", **options)


def update(**options):
    return manilock.pin("mine", update=True, reason="A change", jobs=1, **options)


def evaluate(detector="Net", wrong=(), nan=(), skip=(), clips=CLIPS, file=None, **options):
    """Run a detector that is right but for the clips in `wrong`."""
    file = file or f"{re.sub('[^A-Za-z]', '', detector)[:20]}{options.get('seed', '')}.txt"
    with manilock.run("mine", detector=detector, output=file, jobs=1, **options) as run:
        run.data()
        scores = {
            n: (2 + n / 99) * (1 if (n % 3 == 0) != (n in wrong) else -1) for n in range(clips)
        }
        rows = (f"c{n} {'nan' if n in nan else s}\n" for n, s in scores.items() if n not in skip)
        Path(file).write_text("".join(rows))
    return run


def gates(*names):
    return manilock.report(*names, jobs=1).gates


def failing(*names):
    """Return what each failing gate says is missing."""
    return {g.name: " ".join(m.what for m in g.missing) for g in gates(*names).gates if g.missing}


def remedy(name):
    return next(gate for gate in gates().gates if gate.name == name).missing[0].command


def ranking():
    return [(row.rank, row.system) for row in manilock.report(jobs=1).boards[0].rows]


@pytest.fixture
def small(project):
    POLICY.write_text("min_clips = 4\n")


@pytest.fixture
def ready(small):
    pin()
    evaluate()


def test_a_pin_and_a_run_pass_all_six_gates_at_the_default_size(project):
    pin(labelled(600))
    evaluate(clips=600)
    names = ["pinned", "rights", "leaks", "size", "totals", "recomputed"]
    assert [g.status for g in gates().gates] == ["pass", "pass", "not checked", *["pass"] * 3]
    manilock.pin("train", write("train", {"a.wav": clip("own")}), jobs=1)
    assert [(g.name, g.ok, bool(g.evidence)) for g in gates().gates] == [(n, 1, 1) for n in names]
    Path("one.txt").write_text("c0\n")
    update(exclude_ids="one.txt")
    evaluate(clips=600)
    assert failing() == {
        "size": "Pin 'mine' has too few distinct clips: bonafide audio 199. Add clips to it."
    }


def test_gates_with_no_evidence_fail_and_name_a_command(small):
    pin()
    result = check_gates(audit=None)
    assert [g.name for g in result.gates if not g.ok] == ["pinned", "leaks", "totals", "recomputed"]
    shown = "\n".join(format_gates(result))
    assert "manilock run mine --detector NAME --output SCORES -- COMMAND {data:mine}" in shown
    assert "manilock audit mine" in shown


def test_a_swapped_clip_fails_until_the_detector_runs_again(ready):
    write("data", {"wav/c1.wav": clip("another")})
    assert failing() == {"pinned": "The data of pin 'mine' is no longer as pinned: wav/c1.wav."}
    update()
    assert failing() == {
        "pinned": "The clips or labels of pin 'mine' changed after the run of Net."
    }
    evaluate()
    report = manilock.report(jobs=1)
    assert report.ok
    assert "read other clips, and is not in the table" in report.text
    assert "with other clips or labels (12 clips, then 12), after a run. | A change" in report.text


def test_a_transform_that_is_pinned_after_the_run_fails(ready):
    update(transform="mono")
    assert failing() == {"pinned": "The transform of pin 'mine' changed after the run of Net."}


def test_a_run_during_which_the_data_moved_fails(ready):
    script = "import os, sys; os.utime('data/wav/c1.wav', (1, 1)); os.utime('Net.txt')"
    manilock.run(command=["python", "-c", script], detector="Net", output="Net.txt", jobs=1)
    assert "The run of Net is not verified" in failing()["pinned"]


def test_a_colleague_without_the_data_gets_the_same_table(ready, move_house):
    boards = manilock.report(jobs=1).boards
    move_house()
    shutil.rmtree("data")
    Path("Net.txt").unlink()
    report = manilock.report(jobs=1)
    assert (report.ok, report.boards) == (True, boards)
    assert "is not on this machine" in report.text


def test_the_command_for_missing_rights_supplies_them_with_no_new_run(small, cli):
    pin(licence=None)
    evaluate()
    assert list(failing()) == ["rights"]
    cli(*shlex.split(remedy("rights").replace("LICENCE", "CC0"))[1:])
    assert gates()
    manilock.claim(run="last")
    assert gates()


def test_one_clip_whose_consent_is_withdrawn_fails(small):
    rows = [
        f"c{n},{'spoof' if n % 3 else 'real'},{'given' if n else 'withdrawn'}" for n in range(12)
    ]
    pin(labelled(CLIPS) | {"protocol.txt": "\n".join(["id,label,consent", *rows])}, licence=None)
    evaluate()
    assert list(failing()) == ["rights"]
    assert (
        "In pin 'mine', the rights of 1 clip are unknown, in doubt or withheld: c0."
        in failing()["rights"]
    )


def test_rights_come_from_a_recipe(small):
    Path("own.toml").write_text('name = "own"\nlicence = "CC BY 4.0"\ncitation = "Own, 2026"')
    pin(licence=None, recipe="own.toml")
    evaluate()
    Path("own.toml").unlink()
    report = manilock.report(jobs=1)
    assert (report.ok, "(Own, 2026)" in report.data[0].statement) == (True, True)


def test_recipes_that_can_be_walked_only_once_reach_the_audit_too(ready):
    Path("other.toml").write_text('name = "other"')
    with pytest.raises(UsageError, match="Nothing that is audited was made with the recipe other"):
        manilock.report(recipe=Path().glob("other.*"), jobs=1)


def test_images_videos_and_partial_spoofs_count_by_class_and_medium(project):
    names = [f"c{n}.{('wav', 'png', 'mp4')[n // 3]}" for n in range(9)]
    files = {name: clip(name) if name.endswith("wav") else name for name in names}
    rows = (f"{name},{('real', 'fake', 'partial')[n % 3]}\n" for n, name in enumerate(names))
    pin(files | {"protocol.txt": "file,label\n" + "".join(rows)}, condition="recompressed")
    evaluate(clips=9)
    assert "partial audio 1, bonafide image 1, spoof image 1" in failing()["size"]
    POLICY.write_text('min_clips = 1\nsubgroups = ["condition=recompressed"]')
    report = manilock.report(jobs=1)
    groups = [(group.value, group.trials) for group in report.boards[0].rows[0].score.groups]
    assert (report.ok, groups) == (
        True,
        [("recompressed", 9), ("audio", 3), ("image", 3), ("video", 3)],
    )
    assert "compared by their bytes alone" in report.text


def test_a_leak_from_training_data_fails_and_the_training_pin_is_not_judged(ready):
    manilock.pin("train", write("train", {"a.flac": clip("own", "FLAC")}), jobs=1)
    assert (gates().ok, gates().pins) == (True, ("mine",))
    write("train", {"b.flac": clip(4, "FLAC")})
    manilock.pin("train", update=True, reason="More", jobs=1)
    assert list(failing()) == ["leaks"]
    assert "Pin 'mine' has 1 leak, such as " in failing()["leaks"]
    assert "was not looked for" in manilock.report("mine", jobs=1).text


def test_audio_that_was_never_decoded_is_no_evidence_against_a_leak(small):
    pin(bytes_only=True)
    evaluate()
    assert list(failing()) == ["leaks"]


@pytest.mark.parametrize(
    ("policy", "few"),
    [
        ('subgroups = ["attack", "speaker=S1"]', None),
        ('subgroups = ["attack=A09"]', "attack=A09 0"),
        ('subgroups = ["language"]', "with any language 0"),
        ('classes = ["partial"]', "partial audio 0"),
        ('media = ["video"]', "bonafide video 0, spoof video 0"),
    ],
)
def test_what_the_policy_declares_must_be_there(ready, policy, few):
    POLICY.write_text(f"min_clips = 4\n{policy}\n")
    expected = {"size": f"Pin 'mine' has too few distinct clips: {few}. Add clips to it."}
    assert failing() == (expected if few else {})


def test_copies_do_not_make_up_the_numbers(small):
    pin(labelled(CLIPS) | {"wav/c3.wav": clip(0)})
    evaluate()
    assert "bonafide audio 3" in failing()["size"]


@pytest.mark.parametrize("text", ["min_clip = 3", "min_clips = 0", "[", 'subgroups = ["a!=b"]'])
def test_a_bad_policy_is_refused_by_name(ready, text):
    POLICY.write_text(text)
    with pytest.raises(
        InputError, match=r"manilock\.policy\.toml is not (a valid policy|valid TOML)"
    ):
        gates()


def test_a_failed_clip_needs_its_row_and_stays_in_the_total(small):
    pin()
    evaluate(skip=[1])
    assert list(failing()) == ["totals"]
    evaluate(nan=[1])
    assert gates().gates[4].evidence == ("Net: 12 trials, 1 of them unscored.",)
    Path("hard.txt").write_text("c1\n")
    update(exclude_ids="hard.txt")
    evaluate(skip=[1], file="again.txt")
    assert failing() == {"totals": "Pin 'mine' has lost 1 clip that a run failed on: c1."}


def test_absent_clips_fail_the_totals(small):
    files = labelled(CLIPS)
    del files["wav/c1.wav"]
    pin(files, partial=True)
    evaluate(skip=[1])
    assert failing() == {
        "totals": "'mine' was pinned without 1 listed clip, which no total counts."
    }


def test_a_claim_on_some_clips_needs_the_claim_on_all(ready, cli):
    manilock.claim(run="last", where="attack=A01")
    assert list(failing()) == ["totals"]
    cli(*shlex.split(remedy("totals"))[1:])
    report = manilock.report(jobs=1)
    assert (report.ok, [board.part for board in report.boards]) == (True, ["", "attack=A01"])
    manilock.claim(run="last", where="speaker=S0")
    assert list(failing()) == ["size"]


def test_a_split_that_nobody_scored_is_left_out_and_named(small):
    rows = [f"c{n},{'spoof' if n % 3 else 'real'},{'test' if n < 12 else 'dev'}" for n in range(15)]
    pin(labelled(15) | {"protocol.txt": "\n".join(["id,label,split", *rows])})
    evaluate()
    report = manilock.report(jobs=1)
    assert (report.ok, report.boards[0].part) == (True, "test")


def test_an_edited_score_file_does_not_recompute(ready):
    Path("Net.txt").write_text(Path("Net.txt").read_text().replace("c1 -", "c1 "))
    assert "Net.txt has changed since it was recorded" in failing()["recomputed"]
    assert manilock.report(jobs=1).boards[0].rows[0].score is None


@pytest.mark.parametrize(
    ("claimed", "said"),
    [
        ({"value": "1.5"}, "its claim has no score file"),
        ({"scores": "other.txt"}, "No recorded run wrote the scores"),
        ({"run": "last", "bootstrap": 0}, "with no interval"),
    ],
)
def test_a_claim_needs_a_run_and_an_interval(ready, claimed, said):
    Path("other.txt").write_text(Path("Net.txt").read_text() + "\n")
    manilock.claim("mine", system="Net", **claimed)
    assert said in failing()["recomputed"]


def test_a_claim_is_held_against_its_figure_and_its_rivals(small):
    pin()
    evaluate(wrong=[0, 1])
    first = manilock.claim(run="last").claim.id
    manilock.claim(run="last", higher="spoof")
    assert failing() == {"recomputed": "Net has two claims on the same clips."}
    manilock.claim(withdraw=first, reason="The wrong sign")
    assert "was withdrawn. | The wrong sign" in manilock.report(jobs=1).text
    assert gates()
    write(
        "data",
        {
            "protocol.txt": labelled(CLIPS)["protocol.txt"].replace(
                "c1 - A01 spoof", "c1 - - bonafide"
            )
        },
    )
    update()
    assert "does not recompute as claimed: EER is" in failing()["recomputed"]


def test_ranks_count_unscored_clips_as_errors_and_vanish_while_a_gate_fails(small):
    pin()
    evaluate("Zed")
    evaluate("Mid", wrong=[0, 1])
    evaluate("Also", wrong=[0, 1])
    evaluate("Lazy", nan=[0, 1, 2, 3, 4, 5])
    assert ranking() == [(1, "Zed"), (2, "Also"), (2, "Mid"), (4, "Lazy")]
    POLICY.unlink()
    assert ranking() == [(None, name) for name in ("Also", "Lazy", "Mid", "Zed")]
    for format in ("markdown", "latex", "html"):
        text = manilock.report(format=format, jobs=1).text
        assert ("No ranking" in text, "Rank" in text) == (True, False)


def test_the_report_holds_the_figures_of_score_with_thresholds_cost_and_seeds(small):
    POLICY.write_text('min_clips = 4\nversion = "v7"\nsubgroups = ["attack"]')
    pinned = pin()
    evaluate("", file="Net.txt")
    run = evaluate(wrong=[0, 1], threshold=0.25, cost="3 GPU hours")
    evaluate("Seeded", seed=1)
    evaluate("Seeded", wrong=[0, 1], seed=2)
    assert ranking() == [(1, "Seeded"), (2, "Net")]
    text, score = manilock.report(jobs=1).text, manilock.score("mine", "Net.txt")
    assert f"| {score.eer:.2f} | {score.interval.low:.2f} to {score.interval.high:.2f} |" in text
    for said in ("| 0.25 | Default, as given", "3 GPU hours", ", 2 runs", "By attack", "v7"):
        assert said in text
    for said in (run.id[-12:], pinned.digest, "protocol.txt: SHA-256", "from 200 clips to 4"):
        assert said in text
    assert str(Path.cwd()) not in text


ODD = r"[a](b) <script>x</script> | *b* \input{x} $_^#%&~ ]-- `c` @someone"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def odd(small):
    POLICY.write_text(f"min_clips = 4\ntitle = {json.dumps(ODD)}\nversion = {json.dumps(ODD)}")
    pin(licence=ODD)
    evaluate(ODD, cost=ODD + "\n# more", skip=[1])


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_users_text_stays_text(odd, format):
    text = manilock.report(format=format, jobs=1).text
    page = Page(MarkdownIt().enable("table").render(text) if format == "markdown" else text)
    assert not page.tags & {"script", "a", "em"}
    assert page.text.count(ODD) == page.text.count("[a]") >= 8


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_latex_compiles_with_no_package(odd):
    manilock.report(output="results.tex", jobs=1)
    paper = r"\documentclass{article}\begin{document}\input{results}\end{document}"
    Path("paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout


def test_latex_escapes_every_special_character(odd):
    assert (
        r"{[}a{]}(b) \textless{}script\textgreater{}x\textless{}/script\textgreater{} \textbar{} "
        r"{*}b{*} \textbackslash{}input\{x\} \$\_\textasciicircum{}\#\%\&\textasciitilde{} {]}-{}-"
    ) in manilock.report(format="latex", jobs=1).text


@pytest.mark.parametrize("file", ["Net.txt", "data/results.md", "runs/a.md", POLICY.name])
def test_the_report_is_never_written_over_its_evidence(ready, file):
    with pytest.raises(UsageError, match="Will not write"):
        manilock.report(format="markdown", output=file)


def test_the_commands_exit_with_the_gates(ready, cli):
    assert "five gates pass" in cli("audit", "--publish").stdout
    assert "1 result, ranked" in cli("report", "-o", "r.html").stdout
    assert Path("r.html").read_text().startswith("<!doctype html>")
    Path("strict.toml").write_text("")
    assert "too few" in cli("audit", "--publish", "--policy", "strict.toml", status=1).stdout
    document = json.loads(cli("report", "--json", "--policy", "strict.toml", status=1).stdout)
    assert document["boards"][0]["rows"][0]["rank"] is None


def test_the_statement_names_the_data(cli):
    write("data", dfadd_folder(dfadd_clips()))
    options = {"where": "speaker=p227", "transform": "mono", "partial": True, "jobs": 1}
    digest = manilock.pin("dfadd@lab", "data", **options).digest
    text = cli("show", "dfadd@lab", "--statement").stdout
    assert text.count("\n") == 1
    for said in ("arXiv 2409.08731", '"lab"', "speaker=p227", "12 clips (2 bona fide, 10 spoofed)"):
        assert said in text
    assert "The pinned transform is mono." in text
    assert text.endswith(f"{digest}.\n")
