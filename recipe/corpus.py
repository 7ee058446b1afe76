"""The public sets as tables. A training table has `text`, `source`, and `hate` and `offensive` from 0 to 1.

The sets define their labels differently. Where a label does not settle one of our two questions, the answer is left
null or given as a fraction.
"""

import gzip
import hashlib
import re
import zlib
from functools import cache
from pathlib import Path

import polars as pl

from sparseshield.detect.text.cleaning import clean

_PLACEHOLDERS = r"<(user|number|url|percent|money|date|time|censored)>|\[(USER|URL|NAME|RELIGION)\]|\bURL\b"
_SWEARING = r"fuck|shit|bitch|\b(ass|asses|asshole|assholes|cunt|cunts|dick|bastard|bastards|whore|slut|pussy|wtf)\b"
_INSULTS = r"\b(idiot|moron|stupid|dumb|scum|loser|pathetic|disgusting|liar|suck|crap|damn|piss)"
_GROUPS = (
    r"\b(wom[ae]n|females?|girls|gays?|lesbians?|homo|trans|queer|lgbt|blacks?|whites?|asians?|chinese|indians?|arabs?"
    r"|african|mexican|latin|hispanic|jew|muslim|islam|christian|hindu|immigra|migrant|illegals|refugee|disabled"
    r"|race|country|countries|nigger|fag)"
)
_SKIN_TONE = "[\U0001f3fb-\U0001f3ff]"
# One post in this many is held out. More of the Gab corpus is, since it has no development rows of its own.
_HELD_OUT_ONE_IN = 20
_GHC_HELD_OUT_ONE_IN = 8

WRITTEN = ("dynahate", "hatemoji")  # written to teach a model, where the other sets were found
NAMES_GROUP = pl.col("text").str.to_lowercase().str.contains(_GROUPS)
ORDINARY_SETS = ("reddit-random", "reddit-identity-words", "reddit-lgbt", "tweets-blm")


def labelled_posts(data: Path) -> pl.DataFrame:
    """Every usable labelled post, once, with its cleaned `words` and whether it is `held_out` from training."""
    readers = (_ghc, _cad, _dynahate, _hatemoji, _davidson, _hatexplain, _mhs, _edos, _convabuse, _surge, _fox, _civil)
    posts = pl.concat(
        read(data).select("text", pl.col("hate", "offensive").cast(pl.Float32), source=pl.lit(read.__name__[1:]))
        for read in readers
    )
    return with_swearing(_prepared(posts, data))


def ordinary_posts(data: Path) -> pl.DataFrame:
    """Posts that were not chosen for harm, and may be trained on. Nobody has labelled them for hate."""
    forums = _ordinary(data, "reddit-2013-communities").select("text", offensive=None, source=pl.lit("communities"))
    talk = _ordinary(data, "wikipedia-talk").select("text", offensive="toxic", source=pl.lit("wikipedia"))
    parts = (forums, talk, _goemotions(data).with_columns(source=pl.lit("goemotions")))
    posts = pl.concat(part.cast({"offensive": pl.Float32}) for part in parts)
    return with_swearing(_prepared(posts, data))


def _prepared(posts: pl.DataFrame, data: Path) -> pl.DataFrame:
    posts = without_reserved(with_words(posts.with_columns(pl.col("text").str.replace_all(_PLACEHOLDERS, " "))), data)
    number = pl.Series([zlib.crc32(letters.encode()) for letters in _letters(posts["words"])])
    one_in = pl.when(source="ghc").then(_GHC_HELD_OUT_ONE_IN).otherwise(_HELD_OUT_ONE_IN)
    return posts.with_columns(held_out=number % one_in == 0)


def with_words(posts: pl.DataFrame) -> pl.DataFrame:
    return posts.with_columns(words=pl.Series(clean(posts["text"], neutralise=True).strings(), dtype=pl.String))


def fingerprints(words: pl.Series) -> pl.Series:
    """Compute the hash that names each passage in the files of labels, which hold no text."""
    hashes = [hashlib.sha256(letters.encode()).hexdigest()[:12] for letters in _letters(words)]
    return pl.Series("hash", hashes, pl.String)


def with_swearing(posts: pl.DataFrame) -> pl.DataFrame:
    """Swearing is offensive whatever else a post is, and a post with an insulting word may be."""
    words = pl.col("words")
    offensive = pl.col("offensive")
    return posts.with_columns(
        offensive=pl.when(words.str.contains(_SWEARING))
        .then(pl.max_horizontal(offensive, 0.9))
        .when(words.str.contains(_INSULTS) & (offensive < 0.6) & ~pl.col("source").is_in(["surge", "convabuse"]))
        .then(0.6)
        .otherwise(offensive)
        .cast(pl.Float32)
    )


def without_reserved(posts: pl.DataFrame, data: Path) -> pl.DataFrame:
    """Drop repeats, and posts whose letters equal those of a post kept for testing or for choosing."""
    letters = _letters(posts["words"])
    is_reserved = letters.is_in(_reserved_letters(data).implode())
    return posts.filter(letters.is_first_distinct() & (letters != "") & ~is_reserved)


@cache
def _reserved_letters(data: Path) -> pl.Series:
    tables = [*test_sets(data).values(), *choosing_sets(data).values()]
    return _letters(with_words(pl.concat(table.select("text") for table in tables))["words"])


def choosing_sets(data: Path) -> dict[str, pl.DataFrame]:
    """The rows that pick models and thresholds, and are neither trained nor tested on."""
    tweets = pl.DataFrame({"text": _ordinary_tweets(data, parity=0)})
    return _ordinary_rows(data, "choose") | {"cad": cad(data, "dev"), "ordinary": tweets}


def test_sets(data: Path) -> dict[str, pl.DataFrame]:
    """The sets for the final measurement, each with `text` and, where it has one, a true or false `label`."""
    label = pl.col("label")
    offensive = data / "tweeteval/offensive"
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
        "ghc": ghc(data, "test"),
        "cad": cad(data, "test"),
        **_ordinary_rows(data, "test"),
        "davidson": davidson(data).filter("test").select("class", text="tweet", label=pl.col("class") == 0),
    }


def ordinary_test_posts(data: Path) -> pl.DataFrame:
    """The `text` of the test rows of all four ordinary sets."""
    return pl.concat(table.select("text") for table in _ordinary_rows(data, "test").values())


def ghc(data: Path, split: str) -> pl.DataFrame:
    table = pl.read_csv(data / f"ghc/ghc_{split}.tsv.gz", separator="\t")
    return table.with_columns(label=pl.max_horizontal("hd", "cv") == 1)


def cad(data: Path, split: str) -> pl.DataFrame:
    table = pl.read_csv(data / f"cad/cad_v1_1_{split}.tsv.gz", separator="\t", quote_char=None)
    return table.with_columns(
        pl.col("text").str.replace_all(r" ?\[linebreak\] ?", "\n"),
        label=pl.col("labels").str.contains("IdentityDirectedAbuse"),
    )


def davidson(data: Path) -> pl.DataFrame:
    return _csv(data / "davidson/labeled_data.csv.gz").with_columns(test=pl.nth(0) % 5 == 0)


def _ordinary(data: Path, name: str) -> pl.DataFrame:
    return _csv(data / f"ordinary/{name}.derived.csv.gz")


def _ordinary_rows(data: Path, split: str) -> dict[str, pl.DataFrame]:
    return {name: _ordinary(data, name).filter(split=split) for name in ORDINARY_SETS}


def _ordinary_tweets(data: Path, parity: int) -> pl.Series:
    folder = data / "tweeteval/sentiment"
    texts = _lines(folder / "test_text.txt.gz")
    labels = _lines(folder / "test_labels.txt")
    return texts.gather_every(2, parity).filter(labels.gather_every(2, parity) != "0")


def _letters(words: pl.Series) -> pl.Series:
    return words.str.replace_all("[^a-z]", "")


def _csv(*paths: Path) -> pl.DataFrame:
    return pl.concat([pl.read_csv(path, infer_schema_length=None) for path in paths], how="vertical_relaxed")


def _tsv(folder: Path, *, has_header: bool) -> pl.DataFrame:
    options = {"separator": "\t", "quote_char": None, "has_header": has_header, "infer_schema": False}
    return pl.concat(pl.read_csv(path, **options) for path in sorted(folder.glob("*.tsv*")))


def _lines(path: Path) -> pl.Series:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return pl.Series("text", re.split(r"\r?\n", content.decode().rstrip("\n")))


def _ghc(data: Path) -> pl.DataFrame:
    # Its label for vulgarity covers slurs and attacks, and leaves out much plain rudeness.
    offensive = pl.when(pl.col("vo") == 1).then(1).when("label").then(0.8)
    return ghc(data, "train").with_columns(hate="label", offensive=offensive)


def _cad(data: Path) -> pl.DataFrame:
    offensive = pl.when(pl.col("labels").str.contains("Abuse")).then(0.85).otherwise(0.1)
    return cad(data, "train").with_columns(hate="label", offensive=offensive)


def _fox(data: Path) -> pl.DataFrame:
    # Its hateful class includes attacks on politicians and parties.
    table = pl.read_ndjson(gzip.decompress((data / "fox/fox-news-comments.json.gz").read_bytes()))
    hateful = pl.col("label") == 1
    hate = pl.when(~hateful).then(0).when(NAMES_GROUP).then(0.8)
    return table.with_columns(hate=hate, offensive=pl.when(hateful).then(0.85))


def _civil(data: Path) -> pl.DataFrame:
    # Its raters often took a mere mention of a group for an attack, so only the clear cases count.
    attack = pl.col("identity_attack")
    hate = pl.when(attack < 0.2).then(0).when(attack > 0.6).then(0.7)
    return _ordinary(data, "civil-comments").with_columns(hate=hate, offensive="toxicity")


def _dynahate(data: Path) -> pl.DataFrame:
    table = _csv(*sorted((data / "dynahate").glob("*.csv*")))
    return table.with_columns(hate="label", offensive=pl.when(pl.col("label") == 1).then(0.9).otherwise(0.2))


def _hatemoji(data: Path) -> pl.DataFrame:
    # The detectors do not see skin tones, on which some of its labels rest.
    table = _csv(*sorted((data / "hatemoji").glob("*.csv"))).filter(~pl.col("text").str.contains(_SKIN_TONE))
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
    hateful = pl.col("label") == 1
    return _csv(*sorted((data / "mhs").glob("*.csv*"))).with_columns(
        hate=pl.when(~hateful).then(0).when(NAMES_GROUP).then(0.85), offensive=pl.when(hateful).then(1).otherwise(0.15)
    )


def _edos(data: Path) -> pl.DataFrame:
    # Category 3.1 is the casual use of gendered insults.
    sexist = pl.col("label_sexist") == "sexist"
    casual = pl.col("label_vector").str.starts_with("3.1")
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
    return table.select(text=pl.nth(0), offensive=pl.when(angry).then(0.4).otherwise(0))
