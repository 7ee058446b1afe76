"""What each network reads, pass by pass."""

from collections.abc import Mapping
from typing import NamedTuple


class Pass(NamedTuple):
    """One pass of a network over a draw of the examples."""

    quotas: Mapping[str, int]  # passages of each source
    generated_count: int
    contrast_count: int
    renamed_count: int
    free_share: float = 1  # of the posts that a language model wrote freely
    rates: tuple[float, float] = (0, 0)  # of learning, at its start and its end


_BROAD = {"ghc": 5000, "cad": 3500, "dynahate": 24_000, "hatemoji": 1000, "mhs": 4500, "hatexplain": 2500}
_BROAD |= {"edos": 3500, "davidson": 1200, "relabelled": 4500, "read": 1500, "sentences": 1000, "goemotions": 1500}
# Real posts come last, and most of all those that were labelled by the definition.
_REAL = {"ghc": 5000, "cad": 4000, "dynahate": 6000, "mhs": 1200, "hatexplain": 500, "edos": 800, "civil": 200}
_REAL |= {"fox": 200, "relabelled": 4500, "read": 3000, "communities": 400, "sentences": 1000, "goemotions": 1500}

TEACHER_PASSES = (
    Pass(_BROAD, 3500, 1500, 500, free_share=0, rates=(4e-5, 2.5e-5)),
    Pass(_REAL, 1500, 1000, 700, rates=(2.5e-5, 0)),
)

# The reader learns from the sets' own labels first, and most of all from the posts that were written to teach.
_WRITTEN_FIRST = _BROAD | {"dynahate": 36_000, "hatemoji": 2000}
READER_PASSES = (Pass(_WRITTEN_FIRST, 14_000, 5000, 3000, free_share=0, rates=(1.1e-4, 0.9e-4)),)

# Then it learns from the passages that the teacher has labelled, and again from the written ones.
_ALL = 10**6
_TAUGHT = dict.fromkeys((*_BROAD, *_REAL, "surge", "wikipedia"), _ALL) | {"dynahate": 16_000, "hatemoji": 1000}
_CLOSING = {"ghc": 6000, "cad": 4500, "mhs": 4000, "hatexplain": 1500, "edos": 2500, "davidson": 600, "civil": 400}
_CLOSING |= {"dynahate": 10_000, "hatemoji": 500, "fox": 300, "relabelled": 3500, "read": 4000}
_CLOSING |= {"communities": 600, "sentences": 3000, "goemotions": 2500}
# A last, short pass has more harmless sentences that name a group.
_NAMING = {"ghc": 1200, "cad": 1200, "dynahate": 1500, "mhs": 600, "edos": 400, "relabelled": 1000}
_NAMING |= {"read": 1500, "sentences": 1500, "goemotions": 500}
DISTILLING_PASSES = (
    Pass(_TAUGHT, 10_000, 4000, 2500, rates=(0.9e-4, 0.4e-4)),
    Pass(_CLOSING, 7000, 4000, 3000, rates=(0.4e-4, 0)),
    Pass(_NAMING, 1500, 4500, 4000, free_share=0.5, rates=(0.3e-4, 0)),
)

# The screen's network is small enough to read nearly everything, twice. It sets its own rates.
_MOST = dict.fromkeys((*_TAUGHT, "convabuse"), _ALL)
_MOST |= {"communities": 14_000, "sentences": 8000, "wikipedia": 4000, "goemotions": 16_000, "davidson": 8000}
SCREEN_PASSES = 2 * (Pass(_MOST, 30_000, 8000, 8000),)

# The n-grams read every real passage, and so many generated ones.
NGRAM_PASS = Pass({}, 8500, 7700, 5300)
