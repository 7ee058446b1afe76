"""Cleaning, passages and features, against plain Python twins."""

import re
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparseshield.detect.text import features
from sparseshield.detect.text.characters import TABLE_SIZE, readings
from sparseshield.detect.text.cleaning import clean
from sparseshield.detect.text.passages import WHOLE_BYTES, split_sentence_pairs, split_sentences, split_stretches
from sparseshield.detect.text.respelling import Respeller

quick = settings(max_examples=150, deadline=None, derandomize=True)


def cleaned(text, **options):
    return clean(pl.Series([text]), **options).strings()[0]


@pytest.mark.parametrize(
    "disguise",
    [
        "HATE",
        "h a t e",
        "h.a.t.e",
        "h-4-t-3",
        "h4t3",
        "h@te",
        "hаtе",
        "ｈａｔｅ",
        "𝐡𝐚𝐭𝐞",
        "ⓗⓐⓣⓔ",
        "🅷🅰🆃🅴",
        "ʜᴀᴛᴇ",
        "hȃté",
    ],
)
def test_disguises_are_undone(disguise):
    assert cleaned(f"we {disguise} rain") == cleaned("we h\u200ba\u00adte rain") == "we hate rain"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @ann.example.org: see https://example.org/a?b=1 now", "see now"),
        ("1st of 2026 at 10am, 5 0 1", "1st of 2026 at 10am , 5 0 1"),
        ("Don’t say “no”!!!", 'don\'t say " no " !'),
        ("fish &amp; chips &#128000;", "fish & chips rat"),
        ("🙏🏿🙏🏻", "person folded hands"),
        ("🖤", "heart"),
        ("привет world", "world"),
    ],
)
def test_readings(text, expected):
    assert cleaned(text) == expected


def test_other_scripts_can_be_kept():
    assert cleaned("Привет", any_script=True) == cleaned("привет", any_script=True) != cleaned("пока", any_script=True)
    assert len(cleaned("日本語", any_script=True).split()) == 3


@pytest.mark.parametrize("any_script", [False, True])
def test_readings_fit_the_kernels_buffer(any_script):
    sizes = np.searchsorted([0x80, 0x800, 0x10000], np.arange(TABLE_SIZE), "right") + 1
    assert (np.diff(readings(any_script)[1]) <= 16 * sizes).all()


@quick
@given(st.lists(st.from_regex(r"[a-cA-C]{2,6}|[,?]", fullmatch=True), max_size=12))
def test_plain_words_match_a_twin(words):
    kept = [word for word, before in zip(words, ["", *words], strict=False) if word.isalpha() or word != before]
    assert cleaned(" ".join(words)) == re.sub(r"(.)\1\1+", r"\1\1", " ".join(kept).lower())


@quick
@given(st.lists(st.text() | st.text("a1@!*'. -о世🐀#B\x01"), max_size=5), st.booleans())
def test_any_text_becomes_spaced_ascii_whatever_its_neighbours(texts, any_script):
    together = clean(pl.Series(texts, dtype=pl.String), any_script=any_script)
    assert re.fullmatch(rb"([!-@\[-~]+ )*", together.data.tobytes())
    assert together.strings() == [cleaned(text, any_script=any_script) for text in texts]


@quick
@given(st.lists(st.lists(st.sampled_from(["word", "ab" * 100, ".", '"', "and so on"]), max_size=150), max_size=3))
def test_passages_cover_each_post(posts):
    passages = split_sentence_pairs(clean(pl.Series(list(map(" ".join, posts)), dtype=pl.String)))
    for post, (start, stop) in enumerate(pairwise(passages.text.starts)):
        spans = passages.spans[passages.posts == post]
        assert {at for first, last in spans for at in range(first, last)} == set(range(start, stop))
        assert len(spans) <= 1 or stop - start > WHOLE_BYTES
        assert (spans[:, 1] - spans[:, 0] <= 330).all()


def twin_features(text):
    def bucket(value):
        return value * int(features.GOLDEN_RATIO) % 2**64 >> 64 - features.FEATURE_BITS

    def squeezed(word):
        return bytes(letter for letter, _ in groupby(word.replace("'", "").encode()))

    def word_hash(word):
        value = int(features.WORD_SEED)
        for letter in word:
            value = (value ^ letter) * pair % 2**64
        return value

    pair, skip = int(features._PAIR), int(features._SKIP)
    groups = {squeezed(word + ending) for word in features.GROUP_WORDS.split() for ending in ("", "s")}
    words = list(map(squeezed, text.split()))
    hashes = [1, *map(word_hash, words)]
    classes = [1, 1, *(2 if word in groups else word_hash(word) for word in words)]
    found = hashes[1:] + [a * pair + b for a, b in pairwise(classes[1:])]
    found += [a * skip + b for a, b in zip(classes, classes[2:], strict=False)]
    for word in (b" %b " % word for word in words):
        found += [int.from_bytes(word[at : at + size]) for size in (3, 4, 5) for at in range(len(word) - size + 1)]
    if groups & set(words):
        found += [b + skip for b in hashes[1:]] + [a * pair + b + skip for a, b in pairwise(hashes)]
    return list(map(bucket, found))


WEIGHTS = np.random.default_rng(0).normal(size=(features.FEATURE_COUNT, 2)).astype(np.float32)


@quick
@given(st.lists(st.sampled_from(["women", "immigrants", "don't", "i", "kiill", "tomorrow", "?"]), min_size=1))
def test_logits_match_a_twin(words):
    text = clean(pl.Series([" ".join(words)]))
    expected = twin_features(text.strings()[0])
    assert len(expected) <= features.FEATURES_PER_BYTE * len(text.data)
    found = features.linear_logits(text.data, text.starts[None], WEIGHTS)[0]
    np.testing.assert_allclose(found, WEIGHTS[expected].sum(axis=0) / len(expected) ** 0.5, atol=1e-3)


@pytest.mark.parametrize("text", ["summer", "suumer", "smumer", "sumer", "s*mmer", "sum mer"])
def test_respelling(text):
    assert Respeller({"summer": 80, "sum": 30, "simmer": 5}).respell(f"{text} simmer xyzzy") == "summer simmer xyzzy"


def test_a_quotation_and_a_short_sentence_stay_with_their_neighbours():
    post = 'The ferry was late again today. Oh. He wrote "Go away, all of you. Leave now." on the wall. That was rude'
    sentences, _ = split_sentences(split_stretches(clean(pl.Series(["Hi", post]))), np.array([1]))
    assert sentences.strings(np.arange(2)) == [
        "the ferry was late again today .",
        'oh . he wrote " go away , all of you . leave now . " on the wall . that was rude',
    ]
    assert sentences.posts.tolist() == [1, 1]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.sampled_from(["a", "longer words", ".", "?", '"']), max_size=300).map(" ".join), min_size=1)
)
def test_sentences_cover_their_stretches_exactly(texts):
    stretches = split_stretches(clean(pl.Series(texts)))
    sentences, owners = split_sentences(stretches, np.arange(len(stretches.posts)))
    for row, (start, stop) in enumerate(stretches.spans):
        spans = sentences.spans[owners == row]
        assert [start, *spans[:, 1]] == [*spans[:, 0], stop]
        assert (spans[:, 1] > spans[:, 0]).all()
