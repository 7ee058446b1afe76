"""Join the stages of the default detector: who is reread, how the logits are blended, and the threshold."""

from pathlib import Path

import numpy as np
import polars as pl
from corpus import IS_FOUND, threshold_tweets
from network import BASE
from teacher import TEACHER
from tokenizers import Tokenizer
from train_compact import round_threshold, word_counts

from sparseshield.detect import load_detector
from sparseshield.detect.detector import Floats
from sparseshield.detect.features import GROUP_WORDS
from sparseshield.detect.folder import save_detector
from sparseshield.detect.kinds.three_stage import blended
from sparseshield.detect.rereading import NETWORK, SKIMMER, TOKENIZER, Reader, Suspicion
from sparseshield.detect.respelling import Respeller
from sparseshield.detect.training.linear import calibrate

# Shares of ordinary tweets that are reread for each logit, and at most for naming a group. They set the speed.
REREAD_SHARES, CUED_SHARE = (0.055, 0.01, 0.02), 0.1
FOUND_SHARE = 0.25
# The threshold flags at most these shares of ordinary tweets, and of tweets that are offensive but not hateful.
FALSE_FLAG_RATES = (0.003, 0.05)
# For hate, offence and found hate, the logits that count: the earlier stage's, then this one's.
_SKIM_INPUTS, _READ_INPUTS = ([0, 2], [1, 3], [0, 2, 4]), ([0, 3], [1, 4], [2, 5])


def known_words(real: pl.DataFrame) -> dict[str, int]:
    """Words that are not misspellings: those seen four times in training, and those that the tokenizer has whole."""
    counts = word_counts(real.filter(~pl.col("validation"))).filter(pl.col("count") >= 4)
    whole = sorted(word for word in Tokenizer.from_pretrained(BASE).get_vocab() if word.isascii() and word.isalpha())
    return dict.fromkeys(whole, 4) | dict(counts.iter_rows())


def group_cues(known: dict[str, int]) -> list[str]:
    """The names of groups: whole, inside a longer word, and with a letter swapped, dropped or set apart."""
    names = {stem + ending for stem in GROUP_WORDS.split() for ending in ("", "s")}
    cuts = [(name[:at], name[at], name[at + 1 :]) for name in names if len(name) > 4 for at in range(1, len(name) - 1)]
    misspelt = {
        spelling
        for head, letter, tail in cuts
        for spelling in (head + tail[0] + letter + tail[1:], head + tail, f"{head} {letter}{tail}")
    }
    inside = {stem for stem in GROUP_WORDS.split() if len(stem) > 4} - {"trans"}
    return sorted(inside | {f" {word} " for word in names | (misspelt - set(known))})


def assemble(real: pl.DataFrame, data: Path, folder: Path) -> None:
    """Write the manifest of a folder that holds the networks, using held-out posts alone."""
    screen, words, ordinary = load_detector("compact"), known_words(real), threshold_tweets(data)
    validation = real.filter("validation")
    posts = pl.concat([validation, ordinary.to_frame()], how="diagonal")
    passages, screened = screen.read(posts["text"])
    rows = np.flatnonzero((np.bincount(passages.posts)[passages.posts] == 1) & ~np.isnan(screened[:, 0]))
    posts, texts = posts[passages.posts[rows]], passages.strings(rows)
    wanted = ("hate", pl.when("taught").then("offensive"), pl.when(IS_FOUND).then("hate").alias("found"))
    targets = posts.select(wanted).to_numpy()

    skimmed = Reader(folder, SKIMMER, Respeller(words)).logits(texts, threads=1)
    skim_blend = _fit_blend(np.c_[screened[rows], skimmed], targets, _SKIM_INPUTS)
    logits = np.full((len(screened), 3), np.nan)
    logits[rows] = blended(skim_blend, screened[rows], skimmed)
    usual = logits[rows[posts["source"].is_null().to_numpy()]]
    limits = [float(np.quantile(usual[:, head], 1 - share)) for head, share in enumerate(REREAD_SHARES)]
    suspicion = Suspicion(limits, float(np.quantile(usual[:, 0], 1 - CUED_SHARE)), group_cues(words))

    suspects = suspicion.rows(passages, logits)
    reread = Reader(folder, NETWORK, Respeller(words)).logits(passages.strings(suspects), threads=1)
    read_blend = _fit_blend(np.c_[logits[suspects], reread], targets[rows.searchsorted(suspects)], _READ_INPUTS)

    def save(threshold: float) -> None:
        save_detector(
            folder,
            "three_stage",
            threshold=threshold,
            arrays={
                "words": np.frombuffer(" ".join(words).encode(), np.uint8),
                "counts": np.int32([*words.values()]),
                "cues": np.array(suspicion.cues),
            },
            files=(SKIMMER, NETWORK, TOKENIZER),
            settings={
                "screen": "../compact",
                "limits": limits,
                "cued_limit": suspicion.cued_limit,
                "skim_blend": skim_blend.tolist(),
                "read_blend": read_blend.tolist(),
                "found_share": FOUND_SHARE,
            },
            training={"base": BASE, "teacher": TEACHER},
        )

    save(0.5)
    rude = validation.filter(pl.col("offensive") > 0.5, pl.col("hate") < 0.5, source="davidson")["text"]
    detector = load_detector(folder)
    needed = [round_threshold(detector, *pair) for pair in zip((ordinary, rude), FALSE_FLAG_RATES, strict=True)]
    save(max(0.5, *needed))  # a flagged post is never more likely harmless than hateful


def _fit_blend(logits: Floats, targets: Floats, inputs: tuple[list[int], ...]) -> Floats:
    blend = np.zeros((len(inputs), logits.shape[1] + 1))
    for head, columns in enumerate(inputs):
        blend[head, [*columns, -1]] = calibrate(logits[:, columns], targets[:, head])
    return blend
