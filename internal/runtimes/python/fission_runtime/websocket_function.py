"""Runs main(ws, clients) on a thread for each WebSocket, with the interface of Fission's gevent-websocket."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
from collections.abc import Coroutine, Iterator
from typing import Any

from . import shapes
from .asgi_server import App, Message, Receive, Send, send_text

MAX_WAITING_MESSAGES = 16


class WebSocketError(ConnectionError):
    """A message was sent on a closed WebSocket."""


class WebSocket:
    """What the function is given. Its methods block, and any thread may call them."""

    def __init__(self, scope: Message, send: Send) -> None:
        self.closed = False
        self.path: str = scope["path"].removeprefix(scope.get("root_path", ""))
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._messages: asyncio.Queue[str | bytes | None] = asyncio.Queue(MAX_WAITING_MESSAGES)
        self._drained = False

    def receive(self) -> str | bytes | None:
        """Return the next message, or None once there are no more."""
        message = None if self._drained else self._wait_for(self._messages.get())
        if message is None:
            self._drained = self.closed = True
        return message

    def send(self, message: object, binary: bool | None = None) -> None:
        is_bytes = isinstance(message, (bytes, bytearray))
        data = bytes(message) if isinstance(message, (bytes, bytearray)) else str(message).encode()
        content = {"bytes": data} if (is_bytes if binary is None else binary) else {"text": data.decode()}
        self._wait_for(self._write({"type": "websocket.send", **content}))

    def close(self, code: int = 1000, message: str | bytes = "") -> None:
        reason = message.decode() if isinstance(message, bytes) else message
        with contextlib.suppress(WebSocketError):
            self._wait_for(self._write({"type": "websocket.close", "code": code, "reason": reason}))
        self.closed = True

    def _wait_for(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _write(self, message: Message) -> None:
        try:
            await self._send(message)
        except (OSError, RuntimeError) as error:  # uvicorn raises the second after a close
            self.closed = True
            raise WebSocketError("The WebSocket is closed.") from error

    async def read_until_closed(self, receive: Receive, clients: Clients) -> None:
        while (message := await receive())["type"] == "websocket.receive":
            text = message.get("text")
            await self._messages.put(message["bytes"] if text is None else text)
        clients.discard(self)
        # A function that loops until the WebSocket is closed must still get the messages that are waiting.
        self.closed = self.closed or self._messages.empty()
        await self._messages.put(None)


class Clients(list[WebSocket]):
    """The open WebSockets of an instance. A loop over them is not disturbed by those that come and go."""

    def __iter__(self) -> Iterator[WebSocket]:
        return iter(self.copy())

    def discard(self, ws: WebSocket) -> None:
        if ws in self:
            self.remove(ws)


def wrap(function: shapes.Target, requests: int) -> App:
    clients = Clients()
    threads = concurrent.futures.ThreadPoolExecutor(requests)
    call = shapes.blocking(function)

    async def app(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await send_text(scope, send, 426, "This function takes only WebSockets", [("Upgrade", "websocket")])
        if scope["type"] != "websocket":
            return
        await receive()
        await send({"type": "websocket.accept"})
        ws = WebSocket(scope, send)
        clients.append(ws)
        reader = asyncio.create_task(ws.read_until_closed(receive, clients))
        try:
            await asyncio.wrap_future(threads.submit(call, ws, clients))
            await asyncio.wrap_future(threads.submit(ws.close))
        except WebSocketError:
            if not ws.closed:
                raise
        finally:
            reader.cancel()
            clients.discard(ws)

    return app
