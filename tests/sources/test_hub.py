"""The real Hub client, against a Hub on loopback."""

import hashlib
import os
import random
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.corpora import dfadd_benchmark, dfadd_clips, dfadd_folder, labelled, rows, write

from manilock.sources.registry import resolve_origin

BENCHMARK = "datasets/SpeechAntiSpoofingBenchmarks/DFADD"
COMMIT = "c578c836da3b522b27d3dd85f89309f1737e5d31"
XET_UPLOAD = """
import sys, hf_xet
with hf_xet.XetSession().new_upload_commit(endpoint=sys.argv[1]) as commit:
    upload = commit.start_upload_file(sys.argv[2])
print(upload.result().xet_info.hash)
"""


def test_dfadd_from_the_hub_outlives_the_branch_and_the_server(cli, hub, project, tmp_path):
    clips = dfadd_clips(full=True)
    hub.commit(BENCHMARK, dfadd_benchmark(clips), commit=COMMIT)
    said = cli("pin", "dfadd").stdout
    for words in (
        "3,755 clips",
        "bonafide 755, spoof 3,000",
        "benchmark rendition",
        "dfadd@authors",
    ):
        assert words in said
    entry = tomllib.loads((project / "manilock.lock").read_text())["pins"]["dfadd"]
    assert (entry["source"], entry["revision"]) == (f"hf://{BENCHMARK}", COMMIT)

    hub.commit(BENCHMARK, dfadd_benchmark(clips[:10]))
    cli("verify")
    hub.stop()
    cli("verify")
    assert cli.json("pin", "dfadd")["status"] == "unchanged"
    lab = write(tmp_path / "lab", dfadd_folder(clips))
    assert cli.json("pin", "dfadd@lab", lab)["digest"] == entry["digest"]
    assert cli.json("diff", "dfadd", "dfadd@lab")["same"]


def test_a_branch_is_resolved_once_and_moves_only_on_update(cli, hub):
    first = hub.commit("datasets/lab/set", labelled(), branch="refs/pr/1")
    address = "hf://datasets/lab/set@refs/pr/1"
    made = cli.json("pin", "set", address, "--protocol", "protocol.txt")
    assert (made["ref"], made["revision"], made["clips"]) == ("refs/pr/1", first, 6)
    assert sum("refs%2Fpr%2F1" in request for request in hub.requests) == 1

    second = hub.commit("datasets/lab/set", labelled(7), branch="refs/pr/1")
    assert cli.json("pin", "set", address)["revision"] == first
    moved = cli.json("pin", "set", "--update", "--reason", "one more")
    assert (moved["revision"], moved["clips"]) == (second, 7)
    cli("verify")


@pytest.mark.parametrize("below", ["", "/weights", "/weights/model.safetensors"])
def test_a_checkpoint_is_pinned_by_its_bytes(cli, hub, project, below):
    hub.commit("models/lab/net", {"config.json": "{}", "weights/model.safetensors": b"weights"})
    made = cli.json("pin", "net", f"hf://lab/net{below}")
    hashes = [row["sha256"] for row in rows(project, made["manifest"])]
    assert (hashes[-1], len(hashes)) == (hashlib.sha256(b"weights").hexdigest(), 1 if below else 2)
    cli("verify")


@pytest.mark.parametrize("path", ["protocol.txt", "wav/c1.wav"])
def test_a_download_that_is_not_what_was_listed_is_never_pinned(cli, hub, project, path):
    commit = hub.commit("datasets/lab/set", labelled())
    hub.wrong[path] = hub.commits["datasets/lab/set", commit][path][:-1] + b"?"
    assert f"{path} is not the file" in cli("pin", "set", "hf://datasets/lab/set", status=2).stderr
    assert not (project / "manilock.lock").exists()


def test_an_edited_cache_fails_verify(cli, hub, tmp_path):
    hub.commit("datasets/lab/set", labelled())
    cli("pin", "set", "hf://datasets/lab/set")
    next(tmp_path.glob("hub-home/hub/*/snapshots/*/wav/c1.wav")).write_bytes(b"edited")
    assert "wav/c1.wav" in cli("verify", status=1).stdout


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("hf://datasets/lab/other", "no such repository, or it is private"),
        ("hf://lab/set", "a data set's starts hf://datasets/"),
        ("hf://datasets/lab/set@" + "a" * 40, "has no revision"),
        ("hf://datasets/lab/gated", "it is gated"),
    ],
)
def test_refusals_name_the_cause(cli, hub, address, advice):
    hub.commit("datasets/lab/set", labelled())
    hub.commit("datasets/lab/gated", labelled())
    hub.gated.add("datasets/lab/gated")
    assert advice in cli("pin", "set", address, status=2).stderr


@pytest.mark.parametrize("size", [5 << 20, 9 << 20])
def test_a_large_file_resumes_and_leaves_nothing_behind(cli, hub, tmp_path, monkeypatch, size):
    data = random.Random(0).randbytes(size)
    hub.commit("models/lab/net", {"a.safetensors": data})
    hub.file_host, blob = "localhost", hashlib.sha256(data).hexdigest()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.setenv("HF_TOKEN", "hf_dummy")
    blobs = write(
        tmp_path / "hub-home/hub/models--lab--net/blobs", {f"{blob}.0a1b.incomplete": "?"}
    )
    hub.fail(r"GET /blobs/\w+( bytes=0-\d+)?$", "drop")
    hub.fail(rf"GET /blobs/\w+ bytes=({size // 2}-$|{size // 8}-)", 404)
    assert "answered 404" in cli("pin", "net", "hf://lab/net", status=2).stderr
    first, hub.bytes_sent = hub.bytes_sent, 0
    cli("pin", "net", "hf://lab/net")
    assert hub.bytes_sent < size * 0.9 < first + hub.bytes_sent
    assert [(file.name, file.read_bytes()) for file in blobs.iterdir()] == [(blob, data)]
    for request, headers in zip(hub.requests, hub.headers, strict=True):
        assert headers["User-Agent"].startswith("manilock/")
        assert ("Authorization" in headers) == ("/blobs/" not in request)


def test_a_large_file_that_is_refused_or_wrong_is_explained(cli, hub, tmp_path):
    hub.commit("models/lab/net", {"a.safetensors": bytes(5 << 20)})
    hub.wrong["a.safetensors"] = b"?" * (5 << 20)
    assert "was thrown away" in cli("pin", "net", "hf://lab/net", status=2).stderr
    hub.fail("GET .*/resolve/", 401)
    hub.wrong.clear()
    cli("pin", "net", "hf://lab/net")  # The Hub's own client gets its turn.
    assert not list(tmp_path.rglob("*.incomplete"))


def test_a_damaged_xet_blob_is_fetched_again(cli, hub, tmp_path, monkeypatch):
    xet = pytest.importorskip("hf_xet")
    if not hasattr(xet, "XetSession"):
        pytest.skip("needs an hf_xet that can keep chunks in a folder")
    data, hub.xet_store = random.Random(0).randbytes(100_000), f"local://{tmp_path}/chunks"
    hub.commit("models/lab/net", {"a.safetensors": data})
    # In another process, since this one would keep the store locked.
    upload = [sys.executable, "-c", XET_UPLOAD, hub.xet_store, write(tmp_path, {"a": data}) / "a"]
    hub.xet["a.safetensors"] = subprocess.check_output(upload, text=True).strip()
    hub.file_host = "localhost"
    monkeypatch.delenv("HF_HUB_DISABLE_XET")
    cli("pin", "net", "hf://lab/net")
    assert not [request for request in hub.requests if "/blobs/" in request]
    file = Path(cli("path").stdout.strip(), "a.safetensors")
    os.chmod(file, 0o600)
    file.write_bytes(data[::-1])
    cli("fetch")
    assert file.read_bytes() == data


@pytest.mark.parametrize(
    ("link", "path", "ref"),
    [
        ("huggingface.co/datasets/o/n/", "", "main"),
        ("www.huggingface.co/datasets/o/n?row=3#card", "", "main"),
        ("hf.co/datasets/o/n/viewer/default/test?p=2", "", "main"),
        ("huggingface.co/datasets/o/n/commit/abc", "", "abc"),
        ("huggingface.co/datasets/o/n/tree/fix%2Flabels/test%20set/", "test set", "fix/labels"),
        ("huggingface.co/datasets/o/n/tree/refs%2Fpr%2F2/%E8%AF%AD", "语", "refs/pr/2"),
        ("huggingface.co/datasets/o/n/blob/refs/pr/2/a%2Bb%4016k.zip", "a+b@16k.zip", "refs/pr/2"),
        ("huggingface.co/datasets/o/n/resolve/v1/100%2520.zip?download=true", "100%20.zip", "v1"),
    ],
)
def test_a_link_from_a_browser_is_understood(link, path, ref):
    origin = resolve_origin(f"https://{link}")
    assert (origin.kind, origin.repo, origin.subpath, origin.ref) == ("dataset", "o/n", path, ref)
    assert resolve_origin(origin.address).subpath == path
