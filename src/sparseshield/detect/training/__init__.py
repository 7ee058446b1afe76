"""Training detectors on a user's labels."""

from sparseshield.detect.training.pipeline import MODELS, TrainingResult, train_detector

__all__ = ["MODELS", "TrainingResult", "train_detector"]
