"""Tells what an entrypoint is, from the function's kind and from the parameters that it takes."""

from __future__ import annotations

import enum
import sys
import types
from typing import Any, Callable

from .failure import UsageError

Target = Callable[..., Any]

# The flags CO_VARARGS and CO_COROUTINE, without the cost of importing inspect.
HAS_VARARGS, IS_COROUTINE = 0x04, 0x80


class Shape(enum.Enum):
    PLAIN = "main()"
    REQUEST = "main(request)"
    WEBSOCKET = "main(ws, clients)"
    LAMBDA = "handler(event, context)"
    WSGI = "app(environ, start_response)"
    ASGI = "app(scope, receive, send)"


def identify(target: Target, kind: str) -> tuple[Shape, Target]:
    """Return the shape, and what to call: the target itself, or the app that it makes if it is a factory."""
    if kind.startswith("lambda"):
        return Shape.LAMBDA, target
    if kind == "app":
        return identify_app(target)
    names, required = parameters(target)
    if required == 0:
        return Shape.PLAIN, target
    if kind == "function" and required <= 2:
        return (Shape.REQUEST if required == 1 else Shape.WEBSOCKET), target
    if not kind and (shape := shape_by_names(names, required)):
        return shape, target
    raise UsageError(
        f"{place_of(target)} takes ({', '.join(names)}), and it is not clear how to call it.\n"
        "Use --kind function for main(), main(request) or main(ws, clients), "
        "--kind lambda for handler(event, context), or --kind app for a WSGI or ASGI app."
    )


def shape_by_names(names: list[str], required: int) -> Shape | None:
    """Several shapes take two arguments, so only their usual names tell them apart."""
    first, second, *_ = [name.strip("_").lower() for name in names] + [""]
    if required == 3:
        return Shape.ASGI if first == "scope" or second == "receive" else None
    if required > 3:
        return None
    if first in ("event", "evt") or second in ("context", "ctx"):
        return Shape.LAMBDA if len(names) > 1 and first not in ("request", "req") else None
    if required == 1:
        return Shape.REQUEST
    if first in ("ws", "websocket", "socket") or second == "clients":
        return Shape.WEBSOCKET
    return Shape.WSGI if first in ("environ", "env") or second == "start_response" else None


def identify_app(target: Target) -> tuple[Shape, Target]:
    app = target
    if is_factory(target):
        app = target()
        if not callable(app):
            raise UsageError(f"{place_of(target)} returned {type(app).__name__}, but an app factory returns the app.")
    names, required = parameters(app)
    if required == 3 or is_async(app):
        return Shape.ASGI, app
    if required in (0, 2):
        return Shape.WSGI, app
    raise UsageError(
        f"{place_of(app)} takes ({', '.join(names)}), so it is not a WSGI app, an ASGI app, or a factory without "
        "arguments.\nName the app with --entrypoint, or start its own server with --command."
    )


def is_factory(target: Target) -> bool:
    inner = getattr(target, "__wrapped__", target)
    if not isinstance(inner, types.FunctionType) or is_async(inner):
        return False
    # A function of *args alone is middleware.
    return parameters(inner)[1] == 0 and not inner.__code__.co_flags & HAS_VARARGS


def parameters(target: Target) -> tuple[list[str], int]:
    """Return the names of the positional parameters, and how many of them are required."""
    if isinstance(target, types.FunctionType):
        code = target.__code__
        return list(code.co_varnames[: code.co_argcount]), code.co_argcount - len(target.__defaults__ or ())
    import inspect

    try:
        listed = inspect.signature(target, follow_wrapped=False).parameters.values()
    except (TypeError, ValueError):
        return [], 0
    positional = [one for one in listed if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return [one.name for one in positional], sum(one.default is one.empty for one in positional)


def is_async(target: Target) -> bool:
    code = getattr(target, "__code__", None) or getattr(type(target).__call__, "__code__", None)
    return bool(code and code.co_flags & IS_COROUTINE)


def blocking(target: Target) -> Target:
    """Return a function that waits for the target's result, even if the target is async."""
    if not is_async(target):
        return target
    import asyncio

    return lambda *arguments: asyncio.run(target(*arguments))


def place_of(target: Target) -> str:
    code = getattr(target, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}: {code.co_name}" if code else f"The {type(target).__name__}"


def warning_of_lambda_results(function: Target) -> Target:
    """Wrap a function whose kind is not set. Its dict is sent as JSON, which a Lambda handler would not expect."""
    warned = False

    def call() -> object:
        nonlocal warned
        result = function()
        if type(result) is dict and "statusCode" in result and not warned:
            warned = True
            sys.stderr.write(
                'The function returned a dict with "statusCode", which is sent as JSON with status 200. '
                "Use --kind lambda for a Lambda handler, or --kind function to turn this warning off.\n"
            )
        return result

    return call
