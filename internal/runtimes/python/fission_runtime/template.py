"""Makes a template: an interpreter that has imported an app's dependencies, and forks that app's instances.

It imports modules in the order in which the app did, notes what each import relied on, and then hides them. See
preloaded.py for how an instance gets them.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import random
import socket
import sys
import threading
import types
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any

from . import forker, libraries, warm
from .imports import Imports, is_safe
from .preloaded import ABSENT, Binding, Preloaded, Step, locate

STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
DEFINITIONS = (type, types.FunctionType, types.BuiltinFunctionType)


class Unsafe(BaseException):
    """Ends an import that a template must not make. Libraries catch Exception around their optional imports."""


def prepare(control: socket.socket) -> Preloaded:
    """Carry out the agent's order, and report on it."""
    with control.makefile("rb") as lines:
        order = json.loads(lines.readline())
    preloaded, refused = make(order["folders"], order["imports"])
    forker.report(control, ready=True, files=preloaded.files(), refused=refused)
    return preloaded


def make(folders: list[str], names: list[str]) -> tuple[Preloaded, list[str]]:
    """Return the hidden modules, and the names that could not be imported. If there are any, the process is spoilt."""
    warm.import_for_apps(lambda: False)
    usual_path = list(sys.path)
    installed = (os.path.join(folder, libraries.INSTALLED) for folder in folders)
    libraries.insert([folder for folder in installed if os.path.isdir(folder)])
    watcher, steps, refused = Watcher(), [], []
    for name in names:
        try:
            if name not in sys.modules:
                steps.append(watcher.take_step(name))
        except (Exception, Unsafe):  # Much of Django, for one, needs the app's settings.
            refused.append(name)
    watcher.finish()
    for step in reversed(steps):
        step.hide()
    preloaded = Preloaded(steps, list(sys.path))
    sys.path[:] = usual_path
    return preloaded, refused


class Watcher(Imports):
    """An import finder that refuses what is not safe, and notes what each import relies on."""

    def __init__(self) -> None:
        super().__init__()
        self._step = Step("")
        self._packages: list[dict[str, Any]] = []
        # Where other modules can take each class and function from, by its id.
        self._sources: dict[int, list[Binding]] = {}
        self._add_sources(sys.modules)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if is_safe(name):
            self._step.asked.append(name)
        if "." not in name:
            places = self._step.places[name] = locate(name)
            if not is_safe(name) and not all(is_standard(place) for place in places):
                raise Unsafe(name)
        elif not is_safe(name) and is_safe(name.partition(".")[0]):
            raise Unsafe(name)
        return None

    def take_step(self, name: str) -> Step:
        step = self._step = Step(name)
        known, state = set(sys.modules), process_state()
        earlier = [(namespace, dict(namespace)) for namespace in self._packages]
        with noting_variables(step.variables), refusing_warnings():
            importlib.import_module(name)
        if process_state() != state or not self.is_unpatched():
            raise Unsafe(name)
        added = {name: module for name, module in sys.modules.items() if name not in known}
        step.modules = {name: module for name, module in added.items() if is_safe(name)}
        step.relied_on = [(sys.modules, name, added[name]) for name in added.keys() - step.modules.keys()]
        used = {id(value) for module in step.modules.values() for value in definitions_used_by(module)}
        sources = (binding for one in used for binding in self._sources.get(one, ()))
        step.relied_on += [(space, name, value) for space, name, value in sources if space.get(name) is value]
        # A package gets an attribute for each of its modules, and some keep there what they import lazily.
        for namespace, before in earlier:
            for key, value in namespace.items():
                if before.get(key, ABSENT) is not value:
                    step.changes.append((namespace, key, before.get(key, ABSENT), value))
        self._packages += [vars(module) for module in step.modules.values() if "__path__" in vars(module)]
        self._add_sources(added)
        return step

    def _add_sources(self, modules: dict[str, types.ModuleType]) -> None:
        for module_name, module in modules.items():
            namespace = getattr(module, "__dict__", {})
            for name, value in namespace.items():
                if is_definition(value) and ("__path__" in namespace or value.__module__ == module_name):
                    self._sources.setdefault(id(value), []).append((namespace, name, value))


def is_standard(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) and "-packages/" not in path


def is_definition(value: object) -> bool:
    """isinstance would wake lazy objects, such as Django's settings."""
    return issubclass(type(value), DEFINITIONS)


def definitions_used_by(module: types.ModuleType) -> Iterator[object]:
    for value in filter(is_definition, vars(module).values()):
        yield value
        yield from getattr(value, "__bases__", ())


def process_state() -> object:
    """Return what an import must leave as it is, since an instance would not get the change at the right time."""
    return threading.active_count(), random.getstate(), dict(os.environ), list(sys.path), os.getcwd()


@contextlib.contextmanager
def noting_variables(read: dict[str, str | None]) -> Iterator[None]:
    """Patches the class, because modules keep references to os.environ itself."""
    environ: Any = type(os.environ)
    values, get, iterate = dict(os.environ), environ.__getitem__, environ.__iter__

    def get_and_note(self: object, key: str | bytes) -> Any:
        read[os.fsdecode(key)] = values.get(os.fsdecode(key))
        return get(self, key)

    environ.__getitem__, environ.__iter__ = get_and_note, refuse
    try:
        yield
    finally:
        environ.__getitem__, environ.__iter__ = get, iterate


@contextlib.contextmanager
def refusing_warnings() -> Iterator[None]:
    """A warning belongs in the app's log."""
    show, warnings.showwarning = warnings.showwarning, refuse
    try:
        yield
    finally:
        warnings.showwarning = show


def refuse(*_: object, **__: object) -> None:
    raise Unsafe
