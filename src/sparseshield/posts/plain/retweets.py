"""Finding a retweet's original by `RT @ann:` and the text, where its row does not name both the post and the author."""

import polars as pl

from sparseshield.posts.batch import INTERACTIONS, SENDERS_HATE, PostBatch
from sparseshield.posts.log import ReadLog
from sparseshield.posts.rows import conform

_ALIKE_CHARACTERS = 100  # a retweet that is cut off keeps more of its original than these
_OPENING = pl.col.text.str.strip_chars().str.slice(0, _ALIKE_CHARACTERS).hash().alias("opening")
_ORIGINAL = ("name", "source", "post", "opening")


class Retweets:
    """Holds such retweets until the table's end, since an export often runs backwards in time."""

    def __init__(self, schema: pl.Schema, *, authors_are_names: bool) -> None:
        self._schema = schema  # of the table's posts
        self._authors_are_names = authors_are_names
        self._retweets: list[pl.DataFrame] = []
        self._texts: list[pl.DataFrame] = []
        self._posts: list[pl.DataFrame] = []
        self._users: list[pl.DataFrame] = []

    def note(self, retweets: pl.DataFrame, posts: pl.DataFrame) -> None:
        """Note some retweets, and the posts that may be their originals.

        Both frames have a `handle`, which is the name of the row's own author. A retweet also has the `name` of its
        original's author, and that post's `text`.
        """
        if retweets.height:
            retweets = retweets.with_columns(_OPENING, source="repost_of_user", post="repost_of")
            self._retweets.append(retweets.select("id", "target", "time", "language", *_ORIGINAL))
            self._texts.append(
                retweets.select(*_ORIGINAL, "text", "language", SENDERS_HATE).unique(maintain_order=True)
            )
        if self._retweets:
            self._posts.append(posts.select("author", _OPENING, found="id"))
            for rows in retweets, posts:
                self._users.append(rows.select("author", key=_key("handle")).unique(maintain_order=True))

    def batch(self, log: ReadLog) -> PostBatch | None:
        """Return the reposts, and the originals that the table has no row for."""
        if not self._retweets:
            return None
        posts = pl.concat(self._posts)
        originals = self._identified(pl.concat(self._texts), posts, log)
        lacking = originals.filter(~pl.col.original.is_in(posts["found"].implode()))
        lacking = lacking.with_columns(pl.col(SENDERS_HATE).max().over("original"))  # any of its retweets may bring it
        lacking = lacking.sort(pl.col.text.str.len_bytes(), "text").unique("original", keep="last", maintain_order=True)
        links = originals.select(*_ORIGINAL, "author", "original").unique(_ORIGINAL)
        reposts = pl.concat(self._retweets).join(links, on=_ORIGINAL, nulls_equal=True, maintain_order="left")
        reposts = reposts.with_columns(
            source=pl.when(pl.col.post.is_null()).then("author"),  # else the post that it names knows better
            post="original",
            kind=pl.lit("repost", INTERACTIONS["kind"]),
            passes_on=True,
        )
        return PostBatch(conform(lacking.with_columns(id="original"), self._schema), conform(reposts, INTERACTIONS))

    def _identified(self, texts: pl.DataFrame, posts: pl.DataFrame, log: ReadLog) -> pl.DataFrame:
        """Add the `author` of each retweeted text, and the id of its `original`."""
        users = pl.concat(self._users).drop_nulls().unique("key", keep="first")
        texts = texts.with_columns(key=_key("name")).join(users, on="key", how="left", maintain_order="left")
        texts = texts.with_columns(author=pl.coalesce("source", "author"))
        has_signs = users["author"].str.starts_with("@").any()
        if not self._authors_are_names:
            strangers = texts.filter(pl.col.author.is_null())["key"].n_unique()
            log.ignored["ids of retweeted users, who go by @name since the table does not give them"] += strangers
        sign = "" if self._authors_are_names and not has_signs else "@"
        texts = texts.with_columns(pl.col.author.fill_null(sign + pl.col.name))
        firsts = posts.unique(["author", "opening"], keep="first")
        texts = texts.join(firsts, on=["author", "opening"], how="left", maintain_order="left")
        made_up = pl.format("row-{}", pl.struct("author", "opening").hash())
        return texts.with_columns(original=pl.coalesce("post", "found", made_up))


def _key(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().str.strip_prefix("@")
