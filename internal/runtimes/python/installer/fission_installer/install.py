"""The steps of an installation."""

from __future__ import annotations

import os
from pathlib import Path

from . import locks
from .project import BuildError, Project, Table, canonical, check_python
from .target import Target

ASGI_FRAMEWORKS = {"starlette", "quart", "litestar", "blacksheep", "channels", "uvicorn"}
WEBSOCKET_LIBRARIES = {"websockets", "wsproto"}


def run(job: Table) -> None:
    """Carry out a job, whose fields are those of installJob in build.go."""
    folder, manifest = Path(job["dir"]).resolve(), Path(job["manifest"]).resolve()
    target = Target(folder / job["target"], folder)
    if any(local["editable"] for local in job["locals"]):
        os.environ["PIP_USE_PEP517"] = "1"  # Older versions of pip cannot otherwise put one in a target.
    if manifest.suffix == ".txt":
        install_requirements(target, manifest)
    else:
        install_project(target, Project(folder), manifest, job["locals"])
    add_asgi_server(target)
    target.finish(Path(job["root"]).resolve())


def install_requirements(target: Target, manifest: Path) -> None:
    try:
        check_python(Project(manifest.parent), is_required=False)
    except (BuildError, ValueError) as error:
        print("Warning:", error)  # pip has no need of this pyproject.toml.
    target.pip(["-r", manifest.name])


def install_project(target: Target, project: Project, manifest: Path, local_packages: list[Table]) -> None:
    dependencies = project.dependencies()
    check_python(project, is_required=bool(dependencies) or project.has_dynamic_dependencies())
    if manifest.suffix == ".lock":
        install_pins(target, locks.read(manifest, project), project)
    elif dependencies or project.has_dynamic_dependencies():
        local_names = {canonical(local["name"]) for local in local_packages}
        for dependency in dependencies:
            if dependency.name in local_names:
                dependency.url = dependency.constraint = ""
        arguments = [one.for_pip() for one in dependencies] + ["-e", "."] * project.has_dynamic_dependencies()
        for local in local_packages:
            arguments += path_arguments(Path(local["path"]), local["editable"], project)
        target.pip(arguments, index_options(project.indexes()))
    if project.is_package() and project.name not in target.versions():
        try:
            target.pip(["--no-deps", "--retries", "1", "-e", "."])
        except BuildError:
            print("Warning: the project itself could not be installed as a package, so it runs from its folder.")


def install_pins(target: Target, pins: list[locks.Pin], project: Project) -> None:
    """Once one requirement has a hash, pip wants one of each, so those without are installed apart."""
    options = index_options([pin.index for pin in pins if pin.index])
    hashed, unhashed, paths = "", "", []
    for pin in pins:
        line = f"{pin.name} @ {pin.url}" if pin.url else f"{pin.name}=={pin.version}"
        if pin.path:
            paths += path_arguments(pin.path, pin.editable, project)
        elif strong := [digest for digest in pin.hashes if digest.startswith(("sha256:", "sha384:", "sha512:"))]:
            hashed += line + "".join(f" --hash={digest}" for digest in strong) + "\n"
        else:
            unhashed += line + "\n"
    if hashed:
        target.pip(["--no-deps", "--require-hashes"], options + hashed)
    if unhashed or paths:
        target.pip(["--no-deps", *paths], options + unhashed)


def path_arguments(path: Path, editable: bool, project: Project) -> list[str]:
    return ["-e"] * editable + [os.path.join(".", os.path.relpath(path.resolve(), project.folder))]


def index_options(indexes: list[str]) -> str:
    """An index that is a folder is a flat list of wheels."""
    return "".join(
        f"--extra-index-url {index}\n" if "://" in index else f"--find-links {Path(index).absolute().as_uri()}\n"
        for index in dict.fromkeys(indexes)
    )


def add_asgi_server(target: Target) -> None:
    """Add what an ASGI app is served with, so that no instance has to ask for it as it starts."""
    versions = target.versions()
    missing = ["uvicorn"] * ("uvicorn" not in versions) + ["wsproto"] * WEBSOCKET_LIBRARIES.isdisjoint(versions)
    if not missing or ASGI_FRAMEWORKS.isdisjoint(versions):
        return
    print(f"Adding {' and '.join(missing)}, to serve an ASGI app and its WebSockets.")
    shared = "".join(f"{name}=={versions[name]}\n" for name in ("click", "h11") if name in versions)
    try:
        target.pip([*missing, "--retries", "1"], shared)
    except BuildError:
        print(f"Warning: {' and '.join(missing)} could not be added. List what the app needs in its dependencies.")
