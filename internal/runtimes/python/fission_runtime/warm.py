"""Warms up a process by loading and calling a sample function.

That triggers the lazy imports of libraries and, after a fork, copies the pages that are written.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import select
import socket
import sys
from typing import Callable

from . import entrypoint, flask_app, plain_app, shapes
from .server import LoadedFunction, Server

SAMPLE = os.path.join(os.path.dirname(__file__), "sample.py")
ROUNDS = 2
# What web frameworks and uvicorn import from the standard library, and the runtime's own parts that only apps use.
APP_MODULES = (
    "asyncio colorsys concurrent.futures.thread configparser dataclasses datetime decimal email.message email.utils "
    "fractions gzip hashlib hmac html http.client http.cookies importlib.metadata inspect ipaddress logging.config "
    "mimetypes pathlib platform random secrets shlex ssl tempfile uuid zoneinfo "
    "fission_runtime.asgi_server fission_runtime.imports fission_runtime.lambda_app fission_runtime.wsgi_app"
)


def interpreter() -> None:
    """Warm a process that is to be forked, and so may have no threads."""
    server = Server()
    for _ in range(ROUNDS):
        ours, theirs = socket.socketpair()
        with ours:
            ours.sendall(load_sample(server))
            ours.shutdown(socket.SHUT_WR)
            server.handle_connection(theirs)


def import_for_apps(is_wanted: Callable[[], bool]) -> bool:
    """Import modules that shorten an app's cold start, until the process is wanted. Return whether all are in."""
    for name in APP_MODULES.split():
        if is_wanted():
            return False
        # A Python may have been built without one of them.
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    return True


def spare(server: Server, address: str, control: socket.socket) -> None:
    """Call a listening server, unless the real function is already waiting."""
    for _ in range(ROUNDS):
        if select.select([control], [], [], 0)[0]:
            return
        with connect(address) as connection:
            connection.sendall(load_sample(server))
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass


def load_sample(server: Server) -> bytes:
    """Return requests for the sample."""
    uid = os.urandom(8).hex()
    _, function = shapes.identify(*entrypoint.load(SAMPLE, [], "main", ""))
    del sys.modules[function.__module__]
    sys.path.pop()  # the sample's folder
    try:
        flask = flask_app.get()
    except Exception:
        # The real load reports a Flask that cannot be imported.
        flask = None
    app = flask_app.wrap(flask, function) if flask else plain_app.wrap(function)
    server.loaded = LoadedFunction(app, uid, "", requests=1, body_bytes=1024)
    head = f"HTTP/1.1\r\nHost: spare\r\nX-Fission-Function-Uid: {uid}\r\n"
    post = f"POST /a?b=c {head}Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{{}}"
    return f"GET / {head}\r\n{post}".encode()


def connect(address: str) -> socket.socket:
    if address.startswith("/"):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
    else:
        connection = socket.socket()
        connection.connect(("127.0.0.1", int(address.rpartition(":")[2])))
    return connection
