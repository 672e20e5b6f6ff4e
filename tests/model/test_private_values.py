"""What a protocol's or shard's columns may bring into committed files."""

import csv
import io

import pytest
from support.corpora import clip, rows, shard, write

import manilock
from manilock.model.private_values import redact_column, redact_value

PRIVATE = [
    "/home/alice/a.wav",
    "/home/alice",
    "/home/alice/",
    "/home/alice smith/My Clips/a.wav",
    "/Users/Smith, alice/a.wav",
    "/scratch/alice",
    "/mnt/nfs/alice/runs/best.pt",
    "/mnt/c/Users/alice/a.wav",
    "//server/share/alice/a.wav",
    "file:///home/alice/b.wav",
    "file:///home/alice",
    "file://localhost/Users/alice/b.wav",
    "file:///C:/Users/alice/b.wav",
    "sftp://alice@host/home/alice/a.wav",
    "alice@host:/data/a.wav",
    "~/alice/a.wav",
    "~alice/a.wav",
    "../../home/alice/a.wav",
    "../../../mnt/home/alice",
    "..\\..\\Users\\alice\\a.wav",
    "home/alice/clips/a.wav",
    "C:\\Users\\alice",
    "C:\\Users\\Mary alice\\My Clips\\a.wav",
    "c:/users/alice/a.wav",
    "\\\\server\\homes\\alice\\a.wav",
    "sox /home/alice/a.wav C:\\Users\\alice\\b.wav",
    "copied from /home/alice by hand",
    'tts --ckpt="/home/mary alice/x.pt"',
    '{"ckpt": "C:\\\\Users\\\\alice\\\\x.pt"}',
    "['/home/alice/a.wav','/home/alice/b.wav']",
    "/bin/x:/home/alice/bin",
    "https://alice:hunter2@example.invalid/a.wav",
    "https://example.invalid/a.wav?v=1&token=hunter2",
    "https://example.invalid/a.wav?X-Amz-Credential=alice&X-Amz-Signature=hunter2",
    "https://example.invalid/a.wav?sv=2020&sig=hunter2",
    "https://example.invalid/a.wav?t=hunter2hunter2hunter2hunter2",
    "https://example.invalid/a#access_token=hunter2",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.hunter2",
    "hf_hunter2hunter2hunter2hunter2",
    "password: hunter2",
    "Bearer hunter2hunter2",
    '{"api_key": "hunter2"}',
    "synth --token hunter2",
]
ORDINARY = [
    "A/B",
    "and/or",
    "home/office",
    "1/2/3",
    "wav/p225/001.wav",
    "../wav/001.wav",
    "openai/whisper-tiny",
    "/a/ and /b/ or 1/2/3",
    "say /a/.",
    "<b>yes</b> and <i>no</i>",
    "The secret: he was the bearer of 3 rings.",
    "https://www.youtube.com/watch?v=dQw4w9WgXcQ&t=42",
    "https://example.org/home/alice/a.wav",
    "https://drive.example.org/uc?id=1AbCdEfGhIjKlMnOpQrStUvWxYz012345",
    "s3://bucket/users/a/b.wav",
    "~5/10 dB",
]


@pytest.mark.parametrize("value", PRIVATE)
def test_private_values_are_redacted_once(value):
    redacted = redact_column("note", [value])[value]
    assert "alice" not in redacted
    assert "hunter2" not in redacted
    assert redact_column("note", [redacted]) == {}


@pytest.mark.parametrize("value", ORDINARY)
def test_ordinary_values_stay(value):
    assert redact_value(value) == value


@pytest.mark.parametrize("name", ["key", "speaker_key", "low_pass"])
def test_columns_that_only_sound_secret_stay(name):
    assert redact_column(name, ["p225", "LA_0079"]) == {}


# These outputs are in users' digests. If one has to change, add a reading; do not edit it here.
GOLDEN = {
    "/home/me/a.wav": "{path:1f19107742}/a.wav",
    "/home/me": "{path:1f19107742}",
    "/home2/me/": "{path:a6190ce630}/",
    "/homer/me": "{path:eb3f1b6fb9}",
    "/home123/me": "{path:677c7fca42}/me",
    "/user/me": "{path:2043609143}",
    "/scratch/me": "{path:91766804d2}",
    "/Users/Ann Lee/My Clips/a.wav": "{path:8dc35b9ce8}/a.wav",
    "C:\\Documents and Settings\\me\\a.wav": "{path:0cb94547ef}/a.wav",
    "\\\\server\\share\\a.wav": "{path:05e24481d4}/a.wav",
    "~me/a.wav": "{path:b15f7e1dfa}/a.wav",
    "../../home/me/a.wav": "{path:70084998a5}/a.wav",
    "backup/home/me/a.wav": "{path:f4cad09d34}/a.wav",
    "me@host:clips/a.wav": "{path:b8b224baed}/a.wav",
    "file:///data/a.wav": "{path:191c46fd22}/a.wav",
    "from /data/a.wav to /tmp/b.wav": "from {path:bd47413b5c}/a.wav to {path:e9671acd24}/b.wav",
    "https://me:pw@a.invalid/a?token=abc&v=2": "https://{secret}@a.invalid/a?{secret}&v=2",
    "https://a.invalid/a?q=0123456789abcdefghijklmn": "https://a.invalid/a?q={secret}",
    "https://a.invalid/a?id=0123456789abcdefghijklmn": "https://a.invalid/a?id=0123456789abcdefghijklmn",
    "password=hunter2": "password={secret}",
    "Bearer abc123def456": "Bearer {secret}",
    "/a/": "/a/",
    "clips/a.wav": "clips/a.wav",
    "sk-SK-ViktoriaNeural": "sk-SK-ViktoriaNeural",
}


def test_the_redaction_is_fixed_since_digests_hold_it():
    assert dict(zip(GOLDEN, GOLDEN, strict=True)) | redact_column("note", GOLDEN) == GOLDEN
    assert redact_column("api_key", ["b-2", "a-1", "{secret}", "none", None]) == {
        "a-1": "{secret} #2",
        "b-2": "{secret} #3",
    }


def test_the_redaction_does_not_depend_on_the_machine(tmp_path, monkeypatch):
    values = [f"{tmp_path}/my clips/a.wav", "../me/a.wav", "a hunter2-hunter2"]
    before = redact_column("note", values)
    write(tmp_path, {"my clips/a.wav": "x"})
    monkeypatch.setenv("HOME", "/srv/me")
    monkeypatch.setenv("API_KEY", "hunter2-hunter2")
    assert redact_column("note", values) == before


def protocol(**columns):
    text = io.StringIO()
    names = [f"c{n}.wav" for n in range(len(next(iter(columns.values()))))]
    csv.writer(text).writerows([["file", *columns], *zip(names, *columns.values(), strict=True)])
    return {name: clip(name) for name in names} | {"l.csv": text.getvalue()}


def test_values_stay_apart_and_nothing_private_is_committed(project, tmp_path):
    secrets = [f"hunter2-{n}" for n in range(len(PRIVATE))]
    root = write(tmp_path / "d", protocol(attack=PRIVATE, api_key=secrets))
    made = manilock.pin("lab", root, protocol="l.csv")
    found = [row for row in rows(project, made.manifest) if row["role"] == "clip"]
    assert len({row["attack"] for row in found}) == len(PRIVATE)
    committed = str(found) + (project / "manilock.lock").read_text()
    assert "alice" not in committed
    assert "hunter2" not in committed
    assert manilock.diff("lab").same


def test_protocols_that_differ_in_a_folder_have_two_digests(project, tmp_path):
    digests = {
        manilock.pin(
            name,
            write(tmp_path / name, protocol(attack=[f"/ckpt/{name}/best.pt"] * 2)),
            protocol="l.csv",
        ).digest
        for name in ("hifigan", "melgan")
    }
    assert len(digests) == 2


def test_a_shards_row_names_are_redacted_too(project, tmp_path):
    names = ["file:///home/alice/a.wav", "https://alice:x@example.invalid/b.wav?token=hunter2"]
    audio = [{"bytes": clip(name), "path": name} for name in [*names, "~alice/c.wav"]]
    made = manilock.pin("lab", write(tmp_path / "d", {"a.parquet": shard({"audio": audio})}))
    paths = [row["path"] for row in rows(project, made.manifest)]
    assert paths == ["a.wav", "b.wav", "c.wav", "a.parquet"]
