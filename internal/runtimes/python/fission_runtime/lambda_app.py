"""Runs an AWS Lambda handler, and reads its result as Amazon API Gateway does."""

from __future__ import annotations

import base64
import binascii
import decimal
import json
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any

from . import lambda_event, lambda_log, shapes
from .failure import UsageError
from .plain_app import status_line
from .server import App
from .wire import Environ, Headers, StartResponse

RESULT_FIELDS = {"statusCode": (int, str), "headers": dict, "multiValueHeaders": dict, "cookies": list}


class Context:
    """The handler's second argument."""

    function_version = "$LATEST"
    memory_limit_in_mb = "128"
    identity = client_context = None

    def __init__(self, environ: Environ, timeout_seconds: float) -> None:
        self.function_name = environ.get("HTTP_X_FISSION_FUNCTION_NAME", "")
        self.aws_request_id = self.log_stream_name = environ.get("HTTP_X_FISSION_REQUEST_ID", "")
        self.log_group_name = f"/aws/lambda/{self.function_name}"
        self.invoked_function_arn = f"arn:aws:lambda:local:000000000000:function:{self.function_name}"
        self._deadline = time.monotonic() + timeout_seconds

    def get_remaining_time_in_millis(self) -> int:
        return max(int((self._deadline - time.monotonic()) * 1000), 0)


def wrap(handler: shapes.Target, is_version_1: bool, timeout_seconds: float) -> App:
    call = shapes.blocking(handler)
    describe = lambda_event.version_1 if is_version_1 else lambda_event.version_2
    this_thread = threading.local()
    lambda_log.install()

    def app(environ: Environ, start_response: StartResponse) -> Iterable[bytes]:
        # Lambda calls a handler on the main thread, where asyncio.get_event_loop() works. Mangum relies on that.
        if (asyncio := sys.modules.get("asyncio")) and not hasattr(this_thread, "loop"):
            this_thread.loop = asyncio.new_event_loop()
            asyncio.set_event_loop(this_thread.loop)
        context = Context(environ, timeout_seconds)
        if lambda_event.is_scheduled(environ):
            call(lambda_event.scheduled(environ), context)
            result = {"statusCode": 200}
        else:
            result = call(describe(environ), context)
        status, headers, body = read_result(result, is_version_1)
        start_response(status_line(status), [*headers, ("Content-Length", str(len(body)))])
        return [body]

    return app


def read_result(result: Any, is_version_1: bool) -> tuple[int | str, Headers, bytes]:
    if not (isinstance(result, dict) and "statusCode" in result):
        if is_version_1:
            raise UsageError('The handler must return a dict with "statusCode", since its kind is lambda-v1.')
        body = result if isinstance(result, str) else json.dumps(result, default=json_number)
        return 200, [("Content-Type", "application/json")], body.encode()
    for name, allowed in RESULT_FIELDS.items():
        value = result.get(name)
        if not isinstance(value, allowed) and (value is not None or name == "statusCode"):  # type: ignore[arg-type]
            raise UsageError(f'The handler returned {type(value).__name__} as its "{name}".')
    return result["statusCode"], headers_of(result, is_version_1), body_of(result)


def headers_of(result: dict[str, Any], is_version_1: bool) -> Headers:
    lists = (result.get("multiValueHeaders") or {}).items()
    headers = [(name, text_of(name, value)) for name, values in lists for value in list_of(name, values)]
    listed = {(name.lower(), value) for name, value in headers}
    singles = ((name, text_of(name, value)) for name, value in (result.get("headers") or {}).items())
    headers += [(name, value) for name, value in singles if (name.lower(), value) not in listed]
    headers += [("Set-Cookie", text_of("Set-Cookie", cookie)) for cookie in result.get("cookies") or ()]
    if not any(name.lower() == "content-type" for name, _ in headers):
        headers.append(("Content-Type", "application/json" if is_version_1 else "text/plain; charset=utf-8"))
    return [(name, value) for name, value in headers if name.lower() != "content-length"]


def list_of(header: str, values: object) -> Iterable[object]:
    if not isinstance(values, (list, tuple)):
        raise UsageError(f'The handler must return a list for {header} in "multiValueHeaders".')
    return values


def text_of(header: str, value: object) -> str:
    if not isinstance(value, (str, int, float)):
        raise UsageError(f"The handler returned {type(value).__name__} as the header {header}. Return a string.")
    return value.encode().decode("latin-1") if isinstance(value, str) else json.dumps(value)


def body_of(result: dict[str, Any]) -> bytes:
    body = result.get("body")
    if not isinstance(body, (str, bytes, type(None))):
        raise UsageError(f'The handler returned {type(body).__name__} as its "body". Use json.dumps to make a string.')
    content = body.encode() if isinstance(body, str) else body or b""
    if result.get("isBase64Encoded") not in (True, "true"):
        return content
    try:
        return base64.b64decode(b"".join(content.split()), validate=True)
    except binascii.Error:
        raise UsageError('The handler set "isBase64Encoded", but its "body" is not base64.') from None


def json_number(value: object) -> float:
    """Lambda accepts the decimals that DynamoDB's client returns."""
    if not isinstance(value, decimal.Decimal):
        raise UsageError(f"The handler's result holds a {type(value).__name__}, which JSON cannot express.")
    return int(value) if value == value.to_integral_value() else float(value)
