"""Time `pin` from a server that limits each connection, and after one S3 object has changed."""

import os
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from timing import Command, installed, measure, print_amount, print_speedup
from timing import run as time_command

MEGABYTE = 1_000_000
FILE_BYTES, BYTES_A_SECOND, OBJECTS = 200 * MEGABYTE, 10 * MEGABYTE, 20
RUNS = 1  # The server decides the time.


class LimitedHandler(BaseHTTPRequestHandler):
    """Serves the server's `files` by ranges, and lists them as S3 does, at a limited rate."""

    def do_GET(self) -> None:
        path, files = urlsplit(self.path).path, self.server.files
        data = self._listing() if "list-type" in self.path else files.get(path)
        if data is None:
            return self.send_error(404)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, end = (int(wanted[1]), int(wanted[2] or len(data) - 1) + 1) if wanted else (0, None)
        body = memoryview(data)[start:end]
        self.send_response(206 if wanted else 200)
        if wanted:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", etag(data))
        self.end_headers()
        began = time.monotonic()
        with suppress(ConnectionError):
            for offset in range(0, len(body), 1 << 16):
                time.sleep(max(0, began + offset / BYTES_A_SECOND - time.monotonic()))
                self.wfile.write(body[offset : offset + (1 << 16)])
                self.server.bytes_sent += min(1 << 16, len(body) - offset)
        return None

    def _listing(self) -> bytes:
        entries = (
            f"<Contents><Key>{path.removeprefix('/bucket/')}</Key><Size>{len(data)}</Size>"
            f"<ETag>{etag(data)}</ETag></Contents>"
            for path, data in self.server.files.items()
        )
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()

    def log_message(self, *arguments: object) -> None:
        pass


def etag(data: bytes) -> str:
    return f'"{data[:8].hex()}"'


def time_large_file(server: ThreadingHTTPServer, url: str, scratch: Path) -> None:
    server.files = {"/large.bin": os.urandom(FILE_BYTES)}
    line = f"MANILOCK_CACHE=cache manilock pin large {url}/large.bin"
    ours, theirs = measure(
        Command(line, scratch, "rm -rf cache .manilock manifests manilock.lock"),
        Command(f"curl -sO {url}/large.bin && sha256sum large.bin", scratch, "rm -f large.bin"),
        runs=RUNS,
    )
    job = f"`pin` of {FILE_BYTES // MEGABYTE} MB at {BYTES_A_SECOND // MEGABYTE} MB/s a connection"
    print_speedup(job, ours, "`curl`, then `sha256sum`", theirs, 3)


def time_changed_object(server: ThreadingHTTPServer, url: str, scratch: Path) -> None:
    size = FILE_BYTES // OBJECTS
    server.files = {f"/bucket/lab/{n}.bin": os.urandom(size) for n in range(OBJECTS)}
    pin = (
        f"AWS_ENDPOINT_URL={url} AWS_ACCESS_KEY_ID=none AWS_SECRET_ACCESS_KEY=none "
        "AWS_EC2_METADATA_DISABLED=true MANILOCK_CACHE=cache manilock pin lab s3://bucket/lab"
    )
    first = time_command(pin, scratch)
    server.files["/bucket/lab/0.bin"], server.bytes_sent = os.urandom(size), 0
    update = time_command(f"{pin} --update --reason changed", scratch)
    job = f"`pin` after 1 of {OBJECTS} S3 objects changed"
    print_speedup(job, update, "The first `pin`", first, None)
    print_amount("What it downloaded", round(server.bytes_sent / size, 2), "objects", 1)


def run(corpus: Path, scratch: Path) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), LimitedHandler) as server:
        server.bytes_sent, url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        parts = [time_large_file] * installed("curl") + [time_changed_object]
        for part in parts:
            (folder := scratch / part.__name__).mkdir()
            part(server, url, folder)
        server.shutdown()
