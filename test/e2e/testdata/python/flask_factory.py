import hashlib
import threading

from flask import Flask, make_response, request, url_for
from flask_sock import Sock


def create_app(test_config=None):
    app = Flask(__name__)
    may_proceed = threading.Event()

    @app.patch("/origin")
    def origin():
        return f"{request.remote_addr} {url_for('origin', _external=True)}"

    @app.get("/cookies")
    def cookies():
        response = make_response()
        response.set_cookie("a", "1")
        response.set_cookie("b", "2")
        return response

    @app.post("/upload")
    def upload():
        return hashlib.sha256(request.files["file"].read()).hexdigest()

    @app.get("/stream")
    def stream():
        yield "first\n"
        may_proceed.wait()
        yield "second\n"

    @app.get("/proceed")
    def proceed():
        may_proceed.set()
        return ""

    @Sock(app).route("/shout")
    def shout(ws):
        while True:
            ws.send(ws.receive().upper())

    @app.get("/fail")
    def fail():
        raise ValueError("a private cause")

    return app
