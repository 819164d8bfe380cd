"""Runs a function as the one view of a real Flask application."""

from __future__ import annotations

import functools
import importlib.util
import logging
import os
import sys
from typing import Any

from . import libraries, wire
from .server import App
from .shapes import Target

# Flask and what it imports. They are replaced together, as their versions must agree.
MODULES = frozenset(
    ["flask", "werkzeug", "jinja2", "markupsafe", "itsdangerous", "click", "blinker", "importlib_metadata", "zipp"]
)


def add_installed(folder: str) -> None:
    """Fall back on the Flask that was installed for the environment."""
    if folder and (modules := libraries.modules_of(folder)) not in sys.path:
        sys.path.append(modules)
        get.cache_clear()


def unload_if_shadowed(folders: list[str]) -> None:
    """Unload the preloaded Flask if the package has its own copy of Flask or of one of its dependencies."""
    if any(MODULES.intersection(os.listdir(folder)) for folder in folders if os.path.isdir(folder)):
        for name in [name for name in sys.modules if name.partition(".")[0] in MODULES]:
            del sys.modules[name]
        get.cache_clear()


@functools.cache
def get() -> Any:
    """Return the application, or None where there is no Flask."""
    if not importlib.util.find_spec("flask"):
        return None
    app = importlib.import_module("flask").Flask("function", static_folder=None, root_path=".")
    # The server reports exceptions, with their cause.
    app.config["PROPAGATE_EXCEPTIONS"] = True
    app.logger.setLevel("DEBUG")
    # Once the function has set up logging, the root logger prints these lines, so Flask's own handler must not.
    for handler in app.logger.handlers:
        handler.addFilter(lambda record: record.name != app.logger.name or not logging.root.handlers)
    app.url_map.merge_slashes = False
    for rule in ("/", "/<path:path>"):
        app.url_map.add(app.url_rule_class(rule, endpoint="function"))
    return app


def wrap(app: Any, function: Target) -> App:
    request = sys.modules["flask"].request

    def dispatch(*_: object) -> Any:
        if parameters := wire.route_parameters(request.environ):
            request.view_args = parameters
        return function()

    # Every path and method goes to the function, regardless of Flask's routing.
    app.dispatch_request = dispatch
    app.root_path = os.getcwd()
    wsgi: App = app
    return wsgi
