import polars as pl
import pytest

from sparseshield import InputError
from sparseshield.detect import load_detector
from sparseshield.posts import ReadLog, read_archive
from sparseshield.posts.generate import generate_stream
from sparseshield.posts.generate.platforms import PLATFORMS


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "stream.jsonl"
    return generate_stream(path), read_archive(path, keep_removed=True)


@pytest.mark.parametrize("format", PLATFORMS)
@pytest.mark.parametrize("rule", ["independent", "complex"])
def test_the_stream_reads_back_as_its_truth(format, rule, tmp_path):
    truth = generate_stream(path := tmp_path / "stream", events=2000, format=format, rule=rule)
    archive = read_archive(path, log=(log := ReadLog()), keep_removed=True)
    assert (log.event_count, log.skipped_count, log.generated, log.unresolved.total()) == (2000, 0, True, 0)
    reposts = archive.interactions.filter(kind="repost").rename({"target": "user"})
    columns = ["id", "post", "user"] + ["via", "time"] * (format != "twitter-v1")
    assert reposts.select(columns).sort("id").equals(truth.reposts.select(columns).sort("id"))
    assert truth.reposts.join(
        truth.edges, left_on=["parent", "user"], right_on=["source", "target"], how="anti"
    ).is_empty()


def test_a_seed_gives_one_stream(tmp_path):
    def content(seed):
        generate_stream(tmp_path / "stream", events=500, seed=seed)
        return (tmp_path / "stream").read_bytes().split(b"\n", 1)[1]

    assert content(1) == content(1) != content(2)


def test_first_hops_follow_the_hidden_probabilities(demo):
    truth, archive = demo
    exposures = archive.posts.select(post="id", source="author").join(truth.edges, on="source")
    taken = truth.reposts.filter(pl.col.via.is_null()).select("post", target="user", taken=True)
    bands = (
        exposures.join(taken, on=["post", "target"], how="left")
        .group_by(pl.col.probability.log10().floor().clip(-2).alias("band"))
        .agg(expected=pl.col.probability.sum(), observed=pl.col.taken.sum())
    )
    assert bands.height == 2
    assert (bands["observed"] / bands["expected"]).is_between(0.9, 1.1).all()


def test_the_demo_has_cascades_worth_stopping(demo):
    truth, archive = demo
    assert 24 <= len(truth.hostile_posts) <= 0.02 * archive.posts.height
    assert (
        100 < truth.reposts.filter(pl.col.post.is_in(truth.hostile_posts))["post"].value_counts()["count"].max() < 700
    )
    authors = archive.posts.filter(pl.col.id.is_in(truth.hostile_posts))["author"]
    assert not authors.is_in(truth.edges["source"].implode()).all()
    delays = truth.reposts.join(archive.posts, left_on="post", right_on="id").select(pl.col.time - pl.col.time_right)
    assert delays.to_series().quantile(0.05) > 60 * 10**6


def test_the_detector_finds_the_hostile_posts(demo):
    truth, archive = demo
    posts = archive.posts.drop_nulls("text")
    flagged = set(posts["id"].filter(load_detector().score(posts["text"].to_list()).flagged))
    assert len(flagged ^ set(truth.hostile_posts)) <= len(truth.hostile_posts) // 10


@pytest.mark.parametrize("options", [{"events": 0}, {"users": 3}, {"format": "fax"}, {"rule": "x"}, {"days": 0}])
def test_bad_options(options, tmp_path):
    with pytest.raises(InputError):
        generate_stream(tmp_path / "stream", **options)
