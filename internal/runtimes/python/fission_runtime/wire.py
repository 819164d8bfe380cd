"""HTTP/1.1 as the router speaks it, to and from WSGI.

The standard library's parser is not used because it takes longer than Flask does to answer.
"""

from __future__ import annotations

import contextlib
import functools
import io
import socket
import sys
from collections.abc import Iterable
from typing import Any, Callable
from urllib.parse import unquote

from . import forwarded
from .failure import RequestRefused, UsageError

Environ = dict[str, Any]
Headers = list[tuple[str, str]]
StartResponse = Callable[..., object]

MAX_HEAD_BYTES = 2 << 20
# The runtime's own keys in a WSGI environ.
HEADER_LINES, CONNECTION = "fission.header_lines", "fission.connection"
# WSGI spells "-" as "_", so these could be forged by a name that the router takes for another.
PROTECTED = ("X_FISSION_", "X_FORWARDED_", "CONTENT_", "TRANSFER_ENCODING")


class ClientDisconnected(ConnectionError):
    """The client's connection broke, and not one that the function opened."""


def malformed(what: str) -> RequestRefused:
    return RequestRefused("400 Bad Request", f"The request's {what} is malformed or cut short")


def too_large(limit: int) -> RequestRefused:
    text = f"The request's body is larger than the limit of {limit} bytes (--max-body-size)"
    return RequestRefused("413 Content Too Large", text)


def read_head(reader: io.BufferedReader) -> Environ | None:
    """Return None if the connection has ended."""
    buffered = reader.peek()
    if not buffered:
        return None
    # A head nearly always arrives whole, and is then quicker to read in one piece.
    end = buffered.find(b"\r\n\r\n")
    head = reader.read(end + 4) if end >= 0 else read_head_by_lines(reader)
    request_line, *lines = head[:-4].decode("latin-1").split("\r\n")
    environ = new_environ(request_line)
    environ[HEADER_LINES] = lines
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon:
            raise malformed("header")
        if key := environ_key(name):
            text = value.strip(" \t")
            if key in environ:
                text = environ[key] + ("; " if key == "HTTP_COOKIE" else ", ") + text
            environ[key] = text
    environ["REMOTE_ADDR"] = forwarded.client_address(environ.get("HTTP_X_FORWARDED_FOR", ""))
    return environ


def read_head_by_lines(reader: io.BufferedReader) -> bytes:
    head = bytearray()
    while not head.endswith(b"\r\n\r\n"):
        line = reader.readline(MAX_HEAD_BYTES - len(head))
        if not line.endswith(b"\r\n"):
            raise malformed("header")
        head += line
    return bytes(head)


def new_environ(request_line: str) -> Environ:
    try:
        method, target, protocol = request_line.split(" ")
    except ValueError:
        raise malformed("first line") from None
    path, _, query = target.partition("?")
    return {
        "REQUEST_METHOD": method,
        "REQUEST_URI": target,
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote(path, "latin-1"),
        "QUERY_STRING": query,
        "SERVER_NAME": "function",
        "SERVER_PORT": "80",
        "SERVER_PROTOCOL": protocol,
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }


@functools.lru_cache(maxsize=256)
def environ_key(name: str) -> str:
    """Return "" for a header that must be dropped."""
    key = name.upper().replace("-", "_")
    if "_" in name and key.startswith(PROTECTED) and not name.lower().startswith(forwarded.PARAMETER):
        return ""
    return key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else "HTTP_" + key


def route_parameters(environ: Environ) -> forwarded.Parameters:
    lines = (line for line in environ[HEADER_LINES] if line.startswith("X-Fission-Params-"))
    return forwarded.route_parameters(line.partition(":")[::2] for line in lines)


def read_body(reader: io.BufferedReader, environ: Environ, limit: int) -> None:
    """Read a function's whole body before it runs."""
    if environ.pop("HTTP_TRANSFER_ENCODING", None):
        body = io.BufferedReader(BodyStream(reader, None)).read(limit + 1)
        size = len(body)
        environ["CONTENT_LENGTH"] = str(size)
    else:
        size = parse_size(environ["CONTENT_LENGTH"], 10) if "CONTENT_LENGTH" in environ else 0
        body = reader.read(size) if 0 < size <= limit else b""
    if size > limit:
        raise too_large(limit)
    if len(body) != size:
        raise malformed("body")
    environ["wsgi.input"] = io.BytesIO(body)


def stream_body(reader: io.BufferedReader, environ: Environ) -> BodyStream | None:
    """Let an app read a body of any size as it arrives. Return the stream if there is a body."""
    environ["wsgi.input_terminated"] = True
    size = None if environ.pop("HTTP_TRANSFER_ENCODING", None) else parse_size(environ.get("CONTENT_LENGTH", "0"), 10)
    stream = None if size == 0 else BodyStream(reader, size)
    environ["wsgi.input"] = io.BufferedReader(stream, 1 << 16) if stream else io.BytesIO()
    return stream


def parse_size(text: str | bytes, base: int) -> int:
    with contextlib.suppress(ValueError):
        if (size := int(text, base)) >= 0:
            return size
    raise malformed("body")


class BodyStream(io.RawIOBase):
    """A request's body, which comes in chunks if it has no size."""

    def __init__(self, reader: io.BufferedReader, size: int | None) -> None:
        self._reader = reader
        self._remaining = size or 0
        self._expects_chunk = size is None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read_some(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def discard(self) -> None:
        while self._read_some(1 << 16):
            pass

    def _read_some(self, most: int) -> bytes:
        if not self._remaining and self._expects_chunk:
            self._start_chunk()
        if not self._remaining:
            return b""
        if not (data := self._reader.read1(min(most, self._remaining))):
            raise malformed("body")
        self._remaining -= len(data)
        if not self._remaining and self._expects_chunk:
            self._reader.readline(2)
        return data

    def _start_chunk(self) -> None:
        self._remaining = parse_size(self._reader.readline(1024).partition(b";")[0], 16)
        self._expects_chunk = self._remaining > 0
        while not self._expects_chunk and self._reader.readline(MAX_HEAD_BYTES).strip():
            pass  # trailers, for which WSGI has no place


class Reply:
    """One response. Its head waits for the first content, so that an early error can replace it."""

    def __init__(self, connection: socket.socket, environ: Environ) -> None:
        self.started = False
        self._connection = connection
        self._is_head = environ.get("REQUEST_METHOD") == "HEAD"
        self._keep_alive = environ.get("HTTP_CONNECTION") != "close"
        self._head = b""
        self._has_body = True
        self._unsent: int | None = None  # None for a body in chunks

    def start(self, status: str, headers: Headers, exc_info: Any = None) -> Callable[[bytes], None]:
        """Be WSGI's start_response."""
        if exc_info and self.started:
            raise exc_info[1]
        if not 200 <= int(status.partition(" ")[0]) <= 999:
            raise UsageError(f"The function returned the invalid status {status}.")
        self._has_body = not self._is_head and not status.startswith(("204", "304"))
        self._unsent = None
        lines = ["HTTP/1.1 " + status]
        for name, value in headers:
            key = name.lower()
            if key == "content-length":
                self._unsent = int(value)
            if key not in ("transfer-encoding", "connection"):
                lines.append(f"{name}: {value}")
        if self._has_body and self._unsent is None:
            lines.append("Transfer-Encoding: chunked")
        if not self._keep_alive:
            lines.append("Connection: close")
        head = "\r\n".join(lines)
        if not head.count("\r") == head.count("\n") == len(lines) - 1:
            raise UsageError("The function returned a header with a line break in it.")
        self._head = head.encode("latin-1") + b"\r\n\r\n"
        return self._write_part

    def send(self, content: Iterable[bytes]) -> bool:
        """Return whether the connection can take another request."""
        for part in content:
            if not self._has_body:
                break
            self._write_part(part)
        if self._has_body and self._unsent:
            raise UsageError("The function's answer is shorter than its Content-Length.")
        self._write(b"0\r\n\r\n" if self._has_body and self._unsent is None else b"")
        return self._keep_alive

    def send_text(self, status: str, text: str, headers: Headers) -> bool:
        body = text.encode()
        framing = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
        self.start(status, headers + framing)
        return self.send([body])

    def _write_part(self, part: bytes) -> None:
        if not self._has_body:
            return
        if self._unsent is None:
            self._write(b"%x\r\n%b\r\n" % (len(part), part) if part else b"")
        elif len(part) > self._unsent:
            raise UsageError("The function's answer is longer than its Content-Length.")
        else:
            self._unsent -= len(part)
            self._write(part)

    def _write(self, data: bytes) -> None:
        if not self.started:
            if not self._head:
                raise UsageError("The app answered without calling start_response.")
            self.started, data = True, self._head + data
        try:
            if data:
                self._connection.sendall(data)
        except OSError as error:
            raise ClientDisconnected from error
