"""Generated inputs of any size. Each is a function from a size to a path, and is written once."""

import json
import shutil
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import SHARED, WORK

from sparseshield.posts.generate import generate_stream

FOLDER = WORK / "everything"
_SENTENCES_IN_A_COMMENT = 20
_NOON = 1_700_000_000


def _kept(suffix: str = "") -> Callable[[Callable[[Path, int], object]], Callable[[int], Path]]:
    """Without a suffix the input is a folder."""

    def decorate(write: Callable[[Path, int], object]) -> Callable[[int], Path]:
        @wraps(write)
        def path_of(size: int) -> Path:
            if not (path := FOLDER / f"{write.__name__}-{size}{suffix}").exists():
                FOLDER.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(dir=FOLDER) as scratch:
                    unfinished = Path(scratch, path.name)
                    if not suffix:
                        unfinished.mkdir()
                    write(unfinished, size)
                    unfinished.rename(path)
            return path

        return path_of

    return decorate


def _random() -> np.random.Generator:
    return np.random.default_rng(0)


def _edges(tails: np.ndarray, heads: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"source": tails, "target": heads}).filter(pl.col.source != pl.col.target).cast(pl.String)


def _skewed(count: int, users: int) -> pl.DataFrame:
    """User 0 has the largest audience."""
    random = _random()
    return _edges((users * random.random(count) ** 3).astype(int), random.integers(users, size=count))


@_kept(".csv")
def social(path: Path, edges: int) -> None:
    _skewed(edges, edges // 5).write_csv(path)


@_kept(".tsv")
def text_ids(path: Path, edges: int) -> None:
    named = _skewed(edges, edges // 5).select(pl.format("https://réseau.example/users/Zoë {}", pl.all()).name.keep())
    named.write_csv(path, separator="\t")


@_kept(".csv")
def chain(path: Path, users: int) -> None:
    """Each passes nearly everything to both neighbours, so cascades and dominator trees are as deep as can be."""
    steps = np.arange(users - 1)
    _edges(np.r_[steps, steps + 1], np.r_[steps + 1, steps]).with_columns(probability=1 - 1 / users).write_csv(path)


@_kept(".csv")
def dense_core(path: Path, edges: int) -> None:
    """Everyone influences everyone, and a cascade has two new users for each one at first."""
    users = round(edges**0.5)
    _edges(*np.divmod(np.arange(users**2), users)).with_columns(probability=2 / users).write_csv(path)


@_kept(".graphml")
def graphml(path: Path, edges: int) -> None:
    import networkx as nx

    nx.write_graphml(nx.DiGraph(_skewed(edges, edges // 5).iter_rows()), path)


@_kept()
def tiny_edge_lists(path: Path, files: int) -> None:
    for number, part in enumerate(_skewed(10 * files, 2 * files).iter_slices(10)):
        part.write_csv(path / f"{number:06}.csv")


@_kept(".txt")
def user_list(path: Path, users: int) -> None:
    path.write_text("".join(f"did:plc:{number:024}\n" for number in range(users)))


@_kept(".jsonl")
def bluesky(path: Path, events: int) -> None:
    """With an account taken down at the end."""
    generate_stream(path, events=events)
    last = json.loads(path.read_bytes().splitlines()[-1])
    account = {"did": last["did"], "active": False, "status": "takendown", "seq": 1, "time": "2026-03-16T00:00:00Z"}
    with path.open("a") as file:
        print(
            json.dumps({"did": last["did"], "time_us": last["time_us"], "kind": "account", "account": account}),
            file=file,
        )


@_kept(".jsonl")
def tweets(path: Path, events: int) -> None:
    generate_stream(path, events=events, format="twitter-v1")


@_kept()
def tiny_archives(path: Path, files: int) -> None:
    lines = bluesky(10 * files).read_bytes().splitlines(keepends=True)[1:]
    for number in range(files):
        (path / f"{number:06}.jsonl").write_bytes(b"".join(lines[10 * number : 10 * number + 10]))


@cache
def sentences() -> list[str]:
    """Short Reddit comments from GoEmotions (Demszky et al. 2020)."""
    return [line.split("\t")[0] for line in (SHARED / "data/text/goemotions/dev.tsv").read_text().splitlines()]


def joined_sentences(count: int, each: int, random: np.random.Generator | None = None) -> list[str]:
    picks = (random or _random()).integers(len(sentences()), size=(count, each))
    return [" ".join(sentences()[number] for number in row) for row in picks]


def _labelled(texts: list[str]) -> pl.DataFrame:
    return pl.DataFrame({"text": texts}).with_columns(label=pl.col.text.str.contains("!").cast(pl.Int8))


@_kept(".csv")
def short_comments(path: Path, count: int) -> None:
    _labelled(joined_sentences(count, 2)).write_csv(path)


@_kept(".csv")
def posts_about_games(path: Path, count: int) -> None:
    """A generated community whose one rule forbids talk of chess, which adapting can learn."""
    texts = joined_sentences(count, 1)
    breaks_rule = np.arange(count) % 3 == 0
    for place in np.flatnonzero(breaks_rule):
        texts[place] += " Who wants to play chess with me?"
    pl.DataFrame({"text": texts, "label": breaks_rule.astype(np.int8)}).write_csv(path)


@_kept(".csv")
def long_comments(path: Path, count: int) -> None:
    _labelled(joined_sentences(count, _SENTENCES_IN_A_COMMENT)).write_csv(path)


@_kept(".csv")
def longer_comments(path: Path, sentence_count: int) -> None:
    _labelled(joined_sentences(20, sentence_count)).write_csv(path)


def _write_comments(path: Path, authors: np.ndarray, parents: np.ndarray, texts: list[str]) -> None:
    """As a Reddit dump. A comment with a negative parent answers the submission."""
    with path.open("w") as file:
        for number, (author, parent, text) in enumerate(zip(authors, parents, texts, strict=True)):
            place = {"link_id": "t3_a", "parent_id": "t3_a" if parent < 0 else f"t1_{parent}", "subreddit": "generated"}
            comment = {"id": str(number), "author": f"user{author}", "created_utc": _NOON + 30 * number, "body": text}
            print(json.dumps(comment | place), file=file)


@_kept(".jsonl")
def reddit(path: Path, count: int) -> None:
    random = _random()
    authors, parents = (count // 10 * random.random(count) ** 2).astype(int), np.arange(count) - random.zipf(1.5, count)
    _write_comments(path, authors, parents, joined_sentences(count, _SENTENCES_IN_A_COMMENT))


@_kept(".jsonl")
def deep_thread(path: Path, depth: int) -> None:
    """The same users answer each other in turn, twice. The second thread starts with the only `BADWORD`."""
    numbers, texts = np.arange(2 * depth), ["Quite so."] * 2 * depth
    texts[depth] = "BADWORD"
    _write_comments(path, numbers % depth, np.where(numbers % depth, numbers - 1, -1), texts)


@_kept(".csv")
def forum_table(path: Path, count: int) -> None:
    """With semicolons and dates as a European spreadsheet saves them."""
    number, random = pl.int_range(count), _random()
    pl.select(
        id=number,
        author=pl.format("Zoë {}", pl.Series(random.integers(count // 10, size=count))),
        date=pl.from_epoch(_NOON + 60 * number).dt.to_string("%d.%m.%Y %H:%M"),
        reply_to=pl.when(number % 5 > 0).then(number - 1),
        text=pl.Series(joined_sentences(count, 1)),
    ).write_csv(path, separator=";")


@_kept(".csv")
def votes(path: Path, users: int) -> None:
    answers = _random().choice(["hateful", "normal", "normal"], (3, users))
    pl.DataFrame({"user": np.arange(users)} | {f"vote_{n + 1}": row for n, row in enumerate(answers)}).write_csv(path)


def _users(count: int, names: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    """Features, of which the first tells something of the label."""
    random = _random()
    values = random.normal(size=(count, len(names))).round(3)
    features = pl.DataFrame(values, names).insert_column(0, pl.Series("user", np.arange(count)))
    return features, pl.Series("label", np.where(values[:, 0] + random.normal(size=count) > 1.5, "hateful", "normal"))


@_kept()
def labelled_users(path: Path, count: int) -> None:
    """A fifth of them have a label."""
    names = ["statuses_count", "followers_count", "betweenness", "sentiment", *(f"{n}_glove" for n in range(16))]
    features, labels = _users(count, names)
    features.write_csv(path / "features.csv")
    features.select("user", labels).gather_every(5).write_csv(path / "labels.csv")
    _skewed(10 * count, count).write_csv(path / "edges.csv")


@_kept()
def papers_files(path: Path, count: int) -> None:
    features, labels = _users(count, [*(f"{n}_glove" for n in range(10)), "sentiment"])
    table = features.rename({"user": "user_id"}).with_columns(hate=labels, is_63_2=pl.int_range(count) % 12 == 0)
    table.write_csv(path / "users_neighborhood_anon.csv")
    _skewed(10 * count, count).write_csv(path / "users.edges", separator=" ", include_header=False)


def ledger(decisions: int) -> Path:
    """Written anew each time, since the schema may have changed."""
    from ledger_export import grow

    from sparseshield.ledger.database import Database

    state = FOLDER / f"ledger-{decisions}"
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir(parents=True)
    grow(database := Database(state, create=True), decisions)
    database.close()
    return state


def backup(decisions: int) -> Path:
    from sparseshield.ledger.backup import back_up

    path = FOLDER / f"backup-{decisions}.sqlite"
    back_up(ledger(decisions), path)
    return path


def team(moderators: int) -> Path:
    """A state folder with so many named moderators."""
    from sparseshield.service.moderators import Moderators

    state = ledger(moderators)
    for number in range(moderators):
        Moderators(state).add(f"moderator-{number}")
    return state
