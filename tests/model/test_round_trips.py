"""What is written to a lock reads back as it was, and nothing else reads as a lock."""

import tempfile
from pathlib import Path

import tomli_w
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from manilock.errors import ProjectError, UsageError
from manilock.model.lock import Counts, Lock, Pin, lock_to_document
from manilock.model.rules import Options
from manilock.model.selection import Condition, Sample, Selection, canonical_conditions
from manilock.project.project import Project, parse_lock

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from("=!.\"'\\\n\r <#"), max_size=12)
WORDS = st.text("ab=! é", max_size=4)
CONDITIONS = st.lists(st.builds("f{}={}".format, WORDS, WORDS), max_size=3)
WHERE, COUNT = CONDITIONS.map(canonical_conditions), st.integers(0, 2**62)
DRAWS = st.lists(st.builds(Sample, count=COUNT, seed=st.integers(), where=WHERE), max_size=2)
PINS = st.builds(
    Pin,
    digest=st.just("clips1-sha256:" + "0" * 64),
    version=st.just("pin1-sha256:" + "1" * 64),
    manifest=st.just(f"manifests/{'2' * 64}.parquet"),
    source=st.just("local"),
    date=TEXT,
    reason=TEXT,
    origin=st.dictionaries(TEXT, TEXT, max_size=2),
    counts=st.builds(Counts, clips=COUNT, bytes=COUNT, labels=st.dictionaries(TEXT, COUNT)),
    selection=st.builds(Selection, where=WHERE, samples=DRAWS.map(tuple)),
    options=st.builds(Options, include=st.lists(TEXT, max_size=2).map(tuple)),
)


@settings(max_examples=20)
@given(PINS, PINS)
def test_a_lock_reads_back_as_it_was_written(earlier, later):
    written = {"a.b@c": later.with_history(earlier), "b": earlier}
    with tempfile.TemporaryDirectory() as folder:
        with Project(Path(folder)).edit_pins() as pins:
            pins.update(written)
        read = Project(Path(folder)).pins()
    assert {name: replace(pin, checksum="") for name, pin in read.items()} == written


@given(PINS, st.data())
def test_an_edit_is_refused_or_changes_no_pin(pin, draws):
    data = tomli_w.dumps(lock_to_document(Lock(format=1, pins={"a": pin}))).encode()
    at = draws.draw(st.integers(0, len(data) - 1))
    try:
        edited = parse_lock(data[:at] + draws.draw(st.binary(max_size=2)) + data[at + 1 :], "lock")
    except ProjectError:
        return
    assert edited == parse_lock(data, "lock")


@given(CONDITIONS)
def test_conditions_keep_their_meaning_when_respelt(texts):
    where = canonical_conditions(texts)
    assert set(map(Condition.parse, where)) == set(map(Condition.parse, texts))
    assert canonical_conditions([*reversed(where)]) == where


@given(st.builds("{}:{}={}".format, COUNT, TEXT, TEXT))
def test_a_sample_reads_back_as_it_was_given(text):
    try:
        draw = Sample.parse(text, 3)
    except UsageError:
        assume(False)
    assert Sample.parse(f"{draw.count}:{','.join(draw.where)}", 3) == draw
