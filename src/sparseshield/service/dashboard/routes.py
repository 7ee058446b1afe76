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
from sparseshield.service.dashboard import budgets, passages, people, reference
from sparseshield.service.dashboard.adaptation import adapt_to_verdicts
from sparseshield.service.dashboard.budget_chart import draw_budgets
from sparseshield.service.dashboard.drawing import NotDrawnError, drawn_apart
from sparseshield.service.dashboard.overview import Overview
from sparseshield.service.dashboard.pulse import SAMPLE_SECONDS
from sparseshield.service.dashboard.shell import fragment, page, render
from sparseshield.service.http.guard import RefusalError, require_moderator
from sparseshield.service.intake import GENERATED
from sparseshield.service.links import link
from sparseshield.service.settings import MOST_BUDGET
from sparseshield.service.tokens import Role
from sparseshield.times import SECOND, to_text

_MOST_CHARACTERS = 200_000
_LAST_ID = (1 << 63) - 1
Id = Annotated[int, Query(ge=0, le=_LAST_ID)]


def add_routes(app: FastAPI, service: Service) -> None:
    app.state.access.public |= {"/", "/docs"}  # only so that a browser without a token gets the form that asks for one
    database, overview, most_shielded = service.database, Overview(service), people.MostShielded(service)
    service.loops.repeat("dashboard", overview.pulse.sample, SAMPLE_SECONDS)
    pages, (views, texts, drawings, explanations, lessons) = APIRouter(), (_taking_turns() for _ in range(5))

    def view(request: Request, name: str, **context: Any) -> str:
        return render(
            name,
            settings=service.settings,
            problems=service.health.problems,
            is_ready=service.ready.is_set(),
            is_generated=bool(fact(database.reader, GENERATED)),
            is_moderator=request.scope["role"] is Role.MODERATOR,
            moderator=request.scope["moderator"],
            now=(now := service.clock()),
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
        db, now = database.reader, service.clock()
        found = queue.search(db, find, before) if find else queue.page(db, show, (before, before_id), now, order)
        if not held:
            older = found.older and urlencode({"before": found.older[0], "before_id": found.older[1]})
        ids, listing = held or found.ids, {"show": show, "order": order, "find": find}
        own = listing | {"before": before, "before_id": before_id}
        context = {
            "lists": {name: (kind.title, queue.count(db, name, now)) for name, kind in queue.LISTS.items()},
            "has_orders": bool(queue.LISTS[show].by_harm) and not find,
            "address": f"#/review?{urlencode(listing)}",
            "cards": queue.cards(db, ids),
            "is_outdated": not set(found.ids) <= set(ids),
            "is_first": before == _LAST_ID,
            "refresh": urlencode(own | {"held": ids, "older": older or ""}, doseq=True),
        }
        return fragment(view(request, "review", older=older, **listing, **context))

    @views.get("/decisions/{decision}")
    def show_decision(request: Request, decision: int) -> Response:
        cases = Cases(database.reader)
        if 0 < decision <= _LAST_ID and (case := cases.get(decision)) and case.ending == Status.ERASED:
            return fragment(view(request, "erased", record=case))
        record, history = cases.existing(decision), cases.history.of(decision)
        return fragment(view(request, "decision", record=record, history=history, most_budget=MOST_BUDGET))

    def flagged_text(request: Request, decision: int, *, explained: bool) -> Response:
        require_moderator(request)
        record, detector = Cases(database.reader).existing(decision), service.detector
        text = passages.squeezed(record.text or "")
        passage = None
        words: list[str] | None = [] if explained else None
        with suppress(Exception):  # a moderator can judge the text without these
            if record.origin == Origin.DETECTOR and passages.is_long(text):
                passage = passages.worst_passage(detector, text, record.language)
            if explained:
                words = detector.explain(passage or text[:_MOST_CHARACTERS])
        shown = {"text": text, "passage": passage, "words": words, "is_long": passages.is_long(text)}
        return fragment(render("text", record=record, most=_MOST_CHARACTERS, detector=detector, **shown))

    @texts.get("/decisions/{decision}/text")
    def show_text(request: Request, decision: int) -> Response:
        return flagged_text(request, decision, explained=False)

    @explanations.get("/decisions/{decision}/words")
    def show_words(request: Request, decision: int) -> Response:
        return flagged_text(request, decision, explained=True)

    @drawings.get("/decisions/{decision}/figures")
    def show_figures(decision: int) -> Response:
        case = Cases(database.reader).existing(decision)
        decided = replace(case.decision, text=None)
        return fragment(render("figures", drawn=case.plan and drawn_apart(draw_decision, decided, case.plan.picture)))

    @drawings.get("/budget")
    def show_budgets(request: Request, feeds: Annotated[float | None, Query(gt=0, le=MOST_BUDGET)] = None) -> Response:
        if not (curve := budgets.recent_curve(database.reader)):
            return fragment(view(request, "budget", curve=None))
        chosen = min(feeds or service.settings.feeds_per_post, curve.largest)
        image = _budget_chart(tuple(curve.feeds), tuple(curve.saved), chosen)
        return fragment(view(request, "budget", curve=curve, image=image, chosen=chosen, most_budget=MOST_BUDGET))

    @views.get("/effect")
    def show_effect(request: Request) -> Response:
        return fragment(view(request, "effect", found=compare(Trials(database.reader).latest())))

    @lessons.post("/adapt")
    def adapt(request: Request, precision: Annotated[float, Query(gt=0, lt=1)] = 0.8) -> Response:
        require_moderator(request)
        return fragment(render("adaptation", result=adapt_to_verdicts(service, precision)))

    @views.get("/shielded")
    def show_most_shielded(request: Request) -> Response:
        return fragment(view(request, "shielded", counts=most_shielded.counts(), most=people.PAGE))

    @views.get("/risk")
    def show_risk(request: Request, start: Annotated[int, Query(ge=0, lt=1 << 31)] = 0) -> Response:
        risk = service.risk
        rows, total = ([], None) if risk is None else (people.risky(service, risk, start), risk.height)
        return fragment(view(request, "risk", rows=rows, total=total, start=start, step=people.PAGE))

    app.add_exception_handler(NotDrawnError, lambda _, error: RefusalError(503, str(error)).response())
    for router in pages, views, texts, drawings, explanations, lessons:
        app.include_router(router, include_in_schema=False)


@lru_cache(4)
def _budget_chart(feeds: tuple[float, ...], saved: tuple[float, ...], chosen: float) -> str:
    """The page is refreshed more often than it changes."""
    return drawn_apart(draw_budgets, np.array(feeds), np.array(saved), chosen)


def _taking_turns() -> APIRouter:
    """Its requests run one at a time, so that many open dashboards take no threads from the platform's requests."""
    lock = asyncio.Lock()

    async def turn() -> AsyncIterator[None]:
        async with lock:
            yield

    return APIRouter(prefix="/dashboard", dependencies=[Depends(turn, scope="function")])
