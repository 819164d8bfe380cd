"""Knows which call the running code belongs to, so that its output and the requests that it makes name that call."""

from __future__ import annotations

import http.client
import io
import os
import re
import select
import sys
from contextvars import ContextVar
from typing import Any

# The function's UID, the request's id, and its traceparent.
current: ContextVar[tuple[str, str, str] | None] = ContextVar("call", default=None)


def write(descriptor: int, data: bytes, level: str = "") -> None:
    """Put the marks of the agent's protocol around a call's output."""
    start = end = b""
    if (call := current.get()) and call[1]:
        uid, request_id, traceparent = call
        trace = re.match(r"\w\w-(\w{32})-", traceparent, re.ASCII)
        start = f"\x1b_{uid};{request_id};{trace[1] if trace else ''};{level}\x1b\\".encode()
        end = f"\x1b_{uid}\x1b\\".encode()
    # No other thread's output can come into the middle of a write of this size.
    size = select.PIPE_BUF - len(start) - len(end)
    for at in range(0, len(data), size):
        os.write(descriptor, start + data[at : at + size] + end)


class Output(io.RawIOBase):
    """A standard stream with no buffer, in which output could wait for good or pass to another call."""

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor = descriptor
        self.name = name
        self.mode = "wb"

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        content = bytes(data)
        write(self._descriptor, content)
        return len(content)


def install() -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(Output(descriptor, name), "utf-8", "backslashreplace", write_through=True)
        for descriptor, name in ((1, "<stdout>"), (2, "<stderr>"))
    )
    put = http.client.HTTPConnection.putheader

    def put_with_cause(connection: http.client.HTTPConnection, header: Any, *values: Any) -> None:
        put(connection, header, *values)
        # Only a request to another function or to a topic has the token.
        if header.lower() in ("x-fission-token", b"x-fission-token") and (call := current.get()):
            put(connection, "X-Fission-Request-Id", call[1])
            put(connection, "X-Fission-Traceparent", call[2])

    http.client.HTTPConnection.putheader = put_with_cause  # type: ignore[method-assign, assignment]
