"""A folder that 0.1.0's recipe wrote: a `three_stage` detector without the skimmer and the third logit."""

from pathlib import Path

import numpy as np

from sparseshield.detect.folder import Manifest
from sparseshield.detect.kinds.three_stage import ThreeStageDetector, assembled


def load(folder: Path, manifest: Manifest, name: str) -> ThreeStageDetector:
    screen, reader, bias = np.array(manifest.settings["blend"], np.float64).T
    return assembled(folder, manifest, name, None, np.c_[np.diag(screen), np.diag(reader), bias], 0.0)
