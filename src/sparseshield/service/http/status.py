"""For monitoring."""

from typing import Annotated

from fastapi import FastAPI, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sparseshield.service.core import Service
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented, in_lines
from sparseshield.service.http.guard import json_response


def add_routes(app: FastAPI, service: Service) -> None:
    app.state.access.public.add("/health")

    @app.get("/health", tags=["Monitoring"], openapi_extra=documented(answer=answers.Health))
    async def health(strict: Annotated[bool, Query(description="Answer 503 when degraded, too.")] = False) -> Response:
        """`starting` (503), `ok`, or `degraded` with its problems (200, since re-ranking still answers)."""
        problems = service.health.problems
        status = "degraded" if problems else "ok" if service.ready.is_set() else "starting"
        code = 503 if status == "starting" or (strict and problems) else 200
        return json_response({"status": status, "problems": problems, "mode": service.settings.mode}, code)

    @app.get("/metrics", tags=["Monitoring"], response_class=Response, openapi_extra=in_lines("text/plain"))
    def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
