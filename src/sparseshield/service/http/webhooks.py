"""Where Discourse and Mastodon send their webhooks. A signature stands in for the token."""

import asyncio
import math
import time

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from sparseshield.engine.history import GonePostError, Report
from sparseshield.errors import InputError
from sparseshield.service.core import Service
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented
from sparseshield.service.http.responses import RefusalError, json_response
from sparseshield.service.intake import Delivery
from sparseshield.service.sources.settings import Webhook
from sparseshield.service.sources.webhooks import Receiver

_TRUST_SECONDS = 600  # after a right signature, for which a wrong one is put down to a stranger


def add_routes(app: FastAPI, service: Service) -> None:
    for source in service.settings.sources:
        if isinstance(source, Webhook):
            _add_route(app, service, source)


def _add_route(app: FastAPI, service: Service, source: Webhook) -> None:
    name = source.label
    path = f"/v1/webhooks/{name}"
    part = f"source {name}"
    receiver = Receiver(source)
    health = service.health
    app.state.access.public.add(path)
    app.state.access.signed.add(path)
    signed_at = -math.inf

    def check_signature(request: Request) -> None:
        nonlocal signed_at
        try:
            is_signed = receiver.is_signed(request.scope["body"], request.headers)
        except InputError as error:  # its message names a path
            health.report_error(part, error)
            raise RefusalError(503, "the secret cannot be read; the log has the details") from None
        if not is_signed:
            if time.monotonic() - signed_at > _TRUST_SECONDS:
                health.report(part, "webhooks come with a wrong signature; check the secret", _TRUST_SECONDS)
            raise RefusalError(401, f"{receiver.signature_header} is missing, or was made with another secret")
        signed_at = time.monotonic()
        health.resolve(part)

    @app.post(
        path, tags=["Platform"], name=f"webhook of {name}", openapi_extra=documented(dict, answers.WebhookReceipt)
    )
    async def receive(request: Request) -> Response:
        """The platform's own body, with its signature. The answer means that it is on disk. Resending is safe."""
        check_signature(request)
        try:
            events, reported, unused = receiver.decode(request.scope["body"], request.headers)
        except InputError:
            service.metrics.skipped.labels(name).inc()
            raise
        if any(frame.height for frame in events.frames.values()):
            stored = await asyncio.wrap_future(service.intake.submit(Delivery(name, events, event_count=1)))
            unused |= stored.unused
        if not reported:
            return json_response({"unused": unused})
        return json_response({"unused": unused, "reported": await run_in_threadpool(_report, service, reported)})


def _report(service: Service, reports: list[Report]) -> dict[str, int | None]:
    """Record the reports. Return each post's decision, or None if the post has gone."""
    decisions: dict[str, int | None] = {}
    for report in reports:
        try:
            decisions[report.post] = service.report(report).id
        except GonePostError:
            decisions[report.post] = None
    return decisions
