"""`users nominate`: choosing the users to annotate."""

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

SHEET_FILES = ("sheet.xlsx", "sheet.csv")
BELIEFS_FILE = "beliefs.csv"
STRATA = ("0 to 0.25", "0.25 to 0.5", "0.5 to 0.75", "0.75 to 1")
_MAX_STEPS = 1000
_MAX_SHOWN = 1000
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Nomination(Result):
    """The users to annotate. Give annotators the `sheet`, and keep the beliefs from them."""

    sheet: pl.DataFrame = field(repr=False)
    _beliefs: pl.DataFrame = field(repr=False)
    user_count: int
    edge_count: int
    believer_count: int  # users whose initial belief is 1
    nominated_count: int
    settings: dict[str, Any] = field(repr=False)
    log: ReadLog = field(repr=False)

    def to_polars(self) -> pl.DataFrame:
        """Return everyone's `initial` belief, `belief`, `stratum`, `chance` of being drawn, and whether `nominated`."""
        return self._beliefs

    def strata(self) -> pl.DataFrame:
        """Count the users in each stratum, those of them who have a post to read, and those who were drawn."""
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
    """Choose users to annotate, so that hateful ones are common enough among them to be studied.

    Users who write hate start with a belief of 1, and the others with 0. Belief then spreads to those who repost them,
    and users are drawn from four strata of it. The archives are read once, and most of the time goes into searching or
    scoring each user's latest posts.

    Args:
        archives: Files, folders or globs of posts.
        lexicon: Terms, or a file of them. A user starts at 1 if one of their own posts has a term.
        detector: What flags the posts where there is no lexicon; by default, the default detector.
        min_flagged: Without a lexicon, a user starts at 1 if at least this share of their own posts is flagged.
        steps: How many times each user's belief is averaged with those of the users whom they repost.
        per_stratum: The most users to draw from each stratum.
        shown: How many of a user's latest posts the sheet shows.
        posts: How many of each user's latest posts and reposts count.
        users: Ids, a file of them, or a sample, to study only those users.
        columns: Your table's column for each role. With `{"hate": NAME}`, your own scores or labels flag the posts.
        out: A folder for `sheet.xlsx`, `sheet.csv` and `beliefs.csv`.
        seed: The random seed of the draw and of the sheet's order.
        threads: The number of threads for the detector, by default one for each core.

    Returns:
        The sheet for the annotators, and everyone's belief, stratum and chance of being drawn.

    Examples:
        >>> import sparseshield as ss
        >>> nomination = ss.users.nominate("archive/", lexicon="terms.txt", out="study")  # doctest: +SKIP
        >>> nomination.strata()  # doctest: +SKIP
    """
    steps = at_least(0, steps, "the steps")
    seed = at_least(0, seed, "the seed")
    per_stratum = at_least(1, per_stratum, "the users for each stratum")
    shown = at_least(0, shown, "the posts shown")
    if steps > _MAX_STEPS or shown > _MAX_SHOWN:
        raise InputError(f"take at most {_MAX_STEPS:,} steps, and show at most {_MAX_SHOWN:,} posts")
    if not 0 <= min_flagged <= 1:
        raise InputError(f"the share of flagged posts must be between 0 and 1, not {min_flagged}")
    if lexicon is not None and detector is not None:
        raise InputError("give a lexicon or a detector, not both")
    if lexicon is not None and (columns or {}).get("hate"):
        raise InputError("give a lexicon or your own scores, not both")
    check_folder(out)
    if out is not None:
        for name in SHEET_FILES:
            VOTE_FORM.protect(Path(out, name))
    flagger = load_detector(detector) if lexicon is None else read_lexicon(lexicon)
    random = np.random.default_rng(seed)
    with open_timelines(archives, posts=posts, users=users, columns=columns) as timelines:
        if not timelines.text_count:
            raise InputError("the archive has no text, so there is nothing to search or to annotate")
        if isinstance(flagger, Lexicon):
            initial = _beliefs_by_lexicon(timelines, flagger)
            source = "lexicon"
        else:
            initial = _beliefs_by_detector(timelines, flagger, min_flagged, threads)
            source = _source_of_scores(timelines, flagger)
        beliefs = _draw(timelines, initial, diffuse(timelines.reposts.matrix, initial, steps), per_stratum, random)
        sheet = _sheet(timelines, random.permutation(beliefs["nominated"].arg_true().to_numpy()), shown)
    if not initial.any():
        _log.warning("nobody starts with a belief of 1, so this is a plain random sample")
    if out is not None:
        for name in SHEET_FILES:
            VOTE_FORM.write(sheet, Path(out, name))
        write_table(beliefs, Path(out, BELIEFS_FILE), private=True)
    return Nomination(
        sheet,
        beliefs,
        user_count=len(initial),
        edge_count=timelines.reposts.edge_count,
        believer_count=int(initial.sum()),
        nominated_count=sheet.height,
        settings={"initial_belief": source, "steps": steps, "per_stratum": per_stratum, "posts": posts, "seed": seed},
        log=timelines.log,
    )


def diffuse(reposts: csr_array, beliefs: Floats, steps: int) -> Floats:
    """Apply DeGroot's rule: in each step, a user's belief is averaged with those of the users whom they repost.

    >>> diffuse(csr_array([[0, 0], [1, 0]]), np.array([1.0, 0.0]), 2).tolist()
    [1.0, 0.75]
    """
    sizes = 1 + np.diff(reposts.indptr)
    for _ in range(steps):
        beliefs = (beliefs + reposts @ beliefs) / sizes
    return beliefs


def _own_posts(timelines: Timelines) -> pl.DataFrame:
    return timelines.entries.filter(pl.col.kind != "repost")


def _beliefs_by_lexicon(timelines: Timelines, lexicon: Lexicon) -> Floats:
    posts = _own_posts(timelines)
    has_term = np.zeros(timelines.text_count, np.bool_)
    for numbers, texts in timelines.texts("Searching posts", posts["text"]):
        has_term[numbers] = lexicon.finds(texts).to_numpy()
    return _ones_at(posts.filter(pl.Series(has_term).gather(posts["text"]))["user"], timelines)


def _beliefs_by_detector(timelines: Timelines, detector: Detector, min_flagged: float, threads: int | None) -> Floats:
    """A post's own score counts in place of the detector's. A post that neither scores is left out of the share."""
    posts = _own_posts(timelines)
    flags = np.zeros(timelines.text_count)
    for numbers, texts in timelines.texts("Searching posts", posts.filter(pl.col.own_hate.is_null())["text"]):
        scores = detector.score(texts, threads=threads)
        flags[numbers] = np.where(scores.unscored, np.nan, scores.flagged)
    by_detector = pl.Series(flags, nan_to_null=True).gather(posts["text"])
    by_own_score = (pl.col.own_hate >= detector.threshold).cast(pl.Float64)
    shares = posts.select("user", share=by_own_score.fill_null(by_detector)).group_by("user").mean()
    return _ones_at(shares.filter(pl.col.share > 0, pl.col.share >= min_flagged)["user"], timelines)


def _ones_at(users: pl.Series, timelines: Timelines) -> Floats:
    beliefs = np.zeros(len(timelines.users))
    beliefs[users.to_numpy()] = 1
    return beliefs


def _source_of_scores(timelines: Timelines, detector: Detector) -> str:
    posts = _own_posts(timelines)
    other_count = posts.drop_nulls("text")["own_hate"].null_count()
    return source_of_scores(posts["own_hate"].count(), other_count, detector.name).removeprefix("the ")


def _draw(
    timelines: Timelines, initial: Floats, beliefs: Floats, per_stratum: int, random: np.random.Generator
) -> pl.DataFrame:
    """Draw from each stratum, and return the table of beliefs. Only a user with a post to read can be drawn."""
    beliefs = beliefs.round(12)  # a belief of exactly a quarter must not fall short of it
    strata = np.minimum(beliefs * len(STRATA), len(STRATA) - 1).astype(np.int64)
    readable = timelines.entries.drop_nulls("text")["user"].unique().sort().to_numpy()
    chances = np.zeros(len(beliefs))
    nominated = np.zeros(len(beliefs), np.bool_)
    for stratum in np.unique(strata[readable]):
        members = readable[strata[readable] == stratum]
        chances[members] = min(1, per_stratum / len(members))
        nominated[random.permutation(members)[:per_stratum]] = True
    columns = {"initial": initial, "belief": beliefs, "stratum": strata + 1, "chance": chances, "nominated": nominated}
    return timelines.users.to_frame().with_columns(**columns)


def _sheet(timelines: Timelines, order: NDArray[np.integer], shown: int) -> pl.DataFrame:
    """Show these users' latest posts. Choosing the posts that matched would give the stratum away."""
    rows = pl.DataFrame({"user": timelines.users.gather(order), "index": pl.Series(order, dtype=pl.UInt32)})
    entries = timelines.entries.drop_nulls("text").filter(pl.col.user.is_in(rows["index"].implode()))
    entries = entries.filter(pl.int_range(pl.len()).over("user") < shown)
    texts: dict[int, str] = {}
    for numbers, batch in timelines.texts("Filling the sheet", entries["text"]):
        texts.update(zip(numbers.tolist(), batch, strict=True))
    prefix = pl.when(pl.col.kind == "post").then(pl.lit("")).otherwise("[" + pl.col.kind.cast(pl.String) + "] ")
    cells = pl.Series([texts[number] for number in entries["text"]], dtype=pl.String)
    posts = entries.select(index="user", posts=prefix + without_bare_names(cells)).group_by("index").agg("posts")
    rows = rows.join(timelines.profiles.select("user", "handle"), on="user", how="left", maintain_order="left")
    rows = rows.join(posts, on="index", how="left", maintain_order="left")
    width = int(posts["posts"].list.len().to_numpy().max(initial=0))
    post_columns = {f"post_{index + 1}": pl.col.posts.list.get(index, null_on_oob=True) for index in range(width)}
    names = ["user", "handle"] if rows["handle"].count() else ["user"]
    return blank_sheet(rows.select(*names, **post_columns))
