
import hashlib
import threading

from django.http import HttpResponse, StreamingHttpResponse
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt

may_proceed = threading.Event()


@csrf_exempt
def origin(request):
    return HttpResponse(f"{request.META['REMOTE_ADDR']} {request.build_absolute_uri(reverse('origin'))}")


def cookies(request):
    response = HttpResponse()
    response.set_cookie("a", "1")
    response.set_cookie("b", "2")
    return response


@csrf_exempt
def upload(request):
    return HttpResponse(hashlib.sha256(request.FILES["file"].read()).hexdigest())


def lines():
    yield "first\n"
    may_proceed.wait()
    yield "second\n"


urlpatterns += [
    path("origin", origin, name="origin"),
    path("cookies", cookies),
    path("upload", upload),
    path("stream", lambda request: StreamingHttpResponse(lines())),
    path("proceed", lambda request: HttpResponse(may_proceed.set())),
]
