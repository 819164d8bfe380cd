"""Runs an ASGI app on uvicorn, behind the checks that every built-in runtime makes."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import inspect
import socket
import sys
from collections.abc import Awaitable
from typing import Any, Callable

from . import calls, django_app, failure, forwarded, wire
from .failure import UsageError
from .server import MISDIRECTED, LoadedFunction

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

# Closing an idle connection could lose the request that the router is about to send on it.
KEEP_ALIVE_SECONDS = 10**9
INTERNAL_ERROR = 1011


def serve(loaded: LoadedFunction, take_listener: Callable[[], socket.socket], started: Callable[[], None]) -> None:
    """Serve until SIGTERM. Call started once the app's lifespan has begun, or raise the reason why it did not."""
    uvicorn = importlib.import_module("uvicorn")
    gateway = Gateway(loaded)
    settings = {
        "interface": "asgi3",
        "log_level": "warning",
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "workers": 1,
        "backlog": 4096,
        "timeout_keep_alive": KEEP_ALIVE_SECONDS,
        "ws_max_size": loaded.body_bytes,
        "h11_max_incomplete_event_size": wire.MAX_HEAD_BYTES,
    }
    # A project may bring a uvicorn that is older than some of these.
    known = inspect.signature(uvicorn.Config).parameters
    server = uvicorn.Server(uvicorn.Config(gateway, **{name: settings[name] for name in settings if name in known}))
    start = server.startup

    async def start_and_report(sockets: list[socket.socket]) -> None:
        gateway.slots = asyncio.Semaphore(loaded.requests)  # Python 3.9 binds it to the running loop.
        try:
            await start(sockets=sockets)
        finally:
            if gateway.startup_failure:
                raise UsageError(f"The app's start-up failed:\n{gateway.startup_failure}") from None
        started()

    server.startup = start_and_report
    server.run(sockets=[take_listener()])


class Gateway:
    """The ASGI app that uvicorn runs."""

    slots: asyncio.Semaphore

    def __init__(self, loaded: LoadedFunction) -> None:
        self.startup_failure = ""
        self._app: App = loaded.app
        if "django.core.handlers.asgi" in sys.modules:
            self._app = django_app.wrap(loaded.app, "ASGIStaticFilesHandler")
        self._uid = loaded.uid
        self._uid_header = loaded.uid.encode()
        self._root = loaded.root
        self._path_has_prefix = not has_old_starlette()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._run_lifespan(scope, receive, send)
        headers = dict(scope["headers"])
        # Addresses are reused, so a request may be meant for an earlier instance.
        if headers.get(b"x-fission-function-uid") != self._uid_header:
            status, text, header = MISDIRECTED
            return await send_text(scope, send, int(status[:3]), text, [header])
        request_id, traceparent = headers.get(b"x-fission-request-id", b""), headers.get(b"traceparent", b"")
        calls.current.set((self._uid, request_id.decode("latin-1"), traceparent.decode("latin-1")))
        self._restore_origin(scope, headers)
        await self.slots.acquire()
        await Exchange(scope, send, self.slots, self._root).run(self._app, receive)

    def _restore_origin(self, scope: Message, headers: dict[bytes, bytes]) -> None:
        scope["client"] = (forwarded.client_address(headers.get(b"x-forwarded-for", b"").decode("latin-1")), 0)
        if (proto := headers.get(b"x-forwarded-proto")) and forwarded.is_secure(proto.decode("latin-1")):
            scope["scheme"] = "https" if scope["type"] == "http" else "wss"
        full_url = headers.get(b"x-fission-full-url", b"")
        if full_url and (prefix := forwarded.prefix(full_url.decode("latin-1"), scope["path"], "utf-8")):
            scope["root_path"] = prefix
            if self._path_has_prefix:
                scope["path"] = prefix + scope["path"]
                scope["raw_path"] = full_url.partition(b"?")[0]

    async def _run_lifespan(self, scope: Message, receive: Receive, send: Send) -> None:
        async def send_and_note_failure(message: Message) -> None:
            if message["type"] == "lifespan.startup.failed":
                error = sys.exc_info()[1]
                text = failure.describe(error, self._root) if error else message.get("message")
                self.startup_failure = text or "It gave no reason."
                message = {"type": message["type"]}  # uvicorn would log the text a second time.
            await send(message)

        await self._app(scope, receive, send_and_note_failure)


class Exchange:
    """One request or WebSocket. It holds a slot until its response ends, so background tasks delay no request."""

    def __init__(self, scope: Message, send: Send, slots: asyncio.Semaphore, root: str) -> None:
        self._scope = scope
        self._send = send
        self._slots: asyncio.Semaphore | None = slots
        self._root = root
        self._started = False
        self._reported: BaseException | None = None

    async def run(self, app: App, receive: Receive) -> None:
        try:
            await app(self._scope, receive, self._forward)
        except SystemExit as stop:
            failure.exit_process(stop)
        except Exception as error:
            await self._fail(error)
        finally:
            self._release()

    async def _forward(self, message: Message) -> None:
        self._started = True
        # Starlette sends its own 500 while it handles the exception, and raises that again afterwards.
        if message.get("status") == 500 and (error := sys.exc_info()[1]):
            message = {**message, "headers": [*message.get("headers", ()), *encode([self._report(error)])]}
        await self._send(message)
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._release()

    async def _fail(self, error: Exception) -> None:
        if error is self._reported:
            return
        cause = self._report(error)
        if not self._started:
            await send_text(self._scope, self._send, 500, "Internal server error", [cause])
        elif self._scope["type"] == "websocket":
            with contextlib.suppress(OSError, RuntimeError):  # Either side may have closed already.
                await self._send({"type": "websocket.close", "code": INTERNAL_ERROR})
        # uvicorn cuts the connection of a response that was left unfinished.

    def _report(self, error: BaseException) -> tuple[str, str]:
        self._reported = error
        request_id = dict(self._scope["headers"]).get(b"x-fission-request-id", b"").decode("latin-1")
        return failure.report(error, request_id, self._root)

    def _release(self) -> None:
        if self._slots:
            self._slots.release()
            self._slots = None


async def send_text(scope: Message, send: Send, status: int, text: str, headers: wire.Headers) -> None:
    """Answer a request, or refuse a WebSocket."""
    body = text.encode()
    response = "http.response" if scope["type"] == "http" else "websocket.http.response"
    if scope["type"] != "http" and response not in scope.get("extensions", {}):
        return await send({"type": "websocket.close"})
    framing = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
    await send({"type": response + ".start", "status": status, "headers": encode(headers + framing)})
    await send({"type": response + ".body", "body": body})


def encode(headers: wire.Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers]


def has_old_starlette() -> bool:
    """Before 0.33, Starlette routed on the whole path, without first removing root_path from it."""
    version = getattr(sys.modules.get("starlette"), "__version__", "")
    return version.startswith("0.") and int(version.split(".")[1]) < 33
