"""`backtest.html`: what would have happened, and on what assumptions."""

from pathlib import Path

from sparseshield.jobs.backtesting.result import Backtest
from sparseshield.jobs.generated import GENERATED_CAVEAT
from sparseshield.posts.omissions import unjudged
from sparseshield.report import render_page


def render_backtest(result: Backtest) -> str:
    """Return the page. It leads with the first method, which is the policy's, unless another is shown to be better."""
    name = result.winner or next(iter(result.methods))
    template = Path(__file__).with_name("page.html")
    charts = {title.removeprefix("backtest "): chart for title, chart in result.charts()}
    return render_page(
        template,
        test=result,
        best_name=name,
        best=result.methods[name],
        charts=charts,
        caveat=GENERATED_CAVEAT,
        unjudged=unjudged(result.log, result.unscored_count),
    )
