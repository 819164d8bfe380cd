"""The steps of an installation. Each takes a job, whose fields are those of installJob in build.go."""

from __future__ import annotations

import os
import venv
from pathlib import Path

from .project import BuildError, Table, canonical, check_python, read_project
from .target import Target

ASGI_FRAMEWORKS = {"starlette", "quart", "litestar", "blacksheep", "channels", "uvicorn"}
WEBSOCKET_LIBRARIES = {"websockets", "wsproto"}


def prepare(job: Table) -> None:
    """Make the virtualenv that a package manager installs into."""
    check_python(Path(job["dir"]))
    venv.create(job["venv"], symlinks=True)


def adopt(job: Table) -> None:
    """Take what a package manager has installed."""
    target = target_of(job)
    target.adopt(Path(job["venv"]))
    finish(job, target)


def pip(job: Table) -> None:
    """Install a project that has no other package manager."""
    folder, manifest, target = Path(job["dir"]).resolve(), Path(job["manifest"]), target_of(job)
    try:
        check_python(folder)
    except (BuildError, ValueError) as error:
        if job["requirements"]:
            raise
        print("Warning:", error)  # Nothing is installed from this pyproject.toml.
    if job["editable"]:
        os.environ["PIP_USE_PEP517"] = "1"  # Older versions of pip cannot otherwise put one in a target.
    if manifest.suffix == ".txt":
        target.pip(["-r", manifest.name])
    elif job["requirements"]:
        target.pip(job["requirements"])
    if job["isPackage"] and canonical(read_project(folder).get("name", "")) not in target.versions():
        try:
            target.pip(["--no-deps", "--retries", "1", "-e", "."])
        except BuildError:
            print("Warning: the project itself could not be installed as a package, so it runs from its folder.")
    finish(job, target)


def target_of(job: Table) -> Target:
    folder = Path(job["dir"]).resolve()
    return Target(folder / job["target"], folder)


def finish(job: Table, target: Target) -> None:
    add_asgi_server(target)
    target.finish(Path(job["root"]).resolve())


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
