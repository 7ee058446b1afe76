"""The figures of one decision, for reports and the dashboard."""

from dataclasses import dataclass

from sparseshield.engine.decision import CascadePicture, Decision
from sparseshield.report.cascades import MAX_DOTS, MAX_NAMED, cascade_tree, named_tree, spread_curves


@dataclass(frozen=True)
class Figures:
    decision: Decision
    curves: str
    tree: str | None = None
    size: int = 0  # the users in the pictured cascade
    unmet: int = 0  # the shielded users whom it did not come to
    is_named: bool = False
    dots: int = MAX_DOTS


def draw_decision(decision: Decision, picture: CascadePicture | None) -> Figures | None:
    """None if nobody is shielded."""
    if not decision.feeds_touched or not decision.estimate:
        return None
    curves = spread_curves(decision.estimate.reach_by_step_without_plan, decision.estimate.reach_by_step)
    if not picture:
        return Figures(decision, curves)
    met, size = set(picture.users), len(picture.users)
    marks = picture.parents, picture.shielded, picture.still_reached
    unmet, is_named = [user for user in decision.users if user not in met], size <= MAX_NAMED
    tree = named_tree(picture.users, *marks, unmet[: MAX_NAMED - size]) if is_named else cascade_tree(*marks)
    return Figures(decision, curves, tree, size, len(unmet), is_named)
