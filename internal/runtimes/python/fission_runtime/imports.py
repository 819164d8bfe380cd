"""Notes what an app imports as it loads, which tells the agent what a template may import for its next start."""

from __future__ import annotations

import logging
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder

# Importing these starts no thread, opens no connection and patches nothing. Each is a framework, or is imported by one.
SAFE_PACKAGES = frozenset(
    """
    annotated_doc annotated_types anyio asgiref blinker click colorama django email_validator exceptiongroup fastapi
    flask h11 httptools idna importlib_metadata itsdangerous jinja2 markupsafe multipart opentelemetry orjson pydantic
    pydantic_core pydantic_extra_types python_multipart sniffio sqlparse starlette typing_extensions typing_inspection
    ujson uvicorn uvloop watchfiles websockets werkzeug wsproto zipp
    """.split()  # noqa: SIM905
)
# Of OpenTelemetry, only the API is safe. Django's drivers register themselves with a database's library.
UNSAFE_PARTS = re.compile(
    r"opentelemetry\.(?:sdk|instrumentation|exporter|distro)\b|django\.db\.backends\.(?:sqlite3|postgresql|mysql|oracle)"
)
# gevent, eventlet, tracers and fake clocks replace these, and modules use them as they are imported.
OFTEN_PATCHED = (
    "builtins.__import__ builtins.open datetime.datetime logging._loggerClass logging.getLogger os.environ os.getenv "
    "random.random select.select socket.socket ssl.SSLContext threading.Lock threading.Thread threading.local "
    "time.sleep time.time"
)
# The import hooks of setuptools and virtualenv, which concern only distutils.
HARMLESS_HOOKS = ("_distutils_hack", "_virtualenv")


def is_safe(name: str) -> bool:
    return package_of(name) in SAFE_PACKAGES and not UNSAFE_PARTS.match(name)


def package_of(name: str) -> str:
    return name.partition(".")[0]


class Imports:
    """An import finder that finds nothing, and lists the safe modules in the order in which their imports began."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._is_listing = True
        self._hooks = [self, *sys.meta_path]
        self._path_hooks = list(sys.path_hooks)
        places = (name.split(".") for name in OFTEN_PATCHED.split())
        self._originals = [
            (module, name, getattr(module, name)) for owner, name in places if (module := sys.modules.get(owner))
        ]
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if self._is_listing and is_safe(name):
            self._is_listing = self.is_unpatched()
            self.note(name)
        return None

    def note(self, name: str) -> None:
        # Code may look for a module long before it imports that.
        self._names.pop(name, None)
        if self._is_listing:
            self._names[name] = None

    def is_unpatched(self) -> bool:
        """Tell whether an import would now work as it did before the app's code began."""
        for hook in sys.meta_path:
            if hook is PathFinder:
                break
            if hook not in self._hooks and type(hook).__module__ not in HARMLESS_HOOKS:
                return False
        return (
            sys.path_hooks == self._path_hooks
            and all(getattr(module, name, None) is value for module, name, value in self._originals)
            # Configuring logging disables the loggers that exist, and so not those of later imports.
            and not any(getattr(logger, "disabled", False) for logger in list(logging.root.manager.loggerDict.values()))
        )

    def finish(self) -> list[str]:
        """Stop, and return the list."""
        sys.meta_path[:] = [hook for hook in sys.meta_path if hook is not self]
        return [name for name in self._names if name in sys.modules]
