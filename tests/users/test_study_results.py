"""Each step of a study takes the results of those before it, and every result is a data frame."""

import polars as pl
from post_events import saved, tweet

import sparseshield as ss

MARKUP = "<script>alert(1)</script>"


def test_a_whole_study_from_python(tmp_path):
    users = [MARKUP, *(f"u{number}" for number in range(11))]
    posts = [tweet(number, user, f"SECRET {'grumpkin' * (number < 4)}") for number, user in enumerate(users)]
    reposts = [tweet(20 + number, user, retweeted_status=posts[number - 1]) for number, user in enumerate(users)]
    archive = saved(posts + reposts, tmp_path / "a.jsonl")

    sample = ss.users.sample(archive, len(users))
    nomination = ss.users.nominate(archive, lexicon=["grumpkin"], users=sample)
    labels = ss.users.labels([nomination.sheet.with_columns(vote=pl.int_range(pl.len()) < 4)] * 3)
    features = ss.users.features(archive, detector=False, empath=False)
    heights = {
        sample: 12,
        nomination: 12,
        labels: 12,
        features: 12,
        (report := ss.users.characterize(features, labels)): len(report.contrasts),
        ss.users.rank(features.edges, features, labels, model="boosting"): 12,
    }
    evaluation = ss.users.evaluate(features.edges, features, labels, model="boosting", folds=2)

    assert report.group_sizes["Hateful"] == evaluation.trials[0].harmful_count == 4
    for result, height in [*heights.items(), (evaluation, 1)]:
        frame, page = result.to_pandas(), result._repr_html_()
        assert (list(frame.columns), len(frame)) == (result.to_polars().columns, height)
        assert "<table" in page
        assert "<script" not in page
        assert "SECRET" not in page
