"""Flags from people: readers' reports, and moderators' own."""

from typing import Annotated

from fastapi import FastAPI, Request, Response
from msgspec import Meta, Struct

from sparseshield.engine.history import Report
from sparseshield.service.core import Service
from sparseshield.service.http import answers
from sparseshield.service.http.bodies import documented, read_body
from sparseshield.service.http.responses import RefusalError, json_response
from sparseshield.tables.tidying import PADDING

MAX_NOTE = 2000
_Id = Annotated[str, Meta(max_length=1000, pattern=r"^[^\x00]*$")] | int
_Text = Annotated[str, Meta(max_length=200_000)]
Note = Annotated[str, Meta(max_length=MAX_NOTE)]


class Flag(Struct):
    post: _Id
    reason: Note | None = None
    text: Annotated[_Text | None, Meta(description="For the moderator: an unflagged post's is not kept.")] = None
    author: Annotated[_Id | None, Meta(description="Used if no event has told of the post.")] = None
    parent: Annotated[_Id | None, Meta(description="The post that it answers, for the moderator's link.")] = None


def add_routes(app: FastAPI, service: Service) -> None:
    @app.post("/v1/flags", tags=["Decisions"], openapi_extra=documented(Flag, answers.DECISION))
    def flag_post(request: Request) -> Response:
        """With the platform's token, a reader's report: it changes no feed. With a moderator's, a confirmed flag."""
        flag = read_body(request, Flag)
        post = _tidied(flag.post)
        if not post:
            raise RefusalError(400, "give the id of the post")
        report = Report(
            post,
            reason=flag.reason,
            text=flag.text,
            author=_tidied(flag.author),
            moderator=request.scope["moderator"],
            parent=_tidied(flag.parent),
        )
        case = service.report(report)
        return json_response(case.to_dict(service.clock(), for_moderator=bool(report.moderator)))


def _tidied(name: str | int | None) -> str | None:
    """Strip an id as those in events are stripped, so that the two match."""
    return None if name is None else str(name).strip(PADDING)
