import asyncio
import hashlib
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response, UploadFile, WebSocket
from fastapi.responses import PlainTextResponse, StreamingResponse


@asynccontextmanager
async def lifespan(app):
    yield {"proceed": asyncio.Event()}
    print("the lifespan has ended")


app = FastAPI(lifespan=lifespan, default_response_class=PlainTextResponse)


@app.patch("/origin")
def origin(request: Request):
    return f"{request.client.host} {request.url_for('origin')}"


@app.get("/cookies")
def cookies(response: Response):
    response.set_cookie("a", "1")
    response.set_cookie("b", "2")


@app.post("/upload")
def upload(file: UploadFile):
    return hashlib.sha256(file.file.read()).hexdigest()


@app.get("/stream")
async def stream(request: Request):
    async def lines():
        yield "first\n"
        await request.state.proceed.wait()
        yield "second\n"

    return StreamingResponse(lines())


@app.get("/proceed")
async def proceed(request: Request):
    request.state.proceed.set()


@app.websocket("/shout")
async def shout(ws: WebSocket):
    await ws.accept()
    async for text in ws.iter_text():
        await ws.send_text(text.upper())


@app.get("/fail")
def fail():
    raise ValueError("a private cause")
