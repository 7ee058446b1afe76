"""The public training sets as one table: `text`, `source`, and `hate` and `offensive` from 0 to 1 (null: not known).

The sets define their labels differently. Where a label does not settle one of our two questions, the answer is left
unknown or given as a fraction.
"""

import re
import zlib
from pathlib import Path

import polars as pl

from sparseshield.detect.cleaning import clean

_PLACEHOLDERS = r"<(user|number|url|percent|money|date|time|censored)>|\[(USER|URL|NAME|RELIGION)\]|\bURL\b"
_SWEARING = r"fuck|shit|bitch|\b(ass|asses|asshole|assholes|cunt|cunts|dick|bastard|bastards|whore|slut|pussy|wtf)\b"
_INSULTS = r"\b(idiot|moron|stupid|dumb|scum|loser|pathetic|disgusting|liar|suck|crap|damn|piss)"
_GROUPS = (
    r"\b(wom[ae]n|females?|girls|gays?|lesbians?|homo|trans|queer|lgbt|blacks?|whites?|asians?|chinese|indians?|arabs?"
    r"|african|mexican|latin|hispanic|jew|muslim|islam|christian|hindu|immigra|migrant|illegals|refugee|disabled"
    r"|race|country|countries|nigger|fag)"
)
_VALIDATION_SHARE = 20  # one post in twenty

WRITTEN_BY_EXPERTS = pl.col("source").is_in(["dynahate", "hatemoji"])
IS_FOUND = ~WRITTEN_BY_EXPERTS & ~pl.col("source").str.starts_with("generated")  # not written to teach a model
# What the networks learn. Written examples name a group as often in kindness as in hate, and found posts do not, so
# the third output, which learns from found posts alone, ranks those better.
TARGETS = (pl.col("hate"), pl.col("offensive"), pl.when(IS_FOUND).then("hate").alias("found_hate"))


def training_posts(data: Path) -> pl.DataFrame:
    """Every usable training post, once, with its cleaned `words` and whether it is held out for `validation`."""
    readers = (_dynahate, _hatemoji, _davidson, _hatexplain, _mhs, _edos, _convabuse, _surge, _goemotions)
    posts = pl.concat(
        read(data).select("text", pl.col("hate", "offensive").cast(pl.Float32), source=pl.lit(read.__name__[1:]))
        for read in readers
    )
    posts = without_test_posts(posts.with_columns(pl.col("text").str.replace_all(_PLACEHOLDERS, " ")), data)
    held_out = [zlib.crc32(key.encode()) % _VALIDATION_SHARE == 0 for key in posts["key"]]
    return with_swearing(posts).with_columns(validation=pl.Series(held_out)).drop("key")


def with_swearing(posts: pl.DataFrame) -> pl.DataFrame:
    """Swearing is offensive whatever else a post is, and a post with an insulting word may be."""
    words, offensive = pl.col("words"), pl.col("offensive")
    return posts.with_columns(
        offensive=pl.when(words.str.contains(_SWEARING))
        .then(pl.max_horizontal(offensive, 0.9))
        .when(words.str.contains(_INSULTS) & (offensive < 0.6) & ~pl.col("source").is_in(["surge", "convabuse"]))
        .then(0.6)
        .otherwise(offensive)
        .cast(pl.Float32)
    )


def without_test_posts(posts: pl.DataFrame, data: Path) -> pl.DataFrame:
    """Drop repeats, and posts whose letters equal those of a post kept for testing or for setting thresholds."""
    reserved = pl.concat([table["text"] for table in test_sets(data).values()] + [threshold_tweets(data)])
    posts = posts.with_columns(words=pl.Series(clean(posts["text"]).strings()))
    posts = posts.with_columns(key=_letters(posts["words"])).unique("key", keep="first", maintain_order=True)
    taken = _letters(pl.Series(clean(reserved).strings()))
    return posts.filter(pl.col("key") != "", ~pl.col("key").is_in(taken.implode()))


def test_sets(data: Path) -> dict[str, pl.DataFrame]:
    """The sets for the final measurement, each with `text` and a true or false `label`."""
    label, offensive = pl.col("label"), data / "tweeteval/offensive"
    suites = {
        "hatecheck": "hatecheck/test_suite_cases.csv",
        "german": "mhc/hatecheck_cases_final_german.csv",
        "spanish": "mhc/hatecheck_cases_final_spanish.csv.gz",
    }
    return {
        name: _csv(data / file).select("functionality", text="test_case", label=pl.col("label_gold") == "hateful")
        for name, file in suites.items()
    } | {
        "identity": _csv(data / "jigsaw_bias/en_sentence_templates.csv.gz").select(
            text="phrase", label=pl.col("toxicity") == "toxic"
        ),
        "comments": _csv(data / "jigsaw_bias/toxicity_nonfuzzed_testset.csv.gz").select(text="comment", label="toxic"),
        "stormfront": _csv(data / "stormfront/stormfront.csv.gz").select(
            "text", "split", kind=label, label=label == "hate"
        ),
        "offensive": pl.DataFrame(
            {"text": _lines(offensive / "test_text.txt"), "label": _lines(offensive / "test_labels.txt") == "1"}
        ),
        "ordinary": pl.DataFrame({"text": _ordinary_tweets(data, parity=1), "label": False}),
        "davidson": davidson(data).filter("test").select("class", text="tweet", label=pl.col("class") == 0),
    }


def threshold_tweets(data: Path) -> pl.Series:
    """Ordinary tweets that set thresholds, and are neither trained nor tested on."""
    return _ordinary_tweets(data, parity=0)


def davidson(data: Path) -> pl.DataFrame:
    return _csv(data / "davidson/labeled_data.csv.gz").with_columns(test=pl.nth(0) % 5 == 0)


def _ordinary_tweets(data: Path, parity: int) -> pl.Series:
    folder = data / "tweeteval/sentiment"
    texts, labels = _lines(folder / "test_text.txt.gz"), _lines(folder / "test_labels.txt")
    return texts.gather_every(2, parity).filter(labels.gather_every(2, parity) != "0")


def _letters(words: pl.Series) -> pl.Series:
    return words.str.replace_all("[^a-z]", "")


def _csv(*paths: Path) -> pl.DataFrame:
    return pl.concat([pl.read_csv(path, infer_schema_length=None) for path in paths], how="vertical_relaxed")


def _tsv(folder: Path, *, has_header: bool) -> pl.DataFrame:
    options = {"separator": "\t", "quote_char": None, "has_header": has_header, "infer_schema": False}
    return pl.concat(pl.read_csv(path, **options) for path in sorted(folder.glob("*.tsv*")))


def _lines(path: Path) -> pl.Series:
    content = zlib.decompress(path.read_bytes(), wbits=31) if path.suffix == ".gz" else path.read_bytes()
    return pl.Series("text", re.split(r"\r?\n", content.decode().rstrip("\n")))


def _dynahate(data: Path) -> pl.DataFrame:
    table = _csv(*sorted((data / "dynahate").glob("*.csv*")))
    return table.with_columns(hate="label", offensive=pl.when(pl.col("label") == 1).then(0.9).otherwise(0.2))


def _hatemoji(data: Path) -> pl.DataFrame:
    table = _csv(*sorted((data / "hatemoji").glob("*.csv")))
    return table.with_columns(hate="label_gold", offensive=pl.when(pl.col("label_gold") == 1).then(0.9))


def _davidson(data: Path) -> pl.DataFrame:
    table = davidson(data).filter(~pl.col("test"))
    return table.with_columns(
        text="tweet",
        hate=pl.col("hate_speech") / pl.col("count"),
        offensive=1 - pl.col("neither") / pl.col("count"),
    )


def _hatexplain(data: Path) -> pl.DataFrame:
    # Its "offensive" posts often hold slurs, and its "normal" ones come from the same searches.
    label = pl.col("label")
    return _tsv(data / "hatexplain", has_header=True).with_columns(
        hate=label.replace_strict({"hatespeech": 1.0, "offensive": None, "normal": 0.1}),
        offensive=pl.when(label != "normal").then(1),
    )


def _mhs(data: Path) -> pl.DataFrame:
    # Its hateful half includes plain insults, which are only offensive to us.
    hateful, names_group = pl.col("label") == 1, pl.col("text").str.to_lowercase().str.contains(_GROUPS)
    return _csv(*sorted((data / "mhs").glob("*.csv*"))).with_columns(
        hate=pl.when(~hateful).then(0).when(names_group).then(0.85), offensive=pl.when(hateful).then(1).otherwise(0.15)
    )


def _edos(data: Path) -> pl.DataFrame:
    # Category 3.1 is the casual use of gendered insults.
    sexist, casual = pl.col("label_sexist") == "sexist", pl.col("label_vector").str.starts_with("3.1")
    return _csv(data / "edos/edos_labelled_aggregated.csv.gz").with_columns(
        hate=pl.when(~sexist).then(0.05).when(~casual).then(0.85), offensive=pl.when(sexist).then(0.9)
    )


def _convabuse(data: Path) -> pl.DataFrame:
    abusive = pl.max_horizontal("is_abuse.-1", "is_abuse.-2", "is_abuse.-3")
    bigoted = pl.max_horizontal("type.racist", "type.homophobic", "type.transphobic", "type.ableism")
    table = _csv(data / "convabuse/ConvAbuseEMNLPfull.csv.gz")
    return table.group_by(text="user", maintain_order=True).agg(hate=bigoted.mean(), offensive=abusive.mean())


def _surge(data: Path) -> pl.DataFrame:
    toxic = pl.col("is_toxic") == "Toxic"
    return _csv(data / "surge/toxicity_en.csv").with_columns(hate=pl.when(~toxic).then(0), offensive=toxic)


def _goemotions(data: Path) -> pl.DataFrame:
    table = _tsv(data / "goemotions", has_header=False)
    angry = pl.nth(1).str.contains(r"\b(2|3|11)\b")  # anger, annoyance, disgust
    return table.select(text=pl.nth(0), hate=0, offensive=pl.when(angry).then(0.4).otherwise(0))
