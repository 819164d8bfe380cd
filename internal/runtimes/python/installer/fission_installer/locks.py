"""Chooses from a lock file the packages that a project needs here, without its development tools."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from .project import (
    PYTHON,
    BuildError,
    Dependency,
    Project,
    Table,
    allows,
    canonical,
    holds,
    poetry_dependencies,
    read_toml,
    url_of,
)

PUBLIC_INDEX = "https://pypi.org/simple"


@dataclasses.dataclass
class Pin:
    """A package at its locked version. It comes from an index, unless it has a url or a path."""

    name: str
    version: str
    hashes: list[str]
    index: str = ""
    url: str = ""
    path: Path | None = None
    editable: bool = False


def read(lock: Path, project: Project) -> list[Pin]:
    return read_uv(lock, project) if lock.name == "uv.lock" else read_poetry(lock, project)


def out_of_date(lock: Path, lacking: str) -> BuildError:
    return BuildError(f"{lock.name} does not match pyproject.toml: it lacks {lacking}. Run `{lock.stem} lock`.")


def read_uv(lock: Path, project: Project) -> list[Pin]:
    document = read_toml(lock)
    if document.get("version") != 1:
        raise BuildError("uv.lock has an unknown format. Run `uv export --no-dev -o requirements.txt`, and delete it.")
    packages: list[Table] = document.get("package", [])
    own = next((package for package in packages if package["name"] == project.name), None)
    if own is None:
        raise out_of_date(lock, f"the project {project.name}")
    chosen: dict[str, Table] = {}
    visited = set()
    edges = list(own.get("dependencies", []))
    for edge in edges:  # This list grows as it is read.
        if not holds(edge.get("marker")):
            continue
        # An edge has a version and a source only if its name is locked more than once.
        keys = [key for key in ("name", "version", "source") if key in edge]
        package = next((one for one in packages if all(one.get(key) == edge[key] for key in keys)), None)
        if package is None:
            raise out_of_date(lock, edge["name"])
        chosen[package["name"]] = package
        for extra in ["", *edge.get("extra", [])]:
            if (package["name"], extra) not in visited:
                visited.add((package["name"], extra))
                optional = package.get("optional-dependencies", {})
                edges += optional.get(extra, []) if extra else package.get("dependencies", [])
    overridden = {one["name"] for one in document.get("manifest", {}).get("overrides", [])}
    for wanted in project.dependencies():
        package = chosen.get(wanted.name)
        fits = package and ("version" not in package or allows(wanted.constraint, package["version"]))
        if not fits and wanted.name not in overridden:
            raise out_of_date(lock, wanted.name + wanted.constraint)
    return [uv_pin(one, lock.parent) for one in chosen.values() if one is not own and "virtual" not in one["source"]]


def uv_pin(package: Table, folder: Path) -> Pin:
    source = package["source"]
    files = [package.get("sdist", {}), *package.get("wheels", [])]
    pin = Pin(package["name"], package.get("version", ""), [file["hash"] for file in files if "hash" in file])
    if "registry" in source:
        index = source["registry"].rstrip("/")
        pin.index = "" if index == PUBLIC_INDEX else index if "://" in index else str(folder / index)
    elif "git" in source:
        url = urlsplit(source["git"])
        subdirectory = parse_qs(url.query).get("subdirectory", [""])[0]
        repository = url._replace(query="", fragment="").geturl()
        pin.url = url_of({"git": repository, "rev": url.fragment, "subdirectory": subdirectory})
    elif "url" in source:
        pin.url = url_of(source)
    else:
        pin.path = folder / (source.get("editable") or source.get("directory") or source["path"])
        pin.editable = "editable" in source
    return pin


def read_poetry(lock: Path, project: Project) -> list[Pin]:
    packages = [package for package in read_toml(lock).get("package", []) if applies_here(package)]
    chosen: dict[str, Table] = {}
    visited = set()
    edges = project.dependencies()
    for edge in edges:  # This list grows as it is read.
        fitting = [one for one in packages if fits(one, edge)]
        if not fitting:
            raise out_of_date(lock, edge.name + edge.constraint.strip("*"))
        # Older lock files tell the versions of one package apart only by the Python that each supports.
        supported = [one for one in fitting if allows(one.get("python-versions", ""), PYTHON)]
        package = chosen.setdefault(edge.name, (supported or fitting)[-1])
        if (edge.name, *edge.extras) not in visited:
            visited.add((edge.name, *edge.extras))
            extras = {canonical(extra): lines for extra, lines in package.get("extras", {}).items()}
            lines = [line for extra in edge.extras for line in extras.get(extra, [])]
            optional = frozenset(canonical(re.split(r"[^\w.-]", line)[0]) for line in lines)
            edges += poetry_dependencies(package.get("dependencies", {}), optional)
    return [poetry_pin(package, lock.parent) for name, package in chosen.items() if name != project.name]


def fits(package: Table, edge: Dependency) -> bool:
    return canonical(package["name"]) == edge.name and allows(edge.constraint, package["version"])


def applies_here(package: Table) -> bool:
    markers = package.get("markers")
    marker = markers.get("main") if isinstance(markers, dict) else markers
    return "main" in package.get("groups", ["main"]) and holds(marker)


def poetry_pin(package: Table, folder: Path) -> Pin:
    source = package.get("source", {})
    pin = Pin(package["name"], package["version"], [file["hash"] for file in package.get("files", [])])
    if source.get("type") in ("directory", "file"):
        pin.path, pin.editable = folder / source["url"], package.get("develop", False)
    elif source.get("type") == "git":
        pin.url = url_of({**source, "git": source["url"], "rev": source["resolved_reference"]})
    elif source.get("type") == "url":
        pin.url = url_of(source)
    else:
        pin.index = source.get("url", "")
    return pin
