"""Reads what a pyproject.toml asks for."""

from __future__ import annotations

import importlib
import platform
import re
import sys
from pathlib import Path
from typing import Any

# A builder has pip and nothing else, so these come from the copies inside pip.
toml = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "pip._vendor.tomli")
SpecifierSet = importlib.import_module("pip._vendor.packaging.specifiers").SpecifierSet

Table = dict[str, Any]

PYTHON = platform.python_version().rstrip("+")
PYTHON_ADVICE = (
    "Use a Python that fits: on an embedded cluster, put it first on PATH as python3 and run `fission down` and "
    "`fission up`; on Kubernetes, run `fission env update NAME --runtime python --image python:VERSION-slim`."
)


class BuildError(Exception):
    """A failure whose message names the cause and the fix."""


def read_project(folder: Path) -> Table:
    """Return the standard table of a folder's pyproject.toml, which is empty if there is none."""
    file = folder / "pyproject.toml"
    try:
        table: Table = toml.loads(file.read_text("utf-8-sig")).get("project", {}) if file.is_file() else {}
    except ValueError as error:
        raise BuildError(f"{file.name} is not valid TOML in UTF-8: {error}") from None
    return table


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def check_python(folder: Path) -> None:
    """Fail if the project cannot run on this Python, and warn if it only prefers another."""
    wanted = str(read_project(folder).get("requires-python", ""))
    # Poetry has a syntax of its own, and checks that itself.
    if not re.search(r"[\^|]|~(?!=)|^\d", wanted) and not SpecifierSet(wanted).contains(PYTHON, prereleases=True):
        text = f"pyproject.toml wants Python {wanted}, but the environment has Python {PYTHON}."
        raise BuildError(f"{text}\n{PYTHON_ADVICE}")
    for file in filter(Path.is_file, [folder / ".python-version", folder / "runtime.txt"]):
        match = re.search(r"^(?:\w+[-@])?(\d+\.\d+)", file.read_text("utf-8-sig", "replace"), re.MULTILINE)
        if match and not PYTHON.startswith(match[1] + "."):
            print(f"Warning: {file.name} wants Python {match[1]}, but the environment has Python {PYTHON}.")
