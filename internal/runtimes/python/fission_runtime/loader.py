"""Turns the code that a load request names into a WSGI or an ASGI app."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from . import entrypoint, failure, flask_app, libraries, plain_app, shapes
from .shapes import Shape, Target

# The agent can install these for the environment, as it can Flask.
ON_DEMAND = ("django", "fastapi", "uvicorn", "debugpy")


def load(request: dict[str, Any]) -> tuple[Any, Shape]:
    kind, installed = request["kind"], request["libraries"]
    folders = libraries.add_package(request["folders"])
    flask_app.add_installed(installed.get("flask", ""))
    flask_app.unload_if_shadowed(folders)
    if installed.keys() & ON_DEMAND:
        sys.meta_path.append(libraries.Fallback({name: installed[name] for name in ON_DEMAND if name in installed}))
    if settings := request.get("debug"):
        from . import debug

        debug.listen_for_debugger(request["root"], **settings)
    if kind == "app":
        # With this, a script's app.run() returns at once, as it does under "flask run".
        os.environ["FLASK_RUN_FROM_CLI"] = "true"
    if kind.startswith("lambda"):
        from . import lambda_log

        lambda_log.install()  # As on Lambda, it is there before the handler's module is imported.
    # A function may use Flask's current_app while it is imported.
    flask = flask_app.get() if kind in ("", "function") else None
    with flask.app_context() if flask else contextlib.nullcontext():
        target, kind = entrypoint.load(request["path"], folders, request["entrypoint"], kind)
    shape, target = shapes.identify(target, kind)
    if shape is Shape.PLAIN:
        return wrap_plain(target, flask, kind), shape
    return wrap(target, shape, request), shape


def wrap_plain(target: Target, flask: Any, kind: str) -> Any:
    function = shapes.blocking(target)
    if not kind:
        function = shapes.warning_of_lambda_results(function)
    if flask:
        return flask_app.wrap(flask, function)
    plain_app.check_needs_no_flask(target)
    return plain_app.wrap(function)


def wrap(target: Target, shape: Shape, request: dict[str, Any]) -> Any:
    """Each shape's module is imported here, so that a function's cold start does not pay for the others."""
    if shape is Shape.WSGI:
        from . import wsgi_app

        return wsgi_app.wrap(target, request["bodyBytes"])
    if shape is Shape.LAMBDA:
        from . import lambda_app

        return lambda_app.wrap(target, request["kind"] == "lambda-v1", request["timeoutSeconds"])
    if shape is Shape.REQUEST:
        from . import request_function

        return request_function.wrap(target)
    if shape is Shape.WEBSOCKET:
        from . import websocket_function

        return websocket_function.wrap(target, request["requests"])
    return target


def explain(error: Exception, root: str) -> dict[str, Any]:
    """Return the report on a load that failed."""
    description = failure.describe(error, root)
    if "null bytes" in description:
        description += "".join(
            f"\n{file} is saved as UTF-16. Save it as UTF-8." for file in entrypoint.utf16_files(root)
        )
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    if missing:
        description += (
            "\nList a library in requirements.txt or pyproject.toml, and deploy the folder "
            "with fission deploy or with --src."
        )
    needs = missing if missing in ON_DEMAND else ""
    if missing in flask_app.MODULES and "flask" not in sys.modules:
        needs = "flask"
    # The agent may install the library and load again, so that is not logged as a failure.
    if not needs:
        sys.stdout.flush()
        print(description, file=sys.stderr)
    return {"error": description, "needs": needs}
