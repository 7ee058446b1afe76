from functools import reduce

import numpy as np
import polars as pl
import pytest
from stories import DAY, HOUR, Story, did

import sparseshield as ss
from sparseshield.graph.probability.learned import FEATURE_COUNT, FIRST_PRIOR, posterior
from sparseshield.graph.probability.prior_fit import EdgeOutcomes, fit_prior
from sparseshield.posts.generate import generate_stream


def learned(story, folder):
    edges = ss.read_graph(story.write(folder)).to_edges()
    return {(tail.removeprefix(did("")), head.removeprefix(did(""))): chance for tail, head, chance in edges}


def test_a_long_history_gives_the_observed_rates(tmp_path):
    story = Story()
    for number in range(400):
        post = story.post("ann", number * 60)
        for reader, every in ("always", 1), ("half", 2), ("tenth", 10):
            if number % every == 0:
                story.repost(reader, number * 60 + 9, post)
        story.like("liker", number * 60 + 9, post)
    found = learned(story, tmp_path)
    rates = [found["ann", reader] for reader in ("always", "half", "tenth", "liker")]
    assert rates == pytest.approx([1, 0.5, 0.1, 0], abs=0.03)
    assert min(rates) > 0


def test_recent_history_weighs_more(tmp_path):
    story = Story()
    for day in range(20):
        post = story.post("ann", day * DAY)
        story.repost("once" if day < 10 else "now", day * DAY + HOUR, post)
        if not day:
            story.like("now", HOUR, post)
    found = learned(story, tmp_path)
    assert found["ann", "now"] > 1.3 * found["ann", "once"]


def test_passing_one_post_on_again_and_again_counts_once(tmp_path):
    story = Story()
    for number in range(10):
        post = story.post("ann", number * HOUR)
        story.repost("steady", number * HOUR + 1, post)
    for number in range(30):
        story.quote("obsessed", 10 * HOUR + number, post)
    found = learned(story, tmp_path)
    assert found["ann", "steady"] > found["ann", "obsessed"]


def test_via_credits_the_reposter(tmp_path):
    story = Story()
    for number in range(20):
        post = story.post("ann", number * HOUR)
        story.repost("cy", number * HOUR + 2, post, via=story.repost("bob", number * HOUR + 1, post))
    found = learned(story, tmp_path)
    assert min(found["ann", "bob"], found["bob", "cy"]) > 0.8
    assert found["ann", "cy"] < 0.05


def test_one_wild_date_fades_nothing(tmp_path):
    rows = [f"ann,bob,{1_300_000_000 + day * 86400}" for day in range(10)]
    chances = []
    for extra in [], ["x,y,4000000000"]:
        (tmp_path / "e.csv").write_text("\n".join(["source,target,time", *rows, *extra]))
        chances.append(ss.read_graph(tmp_path / "e.csv", probability="learned").to_polars()["probability"].max())
    assert chances[1] == pytest.approx(chances[0], abs=0.03)


@pytest.mark.parametrize("form", ["jetstream", "twitter-v1"])
def test_close_to_the_true_probabilities(tmp_path, form):
    truth = generate_stream(tmp_path / "s.jsonl", events=20_000, users=200, format=form, seed=5).edges
    edges = ss.read_graph(tmp_path / "s.jsonl").to_polars()
    edges = edges.join(truth.rename({"probability": "true"}), on=["source", "target"], how="left").fill_null(0)
    errors = edges.select(
        learned=pl.col.probability - pl.col.true, author=pl.col.true.mean().over("source") - pl.col.true
    ).select((pl.all() ** 2).mean().sqrt())
    assert errors["learned"].item() < 0.7 * errors["author"].item()
    assert edges["probability"].sum() == pytest.approx(edges["true"].sum(), rel=0.3)  # no spread is counted twice


def test_the_fit_finds_the_prior_that_made_the_data():
    random, size = np.random.default_rng(0), 40_000
    features = np.column_stack([np.ones(size), random.normal(size=(size, FEATURE_COUNT - 1))])
    weights = np.append(-2.5, random.uniform(-0.5, 0.5, FEATURE_COUNT - 1))
    chances = random.integers(20, size=size)
    passes, later = random.binomial(chances, 0.1), np.full(size, 10.0)
    rates = posterior(passes, chances, np.exp(-features @ weights), 2.0)
    outcomes = EdgeOutcomes(
        features, passes, chances, later, later, random.poisson(10 * rates), random.poisson(4 * rates)
    )
    prior = reduce(lambda start, _: fit_prior([outcomes], start), range(5), FIRST_PRIOR)
    assert prior.weights == pytest.approx(weights, abs=0.06)
    assert (prior.strength, prior.relay) == pytest.approx((2.0, 0.4), rel=0.1)
