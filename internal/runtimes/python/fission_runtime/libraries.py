"""Decides where imports come from: the package, its installed dependencies, and the environment's libraries."""

from __future__ import annotations

import importlib.machinery
import os
import site
import sys

# The folder into which a build installs dependencies.
INSTALLED = ".site-packages"


def add_package(folders: list[str]) -> list[str]:
    """Put a package's modules ahead of the interpreter's libraries, and return the folders that were added."""
    before = list(sys.path)
    sys.path += folders
    for folder in folders:
        installed = os.path.join(folder, INSTALLED)
        if os.path.isdir(installed):
            site.addsitedir(installed)  # This follows .pth files, and so finds editable packages.
            prepend_variable("PYTHONPATH", installed)
            prepend_variable("PATH", os.path.join(installed, "bin"))
    added = [entry for entry in dict.fromkeys(sys.path) if entry in folders or entry not in before]
    sys.path[:] = before
    insert(added)
    return added


def insert(folders: list[str]) -> None:
    """Search folders after the standard library and the package, but before the interpreter's libraries."""
    libraries = (i for i, entry in enumerate(sys.path) if entry.endswith("-packages") and INSTALLED not in entry)
    at = next(libraries, len(sys.path))
    sys.path[at:at] = folders


def prepend_variable(name: str, folder: str) -> None:
    """Let the function's child processes find what was installed."""
    os.environ[name] = os.pathsep.join(filter(None, [folder, os.environ.get(name)]))


def modules_of(library: str) -> str:
    """Return where the modules of a built library are. An earlier release installed them at its top."""
    installed = os.path.join(library, INSTALLED)
    return installed if os.path.isdir(installed) else library


class Fallback:
    """An import finder for the libraries that were installed for the environment.

    A library joins the path only when nothing else has its module, so it changes no other function's imports.
    """

    def __init__(self, libraries: dict[str, str]) -> None:
        self._libraries = libraries

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self._libraries:
            return None
        folder = modules_of(self._libraries[name])
        insert([folder])
        return importlib.machinery.PathFinder.find_spec(name, [folder])
