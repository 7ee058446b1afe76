"""`users nominate`: which users to annotate."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseshield import __version__
from sparseshield.detect import Detector
from sparseshield.detect.bare_names import without_bare_names
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.errors import InputError
from sparseshield.graph.network import Floats
from sparseshield.outputs import check_folder
from sparseshield.posts import ReadLog
from sparseshield.posts.own_scores import source_of_scores
from sparseshield.posts.read.archives import Paths
from sparseshield.results import Result
from sparseshield.tables import write_table
from sparseshield.users.annotation.sheets import VOTE_FORM, blank_sheet
from sparseshield.users.lexicon import Lexicon, LexiconSource, read_lexicon
from sparseshield.users.options import UserList, at_least
from sparseshield.users.timelines import LATEST_POSTS, Timelines, open_timelines

SHEET_FILES, BELIEFS_FILE = ("sheet.xlsx", "sheet.csv"), "beliefs.csv"
STRATA = ("0 to 0.25", "0.25 to 0.5", "0.5 to 0.75", "0.75 to 1")
_MOST_STEPS, _MOST_SHOWN = 1000, 1000


@dataclass(frozen=True, eq=False)
class Nomination(Result):
    """Give annotators the `sheet`, and keep the beliefs from them."""

    sheet: pl.DataFrame = field(repr=False)
    _beliefs: pl.DataFrame = field(repr=False)
    user_count: int
    edge_count: int
    believer_count: int  # users whose initial belief is 1
    nominated_count: int
    settings: dict[str, Any] = field(repr=False)
    log: ReadLog = field(repr=False)

    def to_polars(self) -> pl.DataFrame:
        """Everyone's `initial` belief, `belief`, `stratum`, `chance` of being drawn, and whether `nominated`."""
        return self._beliefs

    def strata(self) -> pl.DataFrame:
        """How many users each stratum has, how many of them have a post to read, and how many were drawn."""
        counts = {
            "user_count": pl.len(),
            "eligible_count": (pl.col.chance > 0).sum(),
            "nominated_count": pl.col.nominated.sum(),
        }
        every = pl.DataFrame({"stratum": range(1, len(STRATA) + 1), "belief": STRATA})
        return (
            every.join(self._beliefs.group_by("stratum").agg(**counts), on="stratum", how="left")
            .fill_null(0)
            .sort("stratum")
        )

    def to_dict(self) -> dict[str, Any]:
        counts = {name: value for name, value in vars(self).items() if name.endswith("_count")}
        more = {"strata": self.strata().to_dicts(), "read": self.log.to_dict(), "version": __version__}
        return counts | self.settings | more

    def _caption(self) -> str:
        return f"{self.nominated_count:,} of {self.user_count:,} users are nominated."

    def _preview(self) -> pl.DataFrame:
        return self.strata()


def nominate(
    archives: Paths,
    *,
    lexicon: LexiconSource | None = None,
    detector: DetectorSource = None,
    min_flagged: float = 0.05,
    steps: int = 2,
    per_stratum: int = 1500,
    shown: int = 20,
    posts: int = LATEST_POSTS,
    users: UserList | None = None,
    columns: Mapping[str, str] | None = None,
    out: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Nomination:
    """Spread belief from the users who write hate to those who repost them, and draw users from four strata of it.

    A user starts at 1 if one of their own posts has a term of the `lexicon`. Without a lexicon, they do if the
    detector flags at least the share `min_flagged` of their own posts. With `columns={"hate": NAME}`, your own scores
    or labels flag them instead. The sheet has each user's `shown` latest posts.
    """
    steps, seed = at_least(0, steps, "the steps"), at_least(0, seed, "the seed")
    per_stratum, shown = at_least(1, per_stratum, "the users for each stratum"), at_least(0, shown, "the posts shown")
    if steps > _MOST_STEPS or shown > _MOST_SHOWN:
        raise InputError(f"take at most {_MOST_STEPS:,} steps, and show at most {_MOST_SHOWN:,} posts")
    if not 0 <= min_flagged <= 1:
        raise InputError(f"the share of flagged posts must be between 0 and 1, not {min_flagged}")
    if lexicon is not None and detector is not None:
        raise InputError("give a lexicon or a detector, not both")
    if lexicon is not None and (columns or {}).get("hate"):
        raise InputError("give a lexicon or your own scores, not both")
    check_folder(out)
    for name in () if out is None else SHEET_FILES:
        VOTE_FORM.protect(Path(out or "", name))
    judge = load_detector(detector) if lexicon is None else read_lexicon(lexicon)
    random = np.random.default_rng(seed)
    with open_timelines(archives, posts=posts, users=users, columns=columns) as timelines:
        if not timelines.text_count:
            raise InputError("the archive has no text, so there is nothing to search or to annotate")
        initial = _initial_beliefs(timelines, judge, min_flagged, threads)
        beliefs = _drawn(timelines, initial, diffuse(timelines.reposts.matrix, initial, steps), per_stratum, random)
        sheet = _sheet(timelines, random.permutation(beliefs["nominated"].arg_true().to_numpy()), shown)
    if not initial.any():
        logging.getLogger(__name__).warning("nobody starts with a belief of 1, so this is a plain random sample")
    if out is not None:
        for name in SHEET_FILES:
            VOTE_FORM.write(sheet, Path(out, name))
        write_table(beliefs, Path(out, BELIEFS_FILE), private=True)
    source = "lexicon" if isinstance(judge, Lexicon) else _source_of_scores(timelines, judge)
    settings = {"initial_belief": source, "steps": steps, "per_stratum": per_stratum, "posts": posts, "seed": seed}
    counts = len(initial), timelines.reposts.edge_count, int(initial.sum()), sheet.height
    return Nomination(sheet, beliefs, *counts, settings, timelines.log)


def diffuse(reposts: csr_array, beliefs: Floats, steps: int) -> Floats:
    """DeGroot's rule: each step, a user takes the mean of their own belief and those of the users whom they repost.

    >>> diffuse(csr_array([[0, 0], [1, 0]]), np.array([1.0, 0.0]), 2).tolist()
    [1.0, 0.75]
    """
    sizes = 1 + np.diff(reposts.indptr)
    for _ in range(steps):
        beliefs = (beliefs + reposts @ beliefs) / sizes
    return beliefs


def _initial_beliefs(
    timelines: Timelines, judge: Lexicon | Detector, min_flagged: float, threads: int | None
) -> Floats:
    own = timelines.entries.filter(pl.col.kind != "repost")
    given = pl.lit(None) if isinstance(judge, Lexicon) else pl.col.own_hate >= judge.threshold
    own = own.select("user", "text", given=given.cast(pl.Float64))
    found = np.zeros(timelines.text_count)
    for numbers, texts in timelines.texts("Searching posts", own.filter(pl.col.given.is_null())["text"]):
        if isinstance(judge, Lexicon):
            found[numbers] = judge.finds(texts).to_numpy()
        else:
            scores = judge.score(texts, threads=threads)
            found[numbers] = np.where(scores.unscored, np.nan, scores.flagged)
    judged = own.select("user", found=pl.col.given.fill_null(pl.Series(found, nan_to_null=True).gather(own["text"])))
    shares = judged.group_by("user").agg(pl.col.found.mean())
    believers = shares.filter(pl.col.found > 0, pl.col.found >= (0 if isinstance(judge, Lexicon) else min_flagged))
    initial = np.zeros(len(timelines.users))
    initial[believers["user"].to_numpy()] = 1
    return initial


def _source_of_scores(timelines: Timelines, detector: Detector) -> str:
    posts = timelines.entries.filter(pl.col.kind != "repost")
    other_count = posts.drop_nulls("text")["own_hate"].null_count()
    return source_of_scores(posts["own_hate"].count(), other_count, detector.name).removeprefix("the ")


def _drawn(
    timelines: Timelines, initial: Floats, beliefs: Floats, per_stratum: int, random: np.random.Generator
) -> pl.DataFrame:
    """Only a user with a post to read can be drawn."""
    beliefs = beliefs.round(12)  # a belief of exactly a quarter must not fall short of it
    strata = np.minimum(beliefs * len(STRATA), len(STRATA) - 1).astype(np.int64)
    readable = timelines.entries.drop_nulls("text")["user"].unique().sort().to_numpy()
    chances, nominated = np.zeros(len(beliefs)), np.zeros(len(beliefs), np.bool_)
    for stratum in np.unique(strata[readable]):
        members = readable[strata[readable] == stratum]
        chances[members] = min(1, per_stratum / len(members))
        nominated[random.permutation(members)[:per_stratum]] = True
    columns = {"initial": initial, "belief": beliefs, "stratum": strata + 1, "chance": chances, "nominated": nominated}
    return timelines.users.to_frame().with_columns(**columns)


def _sheet(timelines: Timelines, order: NDArray[np.integer], shown: int) -> pl.DataFrame:
    """The latest posts, and never those that matched, which would give the stratum away."""
    rows = pl.DataFrame({"user": timelines.users.gather(order), "place": pl.Series(order, dtype=pl.UInt32)})
    entries = timelines.entries.drop_nulls("text").filter(pl.col.user.is_in(rows["place"].implode()))
    entries = entries.filter(pl.int_range(pl.len()).over("user") < shown)
    texts: dict[int, str] = {}
    for numbers, batch in timelines.texts("Filling the sheet", entries["text"]):
        texts.update(zip(numbers.tolist(), batch, strict=True))
    mark = pl.when(pl.col.kind == "post").then(pl.lit("")).otherwise("[" + pl.col.kind.cast(pl.String) + "] ")
    cells = pl.Series([texts[number] for number in entries["text"]], dtype=pl.String)
    posts = entries.select(place="user", posts=mark + without_bare_names(cells)).group_by("place").agg("posts")
    rows = rows.join(timelines.profiles.select("user", "handle"), on="user", how="left", maintain_order="left")
    rows = rows.join(posts, on="place", how="left", maintain_order="left")
    width = int(posts["posts"].list.len().to_numpy().max(initial=0))
    columns = {f"post_{at + 1}": pl.col.posts.list.get(at, null_on_oob=True) for at in range(width)}
    return blank_sheet(rows.select("user", *["handle"] * rows["handle"].is_not_null().any(), **columns))
