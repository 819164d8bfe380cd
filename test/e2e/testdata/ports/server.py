"""A fixed port on all addresses, beside one for metrics, and sockets that are no listeners."""
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.server is metrics:
            text = "metrics"
        elif self.path == "/name":
            text = os.environ["NAME"]
        else:
            urls = ["http://127.0.0.1:3000/name", "http://localhost:3000/name", "http://localhost:9090"]
            text = " ".join([urlopen(url).read().decode() for url in urls] + list(map(str, self.server.server_address)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())


# A socket that binds before it connects must keep every address, or it could not leave the machine.
for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
    with socket.socket(socket.AF_INET, kind) as outgoing:
        outgoing.bind(("0.0.0.0", 0))
        assert outgoing.getsockname()[0] == "0.0.0.0"

metrics = ThreadingHTTPServer(("", 9090), Handler)
threading.Thread(target=metrics.serve_forever, daemon=True).start()
ThreadingHTTPServer(("0.0.0.0", 3000), Handler).serve_forever()
