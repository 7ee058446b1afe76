"""The routes for monitoring."""

from typing import Annotated

from fastapi import FastAPI, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sparseshield.service.core import Service
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented, documented_text
from sparseshield.service.http.responses import json_response


def add_routes(app: FastAPI, service: Service) -> None:
    app.state.access.public.add("/health")

    @app.get("/health", tags=["Monitoring"], openapi_extra=documented(answer=answers.HealthReport))
    async def health(strict: Annotated[bool, Query(description="Answer 503 when degraded, too.")] = False) -> Response:
        """`starting` (503), `ok`, or `degraded` with its problems (200, since re-ranking still answers)."""
        problems = service.health.problems
        if problems:
            status = "degraded"
            code = 503 if strict else 200
        elif service.ready.is_set():
            status = "ok"
            code = 200
        else:
            status = "starting"
            code = 503
        return json_response({"status": status, "problems": problems, "mode": service.settings.mode}, code)

    @app.get("/metrics", tags=["Monitoring"], response_class=Response, openapi_extra=documented_text("text/plain"))
    def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
