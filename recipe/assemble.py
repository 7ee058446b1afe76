"""Write the shipped detectors' folders. Their thresholds come from the rows for choosing, and from held-out posts."""

import logging
import math
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from corpus import choosing_sets, fingerprints, with_words

from sparseshield.detect import Detector, load_detector
from sparseshield.detect.folder import save_detector
from sparseshield.detect.kinds import compact, screened
from sparseshield.detect.networks import TOKENIZER
from sparseshield.detect.scores import Floats, log_odds
from sparseshield.detect.text.passages import LengthPenalty

JUDGED = Path(__file__).with_name("judged.tsv")
# The most that may be flagged of each set. The threshold keeps a margin below these, since other posts will differ.
FLAG_LIMITS = {"reddit-random": 0.002, "reddit-lgbt": 0.005, "tweets-blm": 0.005, "reddit-identity-words": 0.03}
