"""The life cycle of a process: wait, load one function, and serve it until the agent disconnects."""

from __future__ import annotations

import contextlib
import io
import json
import os
import signal
import socket
import sys
from typing import Any

from . import entrypoint, failure, flask_app, plain_app, warm
from .server import LoadedFunction, Server


def prepare() -> None:
    """Do the set-up that does not depend on the function."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    flask_app.add_installed(os.environ.get("FISSION_FLASK_DIR", ""))


def run(listener_fd: int, control_fd: int, lifeline_fd: int, address: str) -> None:
    """Run an instance. Only a spare is given its own address, which it calls to warm up."""
    for descriptor in (listener_fd, control_fd, lifeline_fd):
        os.set_inheritable(descriptor, False)
    control = socket.socket(fileno=control_fd)
    lines = control.makefile("rb")
    server = Server()
    server.listen(socket.socket(fileno=listener_fd))
    with contextlib.suppress(ConnectionError):
        if address:
            warm.spare(server, address, control)
            control.sendall(b'{"ready":true}\n')
        if line := lines.readline():
            control.sendall(json.dumps(load(server, json.loads(line))).encode() + b"\n")
            lines.read()
    os.killpg(0, signal.SIGKILL)


def load(server: Server, request: dict[str, Any]) -> dict[str, Any]:
    """Carry out the agent's load request, and return the report on it."""
    folders = request["folders"]
    root = request["path"] if folders else os.path.dirname(request["path"])
    os.environ.update(request["variables"])
    os.chdir(folders[0] if folders else root)
    entrypoint.add_to_path(folders)
    flask_app.add_installed(request["libraries"].get("flask", ""))
    flask_app.unload_if_shadowed(folders)
    try:
        flask = flask_app.get()
        with flask.app_context() if flask else contextlib.nullcontext():
            function = entrypoint.load(request["path"], folders, request["entrypoint"])
        app = flask_app.wrap(flask, function) if flask else plain_app.wrap(function)
    except Exception as error:
        return report_failure(error, root)
    except SystemExit as stop:
        failure.exit_process(stop)
    server.loaded = LoadedFunction(app, request["uid"], root, request["requests"], request["bodyBytes"])
    return {"loaded": True}


def report_failure(error: Exception, root: str) -> dict[str, Any]:
    description = failure.describe(error, root)
    if "null bytes" in description:
        description += "".join(
            f"\n{file} is saved as UTF-16. Save it as UTF-8." for file in entrypoint.utf16_files(root)
        )
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if missing:
        description += "\nList a library in requirements.txt, and deploy the folder with --src."
    needs_flask = missing in flask_app.MODULES and "flask" not in sys.modules
    # The agent may install Flask and load again, so this is not logged as a failure.
    if not needs_flask:
        sys.stdout.flush()
        print(description, file=sys.stderr)
    return {"error": description, "needs": "flask" if needs_flask else ""}
