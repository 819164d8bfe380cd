"""Describes a request as Amazon API Gateway does, in versions 2.0 and 1.0 of its payload format."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import time
from collections.abc import Iterable
from email.utils import formatdate
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from . import forwarded, wire
from .failure import RequestRefused
from .wire import Environ

Event = dict[str, Any]

TEXT_TYPES = ("text/", "json", "xml", "javascript", "yaml", "graphql")
SCHEDULE_PATH = "/.fission/schedule"


class AnyCase(dict[str, Any]):
    """The router has changed the letter case of names, so any spelling of one finds its value."""

    def own(self, name: Any) -> Any:
        if super().__contains__(name):
            return name
        return next((key for key in self if key.lower() == str(name).lower()), name)

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(self.own(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self.own(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self.own(name), default)


class Route(NamedTuple):
    path: str
    resource: str
    key: str
    parameters: dict[str, str]


def route_of(environ: Environ) -> Route:
    """A route without a prefix shows its function "/", whereas API Gateway shows the whole path."""
    parameters = wire.route_parameters(environ)
    key = environ.get("HTTP_X_FISSION_ROUTE_KEY", "").encode("latin-1").decode(errors="replace")
    if not key:
        path = environ["REQUEST_URI"].partition("?")[0]
        return Route(path, path, "$default", parameters)
    method, _, template = key.partition(" ")
    named = AnyCase((name, parameters.get(name)) for name in re.findall(r"\{([^{}+]+)\+?\}", template))
    path = environ["HTTP_X_FISSION_FULL_URL"].partition("?")[0]
    return Route(below_base(path), below_base(template), f"{method} {below_base(template)}", named)


def below_base(path: str) -> str:
    """A project's paths start at its own root."""
    base = os.environ.get("FISSION_BASE_PATH", "")
    return path.removeprefix(base) if path.startswith(base + "/") else path


def claims_of(environ: Environ) -> dict[str, str]:
    """Return those of a token that the router has verified, all as text."""
    if "HTTP_X_FISSION_TOKEN_VERIFIED" not in environ:
        return {}
    claims = json.loads(base64.urlsafe_b64decode(environ["HTTP_AUTHORIZATION"].split(".")[1] + "=="))
    return {name: claim_text(value) for name, value in claims.items()}


def claim_text(value: object) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(claim_text, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def is_scheduled(environ: Environ) -> bool:
    """No caller of a route can send a timer's header."""
    return "HTTP_X_FISSION_TIMER_NAME" in environ and environ["REQUEST_URI"].partition("?")[0] == SCHEDULE_PATH


def scheduled(environ: Environ) -> Any:
    """Return the schedule's own input, or else EventBridge's event."""
    if stated := query_of(environ).get("input"):
        return json.loads(stated[0])
    return {
        "version": "0",
        "id": environ.get("HTTP_X_FISSION_REQUEST_ID", ""),
        "detail-type": "Scheduled Event",
        "source": "aws.events",
        "account": "000000000000",
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "region": "local",
        "resources": [f"arn:aws:events:local:000000000000:rule/{environ['HTTP_X_FISSION_TIMER_NAME']}"],
        "detail": {},
    }


def version_2(environ: Environ) -> Event:
    headers = group((name.lower(), value) for name, value in headers_of(environ))
    cookies = [cookie.strip() for line in headers.pop("cookie", []) for cookie in line.split(";") if cookie.strip()]
    body, is_base64 = body_of(environ, is_version_1=False)
    route, claims = route_of(environ), claims_of(environ)
    token = {"claims": claims, "scopes": claims.get("scope", "").split() or None}
    now = time.time()
    optional = {
        "cookies": cookies,
        "queryStringParameters": {name: ",".join(values) for name, values in query_of(environ).items()},
        "pathParameters": route.parameters,
        "body": body,
    }
    return {
        "version": "2.0",
        "routeKey": route.key,
        "rawPath": route.path,
        "rawQueryString": environ["QUERY_STRING"],
        "headers": {name: ",".join(values) for name, values in headers.items()},
        "requestContext": {
            **common_context(environ),
            **({"authorizer": {"jwt": token}} if claims else {}),
            "routeKey": route.key,
            "time": log_time(now),
            "timeEpoch": int(now * 1000),
            "http": {
                "method": environ["REQUEST_METHOD"],
                "path": unquote(route.path),
                "protocol": environ["SERVER_PROTOCOL"],
                **identity(environ),
            },
        },
        "isBase64Encoded": is_base64,
        **{name: value for name, value in optional.items() if value},
    }


def version_1(environ: Environ) -> Event:
    headers, query = group(headers_of(environ)), query_of(environ)
    body, is_base64 = body_of(environ, is_version_1=True)
    route, claims = route_of(environ), claims_of(environ)
    now = time.time()
    return {
        "version": "1.0",
        "resource": route.resource,
        "path": route.path,
        "httpMethod": environ["REQUEST_METHOD"],
        "headers": AnyCase((name, values[-1]) for name, values in headers.items()),
        "multiValueHeaders": AnyCase(headers),
        "queryStringParameters": {name: values[-1] for name, values in query.items()} or None,
        "multiValueQueryStringParameters": query or None,
        "pathParameters": route.parameters or None,
        "stageVariables": None,
        "requestContext": {
            **common_context(environ),
            "httpMethod": environ["REQUEST_METHOD"],
            **({"authorizer": {"claims": claims}} if claims else {}),
            "path": route.path,
            "resourcePath": route.resource,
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


def body_of(environ: Environ, is_version_1: bool) -> tuple[str, bool]:
    """Return the body, and whether it is in base64. A REST API passes any text as it is, whatever its type."""
    body: bytes = environ["wsgi.input"].read()
    media_type, _, options = environ.get("CONTENT_TYPE", "").lower().partition(";")
    if not body or not media_type or any(text in media_type for text in TEXT_TYPES):
        charset = re.search(r"""\bcharset\s*=\s*["']?([^\s;"']+)""", options)
        with contextlib.suppress(UnicodeError):
            return decode(body, charset[1] if charset else "utf-8"), False
    elif is_version_1:
        with contextlib.suppress(UnicodeError):
            return body.decode(), False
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
