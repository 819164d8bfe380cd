"""Reports on the Django shop's database, with no dependency that is built for one version of Python."""
import json
import sqlite3


def app(environ, start_response):
    query = sqlite3.connect("db.sqlite3").execute
    start_response("200 OK", [])
    return [json.dumps({
        "integrity": [line for (line,) in query("pragma integrity_check")],
        "tables": [name for (name,) in query("select name from sqlite_master")],
        "rows": [{"id": id, "writer": writer} for id, writer in query("select id, writer from rows order by n")],
    }).encode()]
