"""The routes, put together behind the guard."""

import sqlite3
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from sparseshield import __version__
from sparseshield.engine.case import ConflictError
from sparseshield.engine.history import GonePostError
from sparseshield.errors import InputError
from sparseshield.ledger.cases import UnknownDecisionError
from sparseshield.service.core import Service
from sparseshield.service.dashboard import routes as dashboard
from sparseshield.service.health import STORAGE
from sparseshield.service.http import decisions, exports, feed, flags, platform, scoring, status, webhooks
from sparseshield.service.http.bodies import inlined
from sparseshield.service.http.guard import Access, Endpoint, Guard
from sparseshield.service.http.responses import RefusalError
from sparseshield.service.intake import NotStoredError
from sparseshield.service.tokens import Tokens

_ROUTES = (platform, flags, webhooks, decisions, status, scoring, exports, feed, dashboard)
_REFUSED = (RefusalError, InputError, NotStoredError, sqlite3.OperationalError, RequestValidationError, HTTPException)


def create_app(service: Service, tokens: Tokens) -> Guard:
    # FastAPI's own documentation pages load their scripts from another site.
    app = FastAPI(title="sparseshield", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    access = Access(tokens)
    app.state.access = access
    for routes in _ROUTES:
        routes.add_routes(app, service)

    async def refuse(_: Request, error: Exception) -> Response:
        if isinstance(error, sqlite3.OperationalError):
            service.health.report_error(STORAGE, error)
        return _refusal(error).response()

    for kind in _REFUSED:
        app.add_exception_handler(kind, refuse)

    async def refusing(endpoint: Endpoint, request: Request) -> Response:
        try:
            return await endpoint(request)
        except _REFUSED as error:
            return await refuse(request, error)

    # A shortcut goes past FastAPI, and so past its exception handlers.
    access.shortcuts = {route: partial(refusing, endpoint) for route, endpoint in access.shortcuts.items()}
    _describe_access(app, access)
    return Guard(app, access)


def _refusal(error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case UnknownDecisionError() | GonePostError():
            return RefusalError(404, str(error))
        case ConflictError():
            return RefusalError(409, str(error))
        case InputError():
            return RefusalError(400, str(error))
        case RequestValidationError():
            return RefusalError(400, "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()))
        case HTTPException():
            return RefusalError(error.status_code, f"{error.detail}; /openapi.json lists the routes")
    return RefusalError(503, f"nothing was stored, so send this again later ({error})")


def _describe_access(app: FastAPI, access: Access) -> None:
    """Add tokens and refusals to the OpenAPI document. FastAPI knows of neither, since the guard handles them."""
    describe = app.openapi

    def described() -> dict[str, object]:
        schema = describe()
        schema["paths"] = inlined(schema["paths"], schema.get("components", {}).get("schemas", {}))
        schema["components"] = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in access.public else [{"token": []}]
                operation["responses"].pop("422", None)
                operation["responses"]["4XX"] = {"description": "Refused: `error.message` names the cause."}
        return schema

    app.openapi = described  # type: ignore[method-assign]
