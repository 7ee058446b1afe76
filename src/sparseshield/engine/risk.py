"""The ranked list of `users rank`, which the dashboard shows and a preventive `min-spread` draws its sources by."""

from pathlib import Path

import polars as pl

from sparseshield import pseudonyms
from sparseshield.tables import read_table, to_ids, to_numbers


def read_risk(path: Path) -> pl.DataFrame:
    """Read the columns `user`, `risk` and `reasons`, and put the highest risk first."""
    table = read_table(path, names=["user", "risk", "reasons"])
    hint = "`users rank --out` writes such a table"
    user = table.require(["user"], hint)
    risk = table.require(["risk"], hint)
    reasons = table.find(["reasons"])
    risks = to_numbers(table, risk)
    table.reject(~risks.is_between(0, 1).fill_null(False), risk, "is not a risk from 0 to 1")
    ranked = pl.DataFrame({"user": pseudonyms.of_users(to_ids(table, user)), "risk": risks})
    ranked = ranked.with_columns(reasons=table.frame[reasons] if reasons else pl.lit(None, pl.String))
    return ranked.sort("risk", descending=True, maintain_order=True)
