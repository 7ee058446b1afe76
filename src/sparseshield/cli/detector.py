"""The `detector adapt`, `detector train` and `detector evaluate` commands."""

from pathlib import Path
from typing import Annotated

import typer

from sparseshield.cli.common import AsJson, FigureFolder, Seed, Threads, show, write_figures
from sparseshield.cli.detector_options import DetectorName, TextColumn, Threshold

app = typer.Typer(help="Adapt or train a detector on your own labels, or measure one.", no_args_is_help=True)

Labelled = Annotated[
    str, typer.Argument(metavar="TABLE", help="Read this table, which has a column of posts and one of labels.")
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Read the labels from this column.  [default: label, class or the like]"),
]
Harmful = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL",
        help="Take this label to mean harmful. Can be repeated. Labels such as 1/0 or yes/no do not need it.",
    ),
]


@app.command()
def adapt(
    table: Labelled,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write the adapted detector to this folder, if it is better.")
    ],
    precision: Annotated[float, typer.Option(help="Set the threshold so that this share of the flags is right.")] = 0.8,
    sample: Annotated[
        str | None,
        typer.Option(
            metavar="reviewed|random",
            help="Say whether the labels are verdicts on flagged and suspected posts, or a random sample of all.  "
            "[default: as their scores show]",
        ),
    ] = None,
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    harmful: Harmful = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Adapt the default detector to your community's labels. The exit status is 1 if that is no better."""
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
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write the detector to this folder. The same command resumes from it.")
    ],
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Train this kind of model: compact, bilstm-glove, bilstm-fasttext, bert, "
            "roberta, xlm-roberta, voting or stacking.",
        ),
    ] = "compact",
    text_column: TextColumn = None,
    label_column: LabelColumn = None,
    harmful: Harmful = None,
    validation_share: Annotated[
        float, typer.Option(help="Hold out this share of the posts, for early stopping and calibration.")
    ] = 0.1,
    false_flag_rate: Annotated[
        float | None,
        typer.Option(help="Set the threshold to flag this share of harmless posts.  [default: a threshold of 0.5]"),
    ] = None,
    vectors: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="For a BiLSTM, read word vectors from this .txt, .vec or .bin file.  [default: learn them]",
        ),
    ] = None,
    reduce: Annotated[
        str | None, typer.Option(metavar="pca|tsne", help="For a BiLSTM, shorten the word vectors by this method.")
    ] = None,
    dimensions: Annotated[
        int | None, typer.Option(help="For a BiLSTM, give learned or shortened word vectors this length.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="For a transformer, start from this model.")
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="For voting, give these weights to the SVM, the trees and the regression."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(help="Go through the posts at most this many times.  [default: the paper's]")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(help="Train on this many posts in each step.  [default: 64]")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(help="Use this learning rate.  [default: the model's own]")
    ] = None,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Train a detector on your labels, for other commands to use as --detector DIR."""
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
        list[str] | None, typer.Option(metavar="COLUMN", help="Break the results down by this column. Can be repeated.")
    ] = None,
    score: Annotated[
        str, typer.Option(metavar="hate|offensive", help="Measure this score against the labels.")
    ] = "hate",
    threshold: Threshold = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML page with the curves to this file.")
    ] = None,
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
    lines = [evaluation.summary()]
    if out:
        lines.append(f"Wrote {out}.")
    show(evaluation.to_dict(), "\n".join(lines), as_json=as_json)
