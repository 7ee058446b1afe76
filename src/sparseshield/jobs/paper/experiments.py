"""`experiments`: the paper's figures on the user's graphs and on generated ones."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from sparseshield import __version__, progress
from sparseshield.cascade.simulation import check_settings
from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.probability.models import PAPER, model_name
from sparseshield.jobs.comparison.compare import compare
from sparseshield.jobs.comparison.result import Comparison
from sparseshield.jobs.comparison.sources import check_draws
from sparseshield.jobs.paper.graphs import TABLE_1, generated_graphs
from sparseshield.jobs.paper.result import Experiments
from sparseshield.jobs.paper.studies import FULL, ON_G1, QUICK, STUDY_OF_FIGURE, settings
from sparseshield.outputs import check_folder, replacing
from sparseshield.parallel import thread_count

PARTS_FOLDER = "experiment-parts"


def experiments(
    graphs: Mapping[str, Graph] | None = None,
    *,
    generated: Iterable[str] = tuple(TABLE_1),
    figures: Iterable[int] = tuple(STUDY_OF_FIGURE),
    probability: str | float = PAPER,
    draws: int | None = None,
    runs: int | None = None,
    quick: bool = False,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Experiments:
    """Repeat Figures 2 to 8 of the Sparse Shield paper on `generated` graphs of its sizes, and on named `graphs`.

    Figures 5 to 7 use G1, and each named graph trimmed to G1's size. With the defaults it takes minutes.

    Args:
        graphs: Your own graphs, by name.
        generated: Which of the generated graphs `G1` to `G4` to use.
        figures: The numbers of the figures to repeat.
        probability: The model of the edges' probabilities, for all graphs.
        draws: The sets of sources for Figures 5 to 7. By default 5.
        runs: The cascades for each set of sources. By default 250.
        quick: Shrink the generated graphs, the budgets and the runs, for a trial that takes seconds.
        out: A folder for `experiments.csv`, `experiments.html` and each finished comparison.
        resume: Keep the comparisons in `out` that have the same graph, settings and version.
        seed: The random seed.
        threads: How many threads to use. By default it is all cores.

    Returns:
        The comparisons behind each figure, and the paper's claims as ratios in its `findings`.

    Examples:
        >>> experiments(generated=["G1"], figures=[8], quick=True).findings[0].measure
        'saved, sparse-shield / dava at 10'
    """
    check_folder(out)
    check_draws(draws=draws)
    model = model_name(probability)
    threads = thread_count(threads)
    scale = QUICK if quick else FULL
    scale = replace(scale, draws=draws or scale.draws, runs=scale.runs if runs is None else runs)
    check_settings(scale.runs, efficacy=1)
    chosen = _among(figures, STUDY_OF_FIGURE, "figure")
    names = _among(map(str.upper, [generated] if isinstance(generated, str) else generated), TABLE_1, "generated graph")
    own = {name: graph.with_probability(model) for name, graph in (graphs or {}).items()}
    if clashes := own.keys() & names:
        raise InputError(f"{min(clashes)} is the name of a generated graph; give yours another")
    studies = list(dict.fromkeys(STUDY_OF_FIGURE[figure] for figure in chosen))
    work = {
        name: [study for study in studies if study not in ON_G1 or name == "G1" or name in own]
        for name in [*names, *own]
    }
    if not any(work.values()):
        raise InputError("nothing to run: name a graph and a figure (of the generated graphs, 5 to 7 use only G1)")

    found: dict[str, dict[str, Comparison]] = {study: {} for study in studies}
    folder = None if out is None else Path(out, PARTS_FOLDER)
    with progress.task("Experimenting", sum(map(len, work.values()))) as advance:
        for name, whole in chain(generated_graphs(names, scale.sizes, model, seed), own.items()):
            for study in work[name]:
                graph = whole.trimmed(scale.sizes["G1"][0]) if study in ON_G1 else whole
                options = settings(study, graph, scale) | {"seed": seed, "threads": threads}
                found[study][name] = _comparison(graph, options, folder, resume)
                advance(1)
    result = Experiments(found, chosen, names, scale, quick, model, seed, threads)
    if out is not None:
        result.save(out)
    return result


def _among(asked: Iterable[Any], known: Iterable[Any], noun: str) -> list[Any]:
    """Return the items that are asked for, in the order of the known ones."""
    wanted = set(asked)
    if unknown := wanted.difference(known):
        raise InputError(f"there is no {noun} {unknown.pop()!r}; choose from {', '.join(map(str, known))}")
    return [item for item in known if item in wanted]


def _comparison(graph: Graph, options: dict[str, Any], folder: Path | None, resume: bool) -> Comparison:
    """Run one comparison and keep it in the folder, or with `resume` take it from there."""
    if folder is None:
        return compare(graph, **options)
    digest = sha256(repr((graph.fingerprint, options, __version__)).encode()).hexdigest()
    path = folder / f"{digest[:16]}.json"
    if resume:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=Comparison)
    result = compare(graph, **options)
    with replacing(path) as file:
        file.write(msgspec.json.encode(result))
    return result
