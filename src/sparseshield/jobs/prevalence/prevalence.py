"""`prevalence`: count and score an archive's posts, draw a sample to label, and weigh its labels."""

import json
import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from sparseshield import pseudonyms
from sparseshield.detect import Detector
from sparseshield.detect.bare_names import without_bare_names
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.errors import InputError
from sparseshield.execution import Scheduler, connect
from sparseshield.inputs import Input, Location, as_given, find_inputs
from sparseshield.jobs.archive import check_scope
from sparseshield.jobs.prevalence import strata
from sparseshield.jobs.prevalence.census import Census, take_census
from sparseshield.jobs.prevalence.groups import check_grouping, chosen_grouping, commonest_spellings, group_of
from sparseshield.jobs.prevalence.labels import SAMPLE_FORM, SHEET_FILES, LabelSource, blank_sheet, read_labels
from sparseshield.jobs.prevalence.result import Prevalence
from sparseshield.jobs.prevalence.survey import CELLS, Cells, Survey, SurveySource, load_survey
from sparseshield.outputs import check_folder, replacing
from sparseshield.posts import ReadLog
from sparseshield.posts.own_scores import source_of_scores
from sparseshield.posts.scope import Moment, Scope
from sparseshield.tables import write_table
from sparseshield.users.options import at_least

PAGE_FILE = "prevalence.html"
TABLE_FILE = "prevalence.csv"
JSON_FILE = "prevalence.json"
SAMPLE_SIZE = 1000
_LARGEST_SAMPLE = 100_000
_CELL_KEYS = CELLS.names()[:-1]


def prevalence(
    archives: Location | Iterable[Location] = (),
    *,
    by: str | None = None,
    sample: int | None = None,
    labels: LabelSource = None,
    out: str | PathLike[str] | None = None,
    detector: DetectorSource = None,
    threshold: float | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    language: str | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Prevalence:
    """Find the share of flagged posts in an archive, and draw a sample of posts to label.

    With the sample's labels, the result also estimates the share of harmful posts, without bias whatever the
    detector's errors. Scoring takes nearly all the time, and memory grows with the number of posts.

    Args:
        archives: The files, folders or globs that hold the posts. They are not needed with `labels`.
        by: How to group the posts: `day`, `week`, `month`, `community` or `all`. By default it is `week`, if posts
            have dates.
        sample: How many posts to draw: 1,000 by default, or 0 for none.
        labels: The filled sheet of an earlier call, as files or data frames. Nothing is scored then, and the sample's
            key is looked for beside the files and in `out`.
        out: A folder for `prevalence.html`, `.csv` and `.json`, the sample and its key, which only their owner can
            read.
        detector: Anything that `load_detector` takes.
        threshold: The hate score from which a post is flagged. By default it is the detector's own.
        since: Count only the posts from this time on.
        until: Count only the posts before this time.
        language: Count only the posts that are marked with this language.
        columns: The column of a table for each role, such as `{"community": "subreddit"}`.
        seed: The random seed of the sample.
        threads: How many threads to use. By default it is all cores.
        scheduler: The address or client of a Dask cluster, over which reading and scoring are spread.

    Returns:
        The shares of each group, and the sheet to label.

    Examples:
        >>> found = prevalence("dumps/", by="community", out="study")  # doctest: +SKIP
        >>> found.with_labels("study/sample.xlsx").overall["harmful_share"]  # doctest: +SKIP
    """
    check_grouping(by)
    check_folder(out)
    scope = Scope(since, until, language)
    check_scope(scope)
    files = find_inputs(archives)
    given = {"threshold": threshold, "since": since, "until": until, "language": language}
    options = {name: str(value) for name, value in given.items() if value is not None}
    options |= {f"column {role}": name for role, name in (columns or {}).items()}

    if labels is not None:
        if isinstance(detector, str):
            options["detector"] = detector
        result = _labelled(labels, by, files, options, out)
    else:
        size = _sample_size(sample)
        seed = at_least(0, seed, "the seed")
        if out is not None and size:
            for name in SHEET_FILES:
                SAMPLE_FORM.protect(Path(out, name), "give it as --labels, move it, or write elsewhere")
        log = ReadLog()
        model = load_detector(detector, threshold=threshold)
        with connect(scheduler, threads) as executor:
            census = take_census(as_given(archives, files), model, scope, columns, log, executor)
        _check_posts(census.posts, scope)
        source = _source(census.posts, files, options | {"detector": model.name}, model, log)
        result = _surveyed(census, source, chosen_grouping(by, census.posts), size, seed)
    if out is not None:
        _write_results(result, out)
    return result


def _labelled(
    labels: LabelSource, by: str | None, files: list[Input], options: dict[str, str], out: str | PathLike[str] | None
) -> Prevalence:
    """Weigh the labels by the key of their sample."""
    found = read_labels(labels)
    folders = found.folders if out is None else [*found.folders, Path(out)]
    survey = load_survey(found.sample_name, folders)
    _check_same(survey, files, options)
    cells = pl.DataFrame({"day": survey.cells.day, "community": survey.cells.community})
    return Prevalence(chosen_grouping(by or survey.by, cells), survey).with_labels(found)


def _sample_size(sample: int | None) -> int:
    size = SAMPLE_SIZE if sample is None else at_least(0, sample, "the sample")
    if size and not strata.SMALLEST_SAMPLE <= size <= _LARGEST_SAMPLE:
        raise InputError(f"a sample has {strata.SMALLEST_SAMPLE} to {_LARGEST_SAMPLE:,} posts, or 0 for none")
    return size


def _check_posts(posts: pl.DataFrame, scope: Scope) -> None:
    if posts.is_empty() or not (posts["has_text"].any() or posts["hate"].count()):
        where = "" if scope == Scope() else " within --since, --until and --language"
        raise InputError(f"the archive has no post with a text{where}")


def _source(
    posts: pl.DataFrame, files: list[Input], options: dict[str, str], model: Detector, log: ReadLog
) -> SurveySource:
    own_count = int(posts["is_own"].sum())
    return SurveySource(
        file_sizes=_sizes(files),
        options={name: _printable(value) for name, value in options.items()},
        flags_from=_printable(source_of_scores(own_count, posts["hate"].count() - own_count, model.name)),
        threshold=float(model.threshold),
        own_score_count=own_count,
        has_pseudonyms=pseudonyms.in_use() is not None,
        is_generated=log.generated,
        summary=_printable(log.summary()),
        read=json.loads(json.dumps(log.to_dict(), ensure_ascii=False).encode(errors="replace")),
    )


def _printable(text: str) -> str:
    """Replace the bytes that are not UTF-8, which a file's name may hold."""
    return text.encode(errors="replace").decode()


def _sizes(files: list[Input]) -> list[int]:
    return sorted(file.size or 0 for file in files)


def _check_same(survey: Survey, files: list[Input], options: dict[str, str]) -> None:
    """Refuse other files or options than the sample's, since its labels say nothing of other posts."""
    source = survey.source
    if files and _sizes(files) != source.file_sizes:
        raise InputError("the sample was drawn from other files; leave the archives out, or draw a new sample")
    for name, value in options.items():
        earlier = source.options.get(name)
        if earlier != _printable(value):
            drawn = f"without --{name}" if earlier is None else f"with --{name} {earlier}"
            raise InputError(f"the sample was drawn {drawn}; leave the option out, or draw a new sample")
    if pseudonyms.in_use() and not source.has_pseudonyms:
        raise InputError("the sample was drawn without pseudonyms, and its key holds the real names of files")


def _surveyed(census: Census, source: SurveySource, by: str, size: int, seed: int) -> Prevalence:
    """Divide the posts into strata, draw the sample, and count the posts in each cell."""
    posts = census.posts.with_columns(commonest_spellings(census.posts["community"]))
    posts = posts.with_columns(strata.bands(posts), group=group_of(by))
    scored_without_text = posts.drop_nulls("hate")["has_text"].not_().sum()
    if size and scored_without_text > posts["has_text"].sum():
        logging.getLogger(__name__).warning("no sample is drawn, since most posts have a score but no text to label")
        size = 0
    posts = posts.with_columns(strata.stratify(posts, size))
    rows = strata.draw(posts, size, np.random.default_rng(seed)) if size else np.zeros(0, np.int64)
    if size and _groups_share_strata(posts):
        logging.getLogger(__name__).warning(
            "a sample of %d is too small to estimate every %s; that takes --sample %d or more",
            size,
            by,
            strata.size_for_every_group(posts),
        )

    cells = posts.group_by(_CELL_KEYS).len("posts").sort(_CELL_KEYS)
    drawn = posts[rows].join(cells.with_row_index("cell"), on=_CELL_KEYS, nulls_equal=True, maintain_order="left")
    shown = census.fetch(drawn["number"])
    counts = Cells(**cells.to_dict(as_series=False))
    survey = Survey(by, seed, source, counts, drawn["cell"].to_list(), shown["id"].to_list())
    sheet = blank_sheet(survey.codes, without_bare_names(shown["text"])) if size else None
    return Prevalence(by, survey, sheet)


def _groups_share_strata(posts: pl.DataFrame) -> bool:
    return posts.drop_nulls("stratum").n_unique(["stratum", "group"]) > posts["stratum"].drop_nulls().n_unique()


def _write_results(result: Prevalence, out: str | PathLike[str]) -> None:
    from sparseshield.jobs.prevalence.page import render_prevalence

    if result.sheet is not None:
        result.survey.save(out)
        for name in SHEET_FILES:
            SAMPLE_FORM.write(result.sheet, Path(out, name))
    with (
        replacing(Path(out, PAGE_FILE), private=True) as page,
        replacing(Path(out, JSON_FILE), private=True) as summary,
    ):
        page.write(render_prevalence(result).encode())
        summary.write(json.dumps(result.to_dict()).encode() + b"\n")
        write_table(result.to_polars(), Path(out, TABLE_FILE), private=True)
