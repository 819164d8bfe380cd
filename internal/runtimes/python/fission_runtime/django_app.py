"""Gives a Django project what a web server in front of it would: its static files and its host name."""

from __future__ import annotations

import importlib
import os
from typing import Any

# The router sends this only if the request's host is the one that its route names.
ROUTE_HOST = "X-Fission-Route-Host"


def wrap(app: Any, handler: str) -> Any:
    """Return the app behind the named one of Django's handlers for static files, if it needs that."""
    settings = importlib.import_module("django.conf").settings
    if not settings.configured:
        return app
    allow_hosts(settings)
    if "django.contrib.staticfiles" not in settings.INSTALLED_APPS or settings.STATIC_URL in (None, "", "/"):
        return app
    collected = "" if settings.DEBUG or not os.path.isdir(settings.STATIC_ROOT or "") else settings.STATIC_ROOT
    if collected and any("whitenoise" in name or "servestatic" in name for name in settings.MIDDLEWARE):
        return app
    base = getattr(importlib.import_module("django.contrib.staticfiles.handlers"), handler)
    if not collected:
        return base(app)
    view = importlib.import_module("django.views.static").serve

    def serve(self: Any, request: Any) -> Any:
        return view(request, self.file_path(request.path), document_root=collected)

    return type(handler, (base,), {"serve": serve})(app)


def allow_hosts(settings: Any) -> None:
    """Allow this machine's names, by which rollouts and tests call, and each host that a route has."""
    allowed = settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, ".localhost", "127.0.0.1", "[::1]"]

    def allow_route_host(environ: dict[str, Any] | None = None, scope: dict[str, Any] | None = None, **_: Any) -> None:
        if scope:
            host = dict(scope["headers"]).get(ROUTE_HOST.lower().encode(), b"").decode("latin-1")
        else:
            host = (environ or {}).get("HTTP_" + ROUTE_HOST.upper().replace("-", "_"), "")
        if host and host not in allowed:
            allowed.append(host)

    importlib.import_module("django.core.signals").request_started.connect(allow_route_host, weak=False)
