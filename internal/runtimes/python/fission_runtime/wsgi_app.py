"""Runs a WSGI app, such as one of Flask or Django."""

from __future__ import annotations

import io
import socket
import sys
from collections.abc import Iterable
from typing import Any

from . import django_app, forwarded, wire
from .server import App
from .wire import Environ, StartResponse


def wrap(app: App, body_bytes: int) -> App:
    if "django.core.handlers.wsgi" in sys.modules:
        app = with_content_length(django_app.wrap(app, "StaticFilesHandler"), body_bytes)

    def call(environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        full_url = environ.get("HTTP_X_FISSION_FULL_URL", "")
        environ["SCRIPT_NAME"] = forwarded.prefix(full_url, environ["PATH_INFO"], "latin-1")
        if forwarded.is_secure(environ.get("HTTP_X_FORWARDED_PROTO", "")):
            environ.update({"wsgi.url_scheme": "https", "SERVER_PORT": "443"})
        if "HTTP_UPGRADE" in environ:
            return offer_socket(app, environ, start_response)
        return app(environ, start_response)

    return call


def with_content_length(app: App, limit: int) -> App:
    """Buffer a chunked body, which Django would take for an empty one."""

    def call(environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        if "CONTENT_LENGTH" not in environ and (body := environ["wsgi.input"].read(limit + 1)):
            if len(body) > limit:
                raise wire.too_large(limit)
            environ.update({"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))})
        return app(environ, start_response)

    return call


class OfferedSocket(socket.socket):
    """A copy of the connection, which notes whether the app has written to it."""

    used = False

    def send(self, *arguments: Any) -> int:
        self.used = True
        return super().send(*arguments)

    def sendall(self, *arguments: Any) -> None:
        self.used = True
        super().sendall(*arguments)


def offer_socket(app: App, environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
    """Let a WebSocket library, such as Flask-Sock, take over the connection as it does under Flask's own server."""
    offered = environ["werkzeug.socket"] = OfferedSocket(fileno=environ[wire.CONNECTION].dup().detach())
    try:
        content = app(environ, start_response)
    except ConnectionError:
        if not offered.used:
            raise
        content = []  # Flask-SocketIO ends a WebSocket in this way.
    finally:
        if not offered.used:
            offered.close()
    if not offered.used:
        return content
    if hasattr(content, "close"):
        content.close()
    raise wire.ClientDisconnected
