"""Preventive plans aimed by user risk: python benchmarks/users_plans.py [tolokers|reddit|twitch]...

Half the labels train the default model. Plans are judged on the same cascades, each from one harmful user of the other
half. The networks and labels are real; the cascades are simulated, with weighted-cascade probabilities.
"""

import argparse

import numpy as np
import user_sets
from harness import finish, report

import sparseshield as ss
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Origins

BUDGET = 50
WORLDS = 200_000

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["tolokers", "reddit", "twitch"])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for name in options.sets:
        graph, features, labels = getattr(user_sets, name)()
        labels = labels.sample(fraction=1, shuffle=True, seed=0)
        train = labels[::2]
        held = labels[1::2]
        ranking = ss.users.rank(graph, features, train, threads=options.threads)
        sources = np.sort(graph.users.numbers(held.filter("label")["user"]))
        sampler = Sampler(graph.network, Origins(sources, np.arange(len(sources)) + 1.0, 1), 1, options.threads)
        choices = {"by risk": ranking, "uniform": "uniform", "sparse-shield": None}
        saved = {}
        for title, weights in choices.items():
            plan = graph.users.numbers(
                ss.immunize(graph, BUDGET, source_weights=weights, threads=options.threads).users
            )
            saved[title] = sampler.release(sampler.key("judge"), range(WORLDS), plan, in_turn=True).released
        ours = saved.pop("by risk")
        for title, theirs in saved.items():
            lead = ours.mean() / theirs.mean() - 1
            error = (ours - theirs).std() / np.sqrt(WORLDS) / theirs.mean()
            figures = f"saves {ours.mean():.3f} against {theirs.mean():.3f}: {lead:+.1%} ± {error:.1%}"
            report(f"{name}, by risk against {title}", figures, met=lead > 0 if title == "sparse-shield" else None)
    finish()
