"""Runs main(request) as the one route of a real FastAPI application, as Fission's FastAPI image does."""

from __future__ import annotations

import importlib
from typing import Any

from . import forwarded, shapes
from .failure import UsageError

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"]


def wrap(function: shapes.Target) -> Any:
    fastapi = importlib.import_module("fastapi")
    run_in_thread = importlib.import_module("fastapi.concurrency").run_in_threadpool
    is_async = shapes.is_async(function)

    async def endpoint(request: Any) -> object:
        if parameters := forwarded.route_parameters(request.headers.items()):
            request.scope["path_params"] = parameters
        result = await (function(request) if is_async else run_in_thread(function, request))
        if hasattr(result, "__await__"):  # an async function under a decorator that is not
            result = await result
        if isinstance(result, tuple) and len(result) in (2, 3) and result[1] in range(100, 600):
            raise UsageError(
                "main(request) returned (body, status), which FastAPI would send as a JSON list with status 200. "
                "Return a fastapi.Response for a status, or a list for a list."
            )
        return result

    endpoint.__annotations__ = {"request": fastapi.Request}
    app = fastapi.FastAPI(openapi_url=None)
    app.add_api_route("/{path:path}", endpoint, methods=METHODS)
    return app
