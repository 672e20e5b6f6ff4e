"""The real Hub client, against a Hub on loopback."""

import hashlib
import tomllib

import pytest
from support.corpora import dfadd_benchmark, dfadd_clips, dfadd_folder, labelled, rows, write

BENCHMARK = "datasets/SpeechAntiSpoofingBenchmarks/DFADD"
COMMIT = "c578c836da3b522b27d3dd85f89309f1737e5d31"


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
