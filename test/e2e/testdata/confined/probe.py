"""Tries what the query says, and answers "ok" or the error."""
import os
import socket
from urllib.parse import parse_qsl

ACTIONS = {
    "read": lambda path: open(path, "rb").read(),
    "list": os.listdir,
    "write": lambda path: open(path, "w").close(),
    "signal": lambda pid: os.kill(int(pid), 0),
    "connect": lambda path: socket.socket(socket.AF_UNIX).connect(path),
    "variable": os.environ.get,
}


def main(environ, start_response):
    query = dict(parse_qsl(environ["QUERY_STRING"]))
    try:
        result = ACTIONS[query["do"]](query["with"])
    except OSError as error:
        print(error)
        result = str(error)
    start_response("200 OK", [])
    return [(result if isinstance(result, str) else "ok").encode()]
