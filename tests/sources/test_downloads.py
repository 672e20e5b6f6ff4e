"""Downloads over HTTP, from servers that misbehave."""

import random
import shutil
from pathlib import Path

import pytest

import manilock
from manilock.sources.base import cache_folder
from manilock.sources.registry import resolve_origin

DATA = random.Random(0).randbytes(9 << 20)
QUARTER = len(DATA) // 4


@pytest.fixture
def large(web, project):
    web.publish(7, {"a.bin": DATA})
    web.files["/a.bin"] = DATA
    return web


def pinned(source):
    manilock.pin("lab", source, jobs=1)
    path = Path(manilock.path())
    assert not [file for file in path.parents[2].glob("staging/*") if file.stat().st_size]
    return (path if path.is_file() else path / "a.bin").read_bytes()


def test_a_large_file_comes_in_four_ranges_under_our_own_name(large):
    assert pinned("zenodo:7") == DATA
    ranges = {headers["Range"] for headers in large.headers} - {None}
    assert ranges == {f"bytes={n * QUARTER}-{(n + 1) * QUARTER - 1}" for n in range(4)}
    assert all(headers["User-Agent"].startswith("manilock/") for headers in large.headers)


@pytest.mark.parametrize("server", ["no ranges", "short ranges", "one connection", "drops"])
def test_a_large_file_arrives_whole(large, server):
    large.ranges = server != "no ranges"
    large.range_limit = 1 << 20 if server == "short ranges" else None
    for n in range(1, 4):
        if fault := {"one connection": 403, "drops": "drop"}.get(server):
            large.fail(f"bytes={n * QUARTER}-", fault)
    assert pinned(f"{large.url}/a.bin") == DATA


def test_the_ranges_that_came_are_not_downloaded_again(large):
    large.fail(f"bytes={QUARTER}-", 404, times=2)
    with pytest.raises(manilock.SourceError, match="404"):
        pinned("zenodo:7")
    large.bytes_sent = 0
    assert pinned("zenodo:7") == DATA
    assert large.bytes_sent < QUARTER + 1000


def test_ranges_of_two_versions_are_never_joined(large, monkeypatch):
    def answer(request, usual=large.answer):
        reply = usual(request)
        if request.headers["Range"]:
            large.files["/a.bin"] = DATA[::-1]
        return reply

    monkeypatch.setattr(large, "answer", answer)
    assert pinned(f"{large.url}/a.bin") == DATA[::-1]


def test_a_server_without_ranges_is_not_said_to_resume(web, project):
    web.publish(7, {"a.bin": DATA[:200_000]})
    web.ranges = False
    web.fail("content", "drop", times=9)
    with pytest.raises(manilock.SourceError, match="every try starts again at its first byte"):
        pinned("zenodo:7")
    assert pinned("zenodo:7") == DATA[:200_000]


def test_a_download_that_starts_again_says_so(web, project, cli):
    web.publish(7, {"a.bin": DATA[:200_000]})
    web.ranges = False
    web.fail("content", "drop")
    assert "started again at its first byte" in manilock.pin("lab", "zenodo:7").warnings[0]
    shutil.rmtree(manilock.path())
    web.fail("content", "drop")
    assert "started again at its first byte" in " ".join(cli("fetch").stdout.split())
    shutil.rmtree(manilock.path())
    assert not manilock.fetch().pins[0].warnings


def test_no_part_is_left_of_a_file_whose_version_is_unknown(large, monkeypatch):
    def answer(request, usual=large.answer):
        return 200, {}, usual(request)[2]

    monkeypatch.setattr(large, "answer", answer)
    large.fail(f"bytes={QUARTER}-", 404, times=2)
    with pytest.raises(manilock.SourceError, match="404"):
        pinned(f"{large.url}/a.bin")
    assert not [file for file in cache_folder("staging").parent.iterdir() if file.stat().st_size]
    assert pinned(f"{large.url}/a.bin") == DATA


def test_a_new_version_of_a_record_costs_only_its_new_files(large):
    pinned("zenodo:1")
    large.publish(8, {"a.bin": DATA, "README": b"new"})
    large.requests.clear()
    assert manilock.pin("lab", update=True, reason="new", jobs=1).revision == "8"
    assert [r for r in large.requests if "content" in r] == [
        "GET /api/records/8/files/README/content"
    ]


@pytest.mark.parametrize(
    "link",
    [
        "https://zenodo.org/records/7#.Yabc",
        "https://zenodo.org/record/7/?preview_file=a.zip",
        "https://zenodo.org/doi/10.5281/zenodo.7",
        "https://doi.org/10.5281%2Fzenodo.7",
    ],
)
def test_a_zenodo_link_from_a_browser_names_its_record(link):
    assert resolve_origin(link).address == "https://zenodo.org/records/7"
