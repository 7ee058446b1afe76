"""The `detector adapt`, `detector train` and `detector evaluate` commands."""

from pathlib import Path
from typing import Annotated

import typer

from sparseshield.cli.common import AsJson, FigureFolder, Seed, Threads, show, write_figures
from sparseshield.cli.detector_options import DetectorName, TextColumn, Threshold

app = typer.Typer(help="Adapt or train a detector on your own labels, or measure one.", no_args_is_help=True)

Labelled = Annotated[str, typer.Argument(metavar="TABLE", help="A table with a column of posts and one of labels.")]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of labels.  [default: label, class or the like]")
]
Harmful = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="A label that means harmful; repeat for more. Not needed for 1/0 or yes/no."),
]


@app.command()
def adapt(
    table: Labelled,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write, if the result is better.")],
    precision: Annotated[float, typer.Option(help="The share of flags that should be right.")] = 0.8,
    sample: Annotated[
        str | None,
        typer.Option(
            metavar="reviewed|random",
            help="Verdicts on flagged and suspected posts, or a sample of all posts.  [default: as the posts show]",
        ),
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    harmful: Harmful = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Adapt the default detector to your community's labels. Exits 1 if that is no better."""
    from sparseshield.detect.adapting import adapt_detector
    from sparseshield.detect.labels import read_labelled

    posts = read_labelled(table, text_column=text_column, label_column=label_column, harmful=harmful)
    result = adapt_detector(
        posts["text"], posts["label"], out, precision=precision, sample=sample, seed=seed, threads=threads
    )
    show(result.to_dict(), result.summary(), as_json=as_json)
    if not result.installed:
        raise typer.Exit(1)


@app.command()
def train(
    table: Labelled,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write. Run again to resume.")],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="compact, bilstm-glove, bilstm-fasttext, bert, roberta, xlm-roberta, voting or stacking.",
        ),
    ] = "compact",
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    harmful: Harmful = None,
    validation_share: Annotated[float, typer.Option(help="Share held out for early stopping and calibration.")] = 0.1,
    false_flag_rate: Annotated[
        float | None, typer.Option(help="Set the threshold to flag this share of harmless posts.  [default: use 0.5]")
    ] = None,
    vectors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="BiLSTM: .txt, .vec or .bin vectors.  [default: learn them]")
    ] = None,
    reduce: Annotated[str | None, typer.Option(metavar="pca|tsne", help="BiLSTM: shorten the vectors.")] = None,
    dimensions: Annotated[int | None, typer.Option(help="BiLSTM: length of learnt or shortened vectors.")] = None,
    base: Annotated[str | None, typer.Option(metavar="NAME|DIR", help="Transformers: the model to start from.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="Voting: weights of SVM, trees and regression.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Most passes over the posts.  [default: the paper's]")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Posts for each step.  [default: 64]")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Step size.  [default: the model's own]")] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector. Use it anywhere with --detector DIR."""
    from sparseshield.detect.labels import read_labelled
    from sparseshield.detect.training import train_detector

    posts = read_labelled(table, text_column=text_column, label_column=label_column, harmful=harmful)
    result = train_detector(
        posts["text"],
        posts["label"],
        out,
        model=model,
        validation_share=validation_share,
        false_flag_rate=false_flag_rate,
        vectors=vectors,
        reduce=reduce,
        dimensions=dimensions,
        base=base,
        weights=None if weights is None else weights.split(","),
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        threads=threads,
    )
    show(result.to_dict(), result.summary(), as_json=as_json)


@app.command()
def evaluate(
    table: Labelled,
    detector_name: DetectorName = "default",
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    harmful: Harmful = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break down by a column; repeat for more.")
    ] = None,
    score: Annotated[str, typer.Option(metavar="hate|offensive", help="The score that the labels are about.")] = "hate",
    threshold: Threshold = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML page with curves.")] = None,
    threads: Threads = None,
    save_figures: FigureFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure a detector against labelled posts."""
    from sparseshield.detect.evaluation import evaluate_detector

    evaluation = evaluate_detector(
        table,
        detector=detector_name,
        text_column=text_column,
        label_column=label_column,
        harmful=harmful,
        by=by or (),
        score=score,
        threshold=threshold,
        page=out,
        threads=threads,
    )
    write_figures(evaluation, save_figures)
    show(evaluation.to_dict(), evaluation.summary() + (f"\nWrote {out}." if out else ""), as_json=as_json)
