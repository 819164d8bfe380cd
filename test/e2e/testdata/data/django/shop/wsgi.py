import os
import threading
import time

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
application = get_wsgi_application()

from shop.rows import RELEASE, insert

if RELEASE["flaw"] == "start":
    raise RuntimeError("the start is broken")


def tick():
    while True:
        insert("")
        time.sleep(0.05)


threading.Thread(target=tick, daemon=True).start()
