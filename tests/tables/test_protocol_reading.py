import csv
import io
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.corpora import clip, write

import manilock
from manilock.errors import InputError
from manilock.tables import text_table as rows
from manilock.tables.protocol import field_name, read_ids, read_protocol

PROTOCOLS = Path(__file__).parents[3] / "shared" / "data" / "protocols"
LABELS = ["bonafide", "spoof"]
CLEAN = "file,speaker,label\na.wav,007,bona-fide\nb c.wav,Ann Lee,spoof\n"


def read(text, columns=(), **options):
    table = read_protocol(text.encode(), "p.txt", columns, **options)
    return {"name": table.names, **table.fields}


def refusal(data, columns=(), **options):
    with pytest.raises(InputError) as caught:
        read_protocol(
            data if isinstance(data, bytes) else data.encode(), "p.txt", columns, **options
        )
    return str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "S1 a - - bonafide\nS1 b - A01 spoof\n",
        "S1 a - bonafide\nS1 b A01 spoof\n",
        "S1\ta\t-\t-\tbonafide\nS1\tb\t-\tA01\tspoof",
        "S1,a,-,-,bonafide,,\nS1,b,-,A01,spoof,,",
        "\ufeff# keys\r\n S1  a - - Bonafide \r\n\r\nS1 b - A01 SPOOF\r\n",
        "speaker utt attack key\nS1 a - bonafide\nS1 b A01 spoof\n",
    ],
)
def test_asvspoof_dialects_agree(text):
    assert read(text) == {
        "name": ["a", "b"],
        "speaker": ["S1", "S1"],
        "attack": [None, "A01"],
        "label": LABELS,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S a aab AA spoof", {"environment": ["aab"], "attack": ["AA"]}),
        ("S a alaw ita_tx A07 spoof notrim eval", {"subset": ["eval"], "attack": ["A07"]}),
        ("S a R3 M3 d4 r1 m1 s4 c4 spoof notrim hidden", {"subset": ["hidden"]}),
        ("S a mp3 vcc A14 spoof notrim eval v - - - -", {"subset": ["eval"], "team": [None]}),
        ("S a F C01 2 b AC1 A17 spoof -", {"codec": ["C01"], "attack": ["A17"]}),
    ],
)
def test_asvspoof_key_files(text, expected):
    assert read(text).items() >= {"name": ["a"], "label": ["spoof"], **expected}.items()


@pytest.mark.parametrize(
    ("text", "names", "labels"),
    [
        ("a.wav genuine\nb.wav fake", ["a.wav", "b.wav"], LABELS),
        ("a.wav,real\nb c.wav,fake", ["a.wav", "b c.wav"], LABELS),
        ("my  a.wav real\nmy b.wav fake", ["my  a.wav", "my b.wav"], LABELS),
        ("A x - y.wav real\nA z - y.wav fake", ["A x - y.wav", "A z - y.wav"], LABELS),
        ("a real\ntake 2 fake", ["a", "take 2"], LABELS),
        ("a,b.wav real\nc.wav fake", ["a,b.wav", "c.wav"], LABELS),
        ('"take 1" real\n"take 2" fake', ["take 1", "take 2"], LABELS),
        ("file label\nmy a.wav real\nb.wav fake", ["my a.wav", "b.wav"], LABELS),
        ("real,a.wav\nfake,b.wav", ["a.wav", "b.wav"], LABELS),
        ("a,0\naudio,1", ["a", "audio"], ["0", "1"]),
        ("a 0\nb 1", ["a", "b"], ["0", "1"]),
        ("a.wav Replay\nb.wav fake", ["a.wav", "b.wav"], ["Replay", "spoof"]),
        ("S a - - 1\nS b - A01 0", ["a", "b"], ["1", "0"]),
        ("a\n#1\naudio", ["a", "#1", "audio"], None),
        ("my a.wav\nmy b.wav", ["my a.wav", "my b.wav"], None),
        ("File Name\nmy a.wav\nb.wav", ["my a.wav", "b.wav"], None),
        ("x\\e\u0301.wav", ["x/\u00e9.wav"], None),
    ],
)
def test_lists(text, names, labels):
    found = read(text)
    assert (found["name"], found.get("label")) == (names, labels)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,\n"),
        CLEAN.replace("a.wav,", ' "a.wav" ,'),
        CLEAN.replace("file,speaker,label", "File Name,SPEAKER_ID,Class"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Labels by file,,\nExported,today\n\n" + CLEAN,
        "Real and fake\n" + CLEAN,
        "# one, two\n" + CLEAN + "# end\n",
    ],
)
def test_saved_forms_of_a_table_agree(text):
    assert read(text) == {
        "name": ["a.wav", "b c.wav"],
        "speaker": ["007", "Ann Lee"],
        "label": LABELS,
    }


def test_other_columns_keep_unique_names():
    assert read(",ID,path,class,Label,Note,Note,attack\n0,u,a.wav,x,fake,-,,-") == {
        "name": ["a.wav"],
        "column_1": ["0"],
        "ID": ["u"],
        "class": ["x"],
        "label": ["spoof"],
        "Note": ["-"],
        "Note_7": [None],
        "attack": [None],
    }


def test_line_numbers_count_every_line():
    table = read_protocol(b'Title\nfile,note\n\na,"one\n\n# two"\nb,x\n', "p")
    assert (list(table.lines), table.fields) == ([4, 7], {"note": ["one\n\n# two", "x"]})


def test_a_recipe_names_the_columns():
    found = read("x a - fake\n", ["-", "name", "attack", "label"], from_recipe=True)
    assert found == {"name": ["a"], "attack": [None], "label": ["spoof"]}
    assert read("label,file\nfake,a", ["name", "label"], from_recipe=True)["name"] == ["a"]
    assert refusal("a b", ["file", "label"], from_recipe=True) == (
        "p.txt: the recipe's columns (file, label) must include 'name', and none but '-' may be "
        "empty or repeated. Correct the recipe."
    )


@pytest.mark.parametrize(
    "line",
    [
        "a - A01 spoof",
        "S1 a aab bonafide",
        "S1 a - spoof A01",
        "a A01 spoof 0.5",
        "S1 a spoof",
        "a.wav 0.25",
        "spoof a.wav",
    ],
)
def test_doubtful_columns_are_refused(line):
    assert refusal(line) == (
        f"p.txt, line 1: cannot tell what the {len(line.split())} columns of {line!r} are. "
        "Name them with --columns or in a header, such as 'file speaker label', and quote any "
        "name that holds a space."
    )


SKIP = ", or start the line with '# ' to skip it."
SAVE = "Save it as plain text or CSV, in UTF-8."


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (" \n\n", " has no rows. Check that it is the right file, and complete."),
        (b"a real\n\xe9 fake", f", line 2: this is not UTF-8 text. {SAVE}"),
        ("a real".encode("utf-16"), f", line 1: this is not UTF-8 text. {SAVE}"),
        (b"RIFF\0\0", f", line 1: this is binary data or UTF-16. {SAVE}"),
        ("file,label\n", ", line 1: no rows follow this header. Check that the file is complete."),
        (CLEAN + CLEAN, ", line 4: the header is repeated. Remove this line."),
        (CLEAN + ",x,fake", ", line 4: this row names no clip. Add the name or remove the row."),
        (
            CLEAN + "c,x",
            f", line 4: expected 3 columns but found 2 in 'c,x'. Fill in the row{SKIP}",
        ),
        (
            CLEAN + "c,x,y,fake",
            ", line 4: expected 3 columns but found 4 in 'c,x,y,fake'. "
            f"Quote any value that holds ','{SKIP}",
        ),
        (
            "S a - - real\nS b - fake\nS c - - real",
            f", line 2: expected 5 columns but found 4 in 'S b - fake'. Fill in the row{SKIP}",
        ),
        (
            "a.wav real\nb.wav\nc.wav fake",
            f", line 2: expected 2 columns but found 1 in 'b.wav'. Fill in the row{SKIP}",
        ),
        (
            'file,label\na,"real\nb,fake',
            ", line 2: a quote opens here and is not closed. "
            'Close it, or write a quote inside a quoted value as "".',
        ),
        (
            "file,label,Label\na,real,fake",
            ", line 1: columns 2 (label) and 3 (Label) both give the label. "
            "Rename or remove one of them.",
        ),
        (
            "who,take,how,label\nS,a,A01,fake",
            ", line 1: 'who,take,how,label' is neither a clip nor a header that names the clips. "
            f"Name the columns with --columns, give that column the header 'file'{SKIP}",
        ),
        (
            "sound,verdict\na.wav,real",
            ", line 1: 'sound,verdict' is neither a clip nor a header that names the clips. "
            f"Name the columns with --columns, give that column the header 'file'{SKIP}",
        ),
    ],
)
def test_errors(data, message):
    assert refusal(data) == "p.txt" + message


def test_size_limit(monkeypatch):
    monkeypatch.setattr(rows, "MAX_BYTES", 2**20)
    assert refusal(bytes(2**20 + 1)) == (
        "p.txt is larger than 1 MiB, the limit for a table. "
        "Check that it is the right file, or drop the columns that you do not need."
    )


@pytest.mark.parametrize(
    "text", ["a b\n007\n", "\ufeffID\r\na b\r\n\r\n007", '"a b"\n"007"', "path,id\nx,a b\ny,007"]
)
def test_id_lists(text):
    assert read_ids(text.encode(), "ids") == ["a b", "007"]


def test_field_names():
    headers = ["audio_name", "Utterance ID", "speaker_id", "LICENSE", "subset"]
    assert list(map(field_name, headers)) == ["name", "id", "speaker", "licence", None]


VALUES = st.text("ab0é ,;|\"'\t\n", min_size=1, max_size=6).map(lambda text: f"x{text}x")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(records, delimiter):
    text = io.StringIO()
    # A value with both a line break and the delimiter can look like two rows with stray quotes.
    doubtful = any({"\n", delimiter} <= set(name + note) for name, note in records)
    writer = csv.writer(
        text, delimiter=delimiter, quoting=csv.QUOTE_ALL if doubtful else csv.QUOTE_MINIMAL
    )
    writer.writerows([("file", "note"), *records])
    found = read(text.getvalue())
    assert list(zip(found["name"], found["note"], strict=True)) == records


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.text("ab1 -", max_size=9), st.sampled_from(LABELS)), min_size=1))
def test_names_with_spaces_are_read_back(records):
    names, labels = [f"x{name}.wav" for name, _ in records], [label for _, label in records]
    text = "\n".join(map(" ".join, zip(names, labels, strict=True)))
    assert read(text) == {"name": names, "label": labels}


@pytest.mark.skipif(not PROTOCOLS.is_dir(), reason="the real protocols are not in ../shared")
@pytest.mark.parametrize(
    ("name", "bonafide", "spoof"),
    [("ASVspoof2019.LA.cm.eval.trl.txt", 7355, 63882), ("in_the_wild.labels.txt", 19963, 11816)],
)
def test_real_protocols(name, bonafide, spoof):
    table = read_protocol((PROTOCOLS / name).read_bytes(), name)
    assert Counter(table.fields["label"]) == {"bonafide": bonafide, "spoof": spoof}


@pytest.mark.parametrize("values", [("ann", "bob"), ("64000", "48000"), ("p225", "p226")])
def test_speakers_and_lengths_are_not_taken_for_labels(values):
    text = "".join(f"{n}.wav {values[n % 2]}\n" for n in range(4))
    assert "--columns name,label" in refusal(text)
    assert read(text, ["name", "speaker"])["speaker"] == [*values, *values]
    assert read(text, reading=1)["label"] == [*values, *values]


@pytest.mark.parametrize("header", ["", "label,file,x\n", "take,who,verdict\n", "0,1,2\n"])
def test_the_user_s_columns_replace_any_header(header):
    found = read(f"{header}c1,ann,real\nc2,bob,fake\n", ["name", "-", "class"])
    assert found == {"name": ["c1", "c2"], "label": LABELS}


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize("last", ["Stop.", 'Stop."', '"Stop.'])
def test_stray_quotes_swallow_no_rows(delimiter, last):
    texts = ['"Go on.', "Wait.", last]
    lines = [("path", "text", "n"), *((f"{n}.wav", text, "1") for n, text in enumerate(texts))]
    assert read("\n".join(map(delimiter.join, lines)))["text"] == texts


def test_paired_quotes_with_two_readings_are_refused():
    text = 'file,text\na,"Go on\nb,wait\nc,stop"\n'
    assert "lines 2 to 4" in refusal(text)
    assert read(text, reading=1)["name"] == ["a"]


def test_the_phase_of_asvspoof_2021_is_the_split():
    text = "S a alaw tx A07 spoof notrim eval\nS b alaw tx A07 spoof notrim progress"
    assert read(text)["split"] == read(text)["subset"] == ["eval", "progress"]
    assert "split" not in read(text, reading=1)
    assert read("file,phase\na,eval\nb,hidden")["split"] == ["eval", "hidden"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("file,verdict\na,Real\nb,fake", LABELS),
        ("file,is_fake\na,0\nb,1", ["0", "1"]),
        ("file,pred,target\na,fake,real\nb,fake,fake", LABELS),
        ("file,target\na,ann\nb,bob", None),
        ("file,channel\na,0\nb,1", None),
    ],
)
def test_labels_under_an_unknown_header(text, labels):
    assert read(text).get("label") == labels
    assert "label" not in read(text, reading=1)


@pytest.mark.parametrize(
    "text",
    [
        "file,one,two\na,real,fake\nb,fake,real",
        "file,prediction\na,real\nb,fake",
        "id,sample,label\n0,1.wav,real\n1,0.wav,fake",
    ],
)
def test_a_header_with_two_readings_is_refused(text):
    assert "--columns" in refusal(text)


def test_a_pin_keeps_the_user_s_columns(project):
    files = {"a.wav": clip(0), "b.wav": clip(1), "p.csv": "label,file,x\na,ann,real\nb,bob,fake\n"}
    manilock.pin("mine", write("d", files), protocol="p.csv", columns="name,speaker,label")
    write(".", {"s.txt": "a 0.9\nb 0.1\n"})
    assert manilock.verify("mine")
    assert manilock.score("mine", "s.txt").eer == 0
