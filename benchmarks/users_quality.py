"""AUC of the user models on real networks: python benchmarks/users_quality.py [tolokers|reddit|twitch]...

Tolokers is trained on the training part of its ten fixed splits. `--validation` scores the validation part, on which
settings are chosen, in place of the test part. The others get stratified five-fold validation.
"""

import argparse

import user_sets
from harness import finish, report

import sparseshield as ss
from sparseshield.users.risk.kinds import DEFAULT, MODELS

TOLOKERS_TARGETS = {DEFAULT: 0.865, "graphsage": 0.82}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["tolokers", "reddit", "twitch"])
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    for name in options.sets:
        splits = user_sets.tolokers_splits("val" if options.validation else "test") if name == "tolokers" else None
        result = ss.users.evaluate(*getattr(user_sets, name)(), model=MODELS, splits=splits, threads=options.threads)
        best = max(trial.figures()["auc"] for trial in result.trials)
        for trial in result.trials:
            figures = trial.figures()
            target = (TOLOKERS_TARGETS if splits else {DEFAULT: best}).get(trial.model)
            text = "AUC {auc:.2%} ± {auc_deviation:.2%}, F1 {f1:.1%}, accuracy {accuracy:.1%}".format(**figures)
            met = None if target is None else figures["auc"] >= target
            report(f"{name}, {trial.feature_count} features, {trial.model}", text, met=met)
    finish()
