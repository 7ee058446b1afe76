"""Write the shipped detectors' folders. The blends and the penalties were chosen on the rows for choosing."""

import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
from screen import SUMMARY_SIZE
from thresholds import Calibration, Measuring, calibration, flag_threshold, review_threshold, right_flags

from sparseshield.detect import load_detector
from sparseshield.detect.folder import read_manifest, save_detector, write_manifest
from sparseshield.detect.kinds import compact, screened
from sparseshield.detect.networks import TOKENIZER
from sparseshield.detect.text.passages import LengthPenalty

NGRAMS = "ngrams.npz"  # in the work folder

# The columns are the hate and offence of the n-grams, the hate, offence and forum logits of each network, and a bias.
_SCREEN_HATE = (0.4, 0, 0.3, 0, 0.3, 0)
_SCREEN_OFFENCE = (0, 0.15, 0, 0.85, 0, 0)
_REREAD_HATE = (0.3, 0, 0, 0, 0.1, 0, 0, 0.6, 0)
_REREAD_OFFENCE = (0, 0.1, 0, 0.6, 0, 0, 0.3, 0, 0)
_REREAD_FROM = -2.7
_SENTENCES_FROM = -1.5
_SENTENCE_SHARE = 0.4
_READER_SUMMARY_SIZE = 384
_DEFAULT_PENALTY = LengthPenalty(from_bytes=120, slope=0.25, most=0.6)
_COMPACT_PENALTY = LengthPenalty(from_bytes=120, slope=0.25, most=0.5)
_TRAINING = {"recipe": "recipe/train_default.py"}


def assemble_compact(work: Path, measuring: Measuring, folder: Path) -> None:
    """Write the n-grams as a detector of their own.

    It gets no review threshold, since finding as much as the default would take too much review.
    """
    arrays = dict(np.load(work / NGRAMS))

    def save(scale: Calibration) -> None:
        scaled = {
            "scale": arrays["scale"] * (scale.slope, 1),
            "bias": arrays["bias"] * (scale.slope, 1) + (scale.bias, 0),
        }
        penalty = _scaled(_COMPACT_PENALTY, scale)
        settings = msgspec.to_builtins(compact.Settings(any_script=False, neutralise=True, length_penalty=penalty))
        save_detector(folder, "compact", threshold=0.5, arrays=arrays | scaled, settings=settings, training=_TRAINING)

    _finish(folder, save, measuring, is_reviewed=False)


def assemble_default(work: Path, measuring: Measuring, words: dict[str, int], folder: Path) -> None:
    files = (screened.SCREEN, screened.READER, TOKENIZER)
    folder.mkdir(parents=True, exist_ok=True)
    for name in files:
        shutil.copy(work / name, folder)
    arrays = dict(np.load(work / NGRAMS))
    arrays["words"] = np.frombuffer(" ".join(words).encode(), np.uint8)
    arrays["counts"] = np.array(list(words.values()), np.int32)

    def save(scale: Calibration) -> None:
        def hate(row: tuple[float, ...]) -> list[float]:
            return [*(scale.slope * weight for weight in row[:-1]), scale.slope * row[-1] + scale.bias]

        settings = screened.Settings(
            screen_blend=[hate(_SCREEN_HATE), list(_SCREEN_OFFENCE)],
            reread_blend=[hate(_REREAD_HATE), list(_REREAD_OFFENCE)],
            reread_from=scale.slope * _REREAD_FROM + scale.bias,
            sentences_from=scale.slope * _SENTENCES_FROM + scale.bias,
            sentence_share=_SENTENCE_SHARE,
            length_penalty=_scaled(_DEFAULT_PENALTY, scale),
            summary_sizes=(SUMMARY_SIZE, _READER_SUMMARY_SIZE),
        )
        values = msgspec.to_builtins(settings)
        save_detector(
            folder, "screened", threshold=0.5, arrays=arrays, files=files, settings=values, training=_TRAINING
        )

    _finish(folder, save, measuring, is_reviewed=True)


def _finish(folder: Path, save: Callable[[Calibration], None], measuring: Measuring, *, is_reviewed: bool) -> None:
    """Calibrate the scores, then set the thresholds, and last count the flags that are right."""
    folder.mkdir(parents=True, exist_ok=True)
    save(Calibration())
    save(calibration(load_detector(folder), measuring.choosing))
    detector = load_detector(folder)
    thresholds = {"threshold": flag_threshold(detector, measuring.choosing)}
    if is_reviewed:
        thresholds["review_threshold"] = review_threshold(detector, measuring.held_out_hate)
    write_manifest(folder, msgspec.structs.replace(read_manifest(folder), **thresholds))
    counted = right_flags(load_detector(folder), measuring.test_posts)
    write_manifest(folder, msgspec.structs.replace(read_manifest(folder), right_flags=counted))


def _scaled(penalty: LengthPenalty, scale: Calibration) -> LengthPenalty:
    return LengthPenalty(penalty.from_bytes, scale.slope * penalty.slope, scale.slope * penalty.most)
