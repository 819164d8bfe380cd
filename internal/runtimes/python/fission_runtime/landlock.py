"""Lets a forked process confine itself, with rules that the agent has made."""

from __future__ import annotations

import functools
import os
from typing import Callable

RESTRICT_SELF = 446  # The system call has this number on every processor.


@functools.cache
def enforcer() -> Callable[[int], None] | None:
    """Return what enforces a ruleset on the calling thread, or None if this Python was built without ctypes."""
    try:
        import ctypes
    except ImportError:
        return None
    syscall = ctypes.CDLL(None, use_errno=True).syscall

    def enforce(ruleset: int) -> None:
        if syscall(ctypes.c_long(RESTRICT_SELF), ctypes.c_long(ruleset), ctypes.c_long(0)) != 0:
            raise OSError(ctypes.get_errno(), "cannot confine the function with Landlock")
        os.close(ruleset)

    return enforce
