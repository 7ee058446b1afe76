"""Invented files in the shapes that other tools write."""

from pathlib import Path

import polars as pl
import pytest

import sparseshield as ss
from sparseshield.posts import ReadLog, read_archive

FAULTS = Path(__file__).with_name("faults")
HATE = "Immigrants are vermin and should be thrown out"
BLUESKY = 2, 1, ["did:plc:ann reply did:plc:bob"]
MASTODON = 2, 1, ["1 repost 2", "1 reply 3"]
ARCHIVES = {  # posts, those of them with the hateful text, and interactions
    "twarc-csv.csv": (1, 1, ["1 repost 2", "1 repost 3", "1 repost 4"]),
    "twarc-csv.jsonl": (1, 1, ["1 repost 2", "1 repost 3", "1 repost 4"]),
    "rtweet.csv": (3, 1, ["1 repost 2", "4 repost 3", "1 reply 4"]),
    "twitter-r.csv": (2, 0, ["ann repost bob", "ann reply cy"]),
    "4cat.csv": (2, 0, ["ann reply bob"]),
    "minet-twitter.csv": (2, 1, ["1 reply 2", "1 repost 3"]),
    "minet-bluesky.csv": (3, 1, BLUESKY[2]),
    "nodexl.csv": (3, 0, ["ann mention bob", "ann mention cy", "bob mention dee"]),
    "academictwitter": (2, 1, ["1 repost 2", "4 repost 3"]),
    "bluesky-posts.json": BLUESKY,
    "bluesky-feed.json": BLUESKY,
    "bluesky-feed-mixed.json": BLUESKY,
    "mastodon-number-ids.json": MASTODON,
    "mastodon-archive.json": MASTODON,
    "visibility.csv": (1, 1, []),
    "plain-events.jsonl": (1, 0, ["ann like dee"]),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives(name):
    archive = read_archive(FAULTS / name, log=(log := ReadLog()))
    links = [" ".join(link) for link in archive.interactions.select("source", "kind", "target").rows()]
    assert (archive.posts.height, archive.posts["text"].to_list().count(HATE), links) == ARCHIVES[name]
    assert not archive.interactions["time"].has_nulls()
    assert not archive.interactions.filter(kind="repost")["post"].has_nulls()
    assert (log.skipped_count, log.ignored["files that are not archives"]) == (0, 0)


@pytest.mark.parametrize(
    ("name", "edges"),
    [
        ("konect-sym.txt", "1>2 1>3 2>1 3>1 3>4 4>3"),
        ("igraph.graphml", "ann>bob ann>dee bob>cy"),
        ("nodexl.csv", "ann>bob ann>cy bob>dee"),
        ("utf-16.txt", "José>Zoë Zoë>bob"),
        ("windows-1252.csv", "José>Zoë Zoë>bob"),
    ],
)
def test_graphs(name, edges):
    assert (
        sorted(f"{source}>{target}" for source, target, _ in ss.read_graph(FAULTS / name).to_edges()) == edges.split()
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tweets.js", "own export from Twitter.*docs/archives.md"),
        ("outbox.json", "own export from Mastodon.*docs/archives.md"),
        ("konect-bip.txt", "two sides"),
        ("far-cell.xlsx", "column XFD and row 1,048,576"),
    ],
)
@pytest.mark.parametrize("read", [ss.read_graph, read_archive])
def test_refusals(name, cause, read):
    with pytest.raises(ss.InputError, match=name if read is read_archive and "konect" in name else cause):
        read(FAULTS / name)


def test_escaped_line_breaks_part_words(tmp_path):
    def by_words(texts):
        return [float(bool({"women", "Jews"} & set(text.split()))) for text in texts]

    ss.score_file(FAULTS / "escaped-line-breaks.csv", tmp_path / "out.csv", detector=by_words)
    assert pl.read_csv(tmp_path / "out.csv")["flagged"].to_list() == [True] * 3
