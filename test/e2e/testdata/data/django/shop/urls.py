from django.http import HttpResponse, JsonResponse
from django.urls import path

from shop.rows import RELEASE, insert, query


def add(request):
    insert(request.body.decode())
    return HttpResponse(str(RELEASE["number"]))


def report(request):
    return JsonResponse({
        "integrity": [line for (line,) in query("pragma integrity_check")],
        "tables": [name for (name,) in query("select name from sqlite_master")],
        "rows": [{"id": id, "writer": writer} for id, writer in query("select id, writer from rows order by n")],
    })


urlpatterns = [
    path("", lambda request: HttpResponse(status=500 if RELEASE["flaw"] == "check" else 200)),
    path("rows", add),
    path("report", report),
]
