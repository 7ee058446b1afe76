"""Titles in plain words for the columns of a table of features."""

_TITLES = {
    "statuses_count": "number of posts ever",
    "followers_count": "number of followers",
    "followees_count": "number of accounts followed",
    "favorites_count": "number of favourites",
    "listed_count": "number of lists that name them",
    "created_at": "newness of the account",
    "account_age_days": "age of the account",
    "statuses_per_day": "number of posts a day",
    "followers_per_day": "number of followers gained a day",
    "followees_per_day": "number of accounts followed a day",
    "favorites_per_day": "number of favourites a day",
    "followers_per_followee": "number of followers for each account followed",
    "post_count": "number of recent posts",
    "repost_share": "share of reposts",
    "quote_share": "share of quotes",
    "reply_share": "share of replies",
    "time_diff": "mean time between posts",
    "time_diff_median": "median time between posts",
    "urls_per_post": "number of links in a post",
    "hashtags_per_post": "number of hashtags in a post",
    "in_degree": "number of users who repost them",
    "out_degree": "number of users whom they repost",
    "eigenvector": "eigenvector centrality",
    "betweenness": "betweenness centrality",
    "hate_mean": "mean hate score",
    "hate_max": "peak hate score",
    "offensive_mean": "mean offensiveness score",
    "flagged_share": "share of flagged posts",
}
_EMPATH = "_empath"
_OF_NEIGHBOURS = "c_"  # the paper's file has such a mean of each feature


def feature_title(column: str) -> str:
    """Return a column's title. One that `users features` does not write keeps its own words.

    >>> [feature_title(name) for name in ("ship_empath", "days_active")]
    ['use of “ship” words', 'days active']
    """
    own = column.removeprefix(_OF_NEIGHBOURS)
    if own != column and (own in _TITLES or own.endswith(_EMPATH)):
        return f"neighbours\N{RIGHT SINGLE QUOTATION MARK} {feature_title(own)}"
    if column.endswith(_EMPATH):
        return f"use of “{_in_words(column.removesuffix(_EMPATH))}” words"
    return _TITLES.get(column) or _in_words(column)


def _in_words(name: str) -> str:
    return name.replace("_", " ").strip() or name
