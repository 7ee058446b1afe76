"""The figures of one decision, for reports and the dashboard."""

from dataclasses import dataclass

from sparseshield.engine.decision import CascadePicture, Decision, Estimate
from sparseshield.report import Chart
from sparseshield.report.cascades import MAX_DOTS, MAX_NAMED, cascade_tree, named_tree, spread_curves


@dataclass(frozen=True)
class Figures:
    """A decision's charts, as images, with the counts that their captions need."""

    decision: Decision
    curves: str
    tree: str | None = None
    size: int = 0  # the users in the pictured cascade
    unmet: int = 0  # the shielded users whom that cascade does not reach
    is_named: bool = False
    dots: int = MAX_DOTS


def draw_decision(decision: Decision, picture: CascadePicture | None) -> Figures | None:
    """Draw the decision's spread curves and example cascade. Returns None if nobody is shielded."""
    if not decision.feeds_touched or not decision.estimate:
        return None
    curves = curves_of(decision.estimate).image
    if not picture:
        return Figures(decision, curves)
    size = len(picture.users)
    tree = tree_of(decision, picture).image
    return Figures(decision, curves, tree, size, unmet=len(_unmet(decision, picture)), is_named=size <= MAX_NAMED)


def curves_of(estimate: Estimate) -> Chart:
    return spread_curves(estimate.reach_by_step_without_plan, estimate.reach_by_step)


def tree_of(decision: Decision, picture: CascadePicture) -> Chart:
    cascade = picture.users, picture.parents, picture.shielded, picture.still_reached
    room = MAX_NAMED - len(picture.users)
    if room < 0:
        return cascade_tree(*cascade)
    return named_tree(*cascade, _unmet(decision, picture)[:room])


def _unmet(decision: Decision, picture: CascadePicture) -> list[str]:
    met = set(picture.users)
    return [user for user in decision.users if user not in met]
