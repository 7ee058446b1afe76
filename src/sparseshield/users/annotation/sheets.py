"""The sheets on which annotators vote."""

import polars as pl

from sparseshield.tables.forms import Form

ID_PREFIX = "id:"  # a spreadsheet rounds a long number, and turns "mar-1" into a date
VOTE_FORM = Form(
    title="Accounts",
    answer="vote",
    choices=("hateful", "normal", "unsure"),
    widths={"user": 24, "vote": 11, "handle": 24},
    instructions=(
        "Each row is one account, with its latest posts from left to right.",
        "Does the account endorse content that humiliates, belittles or insults a group of people, "
        "or support the narratives of hate groups?",
        "In the column vote, write hateful if it does, and normal if it does not. If you cannot tell, write unsure.",
        "Judge the account as a whole. To quote or report hate is not to endorse it.",
        "Work alone, leave the column user as it is, and save the file under a name of your own.",
        "Some posts are disturbing. Take breaks, and stop when you need to.",
    ),
)


def blank_sheet(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a sheet with `user`, an empty `vote`, and the rows' other columns."""
    return rows.select(
        (ID_PREFIX + pl.col.user).alias("user"), pl.lit(None, pl.String).alias("vote"), pl.exclude("user")
    )
