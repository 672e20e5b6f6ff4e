"""JSON, Parquet, workbooks and gzip as tables, and what a protocol says of ids and segments."""

import gzip
import io
import json

import openpyxl
import pytest
from support.corpora import shard
from support.toolkits import json_lines

from manilock.errors import InputError
from manilock.tables.protocol import read_protocol
from manilock.tables.score_file import read_scores

RECORDS = [{"file": "a.wav", "label": "real"}, {"file": "b.wav", "label": "fake"}]
COLUMNS = {"file": ["a.wav", "b.wav"], "label": ["real", "fake"]}


def read(data, columns=(), **options):
    data = data if isinstance(data, str | bytes) else json.dumps(data, indent=1)
    return read_protocol(data.encode() if isinstance(data, str) else data, "t", columns, **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(sink := io.BytesIO())
    return sink.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        RECORDS,
        COLUMNS,
        f"// Made in May\n{json.dumps(RECORDS, indent=1)}",
        "\ufeff" + json_lines(RECORDS).replace("\n", "\r\n\r\n"),
        "".join(json.dumps(record, indent=2) for record in RECORDS),
        {"a.wav": "real", "b.wav": "fake"},
        '{"a.wav": "real"}\n{"b.wav": "fake"}',
        {"a.wav": {"label": "real"}, "b.wav": {"label": "fake"}},
        {"test_a": RECORDS[0], "test_b": RECORDS[1]},
        {"name": "mine", "version": 2, "data": RECORDS},
        {"utts": {"u1": RECORDS[0], "u2": RECORDS[1]}},
        {"train": RECORDS[:1], "test": RECORDS[1:]},
        {"real": ["a.wav"], "fake": ["b.wav"]},
        [["a.wav", "real"], ["b.wav", "fake"]],
        {name: dict(enumerate(values)) for name, values in COLUMNS.items()},
        {
            "columns": ["file", "label"],
            "index": [0, 1],
            "data": [["a.wav", "real"], ["b.wav", "fake"]],
        },
        {"columns": ["label"], "index": COLUMNS["file"], "data": [["real"], ["fake"]]},
        {"label": {"a.wav": "real", "b.wav": "fake"}},
        {"schema": {"fields": [{"name": "file"}], "primaryKey": ["index"]}, "data": RECORDS},
        [{"sig": r["file"], "meta": {"kind": r["label"]}, "words": ["x"]} for r in RECORDS],
        [{"audio": {"path": r["file"]}, "label": r["label"]} for r in RECORDS],
        gzip.compress(b"file,label\na.wav,real\n") + gzip.compress(b"b.wav,fake\n"),
        gzip.compress(json_lines(RECORDS).encode()),
        shard(COLUMNS),
        shard(
            COLUMNS | {"label": [1, 0]},
            {"label": {"_type": "ClassLabel", "names": ["fake", "real"]}},
        ),
        workbook(
            notes=[["Made in May"]], list=[["My clips"], [], *[COLUMNS, *map(dict.values, RECORDS)]]
        ),
        "a.wav real 0\nb.wav fake 7\n",
        "eval a.wav bonafide\neval b.wav spoof\n",
        "real a.wav\nfake b.wav\n",
        "choir s1 a.wav - - bonafide\nchoir s1 b.wav - A01 deepfake\n",
    ],
    ids=lambda _: "",
)
def test_each_form_gives_the_same_names_and_labels(data):
    table = read(data)
    assert (table.names, table.fields["label"]) == (COLUMNS["file"], ["bonafide", "spoof"])


def test_values_stay_as_they_are_written():
    fields = read('{"file": "e\\u0301.wav", "label": true, "snr": 1.50, "x": NaN}').fields
    assert fields == {"label": ["true"], "snr": ["1.50"], "x": [None]}
    table = read(workbook(list=[["file", "label"], ["007", 1], [12, 0]]))
    assert (table.names, table.fields["label"]) == (["007", "12"], ["1", "0"])
    assert read("{data_root}/a.wav,real\n").names == ["{data_root}/a.wav"]


def test_a_headerless_keys_other_columns_are_named_by_their_values():
    fields = read("u1 s1 eval - bonafide x\nu2 s1 eval A01 spoof x\n").fields
    assert list(fields) == ["label", "split", "attack", "column_2", "column_6"]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        ('{"file": "a.wav"}\n{"file": "b.w', "line 2: this is not valid JSON"),
        ('{"a.wav": "real", "a.wav": "fake"}', "the key 'a.wav' twice"),
        ('{"file": "a.wav"}\n\n{"label": "real"}', "line 3: this row names no clip"),
        ([{"x": "u1", "y": "real"}], "cannot tell which of x"),
        ([RECORDS[0], "b.wav"], "not a table of clips"),
        ("[" * 100_000, "not a table of clips"),
        ('[{"file": "\\ud800.wav"}]', "not Unicode"),
        ("[]", "no rows"),
        ({"file": ["a.wav"], "label": []}, "differ in length"),
        (gzip.compress(b"a.wav,real\n")[:-5], "not a complete gzip"),
        (shard(COLUMNS)[:-5], "as a Parquet table"),
        (workbook(a=[COLUMNS, ["a.wav"]], b=[COLUMNS, ["b.wav"]]), "several sheets: a"),
        (workbook(a=[COLUMNS])[:-30], "as an xlsx workbook"),
        ("s1 u1 real\ns2 u2 fake\n", "--columns"),
        ("a.wav 0 1\nb.wav 1 0\n", "--columns"),
        ("a.wav 0.5 1.5 real\nb.wav 2 4.5 fake\n", "--columns"),
        ("file,start,end\na.wav,0,1500\n", "cannot tell the unit"),
        ('file,start,stop\na.wav,0,"20,500"\n', "cannot tell the unit"),
        ("file,start,end,duration\na.wav,4.640,24.000,1.21\n", "cannot tell the unit"),
        ("file,start_samples,end_samples\na.wav,0,24.000\n", "'24.000' is not a place"),
        ("file,start,end\na.wav,May,June\n", "line 2: the start 'May' is not a place"),
        ("file,start,offset,end\na.wav,0,0,1\n", "both give the start"),
        ("file,channel,start,end\na.wav,0,0,1\na.wav,1,1,2\n", "line 3: .* one channel"),
        ("id,file,start,end\nu,a.wav,0,1\nu,a.wav,1,2\n", "line 3: the id 'u' is listed twice"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_unclear_or_damaged_is_refused(data, why):
    with pytest.raises(InputError, match=why):
        read(data)


@pytest.mark.parametrize(
    ("header", "row", "frames"),
    [
        ("start,end", "0.57,1.5", (9120, 24000)),
        ("start,end", "1,2", (16000, 32000)),
        ("start,end,duration", "1.250,2.500,n/a", (20000, 40000)),
        ("Start Time,End Time", "0:01.5,1:00:00", (24000, 57_600_000)),
        ("start,stop", "800,2400", (800, 2400)),
        ("start,stop", "800,800", (800, None)),
        ("start,end,duration", "500,1500,1", (8000, 24000)),
        ("start_ms,end_ms", "5,15", (80, 240)),
        ("start_time_ms,end_time_ms", "5,15", (80, 240)),
        ("Start (s),End [s]", "1,200", (16000, 3_200_000)),
        ("start_in_samples,end_in_samples", "5,15", (5, 15)),
        ("offset,duration", "1,0.5", (16000, 24000)),
        ("offset,dur", "1,0.5", (16000, 24000)),
        ("start,length", "1,0.5", (16000, 24000)),
        ("start,stop,length", "800,2400,1600", (800, 2400)),
        ("onset,offset,duration", "1,1.5,0.5", (16000, 24000)),
    ],
)
def test_bounds_are_read_in_their_unit(header, row, frames):
    assert read(f"file,{header}\na.wav,{row}\n").spans[0].frames(16_000) == frames


def test_a_toolkits_single_bound_still_cuts():
    nemo = read([{"audio_filepath": "a.wav"}, {"audio_filepath": "b.wav", "offset": 1.5}])
    assert [span.frames(16_000) for span in nemo.spans] == [(0, None), (24_000, None)]
    entry = {"wav": {"file": "a.wav", "stop": 800}, "spk_id": "ann"}
    assert read({"u": entry}).spans[0].frames(8000) == (0, 800)


def test_a_list_of_ids_and_paths_is_told_from_names_with_spaces():
    table = read("u1 wav/a.wav\nu2 wav/b.wav\n")
    assert (table.ids, table.names) == (["u1", "u2"], ["wav/a.wav", "wav/b.wav"])
    for text in ("Ann Lee.wav\nBo Chen.wav", "my data/a.wav\nmy data/b.wav"):
        assert read(text).names == text.split("\n")
    assert read("real wav/a.wav\nfake wav/b.wav\n").fields["label"] == ["bonafide", "spoof"]


def test_the_root_of_a_fairseq_list_is_no_header():
    assert read("audio\na.wav\t32000\nb.wav\t800\n").names == ["audio/a.wav", "audio/b.wav"]


def test_the_row_numbers_of_pandas_are_no_ids():
    assert read(dict(enumerate(RECORDS))).ids is None
    assert read({"7": RECORDS[0], "19": RECORDS[1]}).ids == ["7", "19"]


def test_bounds_can_be_named_or_skipped_and_an_old_pin_ignores_them():
    assert read("a.wav 1 2\n", ["name", "start", "end"]).spans
    text = "id,file,start,end\nu1,a.wav,1,2\n"
    for table in (read(text, ["-", "name", "-", "-"]), read(text, reading=2)):
        assert (table.spans, table.ids) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        "a.wav 0.5\nb.wav nan\n" * 2,
        "file,score\na.wav,0.5\nb.wav,nan\n" * 2,
        "a.wav 0.5\nb.wav nan\na.wav 0.50\n",
        "a.wav - bonafide 0.5\nb.wav A01 spoof nan\n" * 3,
        '{"a.wav": 0.5, "b.wav": NaN}',
        '{"file": "a.wav", "score": 0.5}\n{"file": "b.wav", "score": null}\n' * 2,
    ],
)
def test_a_clips_score_counts_once(text):
    table = read_scores(text.encode(), "s")
    assert (table.rows.names, str(table.scores.tolist())) == (["a.wav", "b.wav"], "[0.5, nan]")
    assert len(read_scores(b"a.wav 0.5\na.wav 0.6\n", "s").scores) == 2
