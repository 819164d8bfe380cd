"""A WSGI server with a thread for each connection, which it never closes for being idle."""

from __future__ import annotations

import contextlib
import io
import socket
import threading
import time
from collections.abc import Iterable
from typing import Any, Callable

from . import calls, failure, wire
from .failure import RequestRefused
from .wire import Environ, Reply, StartResponse

App = Callable[[Environ, StartResponse], Iterable[bytes]]

# With two threads waiting, a connection need not wait for one to start.
IDLE_THREADS = 2
LINGER_SECONDS = 5
MISDIRECTED = ("421 Misdirected Request", "This instance holds another function", ("X-Fission-Misdirected", "1"))


class LoadedFunction:
    """The function that a server runs."""

    def __init__(self, app: Any, uid: str, root: str, requests: int, body_bytes: int, is_app: bool = False) -> None:
        self.app = app
        self.is_app = is_app
        self.uid = uid
        self.root = root
        self.requests = requests
        self.slots = threading.Semaphore(requests)
        self.body_bytes = body_bytes


class Server:
    def __init__(self) -> None:
        self.loaded: LoadedFunction | None = None
        self._idle = 0
        self._idle_lock = threading.Lock()
        self._accepting = True

    def listen(self, listener: socket.socket) -> None:
        listener.setblocking(True)
        for _ in range(IDLE_THREADS):
            self._add_thread(listener)

    def stop_accepting(self, listener: socket.socket) -> socket.socket:
        """Free the listener for another server. Only a connection wakes a thread that waits in accept."""
        self._accepting = False
        while self._count_idle(0):
            with socket.socket(listener.family) as connection:
                connection.connect(listener.getsockname())
            time.sleep(0.0005)
        return listener

    def _add_thread(self, listener: socket.socket) -> None:
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _count_idle(self, change: int) -> int:
        with self._idle_lock:
            self._idle += change
            return self._idle

    def _accept(self, listener: socket.socket) -> None:
        while self._count_idle(+1) <= IDLE_THREADS and self._accepting:
            connection = accept(listener)
            if self._count_idle(-1) == 0 and self._accepting:
                # If no thread can be started, this one accepts the next connection when it is done.
                with contextlib.suppress(RuntimeError):
                    self._add_thread(listener)
            self.handle_connection(connection)
        self._count_idle(-1)

    def handle_connection(self, connection: socket.socket) -> None:
        """Answer a connection's requests until it closes."""
        with connection, connection.makefile("rb") as reader, contextlib.suppress(OSError):
            try:
                while (environ := wire.read_head(reader)) and self._answer(connection, reader, environ):
                    pass
            except RequestRefused as refusal:
                refuse(connection, refusal)

    def _answer(self, connection: socket.socket, reader: io.BufferedReader, environ: Environ) -> bool:
        """Return whether the connection can take another request."""
        loaded = self.loaded
        # Addresses are reused, so a request may be meant for an earlier instance.
        if not loaded or environ.get("HTTP_X_FISSION_FUNCTION_UID") != loaded.uid:
            raise RequestRefused(*MISDIRECTED)
        request_id = environ.get("HTTP_X_FISSION_REQUEST_ID", "")
        calls.current.set((loaded.uid, request_id, environ.get("HTTP_TRACEPARENT", "")))
        waited = not loaded.slots.acquire(blocking=False) and loaded.slots.acquire()
        try:
            if environ.get("HTTP_EXPECT", "").lower() == "100-continue":
                connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            stream = None
            if loaded.is_app:
                environ[wire.CONNECTION] = connection
                stream = wire.stream_body(reader, environ)
            else:
                wire.read_body(reader, environ, loaded.body_bytes)
            reusable = not (waited and has_disconnected(connection)) and invoke(loaded, environ, connection)
        finally:
            loaded.slots.release()
        if stream and reusable:
            try:
                stream.discard()
            except RequestRefused:
                return False  # The caller has its answer, and has stopped sending.
        return reusable


def accept(listener: socket.socket) -> socket.socket:
    while True:
        try:
            connection, _ = listener.accept()
            # A function may have set a default timeout for sockets of its own.
            connection.settimeout(None)
            if connection.family != socket.AF_UNIX:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        except OSError:
            time.sleep(0.05)  # out of descriptors, or the caller has gone


def has_disconnected(connection: socket.socket) -> bool:
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False


def invoke(loaded: LoadedFunction, environ: Environ, connection: socket.socket) -> bool:
    """Return whether the connection can take another request."""
    reply = Reply(connection, environ)
    try:
        content = loaded.app(environ, reply.start)
        try:
            return reply.send(content)
        finally:
            if hasattr(content, "close"):
                content.close()
    except wire.ClientDisconnected:
        return False
    except RequestRefused:
        if reply.started:
            return False
        raise
    except SystemExit as stop:
        failure.exit_process(stop)
    except BaseException as error:
        cause = failure.report(error, environ.get("HTTP_X_FISSION_REQUEST_ID"), loaded.root)
        # Once a response has started, only closing the connection tells the client that it is incomplete.
        return not reply.started and reply.send_text("500 Internal Server Error", "Internal server error", [cause])


def refuse(connection: socket.socket, refusal: RequestRefused) -> None:
    """Answer and close. The rest of the request is read first, or a TCP reset could discard the answer."""
    Reply(connection, {"HTTP_CONNECTION": "close"}).send_text(refusal.status, str(refusal), refusal.headers)
    connection.shutdown(socket.SHUT_WR)
    connection.settimeout(LINGER_SECONDS)
    while connection.recv(1 << 16):
        pass
