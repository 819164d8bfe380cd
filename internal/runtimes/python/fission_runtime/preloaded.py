"""Hands an app the modules that its template has imported, each when the app imports it.

A module is handed over only if importing it at that moment would give the same. Otherwise the instance is of no use,
as no import can be undone, and the agent starts the app without the template.
"""

from __future__ import annotations

import copy
import functools
import os
import sys
import threading
import types
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, Callable, NoReturn

from .imports import Imports, package_of

# A namespace, a name in it, and that name's value.
Binding = tuple[dict[str, Any], str, object]
ABSENT = object()


@dataclass
class Step:
    """One import, with all that it imported in turn."""

    name: str
    asked: list[str] = field(default_factory=list)
    modules: dict[str, types.ModuleType] = field(default_factory=dict)
    # What it did to the packages of earlier steps: a namespace, a name, and the values before and after.
    changes: list[tuple[dict[str, Any], str, object, object]] = field(default_factory=list)
    # It relied on the variables that it read, on where it found each package or found none, and on what it took
    # from other modules.
    variables: dict[str, str | None] = field(default_factory=dict)
    places: dict[str, list[str]] = field(default_factory=dict)
    relied_on: list[Binding] = field(default_factory=list)

    def hide(self) -> None:
        for name in self.modules:
            del sys.modules[name]
        for namespace, name, before, _ in self.changes:
            if before is ABSENT:
                del namespace[name]
            else:
                namespace[name] = before

    def show(self) -> None:
        for namespace, name, _, after in self.changes:
            namespace[name] = after
        sys.modules.update(self.modules)


@dataclass
class Preloaded:
    """The hidden modules of a template."""

    steps: list[Step]
    path: list[str]

    def files(self) -> list[str]:
        namespaces = (vars(module) for step in self.steps for module in step.modules.values())
        files = [file for namespace in namespaces for key in ("__file__", "__cached__") if (file := namespace.get(key))]
        # A package that is added to one of these folders may be one that an import has looked for.
        return files + [entry + "/" for entry in self.path]


class Handover(Imports):
    """An import finder for the hidden modules. It calls give_up with the reason if one does not fit."""

    def __init__(self, preloaded: Preloaded, give_up: Callable[[str], NoReturn]) -> None:
        super().__init__()
        self._path = preloaded.path
        self._waiting = list(preloaded.steps)
        self._steps = {name: step for step in preloaded.steps for name in step.modules}
        self._give_up = give_up
        self._lock = threading.RLock()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        step = self._steps.get(name)
        if not step:
            return super().find_spec(name)
        spec: Any = copy.copy(step.modules[name].__spec__) or ModuleSpec(name, None)
        spec.loader = Loader(spec.loader, lambda: self._show_through(step, name))
        found: ModuleSpec = spec
        return found

    def finish(self) -> list[str]:
        if self._waiting:
            self._show_through(self._waiting[-1], "")
        return super().finish()

    def _show_through(self, last: Step, wanted: str) -> None:
        """A step builds on those before it. The app need not ask for all, as libraries remember their lazy imports."""
        with self._lock:
            while last.name in self._steps:
                step = self._waiting.pop(0)
                package = package_of(step.name)
                if package != package_of(wanted) and package not in sys.modules:
                    self._give_up(f"it no longer imports {package} where it did")
                if difference := self._difference(step):
                    self._give_up(f"{difference} before it imports {step.name}")
                step.show()
                for name in step.modules:
                    del self._steps[name]
                for name in step.asked:
                    self.note(name)
            if wanted:  # Another thread may have shown it while this one was putting an empty module in its place.
                sys.modules[wanted] = last.modules[wanted]

    def _difference(self, step: Step) -> str:
        for name, value in step.variables.items():
            if os.environ.get(name) != value:
                return f"it sets {name}"
        if not self.is_unpatched():
            return "it patches the interpreter"
        for namespace, name, original in step.relied_on:
            if namespace.get(name) is not original:
                return f"it replaces {name}"
        for name, places in step.places.items():
            if self._is_elsewhere(name, places):
                return f"it provides its own {name}"
        return ""

    def _is_elsewhere(self, name: str, places: list[str]) -> bool:
        """Tell whether a package would now be found in other places."""
        if not places:
            later = sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]
            if any(hook.find_spec(name, None) for hook in later if hasattr(hook, "find_spec")):
                return True
        # Looking for each package would cost milliseconds.
        others = [entry for entry in sys.path if entry in self._path or may_hold(entry, name)]
        return others != self._path and locate(name) != places


class Loader:
    """Stands in for a module's loader. The import takes whatever exec_module leaves in sys.modules."""

    def __init__(self, real: Any, show: Callable[[], None]) -> None:
        self._real = real
        self._show = show

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        if getattr(module.__spec__, "_initializing", False):
            self._show()
        else:  # This is no import. Its caller wants a copy of its own.
            self._real.exec_module(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def locate(name: str) -> list[str]:
    """Return the file that the path has for a package, or the folders of a namespace package."""
    spec = PathFinder.find_spec(name)
    if not spec:
        return []
    return [spec.origin] if spec.origin else list(spec.submodule_search_locations or [])


def may_hold(entry: object, name: str) -> bool:
    names = module_names(os.path.abspath(str(entry)))
    return names is None or name in names


@functools.cache
def module_names(folder: str) -> set[str] | None:
    """Return None for a zip, or whatever else cannot be listed."""
    try:
        return {package_of(name) for name in os.listdir(folder)}
    except FileNotFoundError:
        return set()
    except OSError:
        return None
