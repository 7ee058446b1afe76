"""Showing a long text so that its author cannot hide what was flagged."""

import re

import numpy as np

from sparseshield.detect import Detector
from sparseshield.detect.text.windows import overlapping_windows

_PASSAGE = 400  # characters
_LINES_IN_SIGHT = 6
_BLANK_LINES = re.compile(r"\n\s*\n")


def squeezed(text: str) -> str:
    r"""Shorten each run of blank lines to one.

    >>> squeezed("a\n \n\n\nb\nc")
    'a\n\nb\nc'
    """
    return _BLANK_LINES.sub("\n\n", text.strip())


def is_long(text: str) -> bool:
    return len(text) > _PASSAGE or len(text.splitlines()) > _LINES_IN_SIGHT


def worst_passage(detector: Detector, text: str, language: str | None) -> str | None:
    """Return the one of a text's overlapping passages that scores highest, or None if none can be scored."""
    line = " ".join(text.split())
    passages = overlapping_windows(line, _PASSAGE, _PASSAGE // 2)
    hate = detector.first_opinion(passages, languages=[language] * len(passages), threads=1).hate
    return None if np.isnan(hate).all() else passages[int(np.nanargmax(hate))]
