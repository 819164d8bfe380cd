"""Runs a function where there is no Flask, giving its results the meaning that Flask would."""

from __future__ import annotations

import http
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .failure import UsageError
from .server import App
from .shapes import Target
from .wire import Environ, StartResponse

HTML = "text/html; charset=utf-8"
PHRASES = {status.value: status.phrase for status in http.HTTPStatus}


def check_needs_no_flask(function: Target) -> None:
    """An import inside the function would otherwise fail only once it is called."""
    if "flask" in getattr(getattr(function, "__code__", None), "co_names", ()):
        raise ModuleNotFoundError("No module named 'flask'", name="flask")


def wrap(function: Target) -> App:
    def app(_: Environ, start_response: StartResponse) -> Iterable[bytes]:
        body, status, own = unpack(function())
        content, headers = encode(body)
        pairs = own.items() if isinstance(own, Mapping) else own
        given = [(name, str(value)) for name, values in pairs for value in each(values)]
        names = {name.lower() for name, _ in given}
        headers = [header for header in headers if header[0].lower() not in names] + given
        start_response(status_line(status), headers)
        return content

    return app


def unpack(result: Any) -> tuple[Any, Any, Any]:
    if not isinstance(result, tuple):
        return result, 200, ()
    if len(result) == 3:
        return result
    if len(result) != 2:
        raise UsageError("Return (body, status), (body, headers) or (body, status, headers).")
    body, second = result
    return (body, second, ()) if isinstance(second, (int, str)) else (body, 200, second)


def encode(body: Any) -> tuple[Iterable[bytes], list[tuple[str, str]]]:
    media_type = HTML
    if isinstance(body, Iterator):
        return map(to_bytes, body), [("Content-Type", media_type)]
    if isinstance(body, (dict, list)):
        media_type = "application/json"
        body = json.dumps(body, separators=(",", ":"), sort_keys=True, default=str) + "\n"
    if not isinstance(body, (str, bytes, bytearray)):
        raise UsageError(
            f"The function returned {type(body).__name__}. "
            "Return a string, bytes, a dict, a list or a generator, alone or with a status."
        )
    content = to_bytes(body)
    return [content], [("Content-Type", media_type), ("Content-Length", str(len(content)))]


def to_bytes(text: str | bytes | bytearray) -> bytes:
    return text.encode() if isinstance(text, str) else bytes(text)


def each(values: object) -> Iterable[object]:
    return values if isinstance(values, (list, tuple)) else [values]


def status_line(status: int | str) -> str:
    code = int(status.split()[0] if isinstance(status, str) else status)
    return f"{code} {PHRASES.get(code, 'Unknown')}"
