"""The studio's server, which only this machine's browser can use. It keeps no state, and stores no photo."""

import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from PIL import Image
from pydantic import Base64Bytes, BaseModel, Field

from fc_diffusers.imaging.photos import read_photo
from fc_diffusers.imaging.sheets import data_uri
from fc_diffusers.studio.workshop import IMAGES_PER_PERSON, Look, Person, Workshop
from fc_diffusers.verification.inspection import inspect
from fc_diffusers.verification.verifier import ForeheadVerifier

_LOOPBACK, _USUAL_PORTS = "127.0.0.1", range(7860, 7960)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


class _Drawing(BaseModel):
    person: Person
    look: Look
    images: int = Field(ge=1, le=IMAGES_PER_PERSON)


class _Export(BaseModel):
    people: list[Person]
    look: Look
    folder: str


class _Upload(BaseModel):
    name: str
    content: Base64Bytes

    def read(self) -> Image.Image:
        return read_photo(Path(self.name), self.content)


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"error": f"{first['loc'][-1]}: {first['msg']}"}, 400)
    return JSONResponse({"error": str(error)}, 400)


async def _only_our_page(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    """Any site that the user visits can send requests to loopback, under its own origin or its own host name."""
    own = f"http://{request.url.netloc}"
    if request.url.hostname not in (_LOOPBACK, "localhost") or request.headers.get("origin", own) != own:
        return JSONResponse({"error": "only the studio's own page may ask"}, 403)
    response = await respond(request)
    response.headers.update(_HEADERS)
    return response


def build_app(model: str, verifier: str) -> FastAPI:
    workshop, comparer = Workshop(model), ForeheadVerifier.from_pretrained(verifier)
    refusals: dict[Any, Any] = dict.fromkeys((OSError, ValueError, RequestValidationError), _refusal)
    app = FastAPI(openapi_url=None, exception_handlers=refusals)
    app.middleware("http")(_only_our_page)
    app.post("/api/model")(workshop.describe)

    @app.post("/api/drawing")
    def drawing(asked: _Drawing) -> dict[str, Any]:
        drawn = workshop.draw(asked.person, asked.look, asked.images)
        return drawn._asdict() | {"images": [*map(data_uri, drawn.images)]}

    @app.post("/api/export")
    def export(asked: _Export) -> dict[str, str]:
        return {"message": workshop.export(asked.people, asked.look, asked.folder)}

    @app.post("/api/forehead")
    def forehead(photo: _Upload) -> dict[str, Any]:
        seen = inspect(np.asarray(photo.read()), photo.name)
        return {"crop": data_uri(Image.fromarray(seen.skin)), "was_face": seen.was_face}

    @app.post("/api/verdict")
    def verdict(photos: tuple[_Upload, _Upload]) -> dict[str, Any]:
        found = comparer.verify(*(each.read() for each in photos))
        return {"match": found.match, "text": str(found)}

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


def _listen(port: int | None) -> socket.socket:
    for each in _USUAL_PORTS if port is None else [port]:
        try:
            return socket.create_server((_LOOPBACK, each))
        except (OSError, OverflowError) as error:
            refusal = OSError(f"the port {each} cannot be used ({error}): give another --port")
    raise refusal


@contextmanager
def serving(model: str, verifier: str, port: int | None) -> Iterator[str]:
    """Yields the page's address."""
    server = uvicorn.Server(uvicorn.Config(build_app(model, verifier), log_level="warning", ws="none"))
    with _listen(port) as listener:
        address, thread = listener.getsockname(), threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield "http://{}:{}/".format(*address)
        finally:
            server.should_exit = True
            thread.join()
