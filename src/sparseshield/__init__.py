"""Slow the spread of harmful posts without deleting them.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "InputError": "errors",
    "pseudonymised": "pseudonyms",
    "Graph": "graph.core",
    "read_graph": "graph.files.reader",
    "read_users": "graph.files.user_lists",
    "METHODS": "immunization.methods",
    "Plan": "immunization.planning",
    "immunize": "immunization.planning",
    "smallest_budget": "immunization.reduction",
    "Spread": "cascade.spread",
    "simulate": "cascade.simulation",
    "Comparison": "jobs.comparison.result",
    "compare": "jobs.comparison.compare",
    "experiments": "jobs.paper.experiments",
    "Decision": "engine.decision",
    "Run": "jobs.archive_run.result",
    "run": "jobs.archive_run.run",
    "Backtest": "jobs.backtesting.result",
    "backtest": "jobs.backtesting.backtest",
    "Prevalence": "jobs.prevalence.result",
    "prevalence": "jobs.prevalence.prevalence",
    "serve": "service.server",
    "Client": "client",
    "open_ledger": "service.ledger_access",
    "Grounds": "ledger.statements",
    "demo": "jobs.archive_run.demo",
    "adapt_detector": "detect.adapting",
    "RemoteDetector": "detect.remote",
    "SecondOpinion": "detect",
    "LanguageRouter": "detect",
    "evaluate_detector": "detect.evaluation",
    "load_detector": "detect",
    "train_detector": "detect.training",
    "score_file": "detect.files",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name == "users":
        return import_module(f"{__name__}.users")
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "users"]
