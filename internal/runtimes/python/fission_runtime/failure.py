"""Formats errors for a function's author."""

from __future__ import annotations

import os
import re
import sys
import traceback
from typing import NoReturn
from urllib.parse import quote_from_bytes

from . import calls

MAX_HEADER_BYTES = 8000

# What to use in place of each of Fission's folders that is not here.
missing_folders: dict[str, str] = {}


class UsageError(Exception):
    """An error that is shown without a traceback, because its message names the cause."""


class RequestRefused(OSError):
    """A request that the runtime refuses. Frameworks expect an OSError from a body that cannot be read."""

    def __init__(self, status: str, text: str, *headers: tuple[str, str]) -> None:
        super().__init__(text)
        self.status = status
        self.headers = list(headers)


def describe(error: BaseException, root: str) -> str:
    """Return a traceback that starts in the user's code, whose files are under root."""
    if isinstance(error, UsageError):
        return str(error).replace(root + "/", "")
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith("<frozen ")]
    users = (i for i, frame in enumerate(frames) if frame.filename.startswith(root + "/"))
    report.stack[:] = frames[next(users, len(frames)) :]
    return "".join(report.format()).replace(root + "/", "").rstrip()


def with_advice(description: str) -> str:
    """Add what to use instead, if an error is about a file in a missing folder."""
    for folder, advice in missing_folders.items():
        if "No such file" in description and re.search(rf"""[\s'"]{folder}\b""", description):
            return f"{description}\n{advice}"
    return description


def report(error: BaseException, request_id: str | None, root: str) -> tuple[str, str]:
    """Log a function's failure, and return the header that carries it to the router."""
    description = with_advice(describe(error, root))
    text = f"Request {request_id} failed:\n{description}\n" if request_id else description + "\n"
    calls.write(2, text.encode(errors="backslashreplace"), "error")
    # Keep the end of a long traceback, which has the exception.
    escaped = quote_from_bytes(description[-MAX_HEADER_BYTES:].encode(errors="replace"))
    if len(escaped) > MAX_HEADER_BYTES:
        kept = escaped[-MAX_HEADER_BYTES:]
        escaped = kept[max(kept.find("%", 0, 3), 0) :]
    return "X-Fission-Error", escaped


def exit_process(stop: SystemExit) -> NoReturn:
    """End the process. Outside the main thread, sys.exit would end only the calling thread."""
    if not isinstance(stop.code, (int, type(None))):
        print(stop.code, file=sys.stderr)
    sys.stdout.flush()
    os._exit(stop.code if isinstance(stop.code, int) else int(stop.code is not None))
