"""`users sample`, `nominate`, `labels`, `features`, `suspensions` and `characterize`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from sparseshield.cli import graph_options as options
from sparseshield.cli.common import (
    DEFAULT_OUT,
    Archives,
    AsJson,
    FigureFolder,
    Seed,
    Threads,
    printable,
    show,
    write_figures,
)
from sparseshield.cli.detector_options import DetectorName, Threshold
from sparseshield.cli.job_options import column_roles
from sparseshield.errors import InputError

Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write the results.")]
File = Annotated[Path, typer.Option("--out", metavar="FILE", help="The table to write: .csv, .tsv, .jsonl, .parquet.")]
Posts = Annotated[int, typer.Option(help="How many of each user's latest posts and reposts count.")]
Only = Annotated[str | None, typer.Option("--users", metavar="FILE", help="Only these users, such as a sample.")]
_NAMES_SHOWN = 10


def sample(
    path: options.GraphPath,
    size: Annotated[int, typer.Option(help="How many users to visit.")] = 100_000,
    jump_weight: Annotated[
        float, typer.Option(help="A user with this many links is left by a jump half the time.")
    ] = 10,
    state: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the walk here, and resume from it.")] = None,
    out: Folder = DEFAULT_OUT,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    columns: options.Columns = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Sample users by a random walk with jumps, and estimate how many users each reposts."""
    from sparseshield.users.reposts import as_graph
    from sparseshield.users.sampling.sample import DEGREES_FILE, EDGES_FILE, USERS_FILE, sample

    for name in USERS_FILE, EDGES_FILE, DEGREES_FILE:
        options.protect_inputs(out / name, path)
    graph = as_graph(path, reverse=reverse, undirected=undirected, columns=column_roles(columns))
    result = sample(graph, size, jump_weight=jump_weight, state=state, out=out, seed=seed)
    error = "" if result.standard_error is None else f" (standard error {result.standard_error:.2g})"
    lines = [
        f"Visited {result.user_count:,} of {graph.node_count:,} users in {result.step_count:,} steps, "
        f"{result.jump_count:,} of them jumps. Edges among them: {result.edges.height:,}.",
        f"Estimated mean out-degree (users reposted): {result.mean_out_degree:.3g}{error}.",
        f"Users and weights: {out / USERS_FILE}",
        f"Edges: {out / EDGES_FILE}",
        f"Estimated distribution: {out / DEGREES_FILE}",
    ]
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def nominate(
    archives: Archives,
    lexicon: Annotated[
        str | None, typer.Option(metavar="FILE", help="Words and phrases, one a line.  [default: use the detector]")
    ] = None,
    detector_name: DetectorName = "default",
    threshold: Threshold = None,
    min_flagged: Annotated[
        float, typer.Option(metavar="SHARE", help="With the detector, the share of flagged posts for a belief of 1.")
    ] = 0.05,
    steps: Annotated[int, typer.Option(help="Steps of diffusion.")] = 2,
    per_stratum: Annotated[int, typer.Option(help="The most users to draw from each of the four strata.")] = 1500,
    shown: Annotated[int, typer.Option(help="How many of a user's posts the sheet shows.")] = 20,
    posts: Posts = 200,
    users: Only = None,
    out: Folder = DEFAULT_OUT,
    columns: options.Columns = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Choose users to annotate, and write a shuffled sheet for annotators."""
    from sparseshield.detect import load_detector
    from sparseshield.users.annotation.nominate import BELIEFS_FILE, SHEET_FILES, nominate

    for name in *SHEET_FILES, BELIEFS_FILE:
        options.protect_inputs(out / name, *archives, lexicon, users)
    uses_detector = lexicon is None or detector_name != "default" or threshold is not None
    result = nominate(
        archives,
        lexicon=lexicon,
        detector=load_detector(detector_name, threshold=threshold) if uses_detector else None,
        min_flagged=min_flagged,
        steps=steps,
        per_stratum=per_stratum,
        shown=shown,
        posts=posts,
        users=users,
        columns=column_roles(columns),
        out=out,
        seed=seed,
        threads=threads,
    )
    source = result.settings["initial_belief"]
    lines = [
        result.log.summary(),
        f"{result.user_count:,} users, {result.edge_count:,} edges. Starting with a belief of 1: "
        f"{result.believer_count:,}, by {source if source.startswith('your') else f'the {source}'}.",
        f"\n{'belief':12}{'users':>10}{'with text':>11}{'drawn':>8}",
        *("{1:12}{2:10,}{3:11,}{4:8,}".format(*row) for row in result.strata().iter_rows()),
        f"\nFor annotators, a copy each: {' or '.join(str(out / name) for name in SHEET_FILES)}",
        f"Not for annotators: {out / BELIEFS_FILE}",
    ]
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def labels(
    files: Annotated[list[str], typer.Argument(metavar="VOTES...", help="Filled sheets, or tables of votes.")],
    out: File = DEFAULT_OUT / "labels.csv",
    pending: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a sheet of the users who need another vote.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn annotators' votes into labels, and say who needs another vote."""
    from sparseshield.inputs import find_inputs
    from sparseshield.report.spelling import percent
    from sparseshield.users.annotation.labels import labels

    sources = find_inputs(files)
    _protect(out, pending, *(str(source.path) for source in sources))
    result = labels(sources, out=out, pending=pending)
    found = result.to_dict()
    alpha = "" if result.alpha is None else f"; Krippendorff's alpha is {result.alpha:.2f}"
    lines = [
        f"{result.vote_count:,} votes on {found['user_count']:,} users: {result.hateful_count:,} hateful, "
        f"{result.normal_count:,} normal, {result.pending_count:,} not settled.",
        result.agreement is not None and f"Two votes on one user agree {percent(result.agreement)} of the time{alpha}.",
        found["pending"] and f"Need another vote: {_listed([printable(user) for user in found['pending']])}.",
        found["pending"] and (f"Their sheet: {pending}" if pending else "--pending next.xlsx writes their sheet."),
        f"Labels: {out}",
    ]
    show(found | {"out": str(out)}, _joined(lines), as_json=as_json)


def features(
    archives: Archives,
    vectors: Annotated[
        str | None, typer.Option(metavar="FILE", help="GloVe or fastText vectors.  [default: no _glove columns]")
    ] = None,
    detector_name: DetectorName = "default",
    threshold: Threshold = None,
    scores: Annotated[bool, typer.Option(help="The detector's scores, which take most of the time.")] = True,
    empath: Annotated[bool, typer.Option(help="Empath's 194 categories of words.")] = True,
    posts: Posts = 200,
    users: Only = None,
    betweenness_sources: Annotated[
        int | None, typer.Option(help="Users to search from.  [default: all on a small graph, else 2,000]")
    ] = None,
    out: File = DEFAULT_OUT / "features.csv",
    edges_out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The graph of reposts.  [default: NAME-edges.csv beside --out]")
    ] = None,
    columns: options.Columns = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Describe each user by activity, centrality, vocabulary and the detector's scores."""
    from sparseshield.detect import load_detector
    from sparseshield.users.profiling.features import features

    edges_out = edges_out or out.parent / f"{Path(out.name.removesuffix('.gz')).stem}-edges.csv"
    _protect(out, edges_out, *archives, vectors, users)
    result = features(
        archives,
        vectors=vectors,
        detector=load_detector(detector_name, threshold=threshold) if scores else False,
        empath=empath,
        posts=posts,
        users=users,
        betweenness_sources=betweenness_sources,
        columns=column_roles(columns),
        out=out,
        edges_out=edges_out,
        seed=seed,
        threads=threads,
    )
    sources = result.settings["betweenness_sources"]
    own_count = result.settings["own_score_count"]
    lines = [
        result.log.summary(),
        f"{result.feature_count:,} features of {result.user_count:,} users, from {result.post_count:,} posts.",
        own_count > 0 and f"Your own scores stand in for the detector's on {own_count:,} of those posts.",
        result.missing and f"Not in this archive, and left empty: {_listed(result.missing, 20)}.",
        not result.settings["betweenness_is_exact"] and f"Betweenness is estimated from {sources:,} users.",
        vectors is None and "No word vectors: for the _glove columns, give a GloVe or fastText file with --vectors.",
        f"Features: {out}",
        f"Graph of reposts (on forums, replies), {result.edge_count:,} edges: {edges_out}",
    ]
    found = result.to_dict() | {"out": str(out), "edges_out": str(edges_out)}
    show(found, _joined(lines), as_json=as_json)


def suspensions(archives: Archives, out: File = DEFAULT_OUT / "suspended.csv", as_json: AsJson = False) -> None:
    """Label users suspended or active, from Bluesky's account events."""
    from sparseshield.users import suspended

    options.protect_inputs(out, *archives)
    result = suspended.suspensions(archives, out=out)
    text = ", ".join(f"{count:,} {printable(status)}" for status, count in result.statuses.items())
    show(result.to_dict() | {"out": str(out)}, f"Accounts: {text}.\nLabels: {out}", as_json=as_json)


def characterize(
    features: Annotated[str, typer.Option(metavar="FILE", help="From users features, or the paper's feature file.")],
    labels: Annotated[str | None, typer.Option(metavar="FILE", help="Hateful and normal users.")] = None,
    edges: Annotated[str | None, typer.Option(metavar="GRAPH", help="For the neighbourhoods and Table 1.")] = None,
    suspended: Annotated[
        str | None, typer.Option(metavar="FILE", help="A list of users, a table of labels, or a Bluesky archive.")
    ] = None,
    out: Folder = DEFAULT_OUT,
    reverse: options.Reverse = False,
    undirected: options.Undirected = False,
    columns: options.Columns = None,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
) -> None:
    """Report how hateful and suspended users differ from the others."""
    from sparseshield.users.characterizing.characterize import PAGE_FILE, TABLE_FILE, characterize
    from sparseshield.users.characterizing.groups import GROUP_NAMES
    from sparseshield.users.reposts import as_graph

    options.protect_inputs(out / TABLE_FILE, features, labels, edges, suspended)
    roles = column_roles(columns)
    graph = None if edges is None else as_graph(edges, reverse=reverse, undirected=undirected, columns=roles)
    result = characterize(features, labels, edges=graph, suspended=suspended, out=out)
    write_figures(result, save_figures)
    lines = [", ".join(f"{size:,} {name.lower()}" for name, size in result.group_sizes.items()) + "."]
    for key, (first, second) in GROUP_NAMES.items():
        if tested := [contrast for contrast in result.contrasts if contrast.pair == key]:
            clear = [f"{printable(one.measure.phrase)} {one.finding}" for one in tested if one.finding != "unclear"]
            lines.append(f"{first} against {second.lower()}: {_listed(clear) or 'no clear difference'}.")
    lines += [
        "{} → {}: {:.1%} of edges, {:.3g} times as likely as by chance ({:.3g} to {:.3g}).".format(
            flow.reposters, flow.authors, flow.share, flow.times_more_likely, *flow.times_interval
        )
        for flow in result.flows
        if flow.reposters == flow.authors and flow.authors in ("hateful", "suspended")
    ]
    lines.append(f"Report: {out / PAGE_FILE}")
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def _protect(out: Path, other: Path | None, *inputs: str | None) -> None:
    if other and out.resolve() == other.resolve():
        raise InputError("two results would be written to this one file; name another", file=out)
    for path in out, other:
        options.protect_inputs(path, *inputs)


def _joined(lines: Sequence[object]) -> str:
    """A line whose condition failed is no text."""
    return "\n".join(line for line in lines if isinstance(line, str))


def _listed(names: list[str], most: int = _NAMES_SHOWN) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
