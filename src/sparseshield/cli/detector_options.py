"""Options that commands which read posts share."""

from typing import Annotated

import typer

DetectorName = Annotated[
    str,
    typer.Option(
        "--detector",
        metavar="NAME|DIR",
        help="default, compact, a trained detector's folder, or a Hugging Face classifier.",
    ),
]
Threshold = Annotated[float | None, typer.Option(help="Flag from this hate score on.  [default: the detector's own]")]
TextColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of posts.  [default: text, tweet, body or the like]")
]


def unscored_lines(count: int) -> list[str]:
    return [f"Unscored: {count:,}, with no text or in a language the detector does not read."] if count else []
