"""The words that the detectors know, and the token ids that their networks read."""

import polars as pl
from examples import ORDINARY
from tokenizers import Tokenizer

from sparseshield.detect.text.respelling import Respeller

VOCABULARY = "sentence-transformers/all-MiniLM-L6-v2"  # the shipped networks have the word pieces of uncased BERT
_MIN_SIGHTINGS = 4


def load_tokenizer(vocabulary: str = VOCABULARY) -> Tokenizer:
    tokenizer = Tokenizer.from_pretrained(vocabulary)
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    return tokenizer


def word_counts(examples: pl.DataFrame) -> pl.DataFrame:
    words = examples["words"].str.extract_all("[a-z']*[a-z]").explode().drop_nulls().alias("word")
    return words.value_counts().sort(["count", "word"], descending=[True, False])


def known_words(examples: pl.DataFrame) -> dict[str, int]:
    """Words that are not misspellings: those that training often has, and those that the tokenizer has whole.

    Dynahate misspells on purpose, and ordinary text is so plentiful that it repeats slips, so both count for less.
    """
    examples = examples.filter(~pl.col("held_out"), pl.col("source") != "sentences")
    counts_less = pl.col("source").is_in([*ORDINARY, "dynahate"])
    sample = examples.filter(~counts_less | (pl.int_range(pl.len()) % 2 == 0))
    counts = word_counts(sample).filter(pl.col("count") >= _MIN_SIGHTINGS)
    whole = sorted(word for word in load_tokenizer().get_vocab() if word.isascii() and word.isalpha())
    return dict.fromkeys(whole, _MIN_SIGHTINGS) | dict(counts.iter_rows())


def with_tokens(examples: pl.DataFrame, words: dict[str, int], vocabulary: str = VOCABULARY) -> pl.DataFrame:
    respelt = map(Respeller(words).respell, examples["words"])
    tokenizer = load_tokenizer(vocabulary)
    tokens = [tokenizer.encode(text).ids for text in respelt]
    return examples.with_columns(tokens=pl.Series(tokens, dtype=pl.List(pl.Int32)))
