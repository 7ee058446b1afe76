"""Joining batches into one account of what happened, whatever order they came in."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.dating import without_false_dates
from sparseshield.posts.log import TABLE_OF_POSTS, ReadLog
from sparseshield.tables import shown

_IDENTITY = ["id", "kind", "source", "target", "post"]  # of an interaction
_UNRESOLVED = {"repost": "reposts of", "quote": "quotes of", "reply": "replies to", "like": "likes of"}


def merge(batches: Iterable[PostBatch], *, log: ReadLog | None = None, keep_removed: bool = False) -> PostBatch:
    """One batch, sorted by time (undated rows first), in which each post and interaction stands once.

    The latest edit of a post wins, and brings along any columns that the caller added. An interaction that names
    only a post gets that post's author, or is dropped and counted. Whatever was deleted is left out; with
    `keep_removed` it stays, without text, and both frames get a `removed` time that is null for all other rows.
    Other people's reposts of a deleted post stay, since they did happen.
    """
    log = log or ReadLog()
    posts, interactions, removals = _concatenate(batches)
    row_count = posts.height + interactions.height
    posts, interactions = without_false_dates(posts, interactions, log)
    posts, removals = _revive(posts, removals)
    posts = _latest_versions(posts, log)
    posts = posts[_time_order(posts, ["id"])]

    interactions = _resolve(interactions, posts)
    kept = _first_copies(interactions)
    log.repeated_count += row_count - posts.height - int(kept.sum())
    unknown = interactions["source"].is_null().to_numpy()
    for kind, count in interactions["kind"].filter(kept & unknown).value_counts().sort("kind").iter_rows():
        log.unresolved[f"{_UNRESOLVED.get(kind, 'mentions in')} a post whose author is unknown"] += count
    kept &= ~unknown

    posts = _mark_removed(posts, removals, ["author"]).with_columns(text=pl.when(pl.col.removed.is_null()).then("text"))
    interactions = _mark_removed(interactions, removals, ["source", "target"])
    removed = interactions["removed"].is_not_null().to_numpy()
    _count_removals(posts.filter(pl.col.removed.is_not_null()), interactions.filter(kept & removed), removals, log)
    if not keep_removed:
        posts, interactions = posts.filter(pl.col.removed.is_null()).drop("removed"), interactions.drop("removed")
        kept &= ~removed

    order = _time_order(interactions, [*_IDENTITY, "via"])
    order = order[kept[order]]
    columns = interactions.get_columns()
    del interactions  # each column is freed as soon as its sorted copy is made
    return PostBatch(posts, pl.DataFrame([columns.pop(0).gather(order) for _ in range(len(columns))]), removals)


def _concatenate(batches: Iterable[PostBatch]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat([frame for frame in frames if frame.height] or frames[:1], how="diagonal", rechunk=False)

    every = list(batches) or [PostBatch()]
    # A caller may add its columns to empty batches only, or to all but those.
    widest = max((batch.posts for batch in every), key=lambda posts: posts.width)
    posts = pl.concat([widest.clear(), stacked([batch.posts for batch in every])], how="diagonal_relaxed")
    removals = stacked([batch.removals for batch in every]).unique().sort("time", "id", "account")
    return posts, stacked([batch.interactions for batch in every]), removals


def _revive(posts: pl.DataFrame, removals: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Some Bluesky clients edit a post by deleting it and creating it again at the same address."""
    if removals.is_empty() or posts["seen"].null_count() == posts.height:
        return posts, removals
    last = removals.group_by("id").agg(removed=pl.col.time.max())
    again = posts.select("id", "seen").join(last, on="id", how="left", maintain_order="left")
    revived = (again["seen"] > again["removed"]).fill_null(False)
    posts = posts.with_columns(edited=pl.when(revived).then("seen").otherwise("edited"))
    return posts, removals.join(again.filter(revived), on="id", how="anti", maintain_order="left")


def _shares_id(frame: pl.DataFrame) -> NDArray[np.bool_]:
    """Every row whose id comes more than once, and very rarely another. Sorting is leaner than a hash table."""
    hashes = frame["id"].hash().to_numpy()
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return np.zeros(len(hashes), bool)
    return pl.Series(hashes).is_in(pl.Series(repeated).implode()).to_numpy()


def _latest_versions(posts: pl.DataFrame, log: ReadLog) -> pl.DataFrame:
    repeated = _shares_id(posts)
    if not repeated.any():
        return posts
    copies = posts.filter(repeated)
    _check_shared_ids(copies, log)
    # Among copies of one version, the fullest text wins: an embedded copy may be cut or blanked.
    # Categories are spelled out, since their numbers depend on which file was read first.
    cells = [pl.col(name).cast(pl.String if kind == pl.Categorical else kind) for name, kind in copies.schema.items()]
    rank = [pl.coalesce("edited", "seen"), pl.col.text.str.len_bytes(), pl.struct(cells).hash()]
    latest = (
        copies.sort(rank, descending=True, nulls_last=True)
        .with_columns(pl.col("time", "seen").min().over("id"))
        .unique("id", keep="first")
    )
    return pl.concat([posts.filter(~repeated), latest])


def _check_shared_ids(copies: pl.DataFrame, log: ReadLog) -> None:
    """Two authors at one time are an account that was renamed. Otherwise one post would silently replace another."""
    clashes = (pl.col.author.n_unique() > 1) & (pl.col.time.drop_nulls().n_unique() != 1)
    shared = copies.select("id", "author", "time").filter(clashes.over("id"))
    if not any(file.format == TABLE_OF_POSTS for file in log.files):  # on a platform this is rare damage
        log.unresolved["ids that posts by several authors share"] += shared["id"].n_unique()
    elif shared.height:
        post = shared["id"][0]  # a hash, in a compact batch
        first, second = shared.filter(pl.col.id == pl.col.id.first())["author"].unique(maintain_order=True)[:2]
        raise InputError(
            f"posts by {shown(first)} and {shown(second)} have the same id{f' {shown(post)}' * isinstance(post, str)}; "
            "give each post an id of its own, across all files, or name the right column with --column id=NAME",
            file=log.files[0].name if len(log.files) == 1 else None,
        )


def _resolve(interactions: pl.DataFrame, posts: pl.DataFrame) -> pl.DataFrame:
    """Take what an interaction leaves out from the post that it names."""
    known = posts.select(post="id", author="author", post_language="language")
    named = interactions.select("post").join(known, on="post", how="left", maintain_order="left")
    author, is_reply = named["author"], pl.col.kind == "reply"
    return interactions.with_columns(
        # In a chain of self-replies, Mastodon goes on naming whoever was answered first.
        source=pl.when(is_reply).then(pl.coalesce(author, "source")).otherwise(pl.coalesce("source", author)),
        language=pl.when(pl.col.kind.is_in(["repost", "like"]), pl.col.language.is_null())
        .then(named["post_language"])
        .otherwise("language"),
        passes_on=pl.col.passes_on.fill_null((pl.col.kind != "repost").all()),  # a plain table's replies
    )


def _first_copies(interactions: pl.DataFrame) -> NDArray[np.bool_]:
    """Which rows to keep. Rows without an id are all kept: nothing shows that they are repeats."""
    repeated = _shares_id(interactions) & interactions["id"].is_not_null().to_numpy()
    kept = ~repeated
    copies = interactions.filter(repeated).with_columns(row=np.flatnonzero(repeated))
    kept[copies.sort("time", "via", "language", nulls_last=True).unique(_IDENTITY, keep="first")["row"]] = True
    return kept


def _mark_removed(frame: pl.DataFrame, removals: pl.DataFrame, users: list[str]) -> pl.DataFrame:
    """Add `removed`. It is never before the row's own time, which also stands in for an undated removal."""
    times = [pl.lit(None, pl.Int64)]
    for key, column in [("id", "id"), *(("account", user) for user in users)]:
        first = removals.drop_nulls(key).group_by(key).agg(pl.col.time.min().fill_null(0))
        if first.height:
            joined = frame.select(column).join(first, left_on=column, right_on=key, how="left", maintain_order="left")
            times.append(pl.lit(joined["time"]))
    if len(times) == 1:
        return frame.with_columns(removed=times[0])
    removed = pl.min_horizontal(times[1:])
    return frame.with_columns(removed=pl.when(removed < pl.col.time).then("time").otherwise(removed))


def _count_removals(posts: pl.DataFrame, interactions: pl.DataFrame, removals: pl.DataFrame, log: ReadLog) -> None:
    log.deleted["posts"] += posts.height
    log.deleted["interactions"] += interactions.height
    log.deleted["accounts"] += removals["account"].drop_nulls().n_unique()
    if len(named := removals["id"].drop_nulls().unique()):
        found = named.is_in(pl.concat([posts["id"], interactions["id"]]).implode())
        log.unresolved["deletes of something that is not in the archive"] += int((~found).sum())


def _time_order(frame: pl.DataFrame, tie_breakers: list[str]) -> NDArray[np.uint32]:
    """Row numbers by time. Only rows that tie pay for a comparison of their ids."""
    times = frame["time"].fill_null(np.iinfo(np.int64).min).to_numpy()
    order = np.argsort(times, kind="stable").astype(np.uint32)
    times = times[order]
    same = times[1:] == times[:-1]
    del times
    places = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    if len(places):
        tied = order[places]
        keys = frame.select("time", *tie_breakers)[tied]
        order[places] = tied[keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()]
    return order
