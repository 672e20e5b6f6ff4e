import csv
import html
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
from markdown_it import MarkdownIt
from support.corpora import clip, labelled, write

import manilock
from manilock.commands.demo.synthetic import synthesize
from manilock.reports.markdown import escape_markdown, markdown
from manilock.reports.path_shortener import PathShortener
from manilock.tables.csv_escape import as_csv

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def pinned(project, tmp_path):
    """Two pins: c0 is repacked, c1 removed, c2 relabelled and c6 added."""
    old, new = write(tmp_path / "old", labelled()), write(tmp_path / "my new", labelled(7))
    (new / "wav/c1.wav").unlink()
    lines = (new / "protocol.txt").read_text().replace("S1 c1 - A01 spoof\n", "")
    lines = lines.replace("c2 - A02 spoof", "c2 - A02 bonafide")
    write(new, {"wav/c0.wav": clip(0, "FLAC"), "protocol.txt": lines})
    for name, root in (("old", old), ("new", new)):
        manilock.pin(name, root, protocol=root / "protocol.txt")
    return old, new


def test_the_breakdown_counts_every_clip_once(pinned):
    groups = manilock.diff("old", "new", detailed=True).breakdown
    assert {g.value: (g.clips, g.kinds) for g in groups if g.field == "label"} == {
        "bonafide": (3, {"repacked": 1, "added": 1, "unchanged": 1}),
        "spoof": (4, {"removed": 1, "fields": 1, "unchanged": 2}),
    }
    assert [(g.value, g.clips) for g in groups if g.field == "attack"] == [
        ("A01", 2),
        ("A02", 2),
        (None, 3),
    ]


def test_csv_and_parquet_hold_one_table(pinned, cli, project):
    assert "Wrote t.csv." in cli("diff", "old", "new", "--table", "t.csv", status=1).stdout
    result = manilock.diff("old", "new", table="t.parquet")
    rows = pq.ParquetFile("t.parquet").read().to_pylist()
    assert [(row["a"], row["b"]) for row in rows] == [(c.a, c.b) for c in result.clips]
    assert [(row["change"], row["label_a"], row["label_b"]) for row in rows] == [
        ("repacked", "bonafide", "bonafide"),
        ("removed", "spoof", None),
        ("fields", "spoof", "bonafide"),
        ("added", None, "bonafide"),
    ]
    with open("t.csv", newline="", encoding="utf-8") as stream:
        assert list(csv.DictReader(stream)) == [
            {name: "" if value is None else str(value) for name, value in row.items()}
            for row in rows
        ]


def test_a_cell_is_never_a_formula():
    cells = ["=1+1", "+1", "-x", "@a", " =1", "\t1", "\uff1d1", "a;=1", "a-b", -1.5, None]
    assert as_csv(["=h"], [cells]).decode().splitlines() == [
        '"\'=h"',
        '"\'=1+1","\'+1","\'-x","\'@a","\' =1","\'\t1","\'\uff1d1","a;=1","a-b",-1.5,""',
    ]


def test_every_form_of_diff_has_reports_that_name_no_local_folder(pinned, project, tmp_path):
    old, new = pinned
    manifest = project / manilock.pin("old").manifest
    forms = [
        ("old", "new"),
        (old, new),
        (manifest, "new"),
        (old / "protocol.txt", new / "protocol.txt"),
        (old, "new"),
        ("old", "old"),
    ]
    write(old, {"wav/c5.wav": clip("other"), "notes.txt": "new"})
    for sides in [*forms, ("old",), ()]:
        result = manilock.diff(*sides, html="r.html", table="t.parquet")
        assert pq.ParquetFile("t.parquet").metadata.num_rows == len(result.clips)
        lead = result.findings[0].text if result.findings else "No clip differs"
        page = html.unescape((project / "r.html").read_text("utf-8"))
        for text in (page, "\n".join(markdown(result))):
            assert lead in text
            assert tmp_path.name not in text


def test_only_audio_that_still_matches_is_drawn_and_only_on_request_played(pinned, project):
    def page(*sides, **options):
        manilock.diff(*sides, html="r.html", **options)
        return (project / "r.html").read_text("utf-8")

    assert "Spectrogram of A" in page("old", "new")
    assert "data:audio" not in page("old", "new")
    assert page("old", "new", players=True).count("<audio") == 6
    assert "<img" not in page("old", "new", audio=False)
    write(pinned[0], {"wav/c5.wav": clip("other")})
    drift = page("old")
    assert ("Spectrogram of A" in drift, "Spectrogram of B" in drift) == (False, True)
    write(pinned[0], {"wav/c5.wav": clip(5, "FLAC")[:200]})
    assert "<img" not in page("old")
    for root in pinned:
        shutil.rmtree(root)
    assert "<img" not in page("old", "new")


def test_a_trimmed_or_padded_clip_is_lined_up_before_it_is_subtracted(project, tmp_path):
    sound = np.pad(synthesize(1), 1600)
    for name, samples in (("a", sound), ("b", sound[1600:])):
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "x.wav", samples, 16_000)
    for sides in ("ab", "ba"):
        manilock.diff(*(tmp_path / side for side in sides), html="r.html")
        page = (project / "r.html").read_text("utf-8")
        assert "lined up: zero throughout" in page
        assert page.count(f"left: 0; width: {160_000 / len(sound):.1f}%") == 2


def test_no_report_is_written_over_an_input(pinned, project, tmp_path):
    old, _ = pinned
    write(project, {"labels.csv": "id,label\nc0,spoof\n", "thesis.tex": "mine"})
    (project / "link.html").symlink_to(old / "wav/c0.wav")
    (project / "folder.html").mkdir()

    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    before = files()
    for options, why in [
        ({"table": "labels.csv"}, "is an input"),
        ({"html": "link.html"}, "inside the source"),
        ({"html": old / "r.html"}, "inside the source"),
        ({"html": "manilock.lock"}, "own records"),
        ({"table": "manifests/x.parquet"}, "own records"),
        ({"html": "folder.html"}, "not an ordinary file"),
        ({"html": "thesis.tex"}, "not replace .*thesis.tex"),
        ({"html": "t.csv", "table": "t.csv"}, "one file"),
        ({"table": "t.xlsx"}, ".csv or .parquet"),
        ({"players": True}, "Give --html"),
    ]:
        with pytest.raises(manilock.UsageError, match=why):
            manilock.diff("old", "labels.csv", **options)
    assert files() == before


def test_a_project_inside_its_corpus_can_keep_a_report(project):
    write(project, labelled() | {"about.html": "pinned"})
    manilock.pin("here", ".")
    for _ in range(2):
        manilock.diff(html="r.html")
    with pytest.raises(manilock.UsageError, match="part of a pin"):
        manilock.diff(html="about.html")


def test_markdown_is_all_that_the_command_prints(pinned, cli):
    said = cli("diff", "old", "new", "--format", "markdown", "--html", "r.html", status=1).stdout
    assert said.startswith("## old and new differ\n")
    assert GITHUB.render(said).count("<table>") == 5
    assert "| spoof | 4 | 1 |  | 1 |  | 2 |" in said
    assert "Give one" in cli("diff", "--format", "markdown", "--json", status=2).stderr


@pytest.mark.parametrize(
    "name",
    [
        "<img src=x>",
        "a|b",
        "[x](y)",
        "**b** _i_ ~~s~~",
        "`c`",
        "@a|`b",
        "&amp;",
        "a\\",
        "# x",
        "1. x",
        "see a@b.",
    ],
)
def test_a_name_stays_text_in_markdown(name):
    for template in ("{}", "| h |\n|---|\n| {} |"):
        tokens = GITHUB.parse(template.format(escape_markdown(name)))
        parts = [token for token in tokens if token.type == "inline"][-1].children
        assert {part.type for part in parts} <= {"text", "code_inline"}
        assert "".join(part.content for part in parts) == name


def test_paths_and_secrets_are_cut_but_sides_stay_distinct():
    given = ["/home/me/v1/x/wav", "/home/me/v2/x/wav", "/my data/b", "https://u:p@h/x?token=1"]
    shown = PathShortener(given)
    assert list(map(shown, given)) == ["v1/…/wav", "v2/…/wav", "b", "https://h/x"]
    assert shown("from /mnt/a/c.wav to C:\\d\\c.wav") == "from …/c.wav to …/c.wav"
    assert shown("file:///home/me/x") == "file://…/x"
    assert shown("WAV/PCM_16 </script> a/b/c") == "WAV/PCM_16 </script> a/b/c"


@pytest.fixture
def scores(tmp_path):
    """Scores that are perfect on the old labels, in a folder that no report may name."""
    lines = "".join(f"c{n} {n + 10 * (n % 3 == 0)}\n" for n in range(7))
    return write(tmp_path / "our runs", {"a.txt": lines, "b.txt": lines}).glob("*.txt")


def test_two_score_files_reach_every_report(pinned, cli, scores, project):
    words = ["old", "new", *(word for file in sorted(scores) for word in ("--scores", file))]
    gap = cli.json("diff", *words, "--bootstrap", 0, "--table", "t.parquet", status=1)["scores"]
    assert (gap["eer_a"], gap["interval"]) == (0, None)
    assert gap["gap"] == pytest.approx(sum(gap["parts"].values()))
    assert gap["parts"]["labels"] > 0
    assert pq.ParquetFile("t.parquet").read()["score_b"].to_pylist() == [10, None, 2, None]
    assert cli("diff", *words, status=1).stdout.endswith(".\n")
    said = cli("diff", *words, "--format", "markdown", "--html", "r.html", status=1).stdout
    for text in (said, (project / "r.html").read_text("utf-8")):
        assert "old has no clip for 1 row of a.txt" in text
        assert "Score against score" in text
        assert "runs" not in text


def test_one_score_file_tests_a_claim_against_the_data_on_disk(pinned, scores):
    file = next(scores)
    result = manilock.diff("old", scores=file, claimed=30, detailed=True)
    assert (result.same, result.scores.reachable) == (True, (0, 0))
    assert result.scores.verdict == "impossible"
    assert "impossible" in "\n".join(markdown(result))
    assert manilock.diff("old", scores=file, higher="spoof").scores.eer_a == 100
    for options, why in [
        ({"scores": file}, "needs one pin"),
        ({"claimed": 30}, "Add --scores"),
        ({"a": "old", "scores": "absent.txt"}, "no score file"),
        ({"a": "old", "scores": file, "html": file}, "is an input"),
    ]:
        with pytest.raises(manilock.ManilockError, match=why):
            manilock.diff(**options)


def test_a_conflict_between_the_sides_leads_every_report(pinned, cli, project):
    for name, value in (("old", "39.05"), ("new", "41.87")):
        cli("claim", name, "--system", "Net", "--value", value, "--source", "a table")
    line = "Conflict: Net has EER 39.05 on old (reported), but 41.87 on new (reported)"
    assert cli("diff", "old", "new", status=1).stdout.startswith(line)
    result = manilock.diff("old", "new", html="r.html")
    assert list(markdown(result))[2] == f"> {line}."
    assert line in (project / "r.html").read_text("utf-8").partition("<h1")[0]
    assert not manilock.diff("old", "old").conflicts
