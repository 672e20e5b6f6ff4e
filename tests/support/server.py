"""An HTTP server on loopback that can be told to misbehave."""

import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server:
    """Subclasses give `answer(request)`, which returns a status, headers and a body."""

    def __init__(self):
        self.requests = []
        self.headers = []
        self.bytes_sent = 0
        self.ranges = True
        #: The most bytes to send for one range.
        self.range_limit = None
        self._faults = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def fail(self, pattern, how, times=1):
        """Answer the next requests that match with a status, or "drop" them halfway.

        The pattern is searched for in the method, the path and any range.
        """
        self._faults += [(pattern, how)] * times

    def take_fault(self, line):
        for fault in self._faults:
            if re.search(fault[0], line):
                self._faults.remove(fault)
                return fault[1]
        return None

    def stop(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner, line = self.server.owner, f"{self.command} {self.path}"
        owner.requests.append(line)
        owner.headers.append(self.headers)
        fault = owner.take_fault(f"{line} {self.headers.get('Range', '')}".strip())
        if isinstance(fault, int):
            status, headers, body = fault, {"Retry-After": "0"}, b""
        else:
            status, headers, body = owner.answer(self)
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        current = self.headers.get("If-Range") in (None, headers.get("ETag"))
        if status == 200 and owner.ranges:
            headers = headers | {"Accept-Ranges": "bytes"}
            if wanted and current:
                status, headers, body = _part(wanted, headers, body, owner.range_limit)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            body = body[: len(body) // 2] if fault == "drop" else body
            owner.bytes_sent += len(body)
            with suppress(ConnectionError):
                self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def _part(wanted, headers, body, limit):
    size = len(body)
    start = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
    end = min(int(wanted[2]), size - 1) if wanted[1] and wanted[2] else size - 1
    end = min(end, start + (limit or size) - 1)
    if start >= size:
        return 416, {"Content-Range": f"bytes */{size}"}, b""
    return 206, headers | {"Content-Range": f"bytes {start}-{end}/{size}"}, body[start : end + 1]
