"""The life cycle of a process: wait, load one function, and serve it until the agent disconnects."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
import threading
from typing import TYPE_CHECKING, Any, NoReturn

from . import calls, failure, flask_app, loader, warm
from .server import LoadedFunction, Server
from .shapes import Shape

if TYPE_CHECKING:
    from .imports import Imports
    from .preloaded import Preloaded


def prepare() -> None:
    """Do the set-up that does not depend on the function."""
    calls.install()
    flask_app.add_installed(os.environ.get("FISSION_FLASK_DIR", ""))


def run(listener_fd: int, control_fd: int, lifeline_fd: int, address: str, preloaded: Preloaded | None = None) -> None:
    """Run an instance. Only a spare is given its own address, which it calls to warm up."""
    for descriptor in (listener_fd, control_fd, lifeline_fd):
        os.set_inheritable(descriptor, False)
    instance = Instance(socket.socket(fileno=listener_fd), socket.socket(fileno=control_fd))
    with contextlib.suppress(ConnectionError):
        if address:
            warm.spare(instance.server, address, instance.control)
        instance.report(ready=True)
        if line := instance.lines.readline():
            request = json.loads(line)
            if request["kind"] == "app":
                instance.watch_imports(preloaded)
            instance.load(request)
    instance.end_with_agent()


class Instance:
    def __init__(self, listener: socket.socket, control: socket.socket) -> None:
        self.control = control
        self.lines = control.makefile("rb")
        self.server = Server()
        self.server.listen(listener)
        self._listener = listener
        self._imports: Imports | None = None

    def watch_imports(self, preloaded: Preloaded | None) -> None:
        """The modules for this are imported here, so that a function's cold start does not pay for them."""
        if preloaded:
            from .preloaded import Handover

            self._imports = Handover(preloaded, self._give_up_template)
        else:
            from .imports import Imports

            self._imports = Imports()

    def _give_up_template(self, reason: str) -> NoReturn:
        print(f"fission: starting the app again without preloaded dependencies, as {reason}", file=sys.stderr)
        self.report(error=reason, stale=True)
        os._exit(1)

    def report(self, **fields: object) -> None:
        if fields.get("loaded") and self._imports:
            fields["imports"] = self._imports.finish()
        self.control.sendall(json.dumps(fields).encode() + b"\n")

    def end_with_agent(self) -> None:
        with contextlib.suppress(ConnectionError):
            while self.control.recv(4096):
                pass
        os.killpg(0, signal.SIGKILL)

    def load(self, request: dict[str, Any]) -> None:
        """Carry out the agent's load request, and report on it."""
        root = request["root"]
        os.environ.update(request["variables"])
        failure.missing_folders.update(request.get("missingFolders", {}))
        os.chdir(request["folders"][0] if request["folders"] else root)
        try:
            app, shape = loader.load(request)
            if request.get("debug"):
                root = request["debug"]["source"]
            is_app = shape is Shape.WSGI
            requests = request["lambdaRequests" if shape is Shape.LAMBDA else "requests"]
            loaded = LoadedFunction(app, request["uid"], root, requests, request["bodyBytes"], is_app)
            if shape in (Shape.ASGI, Shape.REQUEST, Shape.WEBSOCKET):
                self._serve_asgi(loaded, "app" if shape is Shape.ASGI else "")
        except Exception as error:
            self.report(**loader.explain(error, root))
        except SystemExit as stop:
            failure.exit_process(stop)
        else:
            self.server.loaded = loaded
            self.report(loaded=True, requests=requests, shape="app" if is_app else "")

    def _serve_asgi(self, loaded: LoadedFunction, shape: str) -> NoReturn:
        """uvicorn takes the main thread, on which it gets SIGTERM and so ends the app's lifespan."""
        from . import asgi_server

        threading.Thread(target=self.end_with_agent, daemon=True).start()
        asgi_server.serve(
            loaded, lambda: self.server.stop_accepting(self._listener), lambda: self.report(loaded=True, shape=shape)
        )
        sys.exit()
