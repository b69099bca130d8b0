"""What the browser can ask for: the frame, a screen, an action, an upload or a download.

No route takes a path. Only `Gate` decides who may call them.
"""

import functools
import json
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import TypeVar

import jinja2
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Route

import veilmine
from veilmine.app import kept_files, screens, wording
from veilmine.app.jobs import JobState
from veilmine.app.session import Form, Session
from veilmine.phrasing import data_size
from veilmine.report import page as report

_Entry = TypeVar("_Entry")

# Enough to tick every row of the longest table.
MAX_FORM_BYTES = 2**25
# Work that ends within this time shows no progress bar.
_PATIENCE_SECONDS = 0.5


def application(session: Session, stop: Callable[[], None]) -> Starlette:
    """The routes of one session. `stop` ends the server."""

    def frame(request: Request) -> Response:
        template = _environment().get_template("app/frame.html")
        return HTMLResponse(template.render(token=request.query_params.get("token", "")))

    def style(request: Request) -> Response:
        return Response(report.stylesheet() + _asset("app.css"), media_type="text/css")

    def script(request: Request) -> Response:
        return Response(report.script() + _asset("app.js"), media_type="text/javascript")

    def screen(request: Request) -> Response:
        view = _view(session, _named(screens.SCREENS, request))
        # As ASCII, since a file's name may be no valid Unicode.
        return Response(json.dumps(view), media_type="application/json")

    async def action(request: Request) -> Response:
        act = _named(screens.ACTIONS, request)
        await run_in_threadpool(change, request, act, await _form(request))
        return JSONResponse({"picks": len(session.picks)})

    async def upload(request: Request) -> Response:
        most_bytes, accept = _named(screens.UPLOADS, request)
        name = request.query_params.get("name", "file")
        path = session.new_path(name)
        try:
            await _receive(request, path, most_bytes)
            await run_in_threadpool(change, request, accept, path, name)
        except BaseException as error:
            shutil.rmtree(path.parent, ignore_errors=True)
            if not isinstance(error, veilmine.VeilmineError):
                raise
            return _problem(error, {str(path): name})
        return JSONResponse({})

    async def download(request: Request) -> Response:
        name, write = request.path_params["name"], _named(screens.DOWNLOADS, request)
        path = session.new_path(name)
        await run_in_threadpool(change, request, write, path)
        clean_up = BackgroundTask(shutil.rmtree, path.parent, ignore_errors=True)
        return FileResponse(path, filename=name, background=clean_up)

    def quit(request: Request) -> Response:
        return JSONResponse({}, background=BackgroundTask(stop))

    def change(request: Request, function: Callable[..., object], *arguments: object) -> None:
        with session.lock:
            is_stale = request.query_params.get("seen") != str(session.revision)
            if is_stale and request.path_params["name"] in screens.OUTGOING:
                raise veilmine.InputError(
                    "Something had changed, perhaps in another tab, so nothing was sent. "
                    "Check this page once more, then press the button again."
                )
            session.revision += 1
            function(session, *arguments)

    def refuse(request: Request, error: Exception) -> Response:
        return _problem(error, session.names_of_paths())

    routes = [
        Route("/", frame),
        Route("/app.css", style),
        Route("/app.js", script),
        Route("/screens/{name}", screen),
        Route("/actions/{name}", action, methods=["POST"]),
        Route("/uploads/{name}", upload, methods=["POST"]),
        Route("/downloads/{name}", download, methods=["POST"]),
        Route("/quit", quit, methods=["POST"]),
    ]
    # Only what is left to `Exception` is also logged.
    kinds = (veilmine.VeilmineError, ClientDisconnect, OSError, MemoryError, Exception)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(kinds, refuse))


def _view(session: Session, screen: screens.Screen) -> dict[str, object]:
    """A screen's content, and the progress of any work that it still waits for."""
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        with session.lock:
            page, names = screen(session), session.names_of_paths()
            state = {"picks": len(session.picks), "revision": session.revision}
        outcomes = (each for each in page.values.values() if isinstance(each, JobState))
        job = next((each.job for each in outcomes if each.state == "running"), None)
        if not (job and job.wait(give_up_at - time.monotonic())):
            break
    names |= kept_files.names_of_paths()
    values = {
        **page.values,
        "of_error": functools.partial(wording.of_error, names=names),
        "of_note": functools.partial(wording.of_note, names=names),
    }
    content = replace(page, template=_environment().get_template(page.template), values=values)
    progress = None
    if job:
        stage, done, total = job.progress
        progress = {"text": wording.of_stage(stage), "share": done / total if total else None}
    return {"html": content.content(), "progress": progress, **state}


def _named(table: Mapping[str, _Entry], request: Request) -> _Entry:
    if (name := request.path_params["name"]) not in table:
        raise HTTPException(404)
    return table[name]


async def _form(request: Request) -> Form:
    body = bytearray()
    async for block in request.stream():
        body += block
        if len(body) > MAX_FORM_BYTES:
            raise HTTPException(413)
    try:
        return Form({name: list(map(str, values)) for name, values in json.loads(body).items()})
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise HTTPException(400) from None


async def _receive(request: Request, path: Path, most_bytes: int) -> None:
    """Write the request's body to a file as it comes."""
    too_large = veilmine.LimitError(
        f"{path} is larger than {data_size(most_bytes)}. Check that it is the right file."
    )
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    with path.open("xb") as file:
        async for block in request.stream():
            file.write(block)
            if file.tell() > most_bytes:
                raise too_large


def _problem(error: Exception, names: Mapping[str, str]) -> Response:
    message = wording.of_error(error, {**names, **kept_files.names_of_paths()})
    return JSONResponse({"problem": message.text}, 400)


@functools.cache
def _environment() -> jinja2.Environment:
    shared = report.environment()
    assert shared.loader
    return shared.overlay(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("veilmine.app"), shared.loader])
    )


def _asset(name: str) -> str:
    return (resources.files("veilmine.app") / "assets" / name).read_text(encoding="utf-8")
