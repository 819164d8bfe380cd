"""Reads what the router's headers say about the original request."""

from __future__ import annotations

from urllib.parse import unquote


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
