"""The function that a spare process calls to warm up."""

import sys


def main() -> object:
    flask = sys.modules.get("flask")
    if flask and flask.request.method == "POST":
        return {"query": flask.request.args.get("b"), "body": flask.request.get_json()}
    return "hello"
