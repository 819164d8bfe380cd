"""Lets an editor attach, and compiles each module under the name of the source file that it is a copy of."""

from __future__ import annotations

import importlib
from importlib.machinery import SourceFileLoader
from types import CodeType

from . import libraries


def listen_for_debugger(root: str, port: int, source: str) -> None:
    debugpy = importlib.import_module("debugpy")
    get_code = SourceFileLoader.get_code

    def get_source_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = loader.get_filename(name)
        if not path.startswith(root + "/") or libraries.INSTALLED in path:
            return get_code(loader, name)
        return compile(loader.get_data(path), source + path[len(root) :], "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_source_code  # type: ignore[method-assign, assignment]
    debugpy.configure(subProcess=False)
    # An adapter in a process of its own would leave the function's process group, and so outlive it.
    debugpy.listen(("127.0.0.1", port), in_process_debug_adapter=True)
