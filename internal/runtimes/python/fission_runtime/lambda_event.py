"""Describes a request as Amazon API Gateway does, in versions 2.0 and 1.0 of its payload format."""

from __future__ import annotations

import base64
import contextlib
import re
import time
from collections.abc import Iterable
from email.utils import formatdate
from typing import Any
from urllib.parse import parse_qsl, unquote

from . import forwarded, wire
from .failure import RequestRefused
from .wire import Environ

Event = dict[str, Any]

TEXT_TYPES = ("text/", "json", "xml", "javascript", "yaml", "graphql")


def version_2(environ: Environ) -> Event:
    headers = group((name.lower(), value) for name, value in headers_of(environ))
    cookies = [cookie.strip() for line in headers.pop("cookie", []) for cookie in line.split(";") if cookie.strip()]
    body, is_base64 = body_of(environ)
    path = environ["REQUEST_URI"].partition("?")[0]
    now = time.time()
    optional = {
        "cookies": cookies,
        "queryStringParameters": {name: ",".join(values) for name, values in query_of(environ).items()},
        "pathParameters": wire.route_parameters(environ),
        "body": body,
    }
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": environ["QUERY_STRING"],
        "headers": {name: ",".join(values) for name, values in headers.items()},
        "requestContext": {
            **common_context(environ),
            "routeKey": "$default",
            "time": log_time(now),
            "timeEpoch": int(now * 1000),
            "http": {
                "method": environ["REQUEST_METHOD"],
                "path": unquote(path),
                "protocol": environ["SERVER_PROTOCOL"],
                **identity(environ),
            },
        },
        "isBase64Encoded": is_base64,
        **{name: value for name, value in optional.items() if value},
    }


def version_1(environ: Environ) -> Event:
    headers, query = group(headers_of(environ)), query_of(environ)
    body, is_base64 = body_of(environ)
    path = environ["REQUEST_URI"].partition("?")[0]
    now = time.time()
    return {
        "version": "1.0",
        "resource": path,
        "path": path,
        "httpMethod": environ["REQUEST_METHOD"],
        "headers": {name: values[-1] for name, values in headers.items()},
        "multiValueHeaders": headers,
        "queryStringParameters": {name: values[-1] for name, values in query.items()} or None,
        "multiValueQueryStringParameters": query or None,
        "pathParameters": wire.route_parameters(environ) or None,
        "stageVariables": None,
        "requestContext": {
            **common_context(environ),
            "httpMethod": environ["REQUEST_METHOD"],
            "path": path,
            "resourcePath": path,
            "protocol": environ["SERVER_PROTOCOL"],
            "requestTime": log_time(now),
            "requestTimeEpoch": int(now * 1000),
            "identity": identity(environ),
        },
        "body": body or None,
        "isBase64Encoded": is_base64,
    }


def common_context(environ: Environ) -> Event:
    domain = environ.get("HTTP_HOST", "")
    return {
        "accountId": "anonymous",
        "apiId": environ.get("HTTP_X_FISSION_FUNCTION_NAME", ""),
        "domainName": domain,
        "domainPrefix": domain.partition(".")[0],
        "requestId": environ.get("HTTP_X_FISSION_REQUEST_ID", ""),
        "stage": "$default",
    }


def identity(environ: Environ) -> Event:
    return {"sourceIp": environ["REMOTE_ADDR"], "userAgent": environ.get("HTTP_USER_AGENT", "")}


def log_time(now: float) -> str:
    _, day, month, year, clock, _ = formatdate(now).split()  # Unlike strftime, this ignores the locale.
    return f"{day}/{month}/{year}:{clock} +0000"


def headers_of(environ: Environ) -> wire.Headers:
    """Return the headers as they were sent, and the scheme, which API Gateway always adds."""
    lines = (line.encode("latin-1").decode(errors="replace").partition(":") for line in environ[wire.HEADER_LINES])
    headers = [(name, value.strip()) for name, _, value in lines if name.lower() != "x-forwarded-proto"]
    secure = forwarded.is_secure(environ.get("HTTP_X_FORWARDED_PROTO", ""))
    return [*headers, ("X-Forwarded-Proto", "https" if secure else "http")]


def query_of(environ: Environ) -> dict[str, list[str]]:
    return group(parse_qsl(environ["QUERY_STRING"], keep_blank_values=True))


def body_of(environ: Environ) -> tuple[str, bool]:
    """Return the body, and whether it is in base64."""
    body: bytes = environ["wsgi.input"].read()
    media_type, _, options = environ.get("CONTENT_TYPE", "").lower().partition(";")
    if not body or not media_type or any(text in media_type for text in TEXT_TYPES):
        charset = re.search(r"""\bcharset\s*=\s*["']?([^\s;"']+)""", options)
        with contextlib.suppress(UnicodeError):
            return decode(body, charset[1] if charset else "utf-8"), False
    return base64.b64encode(body).decode(), True


def decode(body: bytes, charset: str) -> str:
    try:
        return body.decode(charset)
    except LookupError:
        text = f'The charset "{charset}" is not supported. Send UTF-8.'
        raise RequestRefused("415 Unsupported Media Type", text) from None


def group(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups
