"""s3fs against an S3 server on loopback."""

from pathlib import Path
from urllib.parse import urlsplit

import boto3
import pytest
from moto.server import ThreadedMotoServer
from support.corpora import clip, labelled, write, zipped
from support.server import Server

import manilock


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "no-config"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    # Listings come in pages of three.
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "3")
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket="corpora")
    yield lambda key, data: client.put_object(Bucket="corpora", Key=key, Body=data)
    client.close()
    server.stop()


def test_a_prefix_or_an_object_pins_and_comes_back(cli, bucket, tmp_path, move_house):
    for path, data in labelled().items():
        bucket(f"lab/{path}", data)
    bucket("lab-2/a.zip", zipped(labelled()))
    sources = {
        "folder": write(tmp_path / "f", labelled()),
        "prefix": "s3://corpora/lab/",
        "object": "s3://corpora/lab-2/a.zip",
    }
    made = [
        cli.json("pin", name, source, "--protocol", "protocol.txt")
        for name, source in sources.items()
    ]
    assert len({(one["digest"], one["version"]) for one in made}) == 1

    move_house()
    cli("fetch", "prefix", "object")
    bucket("lab/wav/c1.wav", clip(1, frames=9))
    cli("verify", "prefix", "object")
    assert cli.json("outdated", "prefix", status=1)["pins"][0]["changed"] == ["wav/c1.wav"]
    assert "Check the address" in cli("pin", "none", "s3://no-such-bucket/x", status=2).stderr


class Bucket(Server):
    """A bucket whose objects can be read, but not listed."""

    def answer(self, request):
        if urlsplit(request.path).path == "/corpora/a.wav":
            return 200, {"ETag": '"1"', "Last-Modified": "Wed, 01 Jan 2025 00:00:00 GMT"}, clip(0)
        return 403, {}, b"<Error><Code>AccessDenied</Code><Message>Denied</Message></Error>"


def test_one_object_needs_no_right_to_list(cli, bucket, monkeypatch):
    server = Bucket()
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    assert cli.json("pin", "one", "s3://corpora/a.wav")["clips"] == 1
    assert "s3:ListBucket" in cli("pin", "all", "s3://corpora/lab", status=2).stderr
    server.stop()


def test_an_update_downloads_only_what_changed_upstream_or_here(bucket, project, move_house):
    move_house()
    for path, data in labelled().items():
        bucket(f"again/{path}", data)
    manilock.pin("lab", "s3://corpora/again", jobs=1)
    old, stages = Path(manilock.path()), set()
    bucket("again/wav/c1.wav", clip("new"))
    write(old, {"wav/c2.wav": clip("edited")})
    made = manilock.pin(
        "lab", update=True, reason="new", jobs=1, progress=lambda stage, *_: stages.add(stage)
    )
    assert "Downloading 2 files" in stages
    expected = write("expected", labelled() | {"wav/c1.wav": clip("new")})
    assert made.digest == manilock.pin("expected", expected, jobs=1).digest
    assert (old / "wav/c1.wav").read_bytes() == clip(1)
