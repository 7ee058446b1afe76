"""The `experiments` command."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import DEFAULT_OUT, AsJson, FigureFolder, Seed, Threads, listed, show, write_figures

if TYPE_CHECKING:
    from sparseshield.jobs.paper.result import Experiments


def experiments(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[GRAPH]...", help="Run on these graphs, as well as on the generated ones."),
    ] = None,
    generated: Annotated[
        list[str] | None,
        typer.Option(metavar="G1,G2", help="Use these generated graphs, or give none.  [default: G1,G2,G3,G4]"),
    ] = None,
    figures: Annotated[
        list[str] | None,
        typer.Option("--figures", "--figure", metavar="N,N", help="Repeat these figures.  [default: 2,3,4,5,6,7,8]"),
    ] = None,
    draws: Annotated[
        int | None, typer.Option(help="Draw this many sets of sources for Figures 5 to 7.  [default: 5]")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(help="Simulate this many cascades for each set of sources.  [default: 250]")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use tiny graphs, budgets and runs, for a quick trial.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the comparisons that an earlier call finished in --out.")
    ] = False,
    probability: Annotated[
        str,
        typer.Option(
            metavar="MODEL",
            help="Set the edges' probabilities by this model: paper, weighted-cascade, trivalency or a number.",
        ),
    ] = "paper",
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write experiments.csv and experiments.html to this folder.")
    ] = DEFAULT_OUT,
    seed: Seed = 0,
    threads: Threads = None,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
) -> None:
    """Repeat the Sparse Shield paper's Figures 2 to 8. It takes some minutes."""
    from sparseshield.graph.files.reader import read_graph
    from sparseshield.jobs.paper.experiments import experiments
    from sparseshield.jobs.paper.graphs import TABLE_1
    from sparseshield.jobs.paper.result import PAGE_FILE, TABLE_FILE
    from sparseshield.jobs.paper.studies import STUDY_OF_FIGURE

    graphs = {
        name: read_graph(file, probability=probability, reverse=reverse, undirected=undirected)
        for name, file in _by_name(paths or [], taken=TABLE_1).items()
    }
    numbers: dict[str, Any] = {str(figure): figure for figure in STUDY_OF_FIGURE}
    result = experiments(
        graphs,
        generated=[name for name in listed(generated) or TABLE_1 if name.lower() != "none"],
        figures=[numbers.get(text, text) for text in listed(figures) or numbers],
        probability=probability,
        draws=draws,
        runs=runs,
        quick=quick,
        out=out,
        resume=resume,
        seed=seed,
        threads=threads,
    )
    write_figures(result, save_figures)
    lines = [*_described(result), "", f"Table: {out / TABLE_FILE}", f"Page:  {out / PAGE_FILE}"]
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def _by_name(paths: list[str], taken: Iterable[str]) -> dict[str, str]:
    """Name each file by its stem, or by its whole path where the stem is not unique."""
    stems = {path: Path(path).name.split(".")[0] for path in paths}
    names = [*stems.values(), *taken]
    return {stem if stem and names.count(stem) == 1 else path: path for path, stem in stems.items()}


def _described(result: "Experiments") -> list[str]:
    from sparseshield.report.formatting import ratio, visible

    findings = result.findings
    names = list(dict.fromkeys(name for finding in findings for name in finding.ratios))
    width = max(len(finding.measure) for finding in findings)
    lines = [f"Probabilities: {result.probability}. Generated graphs: {', '.join(result.generated) or 'none'}."]
    if result.quick:
        lines.append("A quick trial, far below the paper's scale.")
    lines.append(" " * (width + 2) + "".join(f"{visible(name, 9):>10}" for name in names))
    for claim, own_findings in groupby(findings, lambda finding: finding.claim):
        lines.append(claim)
        for finding in own_findings:
            ratios = "".join(f"{ratio(finding.ratios.get(name)):>10}" for name in names)
            lines.append(f"  {finding.measure:{width}}{ratios}")
    return lines
