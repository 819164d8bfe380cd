import json
import uuid

from django.conf import settings
from django.db import connection

RELEASE = json.loads((settings.BASE_DIR / "release.json").read_text())
WRITER = f"{RELEASE['number']} {uuid.uuid4()}"


def query(sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall()


def insert(id):
    query("insert into rows (id, writer) values (%s, %s)", id, WRITER)


def migrate(*_):
    query("create table if not exists rows (n integer primary key, id text, writer text)")
    query(f"create table migration_{RELEASE['number']} (n)")
    insert("")
    if RELEASE["flaw"] == "migration":
        raise RuntimeError("the migration is broken")
