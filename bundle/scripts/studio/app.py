"""The page and its routes, as one app."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ..errors import StaleError, UserError
from .routes import carrying, results, scans, training
from .views import View, readable
from .workspace import Workspace


def build_app(workspace: Workspace) -> FastAPI:
    """Return the app. It trusts every request, so it is served only behind a `Guard`."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.workspace = workspace

    @app.get("/api/studio")
    def describe() -> View:
        return {"has_dataset": workspace.has_dataset, "has_results": workspace.has_results}

    for routes in (scans, carrying, results, training):
        app.include_router(routes.router)
    for kind in (UserError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = UserError(f"The request's {fault['loc'][-1]} is wrong: {fault['msg']}.")
    return JSONResponse({"error": readable(error)}, 409 if isinstance(error, StaleError) else 400)
