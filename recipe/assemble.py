"""Write the shipped detectors' folders. Their thresholds come from the rows for choosing, and from held-out posts."""

from pathlib import Path

JUDGED = Path(__file__).with_name("judged.tsv")
# The most that may be flagged of each set. The threshold keeps a margin below these, since other posts will differ.
FLAG_LIMITS = {"reddit-random": 0.002, "reddit-lgbt": 0.005, "tweets-blm": 0.005, "reddit-identity-words": 0.03}
