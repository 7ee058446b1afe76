"""What each network reads, pass by pass."""

from collections.abc import Mapping
from typing import NamedTuple


class Pass(NamedTuple):
    """One pass of a network over a draw of the examples."""

    quotas: Mapping[str, int]  # passages of each source
    generated_count: int
    contrast_count: int
    renamed_count: int
    rates: tuple[float, float]  # of learning, at its start and its end


_BROAD = {"ghc": 5000, "cad": 3500, "dynahate": 24_000, "hatemoji": 1000, "mhs": 4500, "hatexplain": 2500}
_BROAD |= {"edos": 3500, "davidson": 1200, "relabelled": 4500, "read": 1500, "sentences": 1000, "goemotions": 1500}
# Real posts come last, and most of all those that were labelled by the definition.
_REAL = {"ghc": 5000, "cad": 4000, "dynahate": 6000, "mhs": 1200, "hatexplain": 500, "edos": 800, "civil": 200}
_REAL |= {"fox": 200, "relabelled": 4500, "read": 3000, "communities": 400, "sentences": 1000, "goemotions": 1500}

TEACHER_PASSES = (
    Pass(_BROAD, 3500, 1500, 500, rates=(4e-5, 2.5e-5)),
    Pass(_REAL, 1500, 1000, 700, rates=(2.5e-5, 0)),
)

READER_PASSES = (Pass(_BROAD | {"dynahate": 36_000, "hatemoji": 2000}, 14_000, 5000, 3000, rates=(1.1e-4, 0.9e-4)),)
