"""Reading the ledger, and judging its flags."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from msgspec import Meta, Struct

from sparseshield.engine.case import Verdict
from sparseshield.engine.history import Judgement
from sparseshield.engine.holdout import compare
from sparseshield.engine.reasons import reasons
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.trials import Trials
from sparseshield.service.core import Service
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented, read_optional_body
from sparseshield.service.http.flags import Note
from sparseshield.service.http.guard import is_moderator, require_moderator
from sparseshield.service.http.responses import json_response
from sparseshield.service.settings import MAX_BUDGET

MAX_PAGE = 1000


class VerdictBody(Struct):
    note: Note | None = None
    seen: Annotated[str | None, Meta(description="The decision's `stamp`. If it has changed, you get a 409.")] = None


class AppealBody(Struct):
    reason: Note | None = None


def add_routes(app: FastAPI, service: Service) -> None:
    database = service.database

    @app.get("/v1/decisions", tags=["Decisions"], openapi_extra=documented(answer=answers.DECISIONS))
    def list_decisions(
        request: Request,
        after: Annotated[int, Query(ge=0, lt=1 << 63, description="The `next` of the last page.")] = 0,
        limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
        post: Annotated[str | None, Query(description="Only the decision about this post.")] = None,
        author: Annotated[str | None, Query(description="Only those about this user's posts.")] = None,
    ) -> Response:
        """Without their text, in the order of their last change. A decision that changes comes again."""
        page = Cases(database.reader).changed_after(after, limit, post, author)
        now = service.clock()
        decisions = [case.to_dict(now, for_moderator=is_moderator(request)) for case in page]
        return json_response({"decisions": decisions, "next": page[-1].revision if page else after})

    @app.get("/v1/decisions/{decision}", tags=["Decisions"], openapi_extra=documented(answer=answers.DETAILED_DECISION))
    def read_decision(request: Request, decision: int) -> Response:
        """With `reasons` for its users. A moderator also gets the `text`, the `words` behind it, and the `history`."""
        cases = Cases(database.reader)
        case = cases.existing(decision)
        for_moderator = is_moderator(request)
        answer = case.to_dict(service.clock(), text=for_moderator, for_moderator=for_moderator)
        answer["reasons"] = [reason._asdict() for reason in reasons(case.plan)] if case.plan else []
        if for_moderator:
            answer["words"] = service.detector.explain(case.text) if case.text else []
            answer["history"] = [entry.to_dict() for entry in cases.history.of(decision)]
        return json_response(answer)

    @app.get("/v1/decisions/{decision}/what-if", tags=["Decisions"], openapi_extra=documented(answer=answers.WHAT_IF))
    def what_if(decision: int, budget: Annotated[int, Query(ge=0, le=MAX_BUDGET)]) -> Response:
        """What another budget would save on today's graph, if the post's sources had all shown it just now."""
        return json_response(service.driver.what_if(decision, budget)._asdict())

    @app.get("/v1/holdout", tags=["Decisions"], openapi_extra=documented(answer=answers.HOLDOUT))
    def read_holdout() -> Response:
        """Real later engagement with shields and without, among the posts that the `holdout` drew lots for."""
        return json_response(compare(Trials(database.reader).latest()).to_dict())

    @app.post(
        "/v1/decisions/{decision}/appeal",
        tags=["Decisions"],
        openapi_extra=documented(AppealBody, answers.DECISION, is_optional=True),
    )
    def appeal(request: Request, decision: int) -> Response:
        """The author objects. The post returns to the queue, for a moderator other than the one who confirmed it."""
        case = service.driver.appeal(decision, read_optional_body(request, AppealBody).reason)
        return json_response(case.to_dict(service.clock()))

    def judged(request: Request, decision: int, verdict: Verdict) -> Response:
        require_moderator(request)
        body = read_optional_body(request, VerdictBody)
        judgement = Judgement(verdict, request.scope["moderator"], body.note, body.seen)
        return json_response(service.driver.judge(decision, judgement).to_dict(service.clock(), for_moderator=True))

    as_verdict = documented(VerdictBody, answers.DECISION, is_optional=True)

    @app.post("/v1/decisions/{decision}/confirm", tags=["Decisions"], openapi_extra=as_verdict)
    def confirm(request: Request, decision: int) -> Response:
        """For moderators: the flag is right. This also undoes a reversal."""
        return judged(request, decision, Verdict.CONFIRMED)

    @app.post("/v1/decisions/{decision}/reverse", tags=["Decisions"], openapi_extra=as_verdict)
    def reverse(request: Request, decision: int) -> Response:
        """For moderators: the flag is wrong. The post ranks as usual for everyone, at once."""
        return judged(request, decision, Verdict.REVERSED)
