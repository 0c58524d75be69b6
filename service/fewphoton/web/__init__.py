"""The operator's web page: static files that use the public REST API."""

from importlib.metadata import distribution
from os import PathLike, stat_result
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

# Windows takes these from its registry, where .js is often text/plain, and a browser runs no such module.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    # Plotly writes its own style elements. With no other host allowed, a style can fetch and send nothing.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # Kept by the browser and checked by its ETag, so an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    def file_response(
        self, full_path: str | PathLike[str], stat_result: stat_result, scope: Scope, status_code: int = 200
    ) -> Response:
        response = super().file_response(full_path, stat_result, scope, status_code)
        response.headers.update(_HEADERS)
        response.headers["Content-Type"] = f"{_MEDIA_TYPES.get(Path(full_path).suffix, 'text/plain')}; charset=utf-8"
        return response


def add_page(app: FastAPI) -> None:
    """Serve the page at `/`, and its files under `/page`."""
    own = _Files(directory=Path(__file__).with_name("static"))
    plotly = _Files(directory=str(distribution("plotly").locate_file("plotly/package_data")))

    async def index(request: Request) -> Response:
        return await own.get_response("index.html", request.scope)

    async def plots(request: Request) -> Response:
        return await plotly.get_response("plotly.min.js", request.scope)

    app.add_route("/", index, include_in_schema=False)
    app.add_route("/page/plotly.min.js", plots, include_in_schema=False)
    app.mount("/page", own)
