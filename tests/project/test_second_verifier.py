"""docs/formats.md is enough for a verifier that agrees with manilock."""

import hashlib
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import verifier
from support.corpora import (
    clip,
    dfadd_benchmark,
    dfadd_clips,
    labelled,
    tarred,
    under,
    write,
    zipped,
)

import manilock
from manilock.model.base import canonical_json

LOOSE = under("top/v1", labelled()) | {"top/v1/.DS_Store": "x", "top/v1/e\u0301.wav": clip("e")}
LABELS = "file,label,room,unused\n" + "".join(f"c{n},fake,räum {n},\n" for n in range(6))
CHAIN = "mono,gain:-1.5,crop:600,requantize,normalize:rms:-20"
CASES = {
    "loose": (LOOSE, {"protocol": "top/v1/protocol.txt", "licence": "CC0"}),
    "outside protocol": (LOOSE, {"protocol": "labels.csv"}),
    "selected": (labelled(), {"exclude_ids": "ids.txt", "sample": "3", "where": "id!=c2"}),
    "globs": (LOOSE | {"top/logs/a.txt": "x"}, {"include": "v1", "exclude": "c[45].*"}),
    "transform": (labelled(), {"transform": CHAIN}),
    "archives": (
        {"x/a.zip": zipped(labelled()), "b.tar.gz": tarred({"./d/z.wav": clip("z")}, "gz")},
        {},
    ),
    "shards": (dfadd_benchmark(dfadd_clips()), {"recipe": "dfadd", "partial": True}),
    "no clips": ({"model/weights.pt": "w"}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_accepts_what_manilock_pins(project, tmp_path, case):
    files, options = CASES[case]
    source = write(tmp_path / "source", files)
    write(project, {"labels.csv": LABELS, "ids.txt": "wav/c1.wav\nc0\n"})
    manilock.pin("lab", source, **options)
    assert verifier.faults(project, "lab", source) == []


def test_it_finds_the_faults_that_manilock_finds(project, tmp_path):
    source = write(tmp_path / "source", labelled())
    manilock.pin("lab", source)
    write(source, {"wav/c1.wav": clip(9), "notes.txt": "x", "wav/._c1.wav": "x"})
    (source / "wav/c2.wav").unlink()
    said = sorted(f"{p.kind} {p.path}" for p in manilock.verify().pins[0].problems)
    assert said == ["changed wav/c1.wav", "missing wav/c2.wav", "new notes.txt"]
    assert verifier.faults(project, "lab", source) == said


def test_it_checks_history_and_records_and_sees_edits(project, tmp_path):
    source = write(tmp_path / "source", labelled())
    manilock.pin("lab", source)
    with manilock.run(threshold=1e-7, settings={"note": 'é\t"'}) as run:
        pass
    manilock.claim("lab", system="Net", value="1.5")
    manilock.pin("lab", source, protocol=source / "protocol.txt", update=True, reason="labels")
    assert verifier.faults(project, "lab", source) == []

    record, lock = project / f"runs/{run.id}.json", project / "manilock.lock"
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"seed": 1}))
    lock.write_text(re.sub(r"-sha256:\w{8}", "-sha256:00000000", lock.read_text(), count=2))
    expected = ["checksum", "digest", f"record {run.id}", "version"]
    assert verifier.faults(project, "lab", source) == expected


def test_the_pages_vectors_come_out():
    z = {"id": "z", "path": "z.wav", "sha256": verifier.sha256(b"abc"), "label": "spoof"}
    e = {"id": "é", "path": "é.wav", "sha256": verifier.sha256(b""), "label": "bonafide"}
    z |= {"split": "test", "speaker": "p227", "attack": "matcha"}
    rows = [row | {"role": "clip"} for row in (e, z)]
    entry = {"revision": "r1", "selection": {"where": ["split=test"]}}
    assert verifier.digest(rows) in verifier.PAGE
    assert verifier.version(rows, entry) in verifier.PAGE


def test_a_probe_is_as_described(project, tmp_path):
    def noise(kind, length):
        return np.frombuffer(hashlib.shake_128(b"manilock probe " + kind).digest(2 * length), "<i2")

    manilock.pin("lab", write(tmp_path / "source", labelled(1)), transform="mono")
    probe = manilock.show("lab").pin.transform.probes[0]
    values = np.arcsinh(noise(b"signal", 2 * 12_001).reshape(-1, 2).mean(axis=1) / 65_536)
    sums = np.where(noise(b"signs", 4 * 12_001).reshape(4, -1) < 0, -values, values).sum(axis=1)
    stated = list(map(float, probe.output.split()))
    assert stated == pytest.approx([12_001, *sums / 12_001**0.5], abs=probe.tolerance)


@given(st.dictionaries(st.text(), st.text() | st.floats(allow_nan=False, allow_infinity=False)))
def test_canonical_json_is_as_described(value):
    value = [value, 1e-5, 9.9e-6, 2e-6, 1e16, 9.9e15, -0.0, 60.0, "\x00\x1f\x7f\u2028/"]
    assert verifier.canonical(value).encode() == canonical_json(value)
