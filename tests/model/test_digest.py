import hashlib
import random

from hypothesis import assume, given
from hypothesis import strategies as st

from manilock.model.digest import DIGEST_FIELDS, compute_digest, compute_version
from manilock.model.manifest import Manifest
from manilock.model.selection import Selection

EMPTY = hashlib.sha256(b"").hexdigest()
ABC = hashlib.sha256(b"abc").hexdigest()
GOLDEN = [
    {"id": "é", "sha256": EMPTY, "label": "bonafide"},
    {
        "id": "z",
        "sha256": ABC,
        "label": "spoof",
        "split": "test",
        "speaker": "p227",
        "attack": "matcha",
    },
]

texts = st.text(st.characters(codec="utf-8"), max_size=6)
optional = st.none() | texts
one_clip = st.fixed_dictionaries(
    {"id": texts.filter(bool), "sha256": st.sampled_from([EMPTY, ABC])}
    | dict.fromkeys(DIGEST_FIELDS[2:], optional)
)
corpora = st.lists(one_clip, min_size=1, max_size=6, unique_by=lambda row: row["id"])


def manifest(rows):
    rows = [{"role": "clip", "path": f"{row.get('id')}.wav"} | row for row in rows]
    names = {"path"}.union(*rows)
    return Manifest.from_columns({name: [row.get(name) for row in rows] for name in names})


def version_of(rows, revision="", where=()):
    return compute_version(
        manifest(rows), compute_digest(manifest(rows)), revision, Selection(where=where)
    )


def by_the_book(rows):
    """The digest as docs/formats.md defines it."""
    hasher = hashlib.sha256()
    for row in sorted(rows, key=lambda row: row["id"].encode()):
        for field in DIGEST_FIELDS:
            value = (row.get(field) or "").encode()
            hasher.update(b"%d:%s" % (len(value), value))
    return f"clips1-sha256:{hasher.hexdigest()}"


def test_golden_vectors():
    assert compute_digest(manifest([])) == f"clips1-sha256:{EMPTY}"
    assert (
        compute_digest(manifest(GOLDEN))
        == "clips1-sha256:fd7d1dc11874a821734665e4334be82450309ccdf55869c4556ba999a0ddf57d"
    )
    assert (
        version_of(GOLDEN, "r1", ("split=test",))
        == "pin1-sha256:35c0acf419e57f3d370311bebbcf533b1cd543d89eb266cbc116430e8d058e07"
    )


@given(corpora)
def test_the_digest_is_as_defined(rows):
    assert compute_digest(manifest(rows)) == by_the_book(rows)


def test_a_digest_of_many_rows_is_as_defined():
    rows = [{"id": str(number), "sha256": ABC} for number in range(70_000)]
    assert compute_digest(manifest(rows)) == by_the_book(rows)


@given(corpora, st.integers())
def test_order_emptiness_decoding_and_parquet_change_nothing(rows, seed):
    other = [
        {name: value or "" for name, value in row.items()} | {"rate": 8000, "unused": None}
        for row in rows
    ]
    random.Random(seed).shuffle(other)
    reread = Manifest.from_parquet(manifest(other).to_parquet(), "a manifest")
    assert compute_digest(reread) == compute_digest(manifest(rows))
    assert version_of(other) == version_of(rows)


@given(corpora, st.sampled_from(DIGEST_FIELDS), texts)
def test_any_change_to_a_clips_fields_changes_the_digest(rows, field, value):
    assume(value != (rows[0][field] or ""))
    assert compute_digest(manifest([rows[0] | {field: value}, *rows[1:]])) != compute_digest(
        manifest(rows)
    )


@given(corpora, texts.filter(bool))
def test_text_cannot_move_between_fields(rows, text):
    one, other = (rows[0] | {"split": a, "speaker": b} for a, b in ((text, ""), ("", text)))
    assert compute_digest(manifest([one])) != compute_digest(manifest([other]))


@given(corpora)
def test_a_lost_clip_changes_the_digest(rows):
    assert compute_digest(manifest(rows[1:])) != compute_digest(manifest(rows))


@given(corpora)
def test_everything_else_changes_the_version_alone(rows):
    variants = [
        [*rows, {"role": "sidecar", "path": "README", "sha256": ABC}],
        [*rows, {"role": "sidecar", "path": "README", "sha256": EMPTY}],
        [*rows, {"role": "unlisted", "path": "README", "sha256": EMPTY}],
        [rows[0] | {"path": "moved.flac"}, *rows[1:]],
        [rows[0] | {"licence": "MIT"}, *rows[1:]],
        [rows[0] | {"codec": "a"}, *rows[1:]],
        [rows[0] | {"subset": "a"}, *rows[1:]],
    ]
    assert {compute_digest(manifest(variant)) for variant in variants} == {
        compute_digest(manifest(rows))
    }
    versions = [
        *map(version_of, [rows, *variants]),
        version_of(rows, "r"),
        version_of(rows, "", ("a=b",)),
    ]
    assert len(set(versions)) == len(versions)
