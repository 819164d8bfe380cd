"""Finds and imports the function that an entrypoint names."""

from __future__ import annotations

import codecs
import importlib
import importlib.util
import itertools
import os
import sys
import types
from collections.abc import Iterator
from typing import Any, Callable

from .failure import UsageError

Function = Callable[[], Any]

MAX_LISTED = 30
IS_COROUTINE = 0x80  # inspect.CO_COROUTINE, without the cost of importing inspect


def add_to_path(folders: list[str]) -> None:
    """Put a package's modules ahead of the interpreter's libraries, but not of the standard one."""
    libraries = (i for i, entry in enumerate(sys.path) if entry.endswith("-packages"))
    at = next(libraries, len(sys.path))
    sys.path[at:at] = folders


def load(path: str, folders: list[str], entrypoint: str) -> Function:
    module_name, _, name = entrypoint.replace("/", ".").rpartition(".")
    if folders:
        module = import_from(folders, module_name)
    else:
        module = run_source(path, os.path.basename(path).partition(".")[0])
    function = getattr(module, name or "main", None)
    if not callable(function):
        raise missing_function(module, name or "main")
    return adapt(function)


def import_from(folders: list[str], name: str) -> types.ModuleType:
    name = name or default_module(folders[0])
    for folder, suffix in itertools.product(folders, ("/__init__.py", ".py", ".pyc")):
        file = os.path.join(folder, *name.split(".")) + suffix
        if os.path.isfile(file):
            if is_shadowed(name.partition(".")[0], folder):
                return run_source(file, "user")
            return importlib.import_module(name)
    found = list(itertools.islice(list_files(folders[0]), MAX_LISTED + 1))
    shown = ", ".join(found[:MAX_LISTED] + ["..."] * (len(found) > MAX_LISTED))
    raise UsageError(
        f"The entrypoint names the file {name.replace('.', '/')}.py, which is not in the package. "
        f"Files found: {shown or 'none'}\nSet --entrypoint to MODULE.FUNCTION."
    )


def default_module(folder: str) -> str:
    modules = [name[:-3] for name in os.listdir(folder) if name.endswith(".py")]
    return modules[0] if len(modules) == 1 and modules != ["__init__"] else "main"


def is_shadowed(top: str, folder: str) -> bool:
    """Tell whether importing a name, such as "email", would give another module than the user's."""
    spec = importlib.util.find_spec(top) if top != "__main__" else None
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else []
    return not any(place.startswith(folder + "/") for place in places)


def run_source(file: str, name: str) -> types.ModuleType:
    """Import a file whatever it is called, without hiding another module of that name."""
    if not name or name in sys.modules or importlib.util.find_spec(name):
        name = "user"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = file
    with open(file, "rb") as source:
        code = compile(source.read(), file, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def list_files(root: str) -> Iterator[str]:
    for folder, children, files in os.walk(root):
        children[:] = sorted(set(children) - {"__pycache__"})
        yield from (os.path.relpath(os.path.join(folder, file), root) for file in sorted(files))


def utf16_files(root: str) -> Iterator[str]:
    """Python refuses such a file for its null bytes, and does not always say which it is."""
    for file in list_files(root):
        if file.endswith(".py"):
            with open(os.path.join(root, file), "rb") as source:
                if source.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                    yield file


def missing_function(module: types.ModuleType, wanted: str) -> UsageError:
    file = os.path.relpath(module.__file__ or "")
    stem = os.path.splitext(file)[0].removesuffix("/__init__").replace("/", ".")
    choices = [
        f"{stem}.{name}"
        for name, value in vars(module).items()
        if isinstance(value, types.FunctionType) and value.__module__ == module.__name__
    ]
    fix = f"Set --entrypoint to one of: {', '.join(choices)}" if choices else "Define one."
    return UsageError(f'{file} has no function "{wanted}".\n{fix}')


def adapt(function: Function) -> Function:
    if not isinstance(function, types.FunctionType):
        return function
    code = function.__code__
    if code.co_argcount > len(function.__defaults__ or ()):
        raise UsageError(
            f"{code.co_filename}:{code.co_firstlineno}: {code.co_name} must take no arguments. "
            'It gets the request with "from flask import request".'
        )
    if code.co_flags & IS_COROUTINE:
        import asyncio

        return lambda: asyncio.run(function())
    return function
