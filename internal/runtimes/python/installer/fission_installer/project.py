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
Marker = importlib.import_module("pip._vendor.packaging.markers").Marker
Requirement = importlib.import_module("pip._vendor.packaging.requirements").Requirement
SpecifierSet = importlib.import_module("pip._vendor.packaging.specifiers").SpecifierSet

Table = dict[str, Any]

PYTHON = platform.python_version().rstrip("+")
PYTHON_ADVICE = (
    "Use a Python that fits: on an embedded cluster, put it first on PATH as python3 and run `fission down` and "
    "`fission up`; on Kubernetes, run `fission env update NAME --runtime python --image python:VERSION-slim`."
)


class BuildError(Exception):
    """A failure whose message names the cause and the fix."""


def read_toml(file: Path) -> Table:
    try:
        table: Table = toml.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise BuildError(f"{file.name} is not valid TOML in UTF-8: {error}") from None
    return table


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def holds(marker: str | None) -> bool:
    return not marker or bool(Marker(marker).evaluate({"extra": ""}))


def specifiers(constraint: str) -> list[str]:
    """Translate a version constraint, in Poetry's syntax or the standard one, into standard alternatives."""
    clauses = re.compile(r"(\^|~=?|[<>!=]=*)?\s*([^\s,^~<>!=]+)")
    return [
        ",".join(filter(None, (standard_clause(*clause) for clause in clauses.findall(alternative))))
        for alternative in re.split(r"\|\|?", constraint)
    ]


def standard_clause(operator: str, version: str) -> str:
    if version == "*":
        return ""
    if operator not in ("^", "~"):
        return ("==" if operator in ("", "=") else operator) + version
    numbers = [int(number) for number in re.split(r"[^\d.]", version)[0].split(".") if number]
    # A caret keeps the first number that is not zero, and a tilde keeps the first two.
    nonzero = next((i for i, number in enumerate(numbers) if number), len(numbers) - 1)
    last = nonzero if operator == "^" else min(1, len(numbers) - 1)
    return f">={version},<" + ".".join(map(str, [*numbers[:last], numbers[last] + 1]))


def allows(constraint: str, version: str) -> bool:
    return any(SpecifierSet(one).contains(version, prereleases=True) for one in specifiers(constraint))


class Dependency:
    """One edge of the dependency graph. A url is in pip's form, and stands in for a constraint."""

    def __init__(self, name: str, extras: Any, constraint: str = "", url: str = "") -> None:
        self.name = canonical(name)
        self.extras = sorted(map(canonical, extras))
        self.constraint = constraint
        self.url = url

    def for_pip(self) -> str:
        name = self.name + (f"[{','.join(self.extras)}]" if self.extras else "")
        # pip has no "or", so it gets the last range, which by custom is the newest.
        return f"{name} @ {self.url}" if self.url else name + specifiers(self.constraint)[-1]


def standard_dependencies(lines: list[str]) -> list[Dependency]:
    """Return those that apply to this Python and this platform."""
    found = []
    for line in lines:
        # Poetry allows a relative path here, which is not a URL.
        text = re.sub(r"@\s*(?=[./])", "@ file:", line, count=1)
        try:
            one = Requirement(re.sub(r"@ file:(?!//)", "@ file:///", text))
        except ValueError as error:
            raise BuildError(f"pyproject.toml has the invalid dependency {line!r}: {error}") from None
        if holds(one.marker and str(one.marker)):
            found.append(Dependency(one.name, one.extras, str(one.specifier), one.url or ""))
    return found


def poetry_dependencies(table: Table, optional: frozenset[str] = frozenset()) -> list[Dependency]:
    """Return those that apply to this Python and this platform. Of the optional ones, only those named."""
    found = []
    for name, value in table.items():
        for choice in value if isinstance(value, list) else [value]:
            entry = choice if isinstance(choice, dict) else {"version": choice}
            markers = entry.get("markers")
            if entry.get("optional") and canonical(name) in optional:
                markers = markers and re.sub(r"""extra == ["'][^"']*["']""", 'extra == ""', markers)
            elif entry.get("optional") or name == "python":
                continue
            on_platform = entry.get("platform", sys.platform) == sys.platform
            if on_platform and holds(markers) and allows(entry.get("python", ""), PYTHON):
                found.append(Dependency(name, entry.get("extras", ()), entry.get("version", ""), url_of(entry)))
    return found


def url_of(source: Table) -> str:
    """Return the address of a dependency that uv or Poetry takes from Git or from a URL."""
    url: str = source.get("url", "")
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        url = "git+" + source["git"].removeprefix("git+") + (f"@{revision}" if revision else "")
    return url + (f"#subdirectory={source['subdirectory']}" if url and source.get("subdirectory") else "")


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        file = folder / "pyproject.toml"
        self._document = read_toml(file) if file.is_file() else {}
        self._standard: Table = self._document.get("project", {})
        self.poetry: Table = self._document.get("tool", {}).get("poetry", {})
        self.uv: Table = self._document.get("tool", {}).get("uv", {})
        self.name = canonical(self._standard.get("name") or self.poetry.get("name", ""))

    def wanted_python(self) -> str:
        return str(self._standard.get("requires-python") or self.poetry.get("dependencies", {}).get("python", ""))

    def is_package(self) -> bool:
        return bool(self.uv.get("package", self.poetry.get("package-mode", "build-system" in self._document)))

    def has_dynamic_dependencies(self) -> bool:
        """Tell whether only the project's build backend knows them."""
        return "dependencies" in self._standard.get("dynamic", ()) and "dependencies" not in self.poetry

    def dependencies(self) -> list[Dependency]:
        if "dependencies" not in self._standard:
            return poetry_dependencies(self.poetry.get("dependencies", {}))
        found = standard_dependencies(self._standard["dependencies"])
        sources = {canonical(name): source for name, source in self.uv.get("sources", {}).items()}
        for dependency in found:
            choices = sources.get(dependency.name, [])
            for source in choices if isinstance(choices, list) else [choices]:
                if holds(source.get("marker")):
                    dependency.url = url_of(source)
        return found

    def indexes(self) -> list[str]:
        return [index["url"] for index in self.uv.get("index", []) + self.poetry.get("source", []) if "url" in index]


def check_python(project: Project, is_required: bool) -> None:
    """Name a wanted version of Python that this is not."""
    wanted = project.wanted_python()
    if not allows(wanted, PYTHON):
        text = f"pyproject.toml wants Python {wanted}, but the environment has Python {PYTHON}.\n{PYTHON_ADVICE}"
        if is_required:
            raise BuildError(text)
        print("Warning:", text)
        return
    for file in filter(Path.is_file, [project.folder / ".python-version", project.folder / "runtime.txt"]):
        match = re.search(r"^(?:\w+[-@])?(\d+\.\d+)", file.read_text("utf-8-sig", "replace"), re.MULTILINE)
        if match and not PYTHON.startswith(match[1] + "."):
            print(f"Warning: {file.name} wants Python {match[1]}, but the environment has Python {PYTHON}.")
