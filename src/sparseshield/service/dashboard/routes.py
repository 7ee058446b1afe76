"""The page, and the views that its script fetches. They are no interface for programs, so OpenAPI leaves them out."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Annotated, Any
from urllib.parse import urlencode

import numpy as np
from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response

from sparseshield.engine.case import Origin, Status
from sparseshield.engine.figures import draw_decision
from sparseshield.engine.holdout import compare
from sparseshield.engine.reasons import reasons
from sparseshield.ledger import views as queue
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.sql import fact
from sparseshield.ledger.trials import Trials
from sparseshield.service.core import Service
from sparseshield.service.dashboard import budgets, passages, reference, user_lists
from sparseshield.service.dashboard.adaptation import adapt_to_verdicts
from sparseshield.service.dashboard.budget_chart import draw_budgets
from sparseshield.service.dashboard.drawing import NotDrawnError, draw_in_subprocess
from sparseshield.service.dashboard.overview import Overview
from sparseshield.service.dashboard.shell import fragment, page, render
from sparseshield.service.dashboard.traffic import SAMPLE_SECONDS
from sparseshield.service.http.guard import is_moderator, require_moderator
from sparseshield.service.http.responses import RefusalError
from sparseshield.service.intake import GENERATED
from sparseshield.service.links import link
from sparseshield.service.settings import MAX_BUDGET
from sparseshield.times import SECOND, to_text

_MAX_CHARACTERS = 200_000
_LAST_ID = (1 << 63) - 1
Id = Annotated[int, Query(ge=0, le=_LAST_ID)]


def add_routes(app: FastAPI, service: Service) -> None:
    app.state.access.public |= {"/", "/docs"}  # only so that a browser without a token gets the form that asks for one
    database = service.database
    overview = Overview(service)
    most_shielded = user_lists.MostShielded(service)
    service.loops.repeat("dashboard", overview.traffic.sample, SAMPLE_SECONDS)
    pages = APIRouter()
    # Each kind of slow request has a router of its own, so that it holds up no other kind.
    views = _one_at_a_time()
    texts = _one_at_a_time()
    drawings = _one_at_a_time()
    explanations = _one_at_a_time()
    adaptations = _one_at_a_time()

    def view(request: Request, name: str, **context: Any) -> str:
        """Render a template with the variables that every view has."""
        now = service.clock()
        return render(
            name,
            settings=service.settings,
            problems=service.health.problems,
            is_ready=service.ready.is_set(),
            is_generated=bool(fact(database.reader, GENERATED)),
            is_moderator=is_moderator(request),
            moderator=request.scope["moderator"],
            now=now,
            seconds_since=lambda time: (now - time) / SECOND,
            to_text=to_text,
            query=request.url.query,
            link=partial(link, service.settings.post_url),
            other_verdicts=partial(queue.other_verdicts, database.reader),
            reasons=reasons,
            checksum=lambda text: zlib.crc32(text.encode()),
            **context,
        )

    def overview_view(request: Request) -> str:
        return view(request, "overview", **overview.facts())

    def api_view(request: Request) -> str:
        return view(request, "api", groups=reference.operations(app.openapi()))

    @pages.get("/")
    def front_page(request: Request) -> Response:
        return page("overview", request.scope["role"] and overview_view(request))

    @pages.get("/docs")
    def docs_page(request: Request) -> Response:
        return page("api", request.scope["role"] and api_view(request))

    @views.get("/status")
    def show_status(request: Request) -> Response:
        return fragment(view(request, "status"))

    @views.get("/overview")
    def show_overview(request: Request) -> Response:
        return fragment(overview_view(request))

    @views.get("/api")
    def show_api(request: Request) -> Response:
        return fragment(api_view(request))

    @views.get("/review")
    def show_queue(
        request: Request,
        show: queue.Show = "review",
        order: queue.Order = "harm",
        find: str = "",
        before: Id = _LAST_ID,
        before_id: Id = 0,
        held: Annotated[list[Id] | None, Query(max_length=queue.PAGE)] = None,
        older: str | None = None,
    ) -> Response:
        """A refresh names the decisions that are `held` on screen, so that none moves as a moderator goes to click."""
        db = database.reader
        now = service.clock()
        found = queue.search(db, find, before) if find else queue.page(db, show, (before, before_id), now, order)
        if not held:
            older = None
            if found.older:
                position, last_id = found.older
                older = urlencode({"before": position, "before_id": last_id})
        ids = held or found.ids
        listing = {"show": show, "order": order, "find": find}
        this_page = listing | {"before": before, "before_id": before_id}
        context = {
            "lists": {name: (kind.title, queue.count(db, name, now)) for name, kind in queue.LISTS.items()},
            "has_orders": bool(queue.LISTS[show].by_harm) and not find,
            "address": f"#/review?{urlencode(listing)}",
            "cards": queue.cards(db, ids),
            "is_outdated": not set(found.ids) <= set(ids),
            "is_first": before == _LAST_ID,
            "refresh": urlencode(this_page | {"held": ids, "older": older or ""}, doseq=True),
        }
        return fragment(view(request, "review", older=older, **listing, **context))

    @views.get("/decisions/{decision}")
    def show_decision(request: Request, decision: int) -> Response:
        cases = Cases(database.reader)
        case = cases.get(decision) if 0 < decision <= _LAST_ID else None
        if case and case.ending == Status.ERASED:
            return fragment(view(request, "erased", record=case))
        record = cases.existing(decision)
        history = cases.history.of(decision)
        return fragment(view(request, "decision", record=record, history=history, most_budget=MAX_BUDGET))

    def flagged_text(request: Request, decision: int, *, explained: bool) -> Response:
        require_moderator(request)
        record = Cases(database.reader).existing(decision)
        detector = service.detector
        text = passages.squeezed(record.text or "")
        passage = None
        words: list[str] | None = [] if explained else None
        with suppress(Exception):  # a moderator can judge the text without these
            if record.origin == Origin.DETECTOR and passages.is_long(text):
                passage = passages.worst_passage(detector, text, record.language)
            if explained:
                words = detector.explain(passage or text[:_MAX_CHARACTERS])
        shown = {"text": text, "passage": passage, "words": words, "is_long": passages.is_long(text)}
        return fragment(render("text", record=record, most=_MAX_CHARACTERS, detector=detector, **shown))

    @texts.get("/decisions/{decision}/text")
    def show_text(request: Request, decision: int) -> Response:
        return flagged_text(request, decision, explained=False)

    @explanations.get("/decisions/{decision}/words")
    def show_words(request: Request, decision: int) -> Response:
        return flagged_text(request, decision, explained=True)

    @drawings.get("/decisions/{decision}/figures")
    def show_figures(decision: int) -> Response:
        case = Cases(database.reader).existing(decision)
        drawn = None
        if case.plan:
            drawn = draw_in_subprocess(draw_decision, replace(case.decision, text=None), case.plan.picture)
        return fragment(render("figures", drawn=drawn))

    @drawings.get("/budget")
    def show_budgets(request: Request, feeds: Annotated[float | None, Query(gt=0, le=MAX_BUDGET)] = None) -> Response:
        curve = budgets.recent_curve(database.reader)
        if not curve:
            return fragment(view(request, "budget", curve=None))
        chosen = min(feeds or service.settings.feeds_per_post, curve.largest)
        image = _budget_chart(tuple(curve.feeds), tuple(curve.saved), chosen)
        return fragment(view(request, "budget", curve=curve, image=image, chosen=chosen, most_budget=MAX_BUDGET))

    @views.get("/effect")
    def show_effect(request: Request) -> Response:
        return fragment(view(request, "effect", found=compare(Trials(database.reader).latest())))

    @adaptations.post("/adapt")
    def adapt(request: Request, precision: Annotated[float, Query(gt=0, lt=1)] = 0.8) -> Response:
        require_moderator(request)
        return fragment(render("adaptation", result=adapt_to_verdicts(service, precision)))

    @views.get("/shielded")
    def show_most_shielded(request: Request) -> Response:
        return fragment(view(request, "shielded", counts=most_shielded.counts(), most=user_lists.PAGE))

    @views.get("/risk")
    def show_risk(request: Request, start: Annotated[int, Query(ge=0, lt=1 << 31)] = 0) -> Response:
        if service.risk is None:
            return fragment(view(request, "risk", total=None))
        rows = user_lists.risky(service, service.risk, start)
        return fragment(view(request, "risk", rows=rows, total=service.risk.height, start=start, step=user_lists.PAGE))

    app.add_exception_handler(NotDrawnError, lambda _, error: RefusalError(503, str(error)).response())
    for router in pages, views, texts, drawings, explanations, adaptations:
        app.include_router(router, include_in_schema=False)


@lru_cache(4)
def _budget_chart(feeds: tuple[float, ...], saved: tuple[float, ...], chosen: float) -> str:
    """Draw the chart. It is cached, since the page is refreshed more often than it changes."""
    return draw_in_subprocess(draw_budgets, np.array(feeds), np.array(saved), chosen)


def _one_at_a_time() -> APIRouter:
    """Make a router whose requests take turns, so that many open dashboards take no threads from the platform."""
    lock = asyncio.Lock()

    async def turn() -> AsyncIterator[None]:
        async with lock:
            yield

    return APIRouter(prefix="/dashboard", dependencies=[Depends(turn, scope="function")])
