"""Reads what the router's headers say about the original request."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

PARAMETER = "x-fission-params-"


class Parameters(dict[str, str]):
    """A route's parameters arrive as headers, whose names have no letter case. So any spelling finds a value."""

    def __missing__(self, name: str) -> str:
        if name == name.lower():
            raise KeyError(name)
        return self[name.lower()]

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


def route_parameters(headers: Iterable[tuple[str, str]]) -> Parameters:
    """The values are UTF-8, which HTTP servers read as Latin-1."""
    return Parameters(
        (name[len(PARAMETER) :].lower(), value.strip(" \t").encode("latin-1").decode(errors="replace"))
        for name, value in headers
        if name.lower().startswith(PARAMETER)
    )


def client_address(forwarded_for: str) -> str:
    """The router appends the address that it saw. Earlier ones are only the caller's claims."""
    return forwarded_for.rpartition(",")[2].strip()


def is_secure(forwarded_proto: str) -> bool:
    return forwarded_proto.partition(",")[0].strip().lower() in ("https", "wss")


def prefix(full_url: str, path: str, encoding: str) -> str:
    """Return what the route removed from the start of the path. An app needs it to write its own URLs."""
    full_path = unquote(full_url.partition("?")[0], encoding)
    # In a link, two slashes would start a host name.
    if full_path.startswith(("//", "/\\")):
        return ""
    if full_path.endswith(path):
        return full_path.removesuffix(path)
    return full_path if path == "/" else ""
