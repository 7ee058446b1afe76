"""`users sample`, `nominate`, `labels`, `features`, `suspensions` and `characterize`."""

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
    first_few,
    printable,
    protect_inputs,
    show,
    write_figures,
)
from sparseshield.cli.detector_options import DetectorName, Threshold
from sparseshield.cli.job_options import column_roles
from sparseshield.errors import InputError

Folder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Write the results to this folder.")]
File = Annotated[
    Path, typer.Option("--out", metavar="FILE", help="Write the table to this file: .csv, .tsv, .jsonl or .parquet.")
]
Posts = Annotated[int, typer.Option(help="Use this many of each user's latest posts and reposts.")]
Only = Annotated[
    str | None,
    typer.Option("--users", metavar="FILE", help="Keep to the users whom this file lists, such as a sample."),
]
_STRATUM_LINE = "{belief:12}{user_count:10,}{eligible_count:11,}{nominated_count:8,}"
_NAMES_SHOWN = 10
_MISSING_FEATURES_SHOWN = 20


def sample(
    path: options.GraphPath,
    size: Annotated[int, typer.Option(help="Visit this many users.")] = 100_000,
    jump_weight: Annotated[
        float, typer.Option(help="Jump to a random user with probability W / (W + links), where W is this weight.")
    ] = 10,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the walk to this file, and resume from it.")
    ] = None,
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
        protect_inputs(out / name, path)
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
        str | None,
        typer.Option(
            metavar="FILE",
            help="Start from the users who write a word or phrase in this file, of one a line.  "
            "[default: use the detector]",
        ),
    ] = None,
    detector_name: DetectorName = "default",
    threshold: Threshold = None,
    min_flagged: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="Without a lexicon, start from the users who have at least this share of their posts flagged.",
        ),
    ] = 0.05,
    steps: Annotated[int, typer.Option(help="Diffuse the belief that a user is hateful for this many steps.")] = 2,
    per_stratum: Annotated[int, typer.Option(help="Draw at most this many users from each of the four strata.")] = 1500,
    shown: Annotated[int, typer.Option(help="Show this many of each user's posts on the sheet.")] = 20,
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
        protect_inputs(out / name, *archives, lexicon, users)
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
    if not source.startswith("your"):
        source = f"the {source}"
    lines = [
        result.log.summary(),
        f"{result.user_count:,} users, {result.edge_count:,} edges. Starting with a belief of 1: "
        f"{result.believer_count:,}, by {source}.",
        f"\n{'belief':12}{'users':>10}{'with text':>11}{'drawn':>8}",
        *(_STRATUM_LINE.format(**stratum) for stratum in result.strata().to_dicts()),
        f"\nFor annotators, a copy each: {' or '.join(str(out / name) for name in SHEET_FILES)}",
        f"Not for annotators: {out / BELIEFS_FILE}",
    ]
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def labels(
    files: Annotated[
        list[str], typer.Argument(metavar="VOTES...", help="Read these filled sheets, or tables of votes.")
    ],
    out: File = DEFAULT_OUT / "labels.csv",
    pending: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a sheet of the users who need another vote to this file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn annotators' votes into labels, and say who needs another vote."""
    from sparseshield.inputs import find_inputs
    from sparseshield.report.formatting import percent
    from sparseshield.users.annotation.labels import labels

    sources = find_inputs(files)
    _protect(out, pending, *(str(source.path) for source in sources))
    result = labels(sources, out=out, pending=pending)
    found = result.to_dict()
    alpha = "" if result.alpha is None else f"; Krippendorff's alpha is {result.alpha:.2f}"
    lines = [
        f"{result.vote_count:,} votes on {found['user_count']:,} users: {result.hateful_count:,} hateful, "
        f"{result.normal_count:,} normal, {result.pending_count:,} not settled."
    ]
    if result.agreement is not None:
        lines.append(f"Two votes on one user agree {percent(result.agreement)} of the time{alpha}.")
    if found["pending"]:
        lines.append(f"Need another vote: {first_few([printable(user) for user in found['pending']], _NAMES_SHOWN)}.")
        lines.append(f"Their sheet: {pending}" if pending else "--pending next.xlsx writes their sheet.")
    lines.append(f"Labels: {out}")
    show(found | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def features(
    archives: Archives,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Read GloVe or fastText word vectors from this file.  [default: no _glove columns]"
        ),
    ] = None,
    detector_name: DetectorName = "default",
    threshold: Threshold = None,
    scores: Annotated[bool, typer.Option(help="Add the detector's scores, which take most of the time.")] = True,
    empath: Annotated[bool, typer.Option(help="Add Empath's 194 categories of words.")] = True,
    posts: Posts = 200,
    users: Only = None,
    betweenness_sources: Annotated[
        int | None,
        typer.Option(
            help="Estimate betweenness by searching from this many users.  [default: all on a small graph, else 2,000]"
        ),
    ] = None,
    out: File = DEFAULT_OUT / "features.csv",
    edges_out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the graph of reposts to this file.  [default: NAME-edges.csv beside --out]"
        ),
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
    lines = [
        result.log.summary(),
        f"{result.feature_count:,} features of {result.user_count:,} users, from {result.post_count:,} posts.",
    ]
    if own_count := result.settings["own_score_count"]:
        lines.append(f"Your own scores stand in for the detector's on {own_count:,} of those posts.")
    if result.missing:
        lines.append(f"Not in this archive, and left empty: {first_few(result.missing, _MISSING_FEATURES_SHOWN)}.")
    if not result.settings["betweenness_is_exact"]:
        lines.append(f"Betweenness is estimated from {result.settings['betweenness_sources']:,} users.")
    if vectors is None:
        lines.append("No word vectors: for the _glove columns, give a GloVe or fastText file with --vectors.")
    lines.append(f"Features: {out}")
    lines.append(f"Graph of reposts (on forums, replies), {result.edge_count:,} edges: {edges_out}")
    show(result.to_dict() | {"out": str(out), "edges_out": str(edges_out)}, "\n".join(lines), as_json=as_json)


def suspensions(archives: Archives, out: File = DEFAULT_OUT / "suspended.csv", as_json: AsJson = False) -> None:
    """Label users suspended or active, from Bluesky's account events."""
    from sparseshield.users import suspended

    protect_inputs(out, *archives)
    result = suspended.suspensions(archives, out=out)
    text = ", ".join(f"{count:,} {printable(status)}" for status, count in result.statuses.items())
    show(result.to_dict() | {"out": str(out)}, f"Accounts: {text}.\nLabels: {out}", as_json=as_json)


def characterize(
    features: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="Read the features from this table of `users features`, or from the paper's file."
        ),
    ],
    labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Read who is hateful and who is normal from this table.")
    ] = None,
    edges: Annotated[
        str | None,
        typer.Option(metavar="GRAPH", help="Read this graph, to describe neighbours and to make the paper's Table 1."),
    ] = None,
    suspended: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Read who is suspended from this list of users, table of labels or Bluesky archive."
        ),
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

    protect_inputs(out / TABLE_FILE, features, labels, edges, suspended)
    roles = column_roles(columns)
    graph = None if edges is None else as_graph(edges, reverse=reverse, undirected=undirected, columns=roles)
    result = characterize(features, labels, edges=graph, suspended=suspended, out=out)
    write_figures(result, save_figures)
    lines = [", ".join(f"{size:,} {name.lower()}" for name, size in result.group_sizes.items()) + "."]
    for key, (first, second) in GROUP_NAMES.items():
        if tested := [contrast for contrast in result.contrasts if contrast.pair == key]:
            clear = [f"{printable(one.measure.phrase)} {one.finding}" for one in tested if one.finding != "unclear"]
            lines.append(
                f"{first} against {second.lower()}: {first_few(clear, _NAMES_SHOWN) or 'no clear difference'}."
            )
    for flow in result.flows:
        if flow.reposters == flow.authors and flow.authors in ("hateful", "suspended"):
            low, high = flow.times_interval
            lines.append(
                f"{flow.reposters} → {flow.authors}: {flow.share:.1%} of edges, "
                f"{flow.times_more_likely:.3g} times as likely as by chance ({low:.3g} to {high:.3g})."
            )
    lines.append(f"Report: {out / PAGE_FILE}")
    show(result.to_dict() | {"out": str(out)}, "\n".join(lines), as_json=as_json)


def _protect(out: Path, other: Path | None, *inputs: str | None) -> None:
    """Refuse two outputs that would overwrite each other or an input."""
    if other and out.resolve() == other.resolve():
        raise InputError("two results would be written to this one file; name another", file=out)
    for path in out, other:
        protect_inputs(path, *inputs)
