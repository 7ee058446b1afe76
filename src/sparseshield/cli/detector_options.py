"""Options that commands which read posts share."""

from typing import Annotated

import typer

from sparseshield.cli.job_options import shared_option
from sparseshield.jobs.options import OPTIONS

DetectorName = Annotated[
    str, typer.Option("--detector", metavar=OPTIONS["detector"].metavar, help=OPTIONS["detector"].help)
]
Threshold = Annotated[float | None, shared_option("threshold")]
ReviewThreshold = Annotated[
    float | None,
    typer.Option(
        help="Suspect a post, for a person to review, from this hate score on.  [default: the detector's own]"
    ),
]
TextColumn = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Read the posts' text from this column.  [default: text, tweet, body or the like]"
    ),
]


def unscored_lines(count: int, *, may_be_unanswered: bool = False) -> list[str]:
    """Return a line about the posts that have no score, or no line if all have one."""
    if not count:
        return []
    first_cause = "with no answer from the endpoint, " if may_be_unanswered else ""
    return [f"Unscored: {count:,}, {first_cause}with no text or in a language the detector does not read."]
